"""Keeps passwords out of what the API shows, and puts them back into a definition that is sent back."""

import re
from typing import Any

from bolts.sinks.http_target import SECRET_HEADER
from topology.api.errors import BadSetting

MASK = "******"

_SECRET_NAME = re.compile("password|secret|token|authorization|cookie|signature|[-_]key$|apikey", re.I)
_HEADER = "The header "
_REFERENCE = re.compile(r"(\w+ )?\$\{\w+\}")
_ADDRESS_NAME = re.compile("(db)?url|server", re.I)
# A whole address may lack its scheme, have any character in its password, or have a token for a user.
_IN_AN_ADDRESS = (
    re.compile(r"^((?:[\w:+]+://)?+[^:/@]*:)([^/]+)(?=@)"),
    re.compile(r"^(https?://)([^:/?@]+)(?=@)", re.I),
)
_IN_TEXT = (
    re.compile(r"(://[^\s:/]*:)([^\s/\"']+)(?=@)"),
    re.compile(
        r"([?&](?:[\w-]{0,40}(?:password|pwd|secret|token|key|sig|signature)|code)=)([^&\s\"']+)", re.I
    ),
    # A stream's EXTRA is JSON within SQL, so its quotes may be escaped.
    re.compile(r'(password\\"\s*:\s*\\")((?:\\\\\\.|\\\\|[^\\])+)', re.I),
    re.compile(r'(password"\s*:\s*")((?:\\.|[^"\\])+)', re.I),
)


def hide(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: hide(item, _name_of(key, name)) for key, item in value.items()}
    if isinstance(value, list):
        return [hide(item) for item in value]
    if not isinstance(value, str) or not value:
        return value
    if _SECRET_NAME.search(name) or (name.startswith(_HEADER) and SECRET_HEADER.search(name)):
        return _masked(value)
    for pattern in (*_IN_AN_ADDRESS, *_IN_TEXT) if _ADDRESS_NAME.fullmatch(name) else _IN_TEXT:
        value = pattern.sub(lambda found: found[1] + _masked(found[2]), value)
    return value


def restore(new: Any, old: Any, name: str = "") -> Any:
    """Where `new` has just what `hide` showed of `old`, the old value stays."""
    if new == hide(old, name):
        return old
    if isinstance(new, dict):
        earlier = old if isinstance(old, dict) else {}
        return {key: restore(item, earlier.get(key), _name_of(key, name)) for key, item in new.items()}
    if isinstance(new, list):
        items = old if isinstance(old, list) else []
        shown = [hide(item) for item in items]
        # By place only if none has come or gone, or one server would be sent another's password.
        beside = items if len(items) == len(new) else [None] * len(new)
        return [
            items[shown.index(it)] if it in shown else restore(it, beside[at]) for at, it in enumerate(new)
        ]
    if isinstance(new, str) and MASK in new and hide(new.replace(MASK, "x"), name) == new:
        raise BadSetting(f"{name or 'The definition'} has {MASK} for a password. Give the password again.")
    return new


def _name_of(key: str, parent: str) -> str:
    return _HEADER + key if parent.lower() == "headers" else key


def _masked(secret: str) -> str:
    return secret if _REFERENCE.fullmatch(secret) else MASK
