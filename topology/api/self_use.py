"""Finds out from a component's code what it does with `self`, such as using `self.state`, before it runs."""

import dis
import inspect
from collections.abc import Iterator
from itertools import pairwise
from types import CodeType, NoneType

from topology.api.components import Bolt, Component, Spout

_UNCHANGING = (str, bytes, int, float, tuple, frozenset, NoneType, property)


def uses_state(bolt: Bolt) -> bool:
    return reads_state(bolt) if bolt.stateful is None else bolt.stateful


def reads_state(bolt: Bolt) -> bool:
    return "LOAD_ATTR" in _uses(bolt, "state")


def replaces_state(bolt: Bolt) -> bool:
    return "state" in vars(bolt) or type(bolt).state is not Bolt.state or "STORE_ATTR" in _uses(bolt, "state")


def calls_ack(bolt: Bolt) -> bool:
    return type(bolt).ack is not Bolt.ack or bool(_uses(bolt, "ack"))


def attributes_used(component: Component) -> set[str]:
    return {name for _, name in _all_uses(component)}


def calls_hash(function: object) -> bool:
    """Whether its own code uses the built-in `hash`, whose value for text differs in each process."""
    code = getattr(function, "__code__", None)
    instructions = dis.get_instructions(code) if code else ()
    return any(it.opname == "LOAD_GLOBAL" and it.argval == "hash" for it in instructions)


def may_accumulate(bolt: Bolt) -> bool:
    """Whether its methods set an attribute, or use one that can change in place, such as a dict of counts."""
    for instruction, name in _all_uses(bolt, but="__init__"):
        value = inspect.getattr_static(bolt, name, None)
        if instruction == "STORE_ATTR" or not (isinstance(value, _UNCHANGING) or inspect.isroutine(value)):
            return True
    return False


def _uses(bolt: Bolt, attribute: str) -> frozenset[str]:
    return frozenset(instruction for instruction, name in _all_uses(bolt) if name == attribute)


def _all_uses(component: Component, but: str | None = None) -> Iterator[tuple[str, str]]:
    """The instructions that the class's methods apply to attributes of `self`, each with the name."""
    bases = (base for base in type(component).__mro__ if base not in (Spout, *Bolt.__mro__))
    members = (member for base in bases for name, member in vars(base).items() if name != but)
    functions = (inspect.unwrap(it.fget if isinstance(it, property) else it) for it in members)  # type: ignore[arg-type]
    codes = (it.__code__ for it in functions if inspect.isfunction(it) and it.__code__.co_argcount)
    return (use for code in codes for use in _uses_in(code, code.co_varnames[0]))


def _uses_in(code: CodeType, self_name: str) -> Iterator[tuple[str, str]]:
    instructions = (it for it in dis.get_instructions(code) if it.opname != "EXTENDED_ARG")
    for before, instruction in pairwise(instructions):
        # Some instructions load two names, of which the last is the one whose attribute is taken.
        loaded = before.argval[-1:] if isinstance(before.argval, tuple) else (before.argval,)
        is_variable = "FAST" in before.opname or "DEREF" in before.opname
        if not is_variable or loaded != (self_name,):
            continue
        if instruction.opname.endswith(("_ATTR", "_METHOD")):
            yield instruction.opname, instruction.argval
        elif instruction.opname == "COPY":  # As in `self.total += 1`, where the name comes later.
            yield "STORE_ATTR", ""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _uses_in(constant, self_name)
