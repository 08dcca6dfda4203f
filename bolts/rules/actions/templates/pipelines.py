"""What stands between {{ and }}, as a function of the variables. The variable "." is dot."""

import inspect
from collections.abc import Callable, Collection
from functools import cache, reduce
from typing import Any

import msgspec
from lark import Lark, Token, Tree, UnexpectedInput

from bolts.rules.actions.templates.functions import FUNCTIONS, member
from bolts.rules.actions.templates.values import Verbatim
from topology.api.errors import BadSetting, suggest

Variables = dict[str, Any]
Pipeline = Callable[[Variables], Any]

_GRAMMAR = r"""
    pipeline: command ("|" command)*
    command: (PATH | STRING | RAW | NUMBER | NAME | group)+
    group: "(" pipeline CLOSE
    CLOSE: /\)(\.\w+)*/
    PATH: /\$\w*(\.\w+)*|(\.\w+)+|\./
    STRING: /"([^"\\]|\\.)*"/
    RAW: /`[^`]*`/
    NUMBER: /-?\d{1,30}(\.\d+)?/
    NAME: /[^\W\d]\w*/
    %ignore /\s+/
"""
_CONSTANTS = {"true": True, "false": False, "nil": None}


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="pipeline", parser="lalr")


def compile_pipeline(text: str, declared: Collection[str]) -> Pipeline:
    try:
        return _pipeline(_parser().parse(text), declared)
    except UnexpectedInput, msgspec.DecodeError:
        hint = ' Read a name with a dash or a space as {{index . "the name"}}.' * text.startswith(".")
        raise BadSetting(f"it cannot be read.{hint}") from None


def _pipeline(tree: Any, declared: Collection[str]) -> Pipeline:
    piped: list[Pipeline] = []
    for command in tree.children:
        first, *rest = command.children
        arguments = [*(_operand(it, declared) for it in rest), *piped]
        is_call = isinstance(first, Token) and first.type == "NAME" and first not in _CONSTANTS
        if arguments and not is_call:
            raise BadSetting("only a function takes values, and its name comes first, as in {{gt .t 30}}.")
        piped = [_call(str(first), arguments) if is_call else _operand(first, declared)]
    return piped[0]


def _call(name: str, arguments: list[Pipeline]) -> Pipeline:
    if name not in FUNCTIONS:
        hint = "" if arguments else f" A field is written {{{{.{name}}}}}."
        raise BadSetting(f"the function {name!r} is not supported. {suggest(name, FUNCTIONS)}{hint}")
    function = FUNCTIONS[name]
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise BadSetting(f"{name} cannot take {len(arguments)} value(s).") from None
    return lambda variables: function(*[argument(variables) for argument in arguments])


def _operand(node: Any, declared: Collection[str]) -> Pipeline:
    if isinstance(node, Tree):
        inner, names = _pipeline(node.children[0], declared), str(node.children[1]).split(".")[1:]
        return lambda variables: reduce(member, names, inner(variables))
    if node.type == "PATH":
        root, *names = node.rstrip(".").split(".")
        if root and root not in declared:
            raise BadSetting(f"the variable {root} is not set. {suggest(root, declared)}")
        return lambda variables: reduce(member, names, variables[root or "."])
    if node.type == "NAME" and node not in _CONSTANTS:
        return _call(str(node), [])
    text = str(node)
    value = text[1:-1] if node.type == "RAW" else _CONSTANTS[text] if node.type == "NAME" else _literal(text)
    constant = Verbatim(value) if isinstance(value, str) else value
    return lambda variables: constant


def _literal(text: str) -> Any:
    return msgspec.json.decode(text)
