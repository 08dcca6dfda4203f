"""TLS for servers whose URLs name PEM files."""

import ssl
from pathlib import Path

from topology.api.errors import BadSetting


def client_tls(
    launch_directory: Path, authority: str | None, certificate: str | None, key: str | None
) -> ssl.SSLContext:
    """It checks the server's certificate and name, against the system's authorities if none is given."""
    files = [name and _located(name, launch_directory) for name in (authority, certificate, key)]
    authority, certificate, key = files
    try:
        tls = ssl.create_default_context(cafile=authority)
        if certificate is not None:
            # With no password given, OpenSSL would ask for one on the terminal.
            tls.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise BadSetting(f"cannot load {' or '.join(filter(None, files))} for TLS: {error}") from error
    return accepting_own_authorities(tls)


def system_authorities() -> str | None:
    """A PEM file of them, for a driver that does not find the system's by itself."""
    return ssl.get_default_verify_paths().cafile


def accepting_own_authorities(tls: ssl.SSLContext) -> ssl.SSLContext:
    """Python's strict mode refuses an authority made by `openssl req -x509`, which states no key usage.

    The drivers of Kafka, PostgreSQL and Vertica accept one. Signatures, dates and names are still checked.
    """
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return tls


def _located(name: str, launch_directory: Path) -> str:
    """On a pool, a file that was shipped with the project is on every host."""
    shipped = Path(name).expanduser()
    return str(shipped if shipped.exists() else launch_directory / shipped)
