"""CassandraInsert keeps the promises of every sink."""

import pytest

from bolts import CassandraInsert
from tests.sinks.contract import Destination, SinkContract
from tests.sinks.relay import Relay


class Table(Destination):
    """This node asks for no password, so the one in the URL is only there to be kept secret."""

    secret = "s3cret-of-the-test-node"

    def __init__(self, cassandra, name, relay):
        self._cassandra, self._name = cassandra, name
        self._url = f"cassandra://writer:{self.secret}@127.0.0.1:{relay.port}"
        self.outage, self.withholding = relay.outage, relay.withholding

    def sink(self):
        return CassandraInsert(self._url, self._name)

    def misconfigured_sink(self):
        return CassandraInsert(self._url, f"{self._name}x"), f"no table .* Did you mean '{self._name}'"

    def received(self):
        return self._cassandra.execute(f"SELECT id, text FROM {self._name}")


class TestCassandra(SinkContract):
    @pytest.fixture
    def destination(self, cassandra, new_table):
        with Relay(cassandra.port) as relay:
            yield Table(cassandra, new_table("id int PRIMARY KEY, text text"), relay)
