"""COPY statements and their data, in the delimited format with the quoting that the driver itself uses."""

from collections.abc import Sequence

from topology.api.tuples import Column
from topology.connect.sql import kinds
from topology.connect.sql.delimited import escaped, lines, scalars
from topology.connect.sql.tables import Load, TableColumn, quote

_ESCAPES = {special: "\\" + special for special in "\\|\n'"}


def statement(table: str, columns: Sequence[TableColumn], on_reject: str, first_field: str | None) -> str:
    names = [
        quote(it.name) + (" FORMAT 'hex'" if isinstance(it.kind, kinds.Binary) else "") for it in columns
    ]
    return (
        f"COPY {table} ({', '.join([first_field, *names] if first_field else names)}) FROM LOCAL STDIN "
        f"DELIMITER '|' ENCLOSED BY '''' ENFORCELENGTH {on_reject} NO COMMIT"
    )


def data(load: Load, *, with_places: bool) -> bytes:
    fields = [_fields(column.kind, values) for column, values in zip(load.columns, load.values, strict=True)]
    if with_places:
        fields.insert(0, scalars(list(load.places), ""))
    return lines(fields, "|")


def _fields(kind: kinds.Kind, values: Column) -> list[str]:
    """NULL is an empty field, and empty text is a pair of quotes."""
    match kind:
        case kinds.Integer() | kinds.Float() | kinds.Boolean():
            return scalars(values, "")
        case kinds.Numeric():
            return ["" if value is None else f"{value:f}" for value in values]
        case kinds.Binary():
            return ["" if value is None else f"0x{value.hex()}" if value else "''" for value in values]
        case kinds.Text():
            return ["" if text is None else f"'{text}'" for text in escaped(values, _ESCAPES)]
        case _:
            return ["" if value is None else f"'{value}'" for value in values]
