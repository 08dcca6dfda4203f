"""SQL that several dialects share. Names are quoted, and no value is ever a part of it."""

from collections.abc import Callable, Iterable

from topology.connect.sql.tables import Load, quote

PLACE_NAME = "topology place"
PLACE = quote(PLACE_NAME)
"""A first column beside a load's own, for each row's place in its batch."""


def insert(load: Load, source: str, *, verb: str = "INSERT", order: Callable[[str], str] = str) -> str:
    """An upsert if the load has a key. `order` wraps a version in what it is compared by."""
    if not load.key:
        return f"{verb} INTO {load.table.quoted} ({load.column_list}) {source}"
    action = f"UPDATE SET {_assignments(load, 'excluded')}" if load.replaced else "NOTHING"
    if load.version:
        action += f" WHERE {_is_newer(load.version, 'excluded', order)}"
    return (
        f"{verb} INTO {load.table.quoted} AS stored ({load.column_list}) {source} "
        f"ON CONFLICT ({', '.join(map(quote, load.key))}) DO {action}"
    )


def merge(load: Load, stage: str) -> str:
    newer = f" AND {_is_newer(load.version, 'staged')}" if load.version else ""
    update = f"WHEN MATCHED{newer} THEN UPDATE SET {_assignments(load, 'staged')} " if load.replaced else ""
    values = ", ".join(f"staged.{quote(column.name)}" for column in load.columns)
    return (
        f"MERGE INTO {load.table.quoted} AS stored USING {stage} AS staged ON {same(load.key)} "
        f"{update}WHEN NOT MATCHED THEN INSERT ({load.column_list}) VALUES ({values})"
    )


def select(keys: Load, stage: str, expressions: Iterable[str], limit: int) -> str:
    """The database says which key each row belongs to, since only it knows what its collations call equal."""
    return (
        f"SELECT staged.{PLACE}, {', '.join(expressions)} FROM {stage} AS staged "
        f"JOIN {keys.table.quoted} AS stored ON {same(column.name for column in keys.columns)} LIMIT {limit}"
    )


def stored(column: str) -> str:
    return f"stored.{quote(column)}"


def same(columns: Iterable[str]) -> str:
    return " AND ".join(f"{stored(name)} = staged.{quote(name)}" for name in columns)


def _assignments(load: Load, source: str) -> str:
    return ", ".join(f"{name} = {source}.{name}" for name in map(quote, load.replaced))


def _is_newer(version: str, source: str, order: Callable[[str], str] = str) -> str:
    """Any version is newer than a stored NULL."""
    return f"({order(f'{source}.{quote(version)}')} > {order(stored(version))}) IS NOT FALSE"
