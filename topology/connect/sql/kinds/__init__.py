"""Kinds of column. Each turns a value into what the column will hold, or says what would be lost."""

from topology.connect.sql.kinds.base import Kind, Misfit, Unsupported
from topology.connect.sql.kinds.nested import Array, Json, array_of
from topology.connect.sql.kinds.numbers import AnyNumeric, Boolean, Float, Float32, Integer, Numeric
from topology.connect.sql.kinds.strings import Binary, Text, Uuid
from topology.connect.sql.kinds.times import Date, Time, Timestamp

__all__ = [
    "AnyNumeric",
    "Array",
    "Binary",
    "Boolean",
    "Date",
    "Float",
    "Float32",
    "Integer",
    "Json",
    "Kind",
    "Misfit",
    "Numeric",
    "Text",
    "Time",
    "Timestamp",
    "Unsupported",
    "Uuid",
    "array_of",
]
