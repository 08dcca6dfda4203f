"""The environment variables that a project's code reads.

A shell's variables do not reach the workers. A file that takes its database from one would silently
write to another database there, so the workers check that they see the same values.
"""

import os
import re
import socket
from collections.abc import Collection, Iterable, Mapping
from hashlib import sha256
from pathlib import Path

from topology.api.errors import BadSetting
from topology.api.secrets import remember

_READ = re.compile(rb"""\b(?:environ\[|environ\.get\(|getenv\()\s*["'](\w+)["']""")
_SECRET = re.compile(r"(PASSWORD|SECRET|TOKEN)$", re.IGNORECASE)
# Hiding a value such as "1" or "true" would garble all output.
_SHORTEST_SECRET = 6
_EACH_HOSTS_OWN = {"HOME", "HOSTNAME", "LANG", "PATH", "PWD", "TMPDIR", "USER", "TOPOLOGY_HOME"}


def remember_secrets() -> None:
    """Keeps them out of this process's output, even if only another process connects with them."""
    for name, value in os.environ.items():
        if _SECRET.search(name) and len(value) >= _SHORTEST_SECRET:
            remember(value)


def fingerprints(sources: Iterable[Path], passed_on: Collection[str]) -> dict[str, str]:
    """A digest of each variable that is set here and that the sources read by name. Secrets have none."""
    names = {name.decode() for source in sources for name in _READ.findall(source.read_bytes())}
    return {
        name: _digest(os.environ[name])
        for name in sorted(names - _EACH_HOSTS_OWN - set(passed_on))
        if name in os.environ and not _SECRET.search(name)
    }


def require_same(expected: Mapping[str, str]) -> None:
    for name, digest in expected.items():
        if name not in os.environ or _digest(os.environ[name]) != digest:
            raise BadSetting(
                f"the project reads the environment variable {name}, which was set where it was submitted, "
                f"and {'has another value' if name in os.environ else 'is not set'} on "
                f"{socket.gethostname()}. Pass it with --set {name}=VALUE, or unset it before you submit."
            )


def _digest(value: str) -> str:
    return sha256(os.fsencode(value)).hexdigest()[:8]
