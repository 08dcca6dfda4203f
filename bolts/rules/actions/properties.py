"""Reads eKuiper's JSON properties into typed settings, and refuses what we do not have by name."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import msgspec

from topology.api.errors import BadSetting, GraphError, suggest


class Properties(msgspec.Struct, rename="camel", kw_only=True, dict=True):
    NEEDLESS: ClassVar[tuple[str, ...]] = ()
    """Accepted and ignored: they tune what needs no tuning here."""
    ALIASES: ClassVar[Mapping[str, str]] = {}

    @classmethod
    def read(cls, what: str, given: Any) -> Self:
        stated = cls.require_known(what, given)
        try:
            # Not strict, since the environment and eKuiper's own examples give numbers as text.
            read = msgspec.convert(stated, cls, strict=False)
            read.check()
        except (msgspec.ValidationError, BadSetting) as error:
            raise BadSetting(f"{what}: {error}") from None
        except GraphError as error:
            raise BadSetting(f"{what}: {without_class(error)}") from None
        return read

    @classmethod
    def require_known(cls, what: str, given: Any) -> dict[str, Any]:
        """Returns them as we spell them. As in eKuiper, names ignore case, and null or "" is no value."""
        if not isinstance(given, Mapping):
            raise BadSetting(f"{what} must be a JSON object.")
        names = cls.__struct_encode_fields__
        stated = cls.respelled({name: value for name, value in given.items() if value not in (None, "")})
        for name in stated:
            if name not in (*names, *cls.NEEDLESS):
                raise BadSetting(f"{what}: {name[:100]!r} is not supported. {suggest(name[:100], names)}")
        return stated

    @classmethod
    def respelled(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        spellings = {name.lower(): name for name in (*cls.__struct_encode_fields__, *cls.NEEDLESS)}
        spellings |= {alias.lower(): name for alias, name in cls.ALIASES.items()}
        return {spellings.get(name.lower(), name): value for name, value in given.items()}

    def check(self) -> None:
        """Raises `BadSetting` for values that will not do. It connects to nothing."""


def without_class(error: GraphError) -> str:
    """A connector begins with its class's name, which someone who writes no Python has never seen."""
    return re.sub(r"^(?:[A-Z][a-z]+){2,}:? ", "", str(error))


def require_choice(name: str, value: str, known: tuple[str, ...]) -> None:
    if value.lower() not in known:
        raise BadSetting(f"the {name} {value[:100]!r} is not supported. {suggest(value[:100], known)}")
