"""A HOCON file, with errors that name the line or the key and quote no value."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hocon

from cluster.services.tables.leniency import strict
from topology.api.errors import BadSetting, suggest

MAX_CHARACTERS = 1_000_000

_SECRET_NAME = re.compile(r"(KEY|PASS|PASSWORD|PASSWD|_PWD|SECRET|TOKEN)$", re.IGNORECASE)
_SECRET_VALUE = re.compile(
    r"(SharedAccessKey|SharedAccessSignature|password)=|://[^/@]*:[^/]*@", re.IGNORECASE
)


@dataclass(frozen=True)
class Block:
    """One object of the file. An absent one is empty, and so is a value that is null or ""."""

    path: str
    values: hocon.Config
    guarded: hocon.Config
    """The same, with `${NAME}` for each secret from the environment, which is thus stored nowhere."""

    def __contains__(self, key: str) -> bool:
        return self.values.get(key) not in (None, "")

    def name(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path else key

    def block(self, key: str, known: Collection[str] = ()) -> Block:
        if key not in self:
            return Block(self.name(key), hocon.empty(), hocon.empty())
        if not isinstance(self.values.get(key), dict):
            raise BadSetting(f"{self.name(key)} must be a block, as in {key} {{ ... }}.")
        block = Block(self.name(key), self.values.get_config(key), self.guarded.get_config(key))
        for given in block.values:
            if known and given not in known:
                raise BadSetting(f"{block.name(given)} is not a setting. {suggest(given, known)}")
        return block

    def text(self, key: str) -> str | None:
        return self._text(self.values, key)

    def secret(self, key: str) -> str | None:
        return self._text(self.guarded, key)

    def require(self, *keys: str) -> None:
        if missing := [self.name(key) for key in keys if key not in self]:
            raise BadSetting(
                f"{' and '.join(missing)} must be set. If it is a ${{?NAME}}, set that variable."
            )

    def _text(self, config: hocon.Config, key: str) -> str | None:
        if key not in self:
            return None
        if isinstance(config.get(key), dict | list):
            raise BadSetting(f"{self.name(key)} must be one value, not a list or a block.")
        return config.get_string(key).strip()


def environment() -> dict[str, str]:
    """Docker Compose passes on an unset variable as an empty one."""
    return {name: value for name, value in os.environ.items() if value}


def read_document(file: Path, defaults: str) -> Block:
    """`defaults` is HOCON for what the file leaves out."""
    variables = environment()
    guarded = {
        name: f"${{{name}}}" if _SECRET_NAME.search(name) or _SECRET_VALUE.search(value) else value
        for name, value in variables.items()
    }
    return Block("", _parse(file, defaults, variables), _parse(file, defaults, guarded))


def _parse(file: Path, defaults: str, variables: Mapping[str, str]) -> hocon.Config:
    options: dict[str, Any] = {"env": dict(variables), "base_dir": str(file.parent), "read_file": _read}
    try:
        return hocon.parse(_read(str(file)), **options).with_fallback(hocon.parse(defaults, **options))
    except (hocon.ParseError, hocon.ResolveError) as error:
        where = f"line {error.line}" + (f" of {error.file}" if error.file else "")
        raise BadSetting(f"{where}: {error}") from None
    except hocon.ConfigError as error:
        raise BadSetting(str(error)) from None
    except RecursionError:
        raise BadSetting("it is nested too deeply.") from None


def _read(name: str) -> str:
    try:
        with open(name, encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise BadSetting(f"{name} is not UTF-8. Save it as UTF-8.") from None
    if len(text) > MAX_CHARACTERS:
        raise BadSetting(f"{name} is over the limit of {MAX_CHARACTERS:,} characters.")
    return strict(text, environment())
