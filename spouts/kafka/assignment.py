"""Keeps what a task fetches in step with what the surveys find."""

from spouts.kafka.fetcher import Fetcher
from spouts.kafka.offsets import Cursor, Cursors
from spouts.kafka.starts import Extent, FirstOffset, Starts
from spouts.kafka.subscription import Partition
from spouts.kafka.survey import Survey
from topology.api.config import Guarantee
from topology.api.context import Context


class Assignment:
    def __init__(self, context: Context, strategy: FirstOffset, fetcher: Fetcher) -> None:
        self.cursors = Cursors()
        self._context = context
        self._strategy = strategy
        self._fetcher = fetcher
        self._existing: set[Partition] = set()
        self._job_begun = False

    @property
    def positions(self) -> dict[Partition, int]:
        return {cursor.partition: cursor.progress.position for cursor in self._live()}

    @property
    def lag(self) -> int:
        return sum(cursor.lag for cursor in self._live())

    @property
    def out_of_range(self) -> frozenset[Partition]:
        return frozenset(self._fetcher.out_of_range & self._existing)

    def follow(self, survey: Survey) -> None:
        self._begin_new(survey)
        self._existing = set(survey.existing)
        fetching = self._fetcher.partitions
        self._fetcher.stop(fetching - self._existing)
        for partition in survey.extents.keys() & survey.out_of_range:
            self._move_into_range(self.cursors.current[partition], survey.extents[partition])
        for partition, extent in survey.extents.items():
            self.cursors.current[partition].end = extent.end
        # One that went out of range during the survey waits for the next, whose extent is sure to be newer.
        ready = survey.extents.keys() - fetching - (self.out_of_range - survey.out_of_range)
        self._fetcher.start(self.cursors.current[partition] for partition in ready)

    def _live(self) -> list[Cursor]:
        """A vanished topic keeps its cursors, since a broker that is starting may briefly deny a topic."""
        self.cursors.catch_up()
        return [cursor for partition, cursor in self.cursors.current.items() if partition in self._existing]

    def _begin_new(self, survey: Survey) -> None:
        new = [partition for partition in survey.extents if partition not in self.cursors.current]
        if self._job_begun and not new:
            return
        starts = Starts(self._strategy, self._context.positions.load(), survey.existing)
        offsets = {
            each: starts.choose(each, survey.extents[each], survey.committed.get(each)) for each in new
        }
        if starts.unsaved and not self._context.dry_run:
            self._context.positions.save(starts.unsaved)
        self._job_begun = True
        for partition, offset in offsets.items():
            self.cursors.begin(partition, offset)
            self._context.log.info("reading %s from offset %d", partition, offset)

    def _move_into_range(self, cursor: Cursor, extent: Extent) -> None:
        partition, wanted = cursor.partition, cursor.progress.next_offset
        if (expired := extent.first - wanted) > 0:
            cursor.skip_to(extent.first)
            self._context.gauges["expired"] += expired
            report = "%d records of %s expired before they were read. Resuming at offset %d."
            self._context.log.warning(report, expired, partition, extent.first)
        else:
            # Where the old log and the new one part is unknown, so only the guarantee can decide.
            at_most_once = self._context.config.guarantee is Guarantee.AT_MOST_ONCE
            start = extent.end if at_most_once else extent.first
            self.cursors.begin(partition, start)
            report = "the log of %s was cut back below offset %d. Resuming at offset %d."
            self._context.log.warning(report, partition, wanted, start)
