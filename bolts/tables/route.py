"""The bolt that gives each table its own copy of a message."""

from collections.abc import Mapping, Sequence
from typing import Any

from bolts.tables import messages
from bolts.tables.spec import read_specs
from topology.api.columns import ColumnBolt, Errors, Transformed, apply_each
from topology.api.components import Outputs
from topology.api.context import Context
from topology.api.tuples import Column, Rows, Stream

FIELDS = ("table", *messages.FIELDS)


class RouteToTables(ColumnBolt):
    """Emits a message once for each spec whose filters it passes, for `FillTables` to store.

    Each copy is tracked by itself, so it is for one table that a message fails, and is replayed.
    """

    outputs = FIELDS

    def __init__(self, specs: Sequence[Mapping[str, Any]]) -> None:
        self.reconfigure(specs)

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        for stream in inputs:
            messages.check_stream(stream)
        return self.outputs

    def prepare(self, context: Context) -> None:
        self._time = context.time

    def reconfigure(self, settings: Any) -> None:
        """Takes the whole list of specs."""
        self._filters = [(it.name, it.message_type, it.device_id) for it in read_specs(settings).values()]

    def transform(self, rows: Rows) -> Transformed:
        columns, errors = self._messages(rows)
        types, devices = (columns[messages.FIELDS.index(field)] for field in ("message_type", "device_id"))
        copies = [
            (at, table)
            for at, (message_type, device_id) in enumerate(zip(types, devices, strict=True))
            for table, wanted_type, wanted_device in self._filters
            if wanted_type in (None, message_type) and wanted_device in (None, device_id)
        ]
        parents = [at for at, _ in copies]
        copied = [list(map(column.__getitem__, parents)) for column in columns]
        return Transformed([[table for _, table in copies], *copied], parents, errors)

    def _messages(self, rows: Rows) -> tuple[Sequence[Column], Errors]:
        if set(rows.stream.fields) >= set(messages.FIELDS):
            return messages.as_they_are(rows), {}
        now, blank = self._time(), [None] * len(messages.FIELDS)
        completed, errors = apply_each(lambda tup: messages.completed(tup._asdict(), now), rows.tuples, blank)
        return list(zip(*completed, strict=True)), errors
