import functools
import inspect
import json
import time
import uuid
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeAlias, TypeVar, cast

from ._calls import Call, Calls, encode, without_none
from ._errors import ApprovalRequired
from ._payload import Payload, copy_arguments, copy_json, hides_names, invalid
from ._run import Runner
from ._service import Service, Token, check_token

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")
# A value, or a function that works it out from the payload.
PerCall: TypeAlias = T | Callable[[Payload], T]


class Writ:
    """One agent's use of one mission. Threads and tasks may share it.

    `token` is the agent's, and begins calls. `host_token` finishes them; leave it out wherever the model can run code or
    read the environment. Without it, a call is charged its full amount, sets no fact on being applied, and is unknown
    after a NotApplied. Either token may be a function that gives the current one before each request.

    `url` must be https unless it is on this machine, and no redirect is followed. A request may take `timeout_seconds`,
    at most 300. One that gets no answer is sent up to four times.
    """

    def __init__(
        self, url: str, mission: str, *, token: Token, host_token: Token | None = None, timeout_seconds: float = 20
    ) -> None:
        for source in (token,) if host_token is None else (token, host_token):
            if not callable(source):
                check_token(source)
        self._calls = Calls(Service(url, timeout_seconds), mission, token, host_token)

    @classmethod
    def dev(cls, mission: str, directory: str | Path = ".writ") -> Self:
        """Uses the agent's and the host's tokens of the `writ serve --dev` that runs in a directory."""
        file = Path(directory, "dev.json").absolute()
        try:
            info = json.loads(file.read_bytes())
        except (OSError, ValueError):
            raise RuntimeError(f"cannot read {file}; start a server with: writ serve --dev --dir {directory}") from None
        return cls(info["url"], mission, token=info["tokens"]["agent"], host_token=info["tokens"]["host"])

    def protect(
        self,
        capability: str,
        resource: PerCall[str],
        *,
        id: PerCall[str | None] = None,
        run: PerCall[str | None] = None,
        grant: PerCall[str | None] = None,
        amount: PerCall[int | None] = None,
        preconditions: PerCall[Payload | None] = None,
        wait_seconds: float = 0,
        on_wait: Callable[[ApprovalRequired], object] = lambda _: None,
        keep_result: bool = False,
        ignore: Collection[str] = (),
    ) -> Callable[[Callable[P, R]], Callable[P, R]]:
        """Makes a function, sync or async, run only when Writ permits it, once, on a copy of the arguments that were decided.

        The payload is the arguments by name, with their defaults. It leaves out a first `self` or `cls`, those named in
        `ignore`, which the policy then cannot judge, and a None whose default is None. It must be plain JSON, so pass dates,
        bytes, decimals and integers from 2**53 on as strings.

        `resource`, `id`, `run`, `grant`, `amount` and `preconditions` may be functions of the payload. `id` makes a call safe
        to repeat, from any process. By default each call has a new id, each principal has one run, the grant is one that
        covers the call and has room, and the amount is the policy's cost.

        A call waits up to `wait_seconds` for approval, which may be math.inf. `on_wait` is told of the links when that starts.

        `keep_result` keeps the result in the journal, where a repeat of the id finds it. The policy's facts see it either way.
        A result that is not JSON of up to 1 MiB is not sent, and a rule that reads a fact which needed it then denies.

        A refusal is a WritError. What the function raises is passed on, and is an unknown outcome unless it is NotApplied.
        An unknown outcome keeps its budget, and calls like it are refused, until a host or an owner settles it. An async
        function is cancelled at its permit's deadline. If the finish cannot be recorded, the caller still gets the result,
        and the logger `writ_client` gets a warning.
        """
        runner = Runner(self._calls, on_wait, keep_result)

        def call_of(decided: Payload) -> Call:
            payload = copy_json(decided, "payload")

            def value_of(term: PerCall[T]) -> T:
                return term(payload) if callable(term) else term

            named, reserved = value_of(id), value_of(amount)
            # The time comes first, so that new records lie together in the store.
            call_id = f"{time.time_ns() // 10**6:x}-{uuid.uuid4()}" if named is None else named
            body = without_none(
                id=call_id,
                capability=capability,
                resource=value_of(resource),
                run=value_of(run),
                grant=value_of(grant),
                amount=None if reserved is None else str(reserved),
                preconditions=copy_json(value_of(preconditions), "preconditions"),
                payload=decided,
            )
            try:
                return Call(call_id, named is None, encode(body), wait_seconds)
            except UnicodeEncodeError:
                raise invalid("the call holds half a surrogate pair, which is not text") from None

        def decorate(function: Callable[P, R]) -> Callable[P, R]:
            # Under a decorator such as contextmanager, the body of a generator would still run later.
            if any(inspect.isgeneratorfunction(f) or inspect.isasyncgenfunction(f) for f in (function, inspect.unwrap(function))):
                raise TypeError("a generator would act after its call has finished; protect a function that returns a value")
            signature = inspect.signature(function)
            names = list(signature.parameters)
            if hides_names(signature):
                raise TypeError(
                    "*args hides the arguments' names from the policy; name them, or use functools.wraps in a decorator"
                )
            if unknown := set(ignore) - set(names):
                raise TypeError(f"ignore has {min(unknown)!r}, but the function's parameters are {names}")
            ignored = {*ignore, *({"self", "cls"} & set(names[:1]))}

            def prepare(*args: P.args, **kwargs: P.kwargs) -> tuple[Call, Callable[[], Any]]:
                bound = signature.bind(*args, **kwargs)
                return call_of(copy_arguments(bound, ignored)), lambda: function(*bound.args, **bound.kwargs)

            @functools.wraps(function)
            def protected(*args: P.args, **kwargs: P.kwargs) -> Any:
                return runner.run(*prepare(*args, **kwargs))

            @functools.wraps(function)
            async def protected_async(*args: P.args, **kwargs: P.kwargs) -> Any:
                return await runner.run_async(*prepare(*args, **kwargs))

            if inspect.iscoroutinefunction(function):
                return cast(Callable[P, R], protected_async)
            if inspect.iscoroutinefunction(on_wait):
                raise TypeError("on_wait is async, so the protected function must be too")
            return protected

        return decorate
