"""Which kind of failure a broker's refusal is. Codes are MQTT 5's, to which paho maps those of 3.1.1."""

import ssl

from topology.api.errors import BadRecord, BadSetting, Unavailable
from topology.connect.mqtt.broker import Broker

HANDSHAKE_HINT = "Does that port expect TLS (mqtts://), WebSockets (ws://) or ?version=3.1.1?"
TLS_HINT = "Check the port, and the URL's cafile=, certfile= and keyfile=."

FIRST_FAILURE = 0x80
WRONG_VERSION = 0x84
_UNSPECIFIED, _BUSY, _QUOTA = 0x80, 0x89, 0x97
_PASSING = {_UNSPECIFIED, 0x88, _BUSY, _QUOTA, 0x9C, 0x9F}
_LOG_IN_HINTS = {
    WRONG_VERSION: " Try the other version, with ?version=3.1.1 or ?version=5 in the URL.",
    0x85: " Give another with client_id=.",
    0x86: " Check the user and the password.",
    0x87: " Check the user and the password.",
}
_NOT_AUTHORIZED = 0x87
_BAD_MESSAGES = {
    0x83: "it does not accept the message",
    _NOT_AUTHORIZED: "not authorized",
    0x90: "the topic is invalid",
    0x95: "the message is too large",
    0x99: "the payload's format is invalid",
}
_TLS_REFUSALS = ("CERTIFICATE", "UNKNOWN_CA", "WRONG_VERSION", "HANDSHAKE_FAILURE", "PROTOCOL_VERSION")


def is_refused_tls(error: ssl.SSLError) -> bool:
    return any(word in (error.reason or "") for word in _TLS_REFUSALS)


def refused_log_in(broker: Broker, code: int, name: str) -> Exception:
    kind = Unavailable if code in _PASSING else BadSetting
    return kind(f"{broker} refused the connection: {name}.{_LOG_IN_HINTS.get(code, '')}")


def refused_subscription(broker: Broker, filter: str, code: int, name: str) -> Exception:
    if code < FIRST_FAILURE:
        return BadSetting(f"{broker} grants {filter!r} only QoS 0, under which messages would be lost.")
    kind = Unavailable if code in (_BUSY, _QUOTA) else BadSetting
    return kind(f"{broker} refused the subscription to {filter!r}: {name}.")


def refused_message(broker: Broker, topic: str, code: int, *, is_fixed: bool) -> Exception:
    """`is_fixed` says that every message goes to this topic, so that none would fare better."""
    kind = BadRecord if code in _BAD_MESSAGES else Unavailable
    text = f"{broker} refused a message to {topic!r}: {_BAD_MESSAGES.get(code, f'reason code {code:#x}')}."
    return BadSetting(text) if is_fixed and code in (_NOT_AUTHORIZED, 0x90) else kind(text)
