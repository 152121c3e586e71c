"""Runs a function between begin and finish, with or without an event loop."""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

from ._calls import Begun, Call, Calls, Report, Step
from ._errors import ApprovalRequired, NotApplied, Unavailable, WritError, outcome_unknown
from ._permit import running

R = TypeVar("R")


@dataclass(frozen=True)
class Runner:
    calls: Calls
    on_wait: Callable[[ApprovalRequired], object]
    keep_result: bool

    def run(self, call: Call, action: Callable[[], R]) -> R:
        with closing(self.calls.begin(call)) as steps:
            while not isinstance(step := next(steps), Begun):
                if isinstance(step, ApprovalRequired):
                    self.on_wait(step)
                else:
                    time.sleep(step)
        if expired := _expiry_of(step):
            self.calls.finish(step, Report("not-applied"))
            raise expired
        outer = running.set(step.permit)
        try:
            result = _require_finished(action())
        except BaseException as error:
            report = _report_of(step, error)
            self.calls.finish(step, report)
            _raise_if_inner(step, report, error)
            raise
        finally:
            running.reset(outer)
        self.calls.finish(step, self._applied(step, result))
        return result

    async def run_async(self, call: Call, action: Callable[[], Awaitable[R]]) -> R:
        begun = await self._begin_async(call)
        if expired := _expiry_of(begun):
            await asyncio.shield(_in_thread(lambda: self.calls.finish(begun, Report("not-applied"))))
            raise expired
        outer = running.set(begun.permit)
        try:
            async with asyncio.timeout(begun.permit.seconds_left()):
                result = _require_finished(await action())
        except BaseException as error:
            report = _report_of(begun, error)
            finishing = _in_thread(lambda: self.calls.finish(begun, report))
            if isinstance(error, Exception):  # A cancellation does not wait for the service.
                await asyncio.shield(finishing)
            _raise_if_inner(begun, report, error)
            raise
        finally:
            running.reset(outer)
        await asyncio.shield(_in_thread(lambda: self.calls.finish(begun, self._applied(begun, result))))
        return result

    async def _begin_async(self, call: Call) -> Begun:
        steps, stepping = self.calls.begin(call), threading.Lock()
        last: Step = 0.0

        def advance() -> Step:
            nonlocal last
            with stepping:
                if not call.abandoned.is_set():
                    last = next(steps)
                return last

        def give_back() -> None:
            with stepping:
                if isinstance(last, Begun):
                    self.calls.finish(last, Report("not-applied"))

        try:
            while not isinstance(step := await _in_thread(advance), Begun):
                if not isinstance(step, ApprovalRequired):
                    await asyncio.sleep(step)
                elif inspect.isawaitable(told := self.on_wait(step)):
                    await told
        except asyncio.CancelledError:
            # A permit may still be on its way to a caller who has left.
            call.abandoned.set()
            _in_thread(give_back)
            raise
        return step

    def _applied(self, begun: Begun, result: object) -> Report:
        return Report("applied", begun.permit.cost, begun.permit.failed, result, self.keep_result)


def _in_thread(work: Callable[[], R]) -> "asyncio.Future[R]":
    # Unlike a task, this is not cancelled when asyncio.run ends, which waits for it instead.
    return asyncio.get_running_loop().run_in_executor(None, contextvars.copy_context().run, work)


def _expiry_of(begun: Begun) -> Unavailable | None:
    if (late := time.time() - begun.permit.deadline) < 0:
        return None
    return Unavailable(
        "PERMIT_EXPIRED",
        f'The permit for call "{begun.id}" came {late:.1f} s after its deadline, '
        "or this machine's clock is ahead. The action did not run.",
    )


def _require_finished(result: R) -> R:
    if inspect.iscoroutine(result):
        result.close()
    if inspect.isawaitable(result) or inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise TypeError(f"the function returned a {type(result).__name__}, which would act after its call has finished")
    return result


def _report_of(begun: Begun, error: BaseException) -> Report:
    if isinstance(error, NotApplied) and not error._reported:
        error._reported = True
        return Report("not-applied", begun.permit.cost)
    return Report("unknown")


def _raise_if_inner(begun: Begun, report: Report, error: BaseException) -> None:
    # These come from an inner call, and would tell the caller that nothing ran.
    if report.outcome == "unknown" and isinstance(error, WritError | NotApplied):
        raise outcome_unknown(f'Call "{begun.id}" stopped part of the way, at an inner call ({error}).', begun.id) from error
