"""Finds out from a bolt's code whether it uses `self.state` or `self.ack`, before anything runs."""

import dis
import inspect
from collections.abc import Iterator
from itertools import pairwise
from types import CodeType

from topology.api.components import Bolt


def uses_state(bolt: Bolt) -> bool:
    return reads_state(bolt) if bolt.stateful is None else bolt.stateful


def reads_state(bolt: Bolt) -> bool:
    return "LOAD_ATTR" in _uses(bolt, "state")


def replaces_state(bolt: Bolt) -> bool:
    return "state" in vars(bolt) or type(bolt).state is not Bolt.state or "STORE_ATTR" in _uses(bolt, "state")


def calls_ack(bolt: Bolt) -> bool:
    return type(bolt).ack is not Bolt.ack or bool(_uses(bolt, "ack"))


def _uses(bolt: Bolt, attribute: str) -> frozenset[str]:
    """The instructions that the class's methods apply to that attribute of `self`."""
    bases = (base for base in type(bolt).__mro__ if base not in Bolt.__mro__)
    members = (member for base in bases for member in vars(base).values())
    functions = (inspect.unwrap(it.fget if isinstance(it, property) else it) for it in members)  # type: ignore[arg-type]
    codes = (it.__code__ for it in functions if inspect.isfunction(it) and it.__code__.co_argcount)
    return frozenset(use for code in codes for use in _uses_in(code, code.co_varnames[0], attribute))


def _uses_in(code: CodeType, self_name: str, attribute: str) -> Iterator[str]:
    instructions = (it for it in dis.get_instructions(code) if it.opname != "EXTENDED_ARG")
    for before, instruction in pairwise(instructions):
        # Some instructions load two names, of which the last is the one whose attribute is taken.
        loaded = before.argval[-1:] if isinstance(before.argval, tuple) else (before.argval,)
        is_variable = "FAST" in before.opname or "DEREF" in before.opname
        if instruction.argval == attribute and is_variable and loaded == (self_name,):
            yield instruction.opname
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _uses_in(constant, self_name, attribute)
