"""The spout itself: its arguments, and what it does at each of the engine's calls."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

from spouts.cursors import PartitionSpout
from spouts.iothub.connection_string import tidied
from spouts.iothub.events import EPOCH, Row
from topology.api.components import Contents
from topology.api.context import Context
from topology.api.errors import BadSetting, GraphError, suggest
from topology.connect.drivers import require_driver
from topology.connect.settings import REFERENCE, expand

if TYPE_CHECKING:
    from spouts.iothub.scout import Scout

Start = Literal["beginning", "now"] | datetime

PATIENCE = 5.0
"""The longest, in seconds, that `open` waits for the hub."""


class IotHubSpout(PartitionSpout):
    """Reads a hub's built-in endpoint, given its Event Hub-compatible connection string.

    Partitions are dealt to tasks by index. `start` applies to a job's first run, and after a reset.
    """

    outputs = Row._fields
    _unit = "sequence number"

    def __init__(
        self, connection_string: str, *, consumer_group: str = "$Default", start: Start = "beginning"
    ) -> None:
        if not isinstance(connection_string, str):
            raise GraphError("IotHubSpout: connection_string must be text, or '${NAME}' to read a variable.")
        if not (isinstance(consumer_group, str) and consumer_group):
            raise GraphError(f"IotHubSpout: consumer_group must be a name, not {consumer_group!r}.")
        try:
            for module in ("azure", "azure.eventhub"):
                require_driver(module, "iothub", "it")
            if not any(REFERENCE.fullmatch(part.strip()) for part in connection_string.split(";")):
                tidied(connection_string)
        except BadSetting as error:
            raise GraphError(f"IotHubSpout: {error}") from None
        _check_start(start)
        self._connection_string = connection_string
        self._consumer_group = consumer_group
        self._start = start
        self._scout: Scout | None = None

    def open(self, context: Context) -> None:
        from spouts.iothub.assignment import Assignment
        from spouts.iothub.hub import Hub
        from spouts.iothub.scout import Scout

        self._context = context
        since = self._since()
        # A scout that still waits outlasts a failed `open`, so that a slow hub is not dialled afresh.
        if not self._scout or self._scout.is_stopped:
            self._scout = Scout(Hub(tidied(expand(self._connection_string)), expand(self._consumer_group)))
        self._scout.await_first(PATIENCE)
        self._assignment = Assignment(context, self._scout, since)
        self._cursors = self._assignment.cursors
        self._assignment.follow()

    def next_tuple(self) -> None:
        if read := self._assignment.read(self.wanted):
            rows, ids = read
            self.emit_columns(list(map(list, zip(*rows, strict=True))), ids, contents=Contents.SENDABLE)
            if self._context.dry_run:  # No acks will come, and unfinished numbers would pile up.
                self._cursors.finished(ids)

    def backlogs(self) -> dict[str, bool]:
        return self._assignment.backlogs

    def commit(self) -> None:
        self._assignment.save()

    def tick(self) -> None:
        """An outage is raised here and not in `next_tuple`, so that other partitions go on at full speed."""
        self._assignment.follow()
        self._assignment.save()
        self._assignment.check()

    def close(self) -> None:
        self._assignment.close()

    def _since(self) -> datetime:
        """Where partitions with no saved position begin. It is saved before the hub is even dialled.

        Each task has its own key, so that none that opens at the same moment can move it later.
        """
        context = self._context
        saved = [value for key, value in context.positions.load().items() if key.startswith("since ")]
        if saved:
            return min(map(datetime.fromisoformat, saved))
        start = self._start
        since = start if isinstance(start, datetime) else datetime.now(UTC) if start == "now" else EPOCH
        since = since.replace(microsecond=since.microsecond // 1000 * 1000)  # As the hub's times are.
        context.positions.save({f"since {context.task_index}": since.isoformat()})
        return since


def _check_start(start: object) -> None:
    if not isinstance(start, datetime):
        if start not in ("beginning", "now"):
            hint = suggest(start, ["beginning", "now"])
            raise GraphError(f"IotHubSpout: start is 'beginning', 'now' or a datetime, not {start!r}. {hint}")
    elif start.utcoffset() is None:
        raise GraphError("IotHubSpout: start needs a time zone, as in datetime(2027, 1, 2, tzinfo=UTC).")
    elif start > datetime.now(UTC):
        raise GraphError(f"IotHubSpout: start is in the future ({start}). Is its time zone right?")
