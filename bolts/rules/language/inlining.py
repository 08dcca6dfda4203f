"""Arithmetic with no call, for the values on which Python's own operators agree with a rule's."""

import ast

from bolts.rules.language.operators import ARITHMETIC, LARGEST, NUMBERS
from bolts.rules.language.program import Program, expression
from bolts.rules.language.syntax import Literal, Operation

_NATIVE = {"+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div, "%": ast.Mod}
_TAME = 1e150
"""Between numbers of this order or less, no result is out of a float's range."""

_WITH_LITERAL = "NATIVE if type(A := LEFT) in NUMBERS and LOW < A < HIGH else GENERAL(A, RIGHT)"
_OF_FLOATS = (
    "IT if type(A := LEFT) is type(B := RIGHT) is FLOAT and LOW <= (IT := NATIVE) <= HIGH else GENERAL(A, B)"
)


def inlined(program: Program, node: Operation, left: ast.expr, right: ast.expr) -> ast.expr | None:
    symbol, operand = node.symbol, node.operands[1]
    is_tame = isinstance(operand, Literal) and 1 / _TAME < (operand.value or 0) < _TAME
    if symbol not in (_NATIVE if is_tame else ("+", "-", "*")):
        return None
    a, b = program.variable(), right if is_tame else program.variable()
    high = _TAME if is_tame else LARGEST
    return expression(
        _WITH_LITERAL if is_tame else _OF_FLOATS,
        NATIVE=ast.BinOp(a, _NATIVE[symbol](), b),
        GENERAL=program.value(ARITHMETIC[symbol]),
        A=a,
        B=b,
        IT=program.variable(),
        LEFT=left,
        RIGHT=right,
        NUMBERS=program.value(NUMBERS),
        FLOAT=program.value(float),
        # From -0.0 down, Python's remainder has the other sign.
        LOW=ast.Constant(0.0 if symbol == "%" else -high),
        HIGH=ast.Constant(high),
    )
