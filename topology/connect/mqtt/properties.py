"""What an MQTT 5 publisher attached to a message."""

from functools import lru_cache
from typing import Any

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

_NAMES = {
    "ContentType": "content_type",
    "ResponseTopic": "response_topic",
    "CorrelationData": "correlation_data",
}


@lru_cache(256)
def decode(packed: bytes) -> dict[str, Any]:
    properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
    try:
        properties.unpack(packed)  # type: ignore[no-untyped-call]
    except Exception as error:  # paho is stricter than brokers, and the payload must still get through.
        return {"unreadable": str(error)}
    found = {ours: getattr(properties, name) for name, ours in _NAMES.items() if hasattr(properties, name)}
    return dict(getattr(properties, "UserProperty", ())) | found
