"""What the bolts that aggregate have in common."""

from collections.abc import Iterable, Sequence
from typing import Any

from bolts.windows.aggregates import Aggregate, Count
from bolts.windows.groups import pick
from topology.api.columns import Errors, apply_each
from topology.api.components import Contents
from topology.api.errors import BadSetting, EmitError
from topology.api.operator import Operator
from topology.api.tuples import Column, Rows, Stream
from topology.engine.codec import Unsendable, are_plain, copy_as_sent

_FORMAT = 1


class Aggregating(Operator):
    key: tuple[str, ...]

    def key_fields(self, stream: Stream) -> Sequence[str]:
        return self.key

    def _resume(self, settings: str) -> list[Any]:
        """Returns what earlier runs have noted, unless their state means something else."""
        notes = [note for note in self.memory.earlier_notes if note is not None]
        for version, earlier, _ in notes:
            if version != _FORMAT or earlier != settings:
                raise BadSetting(
                    f"Its saved state is that of {earlier} in format {version}, and it is now {settings} in "
                    f"format {_FORMAT}. Give the bolt a new name, or start afresh with --reset."
                )
        self.memory.note = [_FORMAT, settings, notes[0][2] if notes else None]
        return [progress for _, _, progress in notes if progress is not None]

    def _note(self, progress: Any) -> None:
        self.memory.note = [*self.memory.note[:2], progress]

    def _emit_results(
        self, fields: Sequence[str], columns: list[list[Any]], errors: Errors, *, own: int
    ) -> None:
        """Rows that are in `errors`, or cannot be sent, become dead letters with their first `own` fields."""
        are_scalars = all(map(are_plain, columns))
        if not are_scalars:
            for column in columns[own:]:
                errors = apply_each(require_sendable, column)[1] | errors
        for row, error in errors.items():
            self.reject(
                {name: column[row] for name, column in zip(fields[:own], columns, strict=False)}, error
            )
        if errors:
            rows = [row for row in range(len(columns[0])) if row not in errors]
            columns = [pick(column, rows) for column in columns]
        if columns[0]:
            self.emit_columns(columns, contents=Contents.SCALARS if are_scalars else Contents.ANY)


def require_sendable(value: Any) -> Any:
    try:
        return copy_as_sent([value])[0]
    except Unsendable as error:
        raise EmitError(f"The result cannot be sent: it holds {error}") from None


def values_for(aggregates: Iterable[Aggregate], rows: Rows) -> list[Column | None]:
    """The column that each aggregate takes."""
    return [
        rows.column(it.field) if it.field is not None else None if isinstance(it, Count) else rows.tuples
        for it in aggregates
    ]
