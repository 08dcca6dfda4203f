"""Tables, as the cluster describes them."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from topology.api.errors import BadSetting, Unavailable, suggest
from topology.connect.cassandra.kinds import kind_of
from topology.connect.cassandra.types import CqlType, parse_type
from topology.connect.sql.tables import Role, TableColumn, TableName, fold

if TYPE_CHECKING:
    from topology.connect.cassandra.client import Client

_COLUMNS = (
    "SELECT column_name, type, kind, position FROM system_schema.columns "
    "WHERE keyspace_name = %s AND table_name = %s"
)
_TYPES = "SELECT type_name, field_names, field_types FROM system_schema.types WHERE keyspace_name = %s"


@dataclass(frozen=True)
class Table:
    name: TableName
    types: dict[str, CqlType]
    partition_key: tuple[str, ...]
    clustering_key: tuple[str, ...]
    user_types: dict[str, dict[str, CqlType]]
    columns: dict[str, TableColumn] = field(init=False, compare=False, default_factory=dict)

    def __post_init__(self) -> None:
        for name, type in self.types.items():
            role = Role.KEY if name in self.key else None
            kind = kind_of(type, self.user_types)
            self.columns[name] = TableColumn(name, str(type), kind, nullable=not role, role=role)

    @property
    def key(self) -> tuple[str, ...]:
        return self.partition_key + self.clustering_key

    def column_named(self, name: object) -> str | None:
        return _spelling(name, self.types) if isinstance(name, str) else None


def read_table(client: Client, name: TableName) -> Table | None:
    """It is an outage if the nodes differ: to one that lags, a new table or column is missing."""

    def agreed(cql: str, *parameters: str) -> list[Any]:
        first, *others = client.query_each(cql, *parameters)
        if any(other != first for other in others):
            raise Unavailable(
                f"the nodes of {client.settings} differ on the schema of {name}.", nothing_written=True
            )
        return first

    return _read(agreed, name)


def seems_unchanged(client: Client, table: Table) -> bool:
    """Cheap enough to ask often, since not every node is asked."""
    with suppress(BadSetting):  # The columns may come from one node, and their types from one that lags.
        return _read(client.query, table.name) == table
    return False


def _read(query: Callable[..., list[Any]], name: TableName) -> Table | None:
    described = sorted(query(_COLUMNS, name.schema, name.name), key=lambda column: column[3])
    if not described:
        return None
    defined = query(_TYPES, name.schema)
    known = [type_name for type_name, _, _ in defined]
    try:
        types = {column: parse_type(type, known) for column, type, _, _ in described}
        user_types = {
            type_name: {member: parse_type(type, known) for member, type in zip(*members, strict=True)}
            for type_name, *members in defined
        }
    except ValueError as error:
        raise BadSetting(f"table {name} cannot be written to: {error}") from None

    def columns_in(part: str) -> tuple[str, ...]:
        return tuple(column for column, _, kind, _ in described if kind == part)

    return Table(name, types, columns_in("partition_key"), columns_in("clustering"), user_types)


def find_table(client: Client, wanted: TableName) -> Table:
    """As in CQL, case is ignored, unless two names differ in nothing else."""
    if table := read_table(client, wanted):
        return table
    lists = client.query_each("SELECT keyspace_name, table_name FROM system_schema.tables")
    names = {str(name): name for name in (TableName(*each) for listed in lists for each in listed)}
    if (found := _spelling(str(wanted), names)) and (table := read_table(client, names[found])):
        return table
    hint = suggest(wanted, _of_users(names))
    raise BadSetting(
        f"{client.settings} has no table {str(wanted)!r}. Create it, or correct the name. "
        f"{hint if len(hint) < 500 else ''}".strip()
    )


def _spelling(wanted: str, names: Iterable[str]) -> str | None:
    return wanted if wanted in names else next((name for name in names if fold(name) == fold(wanted)), None)


def _of_users(tables: Iterable[str]) -> Sequence[str]:
    return [name for name in tables if not name.startswith(("system.", "system_"))]
