"""Kinds of column. Each turns a value into what the column will hold, or says what would be lost."""

from topology.connect.sql.kinds.base import Kind, Misfit
from topology.connect.sql.kinds.numbers import Boolean, Float, Integer, Numeric
from topology.connect.sql.kinds.strings import Binary, Text, Uuid
from topology.connect.sql.kinds.times import Date, Time, Timestamp

__all__ = [
    "Binary",
    "Boolean",
    "Date",
    "Float",
    "Integer",
    "Kind",
    "Misfit",
    "Numeric",
    "Text",
    "Time",
    "Timestamp",
    "Uuid",
]
