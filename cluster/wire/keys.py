"""The pool's token, from which every other key is derived, so that one secret is all a host needs."""

import hmac
import os
import secrets
from pathlib import Path

from cluster.paths import reachable
from topology.api.errors import BadSetting
from topology.api.secrets import remember
from topology.store.home import home, private_folder


def token_file() -> Path:
    return home() / "token"


def find_token() -> str:
    token = os.environ.get("TOPOLOGY_TOKEN", "")
    if not token and reachable(token_file()).exists():
        token = token_file().read_text()
    if not (token := token.strip()):
        raise BadSetting(
            "No token. Set TOPOLOGY_TOKEN to the text of the file 'token' in the pool's TOPOLOGY_HOME."
        )
    remember(token)
    return token


def establish_token() -> str:
    """For a pool: the one in the environment, or the one that it had, or a new one."""
    is_known = os.environ.get("TOPOLOGY_TOKEN") or token_file().exists()
    token = find_token() if is_known else secrets.token_urlsafe(32)
    write_privately(private_folder() / "token", token.encode())
    return token


def write_privately(path: Path, content: bytes) -> None:
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
    draft.replace(path)


def derive_key(token: str, purpose: str) -> bytes:
    return hmac.digest(token.encode(), purpose.encode(), "sha256")
