import json
import logging
import math
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.message import Message
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, Literal

from ._errors import ApprovalRequired, OutcomeUnknown, Refused, Unavailable, WritError
from ._permit import Permit
from ._service import Service, Token, segment

_log = logging.getLogger("writ_client")

_MAX_BODY_BYTES = 1 << 20
_LONGEST_POLL = 2.0
# The service's default deadline of 30 s passes just before the fifth of these ends.
_RECLAIM_PAUSES = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0)


@dataclass
class Call:
    """A call as it is sent. Its body is text, so that nothing can change it between tries."""

    id: str
    id_is_generated: bool
    """The id was made here, so nobody else can be running this call."""
    body: bytes
    wait_seconds: float
    abandoned: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class Begun:
    """A call that may run."""

    id: str
    ticket: str = field(repr=False)
    permit: Permit


@dataclass(frozen=True)
class Report:
    outcome: Literal["applied", "not-applied", "unknown"]
    cost: float | None = None
    failed: bool = False
    result: Any = None
    keep_result: bool = False


# A begin yields the seconds to sleep, a wait that is starting, and at last the permit.
# So one protocol serves both kinds of function, and an async one holds no thread while it waits.
Step = float | ApprovalRequired | Begun


class Calls:
    """Begins and finishes the calls of one mission."""

    def __init__(self, service: Service, mission: str, token: Token, host_token: Token | None) -> None:
        self._service, self._path = service, f"/v1/missions/{segment(mission)}/calls"
        self._token, self._host_token = token, host_token
        # The deadline of each ticket taken lately, so that a reply which a proxy plays again is no permit.
        self._taken: dict[str, float] = {}
        self._taking = threading.Lock()

    def begin(self, call: Call) -> Generator[Step, None, None]:
        segment(call.id)  # A call that could not be finished must not begin.
        give_up, reclaimed = time.monotonic() + call.wait_seconds, False
        while True:
            try:
                read = partial(self._take, call.id, time.time())
                begun = self._service.send(self._token, self._path, call.body, read, call.abandoned.is_set)
                break
            except ApprovalRequired as pending:
                if not (pending.requests and time.monotonic() < give_up):
                    raise
                yield pending
                if not (yield from self._await_answers(call, pending, give_up)):
                    raise
            except OutcomeUnknown as error:
                if not call.id_is_generated or error.id != call.id:
                    raise
                if reclaimed or not (yield from self._reclaim(call.id)):
                    raise Unavailable(
                        "PERMIT_LOST",
                        f'Call "{call.id}" was permitted, but the reply was lost. The action did not run. The call holds '
                        "its budget, and calls like it are refused, until a host or an owner settles it as not applied.",
                    ) from None
                reclaimed = True
            except Unavailable as error:
                raise Unavailable(error.code, f"{error.args[1]} The action did not run; try again later.") from None
            yield 0.0  # A caller who has left meanwhile must not use up the approval.
        yield begun

    def _take(self, call_id: str, sent: float, reply: dict[str, Any], headers: Message) -> Begun | None:
        match reply:
            case {
                "id": str(answered),
                "ticket": str(ticket),
                "idempotencyKey": str(key),
                "amount": str(amount),
                "deadline": str(ms),
            }:
                if answered != call_id or not (ticket and key and amount.isdecimal() and ms.isdecimal()):
                    return None
            case _:
                return None
        now, deadline = time.time(), int(ms) / 1000
        with self._taking:
            if ticket in self._taken:
                return None
            while self._taken and self._taken[oldest := next(iter(self._taken))] <= now:
                del self._taken[oldest]
            self._taken[ticket] = deadline
        # A clock that is behind the service's must not stretch the deadline. The header has whole seconds.
        with suppress(ValueError):
            if (served := parsedate_to_datetime(headers.get("Date", "")).timestamp()) > now:
                deadline -= served + 1 - sent
        return Begun(call_id, ticket, Permit(call_id, int(amount), key, deadline))

    # The wait reads the requests rather than hold a begin open, so that it can end at any moment and leave no call behind.
    def _await_answers(self, call: Call, pending: ApprovalRequired, give_up: float) -> Generator[float, None, bool]:
        for request in pending.requests:
            path, status, pause = f"/v1/requests/{segment(request.id)}", "pending", 0.1
            while status == "pending":
                yield max(0.0, min(pause, give_up - time.monotonic()))
                pause = min(pause * 2, _LONGEST_POLL)
                with suppress(Unavailable):  # A wait outlasts a restart of the service.
                    status = self._service.send(self._token, path, None, _status_of, call.abandoned.is_set)
                if status == "pending" and time.monotonic() >= give_up:
                    return False
        return True

    def _reclaim(self, call_id: str) -> Generator[float, None, bool]:
        """Frees a call whose ticket never came. A host may do so once the deadline has passed."""
        for pause in _RECLAIM_PAUSES if self._host_token else ():
            yield pause
            try:
                self._report(call_id, None, Report("not-applied"))
                return True
            except WritError as error:
                if isinstance(error, Refused):
                    break
        return False

    def finish(self, begun: Begun, report: Report) -> None:
        """Says what came of a call. It logs and never raises, since the caller must still get the function's result."""
        what = report.outcome + ("" if report.cost is None else f" at a cost of {report.cost}")
        try:
            try:
                self._report(begun.id, begun.ticket, report)
            except Refused as refusal:
                if self._host_token or refusal.code != "AUTHORITY_DENIED":
                    raise
                applied = report.outcome == "applied"
                self._report(begun.id, begun.ticket, replace(report, cost=None) if applied else Report("unknown"))
                _log.warning(
                    "call %r was %s, but only a host may say so, and it is on record as %s. Give the client a host_token.",
                    begun.id,
                    what,
                    "costing its full amount" if applied else "unknown",
                )
        except Exception as error:  # noqa: BLE001 - a token's function may raise anything
            why = str(error).replace(" The action did not run.", "")
            _log.warning(
                "call %r was %s, but Writ did not confirm that, so an owner may have to settle it. %s", begun.id, what, why
            )

    def _report(self, call_id: str, ticket: str | None, report: Report) -> None:
        def read(reply: dict[str, Any], _: Message) -> bool | None:
            return (reply.get("id") == call_id and reply.get("outcome") == report.outcome) or None

        def send(body: bytes) -> None:
            self._service.send(self._host_token or self._token, f"{self._path}/{segment(call_id)}/finish", body, read)

        cost = None if report.cost is None else str(math.ceil(report.cost))
        fields = without_none(ticket=ticket, outcome=report.outcome, cost=cost, failed=bool(report.failed))
        if report.result is None:
            send(encode(fields))
            return
        whole = None
        with suppress(TypeError, ValueError, RuntimeError):
            whole = encode(fields | {"result" if report.keep_result else "observed": report.result})
        if whole and len(whole) <= _MAX_BODY_BYTES:
            try:
                send(whole)
                return
            except Refused as refusal:
                if not refusal.code.startswith(("INVALID_", "DUPLICATE_KEY", "INPUT_LIMIT")):
                    raise
        # A result that cannot be sent must not keep the outcome off the record. With tooLong, facts do not take it for null.
        send(encode(fields | {"tooLong": True}))


def without_none(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def encode(value: object) -> bytes:
    return json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":")).encode()


def _status_of(reply: dict[str, Any], _: Message) -> str | None:
    status = reply.get("status")
    return status if isinstance(status, str) else None
