import time
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(slots=True)
class Permit:
    """Permission to run a function once."""

    id: str
    amount: int
    """What was reserved."""
    idempotency_key: str
    """Pass it to the system that you act on. It is the same for all attempts of the call."""
    deadline: float
    """When the effect must be over, on the clock of time.time."""
    cost: float | None = None
    """Set this if the call cost something other than the amount. It is rounded up."""
    failed: bool = False
    """Set this if the function returns, but with an error as its result."""

    def seconds_left(self) -> float:
        """Use it as the time-out of whatever the function calls."""
        return max(0.0, self.deadline - time.time())


running: ContextVar[Permit] = ContextVar("writ_permit")


def current_permit() -> Permit:
    """Returns the permit of the protected function that is running."""
    if (permit := running.get(None)) is None:
        raise RuntimeError("there is a permit only inside a protected function")
    return permit
