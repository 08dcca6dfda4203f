"""`${NAME}` in a connector's settings, read from the environment of the process that connects."""

import os
import re

from topology.api import secrets
from topology.api.errors import BadSetting

REFERENCE = re.compile(r"\$\{(\w+)\}")


def expand(setting: str, *, secret: bool = False) -> str:
    """Fills in the references. A `secret` is kept out of logs, errors and status from then on."""

    def look_up(reference: re.Match[str]) -> str:
        name = reference[1]
        if name not in os.environ:
            raise BadSetting(
                f"the environment variable {name} is not set in the process that connects. On a pool, set it "
                "where `topology pool` or `topology worker` starts (on Docker or Ray, with --env too), and "
                f"not for `submit`. Or, if it is no secret, submit with --set {name}=VALUE."
            )
        return os.environ[name]

    value = REFERENCE.sub(look_up, setting)
    if secret:
        secrets.remember(value)
    return value
