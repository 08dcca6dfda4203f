"""Makes SQL functions of Python ones. Their annotations say what they take and give."""

import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import UnionType
from typing import Annotated, Any, get_args, get_origin

from bolts.rules.errors import show
from bolts.rules.language import types
from bolts.rules.language.types import Type
from topology.api.errors import BadRecord

MAX_TEXT = 16 << 20
"""Calls can be nested so that each doubles a text."""

Typing = Callable[[Sequence[Type]], Type]
Flag = Annotated[bool, bool, bool]
"""An argument that is written as true or false."""

_ACCEPTED: dict[Any, tuple[str, set[type]]] = {
    float: ("a number", {int, float}),
    int: ("a whole number", {int}),
    str: ("text", {str}),
    bool: ("true or false", {bool}),
    list: ("an array", {list}),
    dict: ("an object", {dict}),
}
_RETURNED = {type(each.example): each for each in (*types.SCALARS.values(), types.ARRAY, types.STRUCT)}
_PASSED = object()


@dataclass(frozen=True)
class Parameter:
    function: str
    kind: Any
    prepare: Callable[[Any], Any] | None
    """From `Annotated[_, kind, prepare]`: the argument is a literal, read by this when the rule is made."""

    def accept(self, value: Any) -> Any:
        if self.kind not in _ACCEPTED or value is None:
            return value
        if self.kind is int and type(value) is float and value.is_integer():
            return int(value)
        wanted, kinds = _ACCEPTED[self.kind]
        if type(value) not in kinds:
            raise BadRecord(f"{self.function}() takes {wanted}, not {show(value)}.")
        return value


@dataclass(frozen=True)
class Function:
    name: str
    body: Callable[..., Any]
    parameters: Sequence[Parameter]
    counts: range
    """How many arguments it takes. The last parameter stands for all further ones."""
    typing: Typing
    on_null: Any
    may_fail: bool

    def parameters_for(self, count: int) -> list[Parameter]:
        return [self.parameters[min(at, len(self.parameters) - 1)] for at in range(count)]

    def checked(self, count: int, skipped: int = 0) -> Callable[..., Any]:
        """What to call with that many arguments, after `skipped` that the body takes as they are."""
        name, body, on_null = self.name, self.body, self.on_null
        checks = [
            (at, _ACCEPTED[parameter.kind][1], parameter.accept)
            for at, parameter in enumerate(self.parameters_for(count), skipped)
            if parameter.kind in _ACCEPTED and not parameter.prepare
        ]

        if not (checks or self.may_fail) and on_null is _PASSED:
            return body

        def call(*arguments: Any) -> Any:
            for at, kinds, accept in checks:
                if type(arguments[at]) not in kinds:
                    arguments = (*arguments[:at], accept(arguments[at]), *arguments[at + 1 :])
            if on_null is not _PASSED and None in arguments:
                return on_null
            try:
                return body(*arguments)
            except ArithmeticError, ValueError:
                shown = " and ".join(map(show, arguments[skipped : skipped + 3]))
                raise BadRecord(f"{name}() has no result for {shown}.") from None

        return call


class Catalog(dict[str, Function]):
    def __init__(self, skipped: int = 0) -> None:
        self.skipped = skipped
        """How many parameters at the start of each body are not the SQL function's."""

    def add[F: Callable[..., Any]](
        self,
        *names: str,
        typing: Typing | None = None,
        on_null: Any = None,
        takes_null: bool = False,
        may_fail: bool = True,
    ) -> Callable[[F], F]:
        """Unless it `takes_null`, a NULL argument gives `on_null` without a call.

        Only if it `may_fail` are its `ArithmeticError` and `ValueError` put into words.
        """

        def register(body: F) -> F:
            signature = inspect.signature(body)
            declared = list(signature.parameters.values())[self.skipped :]
            is_open = any(each.kind is each.VAR_POSITIONAL for each in declared)
            fewest = sum(each.default is each.empty for each in declared) - is_open
            counts = range(fewest, sys.maxsize if is_open else len(declared) + 1)
            returned = _RETURNED.get(_bare(signature.return_annotation), types.ANY)
            for name in names or [body.__name__.rstrip("_")]:
                parameters = [_parameter(name, each.annotation) for each in declared]
                self[name] = Function(
                    name,
                    body,
                    parameters,
                    counts,
                    typing or always(returned),
                    _PASSED if takes_null else on_null,
                    may_fail,
                )
            return body

        return register


SCALAR_FUNCTIONS = Catalog()
scalar = SCALAR_FUNCTIONS.add


def always(type: Type) -> Typing:
    return lambda _: type


def like(*places: int) -> Typing:
    """The result has the type of these arguments, as far as they are given."""
    return lambda arguments: types.common(arguments[at] for at in places if at < len(arguments))


def limited(size: int) -> int:
    if size > MAX_TEXT:
        raise BadRecord(f"a result would have more than {MAX_TEXT:,} characters.")
    return size


def _bare(annotation: Any) -> Any:
    """`list` for `list[Any] | None`."""
    if get_origin(annotation) is UnionType:
        annotation = get_args(annotation)[0]
    return get_origin(annotation) or annotation


def _parameter(function: str, annotation: Any) -> Parameter:
    if get_origin(annotation) is Annotated:
        _, kind, prepare = get_args(annotation)
        return Parameter(function, kind, prepare)
    return Parameter(function, _bare(annotation), None)
