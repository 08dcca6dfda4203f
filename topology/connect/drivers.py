"""Drivers that come as extras."""

from importlib.util import find_spec

from topology.api.errors import BadSetting


def require_driver(module: str, extra: str, user: str) -> None:
    """Call it before importing the module, so that a missing one names its extra."""
    if not find_spec(module):
        raise BadSetting(f"{user} needs {module}. Install it with: pip install 'topology-streams[{extra}]'")
