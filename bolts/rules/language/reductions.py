"""What each rule of the grammar makes. The parser calls these as it goes, so nesting costs no recursion."""

import math
import re
from collections.abc import Sequence
from typing import Any

from lark import Token, Transformer, v_args

from bolts.rules.errors import SqlError
from bolts.rules.language import syntax
from bolts.rules.language.syntax import Call, Column, Declared, Item, Literal, Name, Node, Operation, Star

_WORDS = {"true": True, "false": False, "null": None}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


def _at(token: Token) -> int:
    return token.start_pos or 0


def _negated(negation: Token | None, node: Node) -> Node:
    return Operation(_at(negation), "not", [node]) if negation else node


def _unescaped(found: re.Match[str]) -> str:
    """An unknown escape keeps its backslash, which is what a regular expression or LIKE wants of it."""
    text = found[0]
    if text[0] != "\\":
        return text[0]
    return chr(int(text[2:], 16)) if len(text) > 2 else _ESCAPES.get(text[1], text)


@v_args(inline=True)
class Reductions(Transformer[Token, Any]):
    def many(self, *parts: Any) -> Sequence[Any]:
        return parts

    def name(self, token: Token) -> Name:
        return Name(_at(token), token.strip("`"))

    def number(self, token: Token) -> Literal:
        if math.isinf(float(token)):
            raise SqlError("this number is too large.", _at(token), is_syntax=True)
        return Literal(_at(token), int(token.lstrip("0") or 0) if token.isdigit() else float(token))

    def negative_number(self, minus: Token, token: Token) -> Literal:
        return Literal(_at(minus), -self.number(token).value)

    def string(self, token: Token) -> Literal:
        escape = rf"\\u(?![dD][89a-fA-F])[0-9a-fA-F]{{4}}|\\.|{token[0] * 2}"
        return Literal(_at(token), re.sub(escape, _unescaped, token[1:-1]))

    def word(self, token: Token) -> Literal:
        return Literal(_at(token), _WORDS[token.casefold()])

    def chain(self, *parts: Any) -> Node:
        return Operation(_at(parts[1]), parts[1].lower(), parts[::2])

    def prefix(self, sign: Token, operand: Node) -> Node:
        if sign.type == "NOT":
            return _negated(sign, operand)
        if isinstance(operand, Literal) and type(operand.value) in (int, float):
            return Literal(_at(sign), -operand.value if sign == "-" else operand.value)
        return self.binary(Literal(_at(sign), 0), sign, operand)

    def binary(self, left: Node, sign: Token, right: Node) -> Node:
        return Operation(_at(sign), "!=" if sign == "<>" else str(sign), [left, right])

    def predicate(self, left: Node, negation: Token | None, word: Token, right: Node) -> Node:
        return _negated(negation, Operation(_at(word), word.type.lower(), [left, right]))

    def between(
        self, value: Node, negation: Token | None, word: Token, low: Node, _: Any, high: Node
    ) -> Node:
        return _negated(negation, Operation(_at(word), "between", [value, low, high]))

    def in_list(self, value: Node, negation: Token | None, word: Token, choices: Sequence[Node]) -> Node:
        return _negated(negation, Operation(_at(word), "in list", [value, *choices]))

    def is_null(self, value: Node, word: Token, negation: Token | None, _: Token) -> Node:
        return _negated(negation, Call(_at(word), "isnull", [value]))

    def member(self, base: Node, sign: Token, name: Name) -> Node:
        return Operation(_at(sign), str(sign), [base, name])

    def index(self, base: Node, bracket: Token, index: Node) -> Node:
        return Operation(_at(bracket), "[]", [base, index])

    def slice(self, base: Node, bracket: Token, start: Node | None, end: Node | None) -> Node:
        at = _at(bracket)
        return Operation(at, "[:]", [base, start or Literal(at, 0), *filter(None, [end])])

    def case(
        self, word: Token, subject: Node | None, branches: Sequence[Node], otherwise: Node | None
    ) -> Node:
        parts = list(branches)
        if subject:
            parts[::2] = [Operation(choice.at, "=", [subject, choice]) for choice in branches[::2]]
        return Operation(_at(word), "case", [*parts, otherwise or Literal(_at(word), None)])

    def call(self, name: Name, arguments: Sequence[Node], filter: Node | None, over: Any) -> Node:
        partition, when = over or (None, None)
        return Call(name.at, name.name.lower(), arguments, partition or (), when, filter)

    def star(self, sign: Token, without: Any = None, replaced: Any = None) -> Star:
        return Star(_at(sign), None, without or (), replaced or ())

    def qualified_star(self, source: Node, _: Token, sign: Token) -> Star:
        if not isinstance(source, Name):
            raise SqlError("only the stream's name can stand before .*", _at(sign), is_syntax=True)
        return Star(source.at, source)

    def item(self, value: Node, alias: Name | None = None) -> Item:
        return Item(value, alias)

    def ascending(self, value: Node) -> syntax.Ordering:
        return syntax.Ordering(value, descending=False)

    def descending(self, value: Node) -> syntax.Ordering:
        return syntax.Ordering(value, descending=True)

    def select(self, *clauses: Any) -> syntax.Select:
        items, source, alias, where, group_by, having, order_by, limit = clauses
        return syntax.Select(items, source, alias, where, group_by or (), having, order_by or (), limit)

    def type(self, name: Name) -> Declared:
        return Declared(name)

    def array_type(self, name: Name, item: Declared) -> Declared:
        return Declared(name, item=item)

    def struct_type(self, name: Name, columns: Sequence[Column]) -> Declared:
        return Declared(name, columns=columns)

    def column(self, name: Name, declared: Declared, default: Literal | None) -> Column:
        return Column(name, declared, default)

    def create(self, name: Name, columns: Sequence[Column], options: Any) -> syntax.CreateStream:
        return syntax.CreateStream(name, columns, options)

    def show(self) -> syntax.Show:
        return syntax.Show()

    def describe(self, name: Name) -> syntax.Describe:
        return syntax.Describe(name.name)

    def drop(self, name: Name) -> syntax.Drop:
        return syntax.Drop(name.name)
