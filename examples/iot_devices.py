"""Plays three devices that send to an IoT Hub over HTTPS: the input of iothub.conf.

    IOTHUB_DEVICES='HostName=HUB.azure-devices.net;SharedAccessKeyName=device;SharedAccessKey=KEY'
    python examples/iot_devices.py [COUNT [PER_SECOND]]

Register livingRoom, kitchen and garage in the hub first.
"""

import base64
import hmac
import http.client
import itertools
import json
import os
import sys
import time
import uuid
from urllib.parse import quote, urlencode

DEVICES = ["livingRoom", "kitchen", "garage"]


class Gateway:
    """Sends for any of a hub's devices, with the key of a policy that has Device connect."""

    def __init__(self, connection_string):
        self._parts = dict(part.split("=", 1) for part in connection_string.strip("; ").split(";"))
        is_plain = self._parts.get("UseDevelopmentEmulator") == "true"
        connect = http.client.HTTPConnection if is_plain else http.client.HTTPSConnection
        self._connection = connect(self._parts["HostName"], timeout=30)

    def send(self, body, device, id=None, properties=None):
        headers = {f"iothub-app-{name}": value for name, value in (properties or {}).items()}
        headers |= {"Authorization": self._token()} | ({"iothub-messageid": id} if id else {})
        path = f"/devices/{quote(device, safe='')}/messages/events?api-version=2020-03-13"
        self._connection.request("POST", path, body, headers)
        reply = self._connection.getresponse()
        text = reply.read().decode(errors="replace")
        if reply.status != 204:
            raise SystemExit(f"The hub refused a message of {device}: {reply.status} {reply.reason} {text}")

    def _token(self):
        host, expiry = self._parts["HostName"], int(time.time()) + 3600
        key = base64.b64decode(self._parts["SharedAccessKey"])
        signature = base64.b64encode(hmac.digest(key, f"{quote(host, safe='')}\n{expiry}".encode(), "sha256"))
        parts = {"sr": host, "sig": signature, "se": expiry, "skn": self._parts["SharedAccessKeyName"]}
        return f"SharedAccessSignature {urlencode(parts)}"


def reading(number):
    """The device, the message type and the value."""
    kind, usual = ("humidity", 55) if number % 2 else ("temperature", 20)
    return DEVICES[number % len(DEVICES)], kind, usual + number % 40 / 8


def main(count=None, per_second=2):
    gateway = Gateway(os.environ["IOTHUB_DEVICES"])
    for number in itertools.islice(itertools.count(), count):
        device, kind, value = reading(number)
        properties = {"$$messageType": kind, "$$contentType": "json"}
        gateway.send(json.dumps({"value": value}).encode(), device, str(uuid.uuid4()), properties)
        time.sleep(1 / per_second)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
