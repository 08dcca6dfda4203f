"""Keeps what a task fetches in step with what the surveys find."""

from typing import Any

from spouts.cursors import Cursor, Cursors
from spouts.kafka.fetcher import Fetcher, Halt
from spouts.kafka.starts import Extent, FirstOffset, Oldest, Position, Starts
from spouts.kafka.subscription import Log, Partition
from spouts.kafka.survey import Survey
from topology.api.config import Guarantee
from topology.api.context import Context


class Assignment:
    def __init__(self, context: Context, strategy: FirstOffset, fetcher: Fetcher) -> None:
        self.cursors: Cursors[Partition] = Cursors()
        self._logs: dict[Partition, Log] = {}
        self._oldest: dict[Log, Oldest] = {}
        self._context = context
        self._strategy = strategy
        self._fetcher = fetcher
        self._existing: set[Partition] = set()
        self._own: list[Partition] = []
        self._job_begun = False

    @property
    def positions(self) -> dict[Log, Position]:
        return {
            self._logs[cursor.partition]: Position(at := cursor.progress.position, cursor.epoch_at(at))
            for cursor in self._live()
        }

    @property
    def lag(self) -> int:
        return sum(cursor.lag for cursor in self._live())

    @property
    def halted(self) -> frozenset[Partition]:
        return frozenset(self._fetcher.halted.keys() & self._existing)

    @property
    def fault(self) -> str | None:
        return next(filter(None, map(self._fetcher.fault, self._live())), None)

    @property
    def backlogs(self) -> dict[str, bool]:
        """A partition whose leader has yet to answer may hold anything."""
        cursors = self.cursors.current
        unknown = {Log(each).name: True for each in self._own if each not in cursors}
        begun = filter(None, map(cursors.get, self._own))
        return unknown | {cursor.lane: self._has_unread(cursor) for cursor in begun}

    def follow(self, survey: Survey) -> None:
        self._begin_new(survey)
        self._existing, self._own = set(survey.existing), survey.own
        self._fetcher.stop(self._fetcher.partitions - self._existing)
        halted = self._fetcher.halted
        for partition, extent in survey.extents.items():
            oldest = survey.oldest.get(partition)
            if oldest and self._was_made_again(partition, oldest):
                self._read_anew(partition, extent)
            elif partition in survey.halted and self._get_past(halted[partition], partition, extent):
                del halted[partition]
            if oldest:
                self._note_oldest(self._logs[partition], oldest)
            self.cursors.current[partition].end = extent.end
        ready = survey.extents.keys() - self._fetcher.partitions - halted.keys()
        self._fetcher.start(self.cursors.current[partition] for partition in ready)

    def _live(self) -> list[Cursor[Partition]]:
        """A vanished topic keeps its cursors, since a broker that is starting may briefly deny a topic."""
        self.cursors.catch_up()
        return [cursor for partition, cursor in self.cursors.current.items() if partition in self._existing]

    def _has_unread(self, cursor: Cursor[Partition]) -> bool:
        end = max(cursor.end, self._fetcher.known_end(cursor.partition))
        return cursor.progress.next_offset < end or cursor.partition in self._fetcher.halted

    def _begin_new(self, survey: Survey) -> None:
        new = [partition for partition in survey.extents if partition not in self.cursors.current]
        if self._job_begun and not new:
            return
        starts = Starts(self._strategy, self._context.positions.load(), survey.existing)
        chosen = [starts.choose(each, survey.extents[each], survey.committed.get(each)) for each in new]
        self._save(starts.unsaved)
        self._job_begun = True
        for log, start in chosen:
            self._begin(log, start)
            self._context.log.info("reading %s from offset %d", log.partition, start.offset)

    def _get_past(self, halt: Halt, partition: Partition, extent: Extent) -> bool:
        """Says whether the partition may be fetched again."""
        if not halt.is_out_of_range:
            return True
        cursor = self.cursors.current[partition]
        if (expired := extent.first - cursor.progress.next_offset) <= 0:
            return self._get_past_cut(cursor, extent, halt.cut)
        cursor.skip_to(extent.first)
        self._context.gauges["expired"] += expired
        report = "%d records of %s expired before they were read. Resuming at offset %d."
        self._context.log.warning(report, expired, partition, extent.first)
        return True

    def _get_past_cut(self, cursor: Cursor[Partition], extent: Extent, cut: int | None) -> bool:
        wanted = cursor.progress.next_offset
        # A leader that has cut its log has a new epoch. Any other, as from a backup, cannot know the place.
        if cut is None or extent.epoch <= cursor.epoch_at(wanted):
            start = extent.end if self._context.config.guarantee is Guarantee.AT_MOST_ONCE else extent.first
            self._begin_next_log(cursor.partition, start)
        elif cursor.progress.position < cut:
            return False  # Records that survived are unfinished, and only this cursor's position holds them.
        else:
            # The lane stays: epochs tell new records from lost ones, and a mere marker can look like a cut.
            self._begin(self._logs[cursor.partition], Position(start := max(cut, extent.first)))
        report = "the log of %s was cut back below offset %d. Resuming at offset %d."
        self._context.log.warning(report, cursor.partition, wanted, start)
        return True

    def _was_made_again(self, partition: Partition, oldest: Oldest) -> bool:
        log = self._logs[partition]
        if log not in self._oldest and (saved := self._context.positions.load().get(log.oldest_key)):
            self._oldest[log] = Oldest(*saved)
        return oldest.is_in_another_log_than(self._oldest.get(log, oldest))

    def _read_anew(self, partition: Partition, extent: Extent) -> None:
        self._fetcher.stop(self._fetcher.partitions & {partition})
        self._begin_next_log(partition, extent.first)
        self._fetcher.halted.pop(partition, None)  # It was the old log's offset that was out of range.
        self._context.log.warning("%s was made again. Reading it from its beginning.", partition)

    def _note_oldest(self, log: Log, oldest: Oldest) -> None:
        if self._oldest.get(log) != oldest:
            self._save({log.oldest_key: oldest})
            self._oldest[log] = oldest

    def _begin_next_log(self, partition: Partition, offset: int) -> None:
        log, start = Log(partition, self._logs[partition].generation + 1), Position(offset)
        self._save({log.name: start})
        self._begin(log, start)

    def _begin(self, log: Log, start: Position) -> None:
        self._logs[log.partition] = log
        cursor = self.cursors.begin(log.partition, start.offset, log.name)
        cursor.epochs = [(0, start.epoch)]

    def _save(self, positions: dict[str, Any]) -> None:
        if positions and not self._context.dry_run:
            self._context.positions.save(positions)
