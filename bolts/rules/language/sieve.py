"""Finds, a column at a time, the records that WHERE is sure to reject, so that a rule's loop can skip them.

The loop alone defines the result, and tests WHERE again on what is left. So a sieve may let too much through,
and does so with any value that could fail the rule.
"""

import operator
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bolts.rules.language import types
from bolts.rules.language.names import Names
from bolts.rules.language.operators import NUMBERS
from bolts.rules.language.syntax import Literal, Name, Node, Operation
from bolts.rules.language.vectors import EXACT, OPERATIONS, Step, Subject, Vector

Mask = NDArray[np.bool_]

_TESTS: dict[str, Callable[..., Mask]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "between": lambda values, low, high: (low <= values) & (values <= high),
}


Vectors = Callable[[Subject], Vector]


@dataclass(frozen=True)
class Sieve:
    subjects: Collection[Subject]
    test: Callable[[Vectors], Mask]

    def passing(self, vectors: Vectors) -> list[int]:
        mask = self.test(vectors)
        for subject in self.subjects:
            if odd := vectors(subject).odd:
                mask[odd] = True
        places: list[int] = mask.nonzero()[0].tolist()
        return places


def sieve_for(where: Node, names: Names) -> Sieve | None:
    """Of a chain of ANDs it takes only the start, since a condition that it passed over might have failed."""
    if not (isinstance(where, Operation) and where.symbol == "and"):
        return _whole(where, names)
    parts = []
    for condition in where.operands:
        if not (part := _whole(condition, names)):
            break
        parts.append(part)
    return _joined(operator.and_, parts) if parts else None


def _whole(node: Node, names: Names, wanted: bool = True) -> Sieve | None:
    match node:
        case Operation(symbol="not", operands=[operand]):
            return _whole(operand, names, not wanted)
        case Operation(symbol="and" | "or"):
            parts = [part for each in node.operands if (part := _whole(each, names, wanted))]
            joint = operator.and_ if (node.symbol == "and") == wanted else operator.or_
            return _joined(joint, parts) if len(parts) == len(node.operands) else None
        case Operation() if node.symbol in (*_TESTS, "in list"):
            return _against_literals(node, names, wanted)
    return None


def _joined(joint: Callable[[Mask, Mask], Mask], parts: Collection[Sieve]) -> Sieve:
    subjects = {subject for part in parts for subject in part.subjects}
    return Sieve(subjects, lambda vectors: reduce(joint, (part.test(vectors) for part in parts)))


def _against_literals(node: Operation, names: Names, wanted: bool) -> Sieve | None:
    first, *others = node.operands
    literals: list[Any] = [each.value if isinstance(each, Literal) else None for each in others]
    is_text = all(type(it) is str for it in literals)
    subject = _subject(first, names, is_text) if is_text or all(map(_is_exact, literals)) else None
    if not subject:
        return None
    # NumPy would make a bare text one of its own, which has no NULs at its end.
    operands = [np.array(it, object) for it in literals] if is_text else literals
    test, arguments = (_TESTS[node.symbol], operands) if node.symbol in _TESTS else (_is_in, [set(literals)])

    def mask(vectors: Vectors) -> Mask:
        verdicts = test(vectors(subject).values, *arguments)
        return verdicts if wanted else ~verdicts

    return Sieve([subject], mask)


def _subject(node: Node, names: Names, is_text: bool, steps: tuple[Step, ...] = ()) -> Subject | None:
    match node:
        case Operation(operands=[left, Literal(value=number)]) if node.symbol in OPERATIONS:
            if is_text or not _is_exact(number):
                return None
            return _subject(left, names, is_text, ((node.symbol, number), *steps))
    column = node if isinstance(node, Name) and not names.alias(node) else names.qualified(node)
    # A BIGINT may divide toward zero.
    if not column or (names.column_type(column) == types.BIGINT and "/" in dict(steps)):
        return None
    return Subject(column.name, is_text, steps)


def _is_exact(literal: Any) -> bool:
    return type(literal) in NUMBERS and abs(literal) < EXACT


def _is_in(values: NDArray[Any], choices: set[Any]) -> Mask:
    return np.fromiter(map(choices.__contains__, values.tolist()), bool, len(values))
