"""COPY's delimited parser and its constraints, with their traps."""

import re
from dataclasses import dataclass
from itertools import count

from tests.support.vertica.queries import query, quoted
from tests.support.vertica.tables import NAME, Column, split_list, unquoted
from tests.support.vertica.types import type_named
from tests.support.vertica.wire import SqlError

_OPTIONS = re.compile(
    r"(?: DELIMITER '(?P<delimiter>.)'| ENCLOSED BY '(?P<quote>''|.)'|(?P<enforce> ENFORCELENGTH)"
    rf"|(?P<abort> ABORT ON ERROR)| REJECTED DATA AS TABLE (?P<rejects>{NAME})|(?P<no_commit> NO COMMIT))*",
    re.I,
)
_IDENTITIES = count(1)


@dataclass
class Field:
    column: Column
    position: int | None
    """None for a FILLER."""
    hex: bool = False


class Copy:
    def __init__(self, table, column_list, options):
        self.table = table
        self.options = _OPTIONS.fullmatch(options)
        if not self.options:
            raise SqlError("42601", f'Syntax error at or near "{options}"')
        names = (
            split_list(column_list)
            if column_list
            else [quoted(it.name) for it in table.columns if not it.identity]
        )
        self.fields = [self._field(name) for name in names]
        self.delimiter = self.options["delimiter"] or "|"
        self.quote = (self.options["quote"] or "")[:1]

    def parse(self, data):
        """Returns the accepted rows, and each reject's number, line and reason."""
        rows, rejects = [], []
        for number, line in enumerate(_lines(data.decode()), 1):
            row = new_row(self.table)
            try:
                self._fill(row, self._split(line))
            except ValueError as reason:
                if self.options["abort"]:
                    raise SqlError(
                        "22V04", f"COPY: Input record {number} has been rejected ({reason})"
                    ) from None
                rejects.append((number, line, str(reason)))
                continue
            rows.append(tuple(row))
        return rows, rejects

    def _field(self, item):
        name, filler, hex = re.fullmatch(rf"({NAME})(?: FILLER (.+?))?( FORMAT 'hex')?", item, re.I).groups()
        if filler:
            return Field(Column(unquoted(name), type_named(filler)), None)
        position = self.table.position(name)
        if self.table.columns[position].identity:
            raise SqlError("42601", f'Cannot insert into or update IDENTITY column "{unquoted(name)}"')
        return Field(self.table.columns[position], position, bool(hex))

    def _split(self, line):
        texts = _split_unescaped(line, self.delimiter)
        if len(texts) != len(self.fields):
            raise ValueError(f"Too {'few' if len(texts) < len(self.fields) else 'many'} columns found")
        return texts

    def _fill(self, row, texts):
        for number, (field, text) in enumerate(zip(self.fields, texts, strict=True), 1):
            value = self._value(field, text, number) if text else None
            if value is None and not field.column.nullable:
                raise ValueError(f"Cannot set NOT NULL column {number} ({field.column.name}) to NULL")
            if field.position is not None:
                row[field.position] = value

    def _value(self, field, text, number):
        type = field.column.type
        if text[0] == self.quote:
            text = text[1:-1]
            if self.quote in text and len(_split_unescaped(text, self.quote)) > 1:
                raise ValueError(f"Delimiter expected after the closing quote of column {number}")
        if "\\" in text:
            text = re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)
        try:
            value = bytes.fromhex(text.removeprefix("0x")) if field.hex else type.parse(text)
        except ValueError, ArithmeticError, KeyError:
            raise ValueError(
                f"Invalid {type.name} format '{text}' for column {number} ({field.column.name})"
            ) from None
        if type.max_bytes is None:
            return value
        data = value if isinstance(value, bytes) else value.encode()
        if len(data) <= type.max_bytes:
            return value
        if self.options["enforce"]:
            where = f"column {number} ({field.column.name})"
            raise ValueError(f"The {len(data)}-byte value is too long for type {type.name}, {where}")
        return (
            data[: type.max_bytes]
            if isinstance(value, bytes)
            else data[: type.max_bytes].decode(errors="ignore")
        )


def new_row(table):
    """What a row holds in the columns that a statement leaves out."""
    return [
        next(_IDENTITIES) if it.identity else it.type.parse(it.default.strip("'")) if it.default else None
        for it in table.columns
    ]


def enforce_constraints(table, old_rows, new_rows):
    """One bad row fails the whole load. Keys count only if they are ENABLED."""
    for each in filter(lambda it: it.enabled, table.constraints):
        name = f"{table.schema}.{table.name}.{each.name}"
        if each.predicate:
            if query(f"SELECT 1 FROM {quoted(table.name)} WHERE NOT {each.predicate}", {table: new_rows})[1]:
                raise SqlError("23514", f"Check constraint '{name}' {each.predicate} violation")
            continue
        positions = [table.position(quoted(column)) for column in each.columns]
        seen = set()
        for row in (*old_rows, *new_rows):
            key = tuple(row[at] for at in positions)
            if key in seen and None not in key:
                values = ",".join(
                    f"{column}={value}" for column, value in zip(each.columns, key, strict=True)
                )
                raise SqlError("23505", f"Duplicate key values: '{values}' -- violates constraint '{name}'")
            seen.add(key)


def _lines(text):
    """An empty line is neither loaded nor rejected, and a line of `\\.` ends the data."""
    for line in _split_unescaped(text, "\n"):
        if line == "\\.":
            return
        if line:
            yield line


def _split_unescaped(text, separator):
    if "\\" not in text:
        return text.split(separator)
    pieces, start = [], 0
    for found in re.finditer(rf"\\.|{re.escape(separator)}", text, re.DOTALL):
        if found[0] == separator:
            pieces.append(text[start : found.start()])
            start = found.end()
    return [*pieces, text[start:]]
