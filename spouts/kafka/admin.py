"""The client for questions about topics. On the consumer's connection they would queue behind one."""

from collections import deque
from collections.abc import Iterator
from logging import Logger

from confluent_kafka import KafkaError
from confluent_kafka.admin import AdminClient

from topology.connect.kafka import ClientSettings

REQUEST_SECONDS = 4.0


class Admin:
    """`client` may be replaced, so whoever waits for an answer must hold on to the one that was asked."""

    def __init__(self, settings: ClientSettings, log: Logger) -> None:
        self.cluster = settings.cluster
        self._settings = settings
        self._log = log
        self._errors: deque[KafkaError] = deque()
        self.client = self._connect()

    def recover_from(self, error: KafkaError) -> None:
        """After a broker's restart, librdkafka can go on sending requests to a dead connection."""
        if error.code() == KafkaError._TIMED_OUT:
            self.client = self._connect()

    def connection_errors(self) -> Iterator[KafkaError]:
        """Those since the last call. They say why a request had no answer, which it does not say itself."""
        self.client.poll(0)
        while self._errors:
            yield self._errors.popleft()

    def _connect(self) -> AdminClient:
        # At level 3 it does not warn of each setting that only a consumer knows.
        return self._settings.connect(
            AdminClient, {"error_cb": self._errors.append, "log_level": 3}, self._log
        )
