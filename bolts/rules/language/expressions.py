"""Translates operators to Python. What names and calls mean is left to a scope."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from bolts.rules.errors import SqlError
from bolts.rules.functions.patterns import is_like
from bolts.rules.language import operators, types
from bolts.rules.language.inlining import inlined
from bolts.rules.language.names import Names
from bolts.rules.language.operators import ARITHMETIC, COMPARISONS, NUMBERS
from bolts.rules.language.program import Program, expression
from bolts.rules.language.syntax import Call, Literal, Name, Node, Operation
from bolts.rules.language.types import Type
from topology.api.errors import BadRecord, suggest

_LITERALS = {type(each.example): each for each in (*types.SCALARS.values(), types.NULL)}
_TESTS: dict[str, Callable[..., bool | None]] = {
    **COMPARISONS,
    "like": is_like,
    "between": operators.between,
    "in": operators.is_in,
    "in list": lambda value, *choices: operators.is_in(value, list(choices)),
}
_NATIVE_TESTS = {"=": ast.Eq, "!=": ast.NotEq, "<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE}


class Term(NamedTuple):
    code: ast.expr
    type: Type


class Translator:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.program = Program()

    def name(self, name: Name) -> Term:
        raise NotImplementedError

    def column(self, name: Name) -> Term:
        raise NotImplementedError

    def call(self, call: Call) -> Term:
        raise NotImplementedError

    def value(self, node: Node) -> Term:
        with self.names.entering(node):
            match node:
                case Literal(value=value):
                    return Term(self.program.value(value), _LITERALS[type(value)])
                case Name():
                    return self.name(node)
                case Call():
                    return self.call(node)
                case Operation():
                    return self._operation(node)
        raise SqlError("* cannot stand here.", node.at)

    def condition(self, node: Node, wanted: bool = True) -> ast.expr:
        """Code for whether the node is `wanted`. With a NULL it is neither, so NOT cannot make it true."""
        with self.names.entering(node):
            match node:
                case Operation(symbol="not", operands=[operand]):
                    return self.condition(operand, not wanted)
                case Operation(symbol="and" | "or"):
                    joint = ast.And() if (node.symbol == "and") == wanted else ast.Or()
                    return ast.BoolOp(joint, [self.condition(each, wanted) for each in node.operands])
                case Operation() if node.symbol in _TESTS:
                    return self._test(node, wanted)
        verdict = self._applied(operators.truth, node, [node], [self.value(node)])
        return expression("VERDICT is WANTED", VERDICT=verdict, WANTED=ast.Constant(wanted))

    def _operation(self, node: Operation) -> Term:
        if node.symbol in (*_TESTS, "and", "or", "not"):
            return Term(self.condition(node), types.BOOLEAN)
        if node.symbol in ARITHMETIC:
            return self._arithmetic(node)
        if node.symbol == "case":
            return self._case(node)
        if column := self.names.qualified(node):
            return self.column(column)
        base, *rest = node.operands
        if node.symbol in (".", "->") and isinstance(rest[0], Name):
            return self._member(self.value(base), rest[0])
        return self._elements(node, self.value(base), [self.value(each).code for each in rest])

    def _test(self, node: Operation, wanted: bool) -> ast.expr:
        test, terms = _TESTS[node.symbol], [self.value(each) for each in node.operands]
        if node.symbol == "like" and isinstance(pattern := node.operands[1], Literal):
            with refusing(pattern):
                is_like("", pattern.value)
        general = self._applied(test, node, node.operands, terms)
        kinds, shortcut = self._shortcut(node, subject := self.program.variable(), terms)
        if shortcut is None:
            return expression("TEST is WANTED", TEST=general, WANTED=ast.Constant(wanted))
        return expression(
            "SHORTCUT if type(SUBJECT := VALUE) in KINDS else TEST is WANTED",
            SHORTCUT=shortcut if wanted else ast.UnaryOp(ast.Not(), shortcut),
            SUBJECT=subject,
            VALUE=terms[0].code,
            KINDS=self.program.value(kinds),
            TEST=self.program.call(test, subject, *(term.code for term in terms[1:])),
            WANTED=ast.Constant(wanted),
        )

    def _shortcut(
        self, node: Operation, subject: ast.expr, terms: Sequence[Term]
    ) -> tuple[Any, ast.expr | None]:
        """Most tests are of a value against literals. If it has their type, no call is needed."""
        literals = [each.value if isinstance(each, Literal) else None for each in node.operands[1:]]
        found = set(map(type, literals))
        kinds = NUMBERS if found <= NUMBERS else found if found == {str} else None
        if kinds and node.symbol in _NATIVE_TESTS:
            return kinds, ast.Compare(subject, [_NATIVE_TESTS[node.symbol]()], [terms[1].code])
        if kinds and node.symbol == "between":
            return kinds, expression("LOW <= IT <= HIGH", LOW=terms[1].code, IT=subject, HIGH=terms[2].code)
        if kinds and node.symbol == "in list":
            return kinds, expression("IT in CHOICES", IT=subject, CHOICES=self.program.value(set(literals)))
        return None, None

    def _arithmetic(self, node: Operation) -> Term:
        terms = [self.value(each) for each in node.operands]
        are_whole = all(term.type == types.BIGINT for term in terms)
        function = operators.WHOLE_DIVISION if are_whole and node.symbol == "/" else ARITHMETIC[node.symbol]
        code = self._applied(function, node, node.operands, terms)
        if function is not operators.WHOLE_DIVISION and self.names.is_small:
            code = inlined(self.program, node, terms[0].code, terms[1].code) or code
        return Term(code, types.BIGINT if are_whole else types.FLOAT)

    def _case(self, node: Operation) -> Term:
        """Each result is put in a tuple, which is never false, so that any number of branches stays flat."""
        conditions = [self.condition(each) for each in node.operands[:-1:2]]
        results = [self.value(each) for each in (*node.operands[1::2], node.operands[-1])]
        branches = [
            expression("WHEN and (THEN,)", WHEN=condition, THEN=result.code)
            for condition, result in zip([*conditions, ast.Constant(True)], results, strict=True)
        ]
        code = expression("CHOSEN[0]", CHOSEN=ast.BoolOp(ast.Or(), branches))
        return Term(code, types.common(result.type for result in results))

    def _member(self, base: Term, key: Name) -> Term:
        with refusing(key):
            operators.member(base.type.example, key.name)
        fields = base.type.fields
        if fields and key.name not in fields:
            raise SqlError(f"the STRUCT has no field {key.name!r}. {suggest(key.name, fields)}", key.at)
        code = self.program.call(operators.member, base.code, self.program.value(key.name))
        return Term(code, fields[key.name] if fields else types.ANY)

    def _elements(self, node: Operation, base: Term, indexes: Sequence[ast.expr]) -> Term:
        if base.type.name in types.SCALARS:
            raise SqlError(f"a {base.type} is not an array.", node.at)
        if node.symbol == "[:]":
            return Term(self.program.call(operators.elements, base.code, *indexes), base.type)
        return Term(self.program.call(operators.element, base.code, *indexes), base.type.item or types.ANY)

    def _applied(
        self, function: Callable[..., Any], node: Node, operands: Sequence[Node], terms: Sequence[Term]
    ) -> ast.expr:
        """Tries it on examples first, to refuse what would fail on every message."""
        with refusing(node, operands, terms):
            function(*map(example, operands, terms, strict=True))
        return self.program.call(function, *(term.code for term in terms))


def example(node: Node, term: Term) -> Any:
    return node.value if isinstance(node, Literal) else term.type.example


@contextmanager
def refusing(node: Node, operands: Sequence[Node] = (), terms: Sequence[Term] = ()) -> Iterator[None]:
    """Turns a failure on examples into a refusal, which names the types that the examples stand for."""
    try:
        yield
    except BadRecord as error:
        typed = [
            f" {operand.name if isinstance(operand, Name) else 'The expression'} is a {term.type}."
            for operand, term in zip(operands, terms, strict=True)
            if not isinstance(operand, Literal) and term.type.example is not None
        ]
        raise SqlError(f"{error}{''.join(typed[:2])}", node.at) from None
