import json
from dataclasses import dataclass
from typing import Any


class NotApplied(Exception):
    """Raise this from a protected function that is sure that nothing happened, and nothing will."""

    # It speaks only for the function that raised it, and not for a protected one around that.
    _reported = False


class WritError(Exception):
    """Why a call has no result. Branch on `code`; the message is fit to show to a model."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(code, text)
        self.code = code

    def __str__(self) -> str:
        return f"{self.code}: {self.args[1]}"


class InvalidPayload(WritError):
    """An argument is not plain JSON, so nothing was sent."""


class Unavailable(WritError):
    """No usable permit came, so the function did not run.

    The code is the service's, or one of these:

    - UNREACHABLE: no proper reply came.
    - PERMIT_EXPIRED: the permit came after its deadline, and was given back.
    - PERMIT_LOST: the reply was lost, and the call is still open. A client with a host's token first spends about a minute
      trying to free it and begin again. With an id of your own the error is OutcomeUnknown instead.
    """


class OutcomeUnknown(WritError):
    """This call, or one like it, may have taken effect or is still running.

    It also wraps a WritError that escapes from the function.
    """

    id: str | None = None
    """The call that is open, where Writ names it."""


class Refused(WritError):
    """Writ said no, and the function did not run."""


@dataclass(frozen=True)
class ApprovalRequest:
    id: str
    url: str
    """The page on which a person answers."""


class ApprovalRequired(Refused):
    """People must approve first. The same call passes once they have."""

    requests: tuple[ApprovalRequest, ...] = ()


class LimitReached(Refused):
    """The call would exceed one of the policy's limits."""

    retry_after: int | None = None
    """The seconds until there is room, unless there never will be."""


class AlreadyApplied(Refused):
    """The call took effect earlier."""

    result: Any = None
    """What it returned then, as JSON, if that was kept."""
    failed = False


def sentence(text: str) -> str:
    return text if text.endswith(".") else f"{text}."


def outcome_unknown(text: str, call_id: str | None) -> OutcomeUnknown:
    error = OutcomeUnknown("OUTCOME_UNKNOWN", f"{text} Do not repeat it; ask a person to check.")
    error.id = call_id
    return error


def refusal_of(code: str, detail: str, problem: dict[str, Any]) -> WritError:
    """Turns the service's refusal of a begin into an error."""
    text = f"{sentence(detail)} The action did not run."
    match code:
        case "APPROVAL_REQUIRED":
            requests = tuple(ApprovalRequest(link["id"], link["url"]) for link in problem.get("requests", ()) if "id" in link)
            pending = ApprovalRequired(code, f"{text} Ask a person to approve it: {' and '.join(r.url for r in requests)}")
            pending.requests = requests
            return pending
        case "LIMIT_REACHED":
            limit = LimitReached(code, text)
            limit.retry_after = problem.get("retryAfter")
            return limit
        case "ALREADY_APPLIED":
            failed = problem.get("failed") is True
            text = sentence(detail) + (" It reported an error." if failed else "")
            if "result" in problem:
                text += f" It returned {json.dumps(problem['result'])}"
            applied = AlreadyApplied(code, text)
            applied.result, applied.failed = problem.get("result"), failed
            return applied
        case "OUTCOME_UNKNOWN":
            return outcome_unknown(sentence(detail), problem.get("id"))
        case _:
            return Refused(code, text)
