"""Gets records into Kafka through an idempotent producer, and finds out whose fault a refusal is."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from logging import Logger

from confluent_kafka import KafkaError, KafkaException, Producer

from bolts.sinks.publishing import Message, Stage
from topology.api.errors import BadSetting, Unavailable
from topology.connect.kafka import ClientSettings, is_refusal
from topology.connect.remedies import with_remedy

# Seconds without an answer, after which the cluster counts as down. Metadata may need a new connection.
REPORT_SECONDS = 2.0
METADATA_SECONDS = 4.0
_ERRORS_KEPT = 100

_DEFAULTS = {
    # With no timeout the producer keeps records through any outage, and the broker drops what it sends twice.
    "enable.idempotence": True,
    "message.timeout.ms": 0,
    "partitioner": "murmur2_random",
    # A round leaves on `flush`, which ends the lingering, and no part of it earlier.
    "linger.ms": 900,
    "sticky.partitioning.linger.ms": 10,  # It would be twice the linger.
}
# The client fills a request up to 1,000,000 bytes, its own framing included.
_REQUEST_BYTES = 990_000
_FRAMING_BYTES = 40
_BAD_RECORDS = {
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
    KafkaError._INVALID_DIFFERENT_RECORD,
}
_CLIENT_LIMIT = "If the topic takes more, raise the client's limit with settings={'message.max.bytes': ...}."
_BAD_TOPICS = {
    KafkaError._UNKNOWN_TOPIC,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
}


class RecordWriter:
    """A missing topic is a wrong setting if it is the `fixed_topic`, and else the fault of its records."""

    def __init__(self, settings: ClientSettings, log: Logger, fixed_topic: str | None) -> None:
        self._settings = settings
        self._log = log
        self._fixed_topic = fixed_topic
        self._known_topics: set[str] = set()
        self._held: set[Message] = set()
        self._failures: dict[Message, KafkaError] = {}
        self._errors: deque[KafkaError] = deque(maxlen=_ERRORS_KEPT)
        self._cause = "check its host and port, and whether it wants another security.protocol"
        self._producer = self._connect()

    def open(self) -> None:
        if error := self._ask_about(self._fixed_topic):
            raise BadSetting(self._explain(self._fixed_topic, error))

    def write(self, messages: Sequence[Message]) -> None:
        for topic in {message.address for message in messages} - self._known_topics:
            if error := self._ask_about(topic):
                self._refuse_topic([each for each in messages if each.address == topic], error)
        # What an earlier try left with the client is in a request already, which no later record may pass.
        self._deliver([message for message in messages if message.stage is Stage.HELD])
        for together in _rounds([message for message in messages if message.is_open]):
            self._deliver(together)
        self._errors.clear()  # It got past them, so they say nothing of the next outage.

    def poll(self) -> None:
        """Until it is polled, the client keeps each log line and error, and an outage makes 40 a second."""
        try:
            self._producer.poll(0)
        except KafkaException as fatal:
            self._errors.append(fatal.args[0])

    def close(self) -> None:
        """What is still held has not been acked, and would keep `close` waiting for ever."""
        self._producer.purge()
        self._producer.close()

    def _connect(self) -> Producer:
        return self._settings.connect(Producer, {**_DEFAULTS, "error_cb": self._errors.append}, self._log)

    def _ask_about(self, topic: str | None) -> KafkaError | None:
        """Why the topic cannot be written. The producer would take 30 s to say that it is missing."""
        try:
            found = self._producer.list_topics(topic, timeout=METADATA_SECONDS).topics
        except KafkaException:
            self.poll()
            raise self._silence() from None
        # The address is right, then. The producer retries these causes and reports none of them.
        self._cause = "a broker may be down, or a topic may be missing or short of in-sync replicas"
        if topic is None:
            return None
        error: KafkaError | None = found[topic].error
        if error and error.code() in _BAD_TOPICS and not self._is_being_created(error):
            return error
        self._known_topics.add(topic)
        return None

    def _is_being_created(self, error: KafkaError) -> bool:
        return error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART and self._settings.creates_topics

    def _deliver(self, messages: Sequence[Message]) -> None:
        for message in messages:
            if message.is_open and message.stage is not Stage.HELD:  # A wait may have confirmed it.
                self._produce(message)
        self._await_reports()
        failures, self._failures = self._failures, {}
        rejected = [each for each in messages if each in failures and failures[each].code() in _BAD_RECORDS]
        # A broker rejects all that travelled with a bad record, so each half goes again until that is alone.
        if len(messages) == 1 and rejected:
            rejected[0].refuse(_rejection(rejected[0], failures[rejected[0]]))
        elif rejected:
            self._deliver(rejected[: len(rejected) // 2])
            self._deliver(rejected[len(rejected) // 2 :])
        for message, error in failures.items():
            if error.code() in _BAD_TOPICS:
                self._refuse_topic([message], error)
        if unexplained := [error for message, error in failures.items() if message.is_open]:
            raise self._silence(*unexplained)

    def _produce(self, message: Message) -> None:
        self._failures.pop(message, None)
        report = partial(self._report, message)
        try:
            self._producer.produce(message.address, message.body, message.key, on_delivery=report)
        except BufferError:
            if not self._held:
                message.refuse(f"the record has {len(message.body):,} bytes, more than the client's queue.")
                return
            self._await_reports()
            self._produce(message)
        except KafkaException as refusal:
            if refusal.args[0].code() in _BAD_RECORDS:
                message.refuse(f"{_rejection(message, refusal.args[0])} {_CLIENT_LIMIT}")
            else:
                self._failures[message] = refusal.args[0]
        else:
            message.stage = Stage.HELD
            self._held.add(message)

    def _report(self, message: Message, error: KafkaError | None, _: object) -> None:
        self._held.discard(message)
        if error is None:
            message.stage = Stage.CONFIRMED
        else:
            is_certain = error.code() in _BAD_RECORDS or error.code() in _BAD_TOPICS
            message.stage = Stage.UNSENT if is_certain else Stage.SENT
            self._failures[message] = error

    def _await_reports(self) -> None:
        while waiting := len(self._held):
            try:
                self._producer.flush(REPORT_SECONDS)
            except KafkaException as fatal:
                self._errors.append(fatal.args[0])
                raise self._silence() from None
            if len(self._held) == waiting:
                raise self._silence()

    def _refuse_topic(self, messages: Sequence[Message], error: KafkaError) -> None:
        for message in messages:
            if message.address == self._fixed_topic:
                raise BadSetting(self._explain(message.address, error))
            self._known_topics.discard(message.address)
            message.refuse(self._explain(message.address, error))

    def _explain(self, topic: str | None, error: KafkaError) -> str:
        is_forbidden = error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
        remedy = "Let this user write to it" if is_forbidden else "Create it, or correct the name"
        return f"{self._settings.cluster} takes no records for the topic {topic!r}: {error.str()}. {remedy}."

    def _silence(self, *reported: KafkaError) -> BadSetting | Unavailable:
        """Only the connections' errors say why a request had no answer."""
        errors = [*self._errors, *reported]
        self._errors.clear()
        for error in errors:
            if is_refusal(error) and error.code() not in _BAD_TOPICS:
                return BadSetting(
                    f"{self._settings.cluster} cannot be used with these settings: {error.str()}"
                )
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                self._cause = error.str()
        if any(error.fatal() or error.code() == KafkaError._FATAL for error in errors):
            self._replace_producer()
        return Unavailable(with_remedy(f"{self._settings.cluster} does not answer: {self._cause}"))

    def _replace_producer(self) -> None:
        for message in self._held:
            message.stage = Stage.SENT
        self._held.clear()
        self._producer = self._connect()


def _rounds(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    """Cuts them so that within a round, the records of one key share a request.

    When a broker rejects a request it still takes the next, whose records would overtake those sent again.
    """
    start, size, keys = 0, 0, set[bytes]()
    for at, message in enumerate(messages):
        own = len(message.body) + len(message.key or b"") + _FRAMING_BYTES
        if (size := size + own) > _REQUEST_BYTES and message.key in keys:
            yield messages[start:at]
            start, size, keys = at, own, set()
        if message.key is not None:
            keys.add(message.key)
    yield messages[start:]


def _rejection(message: Message, error: KafkaError) -> str:
    return f"Kafka refuses this record of {len(message.body):,} bytes for {message.address!r}: {error.str()}."
