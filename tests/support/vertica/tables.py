"""Tables, as CREATE TABLE declares them, and the catalog's view of them."""

import re
from dataclasses import dataclass, field

from tests.support.vertica.types import Type, type_named
from tests.support.vertica.wire import SqlError

NAME = r'(?:"(?:[^"]|"")+"|\w+)'
QUALIFIED = rf"{NAME}(?:\.{NAME})?"

_OPTION = r"NOT NULL|DEFAULT|PRIMARY KEY|UNIQUE|CHECK"


def unquoted(name):
    return name[1:-1].replace('""', '"') if name.startswith('"') else name


def folded(name):
    return name.encode().lower().decode()


def split_list(text):
    """Splits at the commas that are outside quotes and brackets."""
    items, depth = [""], 0
    for token in re.findall(r""""[^"]*"|'[^']*'|.""", text, re.DOTALL):
        depth += (token == "(") - (token == ")")
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items]


@dataclass
class Column:
    name: str
    type: Type
    nullable: bool = True
    default: str = ""
    identity: bool = False


@dataclass
class Constraint:
    name: str
    letter: str
    enabled: bool
    columns: list[str] = field(default_factory=list)
    predicate: str | None = None


@dataclass(eq=False)
class Table:
    schema: str
    name: str
    columns: list[Column] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=list)
    rows: list[tuple] = field(default_factory=list)
    """Those that are committed."""
    loads: int = 0
    containers: int = 0
    empties_at_commit: bool = False
    locks: dict = field(default_factory=dict)
    """Each transaction's mode, until it ends."""

    def position(self, name):
        for at, column in enumerate(self.columns):
            if folded(column.name) == folded(unquoted(name)):
                return at
        raise SqlError("42703", f'Column "{unquoted(name)}" does not exist')


def declare(schema, name, definition):
    table = Table(schema, name)
    for item in split_list(definition):
        if not re.match(_OPTION, item, re.I):
            column, type, item = re.fullmatch(
                rf"({NAME}) (.+?)((?: (?:{_OPTION})\b.*)?)", item, re.I
            ).groups()
            identity = type.upper() == "IDENTITY"
            default = re.search(r"DEFAULT ('[^']*'|\S+)", item, re.I)
            nullable = not identity and "NOT NULL" not in item.upper()
            table.columns.append(
                Column(
                    unquoted(column),
                    type_named("int" if identity else type),
                    nullable,
                    default[1] if default else "",
                    identity,
                )
            )
        _constrain(table, item)
    return table


def _constrain(table, options):
    number = f"_{len(table.constraints)}" if table.constraints else ""
    if check := re.search(r"CHECK (\(.*\))", options, re.I):
        table.constraints.append(Constraint(f"C_CHECK{number}", "c", True, predicate=check[1]))
        options, number = options[: check.start()], f"_{len(table.constraints)}"
    if key := re.search(r"(PRIMARY|UNIQUE)(?: KEY)?(?: \((.*)\))?( ENABLED)?", options, re.I):
        columns = (
            [table.columns[table.position(it)] for it in split_list(key[2])] if key[2] else table.columns[-1:]
        )
        letter = key[1][0].lower()
        for column in columns:
            column.nullable &= letter != "p"
        names = [column.name for column in columns]
        table.constraints.append(Constraint(f"C_{key[1].upper()}{number}", letter, bool(key[3]), names))


def catalog(tables):
    """The system tables, with those of their columns that loaders read."""
    views = {
        "tables": ("", lambda table: [()]),
        "columns": (
            ", column_name VARCHAR, data_type VARCHAR, is_nullable BOOLEAN, column_default VARCHAR, "
            "is_identity BOOLEAN, ordinal_position INT",
            lambda table: [
                (it.name, it.type.name, it.nullable, it.default, it.identity, at)
                for at, it in enumerate(table.columns, 1)
            ],
        ),
        "table_constraints": (
            ", constraint_name VARCHAR, constraint_type CHAR, is_enabled BOOLEAN, predicate VARCHAR",
            lambda table: [(it.name, it.letter, it.enabled, it.predicate) for it in table.constraints],
        ),
        "constraint_columns": (
            ", constraint_name VARCHAR, constraint_type CHAR, is_enabled BOOLEAN, column_name VARCHAR",
            lambda table: [
                (it.name, it.letter, it.enabled, name) for it in table.constraints for name in it.columns
            ],
        ),
    }
    for name, (columns, rows_of) in views.items():
        view = declare("v_catalog", name, "table_id INT, table_schema VARCHAR, table_name VARCHAR" + columns)
        view.rows = [(id(it), it.schema, it.name, *row) for it in tables for row in rows_of(it)]
        yield view
