"""eKuiper's properties for reaching a broker, as our connectors take them. Sources and actions share them."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from bolts.rules.actions.properties import Properties, require_choice
from topology.api.errors import BadSetting
from topology.connect.settings import REFERENCE

_MQTT_VERSIONS = {"3.1": "3.1.1", "3.1.1": "3.1.1", "4": "3.1.1", "5": "5", "5.0": "5"}
_SASL_MECHANISMS = {"none": "", "plain": "PLAIN", "scram": "SCRAM-SHA-512"}


class Secured(Properties):
    root_ca_path: str = ""
    certification_path: str = ""
    private_key_path: str = ""
    insecure_skip_verify: bool = False


def with_options(url: str, options: Mapping[str, str]) -> str:
    query = "&".join(f"{name}={quote(value, safe='')}" for name, value in options.items() if value)
    if query and REFERENCE.fullmatch(url):
        raise BadSetting(f"a server that is given as {url} must have its login and options in that URL.")
    return f"{url}{'&' if '?' in url else '?'}{query}" if query else url


def mqtt_url(server: str, user: str, password: str, version: str | int, tls: Secured) -> str:
    if version:
        require_choice("protocolVersion", str(version), tuple(_MQTT_VERSIONS))
    url = server if "://" in server or REFERENCE.fullmatch(server) else f"tcp://{server}"
    url = url.replace("tls://", "ssl://", 1)
    if tls.insecure_skip_verify and url.startswith(("ssl:", "mqtts:", "wss:")):
        raise BadSetting("insecureSkipVerify is not supported. Name the broker's authority in rootCaPath.")
    files = {"cafile": tls.root_ca_path, "certfile": tls.certification_path, "keyfile": tls.private_key_path}
    login = {"user": user, "password": password}
    return with_options(url, login | files | {"version": _MQTT_VERSIONS.get(str(version), "")})


def kafka_settings(sasl: str, user: str, password: str, tls: Secured) -> dict[str, Any]:
    require_choice("saslAuthType", sasl, tuple(_SASL_MECHANISMS))
    mechanism = _SASL_MECHANISMS[sasl.lower()]
    if mechanism and not (user and password):
        raise BadSetting(f"saslAuthType {sasl!r} needs saslUserName and password.")
    is_tls = tls.root_ca_path or tls.certification_path or tls.insecure_skip_verify
    settings = {
        "security.protocol": "sasl_" * bool(mechanism) + ("ssl" if is_tls else "plaintext"),
        "ssl.ca.location": tls.root_ca_path,
        "ssl.certificate.location": tls.certification_path,
        "ssl.key.location": tls.private_key_path,
        "enable.ssl.certificate.verification": "false" * tls.insecure_skip_verify,
    }
    if mechanism:
        settings |= {"sasl.mechanism": mechanism, "sasl.username": user, "sasl.password": password}
    return {name: value for name, value in settings.items() if value}
