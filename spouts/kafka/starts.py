"""Where the reading of a partition begins."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any, NamedTuple

from spouts.cursors import NO_EPOCH
from spouts.kafka.subscription import Log, Partition

FIRST_PARTITIONS = "first partitions"
"""The saved position that lists the partitions which existed when the job first started."""


class FirstOffset(Enum):
    """Where a job starts the first time, and after a reset. Otherwise it resumes where it stopped."""

    EARLIEST = "earliest"
    LATEST = "latest"
    UNCOMMITTED_EARLIEST = "uncommitted_earliest"
    """At the group's commit, or the earliest record if it has none."""
    UNCOMMITTED_LATEST = "uncommitted_latest"
    """At the group's commit, or the end if it has none."""

    @property
    def follows_group(self) -> bool:
        return self in (FirstOffset.UNCOMMITTED_EARLIEST, FirstOffset.UNCOMMITTED_LATEST)


class Extent(NamedTuple):
    """The offsets that a partition holds: from `first` up to, but without, `end`."""

    first: int
    end: int
    epoch: int = NO_EPOCH
    """That of its present leader."""


class Oldest(NamedTuple):
    """A partition's oldest record. Where topics have no ids, it tells one from another of the same name."""

    offset: int
    timestamp: int

    def is_in_another_log_than(self, earlier: Oldest) -> bool:
        """In one log the oldest record only moves up, or on another replica back to an older one."""
        if self.offset == earlier.offset:
            return self.timestamp != earlier.timestamp
        return self.offset < earlier.offset and self.timestamp > earlier.timestamp


class Position(NamedTuple):
    """Part of the store's format."""

    offset: int
    epoch: int = NO_EPOCH


class Starts:
    """Decides from a job's saved positions. `unsaved` must be saved before any record is emitted."""

    def __init__(
        self, strategy: FirstOffset, saved: Mapping[str, Any], existing: Iterable[Partition]
    ) -> None:
        self.unsaved: dict[str, Any] = {}
        if FIRST_PARTITIONS not in saved:
            self.unsaved[FIRST_PARTITIONS] = sorted(Log(each).name for each in existing)
        self._first_partitions = set({**saved, **self.unsaved}[FIRST_PARTITIONS])
        self._strategy = strategy
        self._saved = saved

    def choose(self, partition: Partition, extent: Extent, committed: int | None) -> tuple[Log, Position]:
        log = Log(partition)
        while (later := Log(partition, log.generation + 1)).name in self._saved:
            log = later
        if (key := log.name) in self._saved:
            return log, Position(*self._saved[key])
        # All that a later partition holds was written while the job existed, so none may be skipped.
        start = self._by_strategy(extent, committed) if key in self._first_partitions else extent.first
        self.unsaved[key] = position = Position(start)
        return log, position

    def _by_strategy(self, extent: Extent, committed: int | None) -> int:
        if committed is not None and self._strategy.follows_group:
            return committed
        from_end = self._strategy in (FirstOffset.LATEST, FirstOffset.UNCOMMITTED_LATEST)
        return extent.end if from_end else extent.first
