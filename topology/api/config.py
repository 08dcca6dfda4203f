"""Settings that hold for a whole topology."""

from dataclasses import dataclass
from enum import Enum

from topology.api.errors import GraphError, suggest


class Guarantee(Enum):
    AT_MOST_ONCE = "at_most_once"
    AT_LEAST_ONCE = "at_least_once"
    EXACTLY_ONCE = "exactly_once"
    """At least once, and each message changes a SQL sink's table once."""


@dataclass(frozen=True, kw_only=True)
class Config:
    workers: int = 1
    """Processes to spread the tasks over on a pool. A local run is always one process."""
    guarantee: Guarantee = Guarantee.AT_LEAST_ONCE
    message_timeout: float | None = 30.0
    """Seconds that a bolt with manual acks may hold a tuple. None is for ever."""
    max_attempts: int = 5
    """Tries of a message that fails in user code, before it becomes a dead letter."""
    max_pending: int | None = None
    """Unfinished messages per spout task. None follows the speed of the bolts."""
    debug: bool = False
    """Logs every emit, ack and fail."""

    def __post_init__(self) -> None:
        require_count("Config: workers", self.workers)
        require_count("Config: max_attempts", self.max_attempts)
        if self.max_pending is not None:
            require_count("Config: max_pending", self.max_pending)
        if self.message_timeout is not None:
            require_seconds("Config: message_timeout", self.message_timeout)
        if not isinstance(self.guarantee, Guarantee):
            hint = suggest(f"Guarantee.{self.guarantee}", map(str, Guarantee))
            raise GraphError(f"Config: guarantee must be a Guarantee, not {self.guarantee!r}. {hint}")


def require_count(what: str, value: object) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < 1:
        raise GraphError(f"{what} must be a whole number of 1 or more, not {value!r}.")


def require_seconds(what: str, value: object) -> None:
    if not isinstance(value, int | float) or not value > 0:
        raise GraphError(f"{what} must be a number of seconds above 0, not {value!r}.")
