"""Checks a connection string. No error quotes one, since it holds a key."""

from topology.api import secrets
from topology.api.errors import BadSetting
from topology.connect.settings import REFERENCE

_FORM = "Endpoint=sb://HOST/;SharedAccessKeyName=POLICY;SharedAccessKey=KEY;EntityPath=NAME"
_WHERE = 'The portal shows it under "Built-in endpoints", as "Event Hub-compatible endpoint".'


def tidied(text: str) -> str:
    """The string as the client wants it, without the spaces and quotes that pasting leaves."""
    pairs = (part.partition("=") for part in text.strip().strip("\"'").split(";") if part.strip())
    parts = {name.strip().lower(): value.strip() for name, _, value in pairs}
    for secret in (parts.get("sharedaccesskey"), parts.get("sharedaccesssignature")):
        if secret and not REFERENCE.fullmatch(secret):
            secrets.remember(secret)
    if "hostname" in parts and "endpoint" not in parts:
        raise BadSetting(f"this is the hub's own connection string. It needs the form {_FORM}. {_WHERE}")
    credentials = [] if parts.get("sharedaccesssignature") else ["SharedAccessKeyName", "SharedAccessKey"]
    if missing := [name for name in ("Endpoint", *credentials, "EntityPath") if not parts.get(name.lower())]:
        raise BadSetting(f"the connection string lacks {', '.join(missing)}. Its form is {_FORM}. {_WHERE}")
    if not all(parts.values()):
        raise BadSetting(f"the connection string has a part that is not Name=value. Its form is {_FORM}.")
    if "://" not in parts["endpoint"] and not REFERENCE.match(parts["endpoint"]):
        parts["endpoint"] = f"sb://{parts['endpoint']}"
    if parts.get("usedevelopmentemulator", "").lower() == "true":
        parts["usedevelopmentemulator"] = "true"  # The client knows no other spelling.
    return ";".join(f"{name}={value}" for name, value in parts.items())
