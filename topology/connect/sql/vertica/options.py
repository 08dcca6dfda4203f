"""From a URL to the driver's options."""

from typing import Any
from urllib.parse import unquote

from topology.api.errors import BadSetting, suggest
from topology.connect.settings import expand
from topology.connect.tls import system_authorities
from topology.connect.url import Url, is_loopback, is_secret, seconds, split_address

DEFAULT_PORT = 5433

# The driver has more, such as autocommit, but a load relies on their defaults.
_OPTIONS = [
    "user",
    "password",
    "oauth_access_token",
    "kerberos_service_name",
    "kerberos_host_name",
    "tlsmode",
    "tls_cafile",
    "tls_certfile",
    "tls_keyfile",
    "backup_server_node",
    "connection_load_balance",
    "connection_timeout",
    "session_label",
    "workload",
]
_TLS_MODES = ["disable", "prefer", "require", "verify-ca", "verify-full"]
_SWITCHES = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}


def check_url(url: Url) -> None:
    if not url.host:
        raise BadSetting("the URL has no host. Write vertica://user:password@host:5433/database.")
    url.known_options(_OPTIONS)


def driver_options(url: Url) -> dict[str, Any]:
    given = {name: expand(text, secret=is_secret(name)) for name, text in url.known_options(_OPTIONS).items()}
    host, port = split_address(expand(f"{url.host}:{url.port}" if url.port else url.host), DEFAULT_PORT)
    backups = [split_address(it, DEFAULT_PORT) for it in given.get("backup_server_node", "").split(",") if it]
    balance = _one_of("connection_load_balance", given.get("connection_load_balance", "off"), [*_SWITCHES])
    # A load balancer may name any node.
    is_local = not _SWITCHES[balance] and all(is_loopback(name) for name, _ in [(host, port), *backups])
    return {
        **given,
        **_tls(given, "prefer" if is_local else "verify-full"),
        "host": host,
        "port": port,
        "database": expand(unquote(url.path)),
        "backup_server_node": backups,
        "connection_load_balance": _SWITCHES[balance],
        # The driver's own default is to wait for ever.
        "connection_timeout": seconds("connection_timeout", given.get("connection_timeout", "60")),
    }


def _tls(given: dict[str, str], default: str) -> dict[str, str]:
    """The driver ignores certificate files unless it verifies, and does not load the system's."""
    has_files = any(name.startswith("tls_") for name in given)
    mode = _one_of("tlsmode", given.get("tlsmode", "verify-full" if has_files else default), _TLS_MODES)
    if mode == "verify-full" and "tls_cafile" not in given and (authorities := system_authorities()):
        return {"tlsmode": mode, "tls_cafile": authorities}
    if mode.startswith("verify") and "tls_cafile" not in given:
        raise BadSetting(
            f"tlsmode {mode} needs the URL's tls_cafile, to check the server's certificate with."
        )
    if has_files and not mode.startswith("verify"):
        raise BadSetting(f"tlsmode {mode} would ignore the certificate files. Use verify-full or verify-ca.")
    return {"tlsmode": mode}


def _one_of(option: str, text: str, choices: list[str]) -> str:
    if text.lower() not in choices:
        raise BadSetting(f"the URL's {option} cannot be {text!r}. {suggest(text, choices)}")
    return text.lower()
