"""On the stand-in, and also on the hub that TOPOLOGY_TEST_IOTHUB names. See docs/iothub.md."""

import itertools
import os
import re
import time
from datetime import UTC, datetime

import pytest

from examples.iot_devices import DEVICES, Gateway
from spouts import IotHubSpout
from tests.iothub.reading import first_rows
from tests.spouts.contract import SpoutContract

REAL_HUB = os.environ.get("TOPOLOGY_TEST_IOTHUB")
# A real hub keeps the messages of earlier tests, and its clock is not ours.
SKEW_SECONDS = 2


class Site:
    """A hub as its users have it: devices send by HTTP, and spouts read what was sent since."""

    def __init__(self, connection_string, skew):
        time.sleep(skew)
        self._start = datetime.now(UTC)
        time.sleep(skew)
        self._connection_string = connection_string
        self.send = Gateway(connection_string).send

    def spout(self):
        return IotHubSpout(self._connection_string, start=self._start)


@pytest.fixture(params=["stand-in", *[pytest.param("real", marks=pytest.mark.licensed)] * bool(REAL_HUB)])
def site(request, hub):
    return Site(REAL_HUB, SKEW_SECONDS) if request.param == "real" else Site(hub.connection_string, 0)


@pytest.fixture
def source(site, request):
    def fill(values):
        # These compare the order too, which only one device's messages have.
        devices = DEVICES[:1] if re.search("in_order|dry_run", request.node.name) else DEVICES
        for value, device in zip(values, itertools.cycle(devices)):
            site.send(value, device)
        return site.spout

    return fill


class TestContract(SpoutContract):
    pass


def test_a_message_comes_with_its_metadata(site):
    properties = {"$$messageType": "temperature", "$$contentType": "json", "floor": "2"}
    site.send(b'{"value": 21.5}', "livingRoom", "first", properties)
    site.send(b"\xff\0", "livingRoom")
    full, bare = first_rows(site.spout(), 2)
    assert full[:5] == (b'{"value": 21.5}', "livingRoom", "first", "temperature", "json")
    assert (full.properties, bare.properties) == (properties, {})
    assert bare[:5] == (b"\xff\0", "livingRoom", "", "", "")
    assert (bare.partition, bare.sequence_number) == (full.partition, full.sequence_number + 1)
    assert full.received <= bare.received and full.received.tzinfo is UTC
