"""Reads eKuiper's JSON properties into typed settings, and refuses what we do not have by name."""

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
        except (msgspec.ValidationError, BadSetting, GraphError) as error:
            raise BadSetting(f"{what}: {error}") from None
        return read

    @classmethod
    def require_known(cls, what: str, given: Any) -> dict[str, Any]:
        """Returns them as we spell them. As in eKuiper, names ignore case, and null or "" is no value."""
        if not isinstance(given, Mapping):
            raise BadSetting(f"{what} must be a JSON object.")
        names = cls.__struct_encode_fields__
        spellings = {name.lower(): name for name in (*names, *cls.NEEDLESS)}
        spellings |= {alias.lower(): name for alias, name in cls.ALIASES.items()}
        stated = {name: value for name, value in given.items() if value not in (None, "")}
        for name in stated:
            if name.lower() not in spellings:
                raise BadSetting(f"{what}: {name[:100]!r} is not supported. {suggest(name[:100], names)}")
        return {spellings[name.lower()]: value for name, value in stated.items()}

    def check(self) -> None:
        """Raises `BadSetting` for values that will not do. It connects to nothing."""


def require_choice(name: str, value: str, known: tuple[str, ...]) -> None:
    if value.lower() not in known:
        raise BadSetting(f"the {name} {value[:100]!r} is not supported. {suggest(value[:100], known)}")
