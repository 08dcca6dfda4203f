"""Real Apache Kafka: one KRaft node on loopback. `python -m tests.support.kafka` fetches its jars."""

import sys
import uuid

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from tests.support.maven import MissingTool, classpath
from tests.support.servers import QUICK_JVM, Server, is_listening, is_under_test, write_java_certificates
from tests.support.waiting import free_port, wait_until

ARTIFACTS = ("org.apache.kafka:kafka_2.13:4.4.0", "org.slf4j:slf4j-simple:1.7.36")
USER, PASSWORD = "reader", "s3cret-of-the-test-broker"
PROPERTIES = """
process.roles=broker,controller
node.id=1
log.dirs={home}/data
controller.quorum.voters=1@{controller}
listeners=PLAINTEXT://{servers},SASL_SSL://{secure_servers},CONTROLLER://{controller}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule \
required user_{user}="{password}";
ssl.keystore.type=PEM
ssl.keystore.location={home}/server.pem
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=3000
metadata.max.idle.interval.ms=0
log.cleaner.backoff.ms=200
log.cleaner.dedupe.buffer.size=4000000
"""
# Each thread wakes several times a second, for as long as the tests run.
FEW_THREADS = """
num.network.threads=1
num.io.threads=3
background.threads=3
group.coordinator.threads=1
"""


class KafkaNode(Server):
    """One JVM. A subclass writes its server.properties."""

    def __init__(self, heap):
        options = [f"-Xmx{heap}", "-XX:+UseSerialGC", *(QUICK_JVM if is_under_test() else ())]
        self._java = ["java", *options, "-cp", classpath(*ARTIFACTS)]
        super().__init__("kafka")

    def _launch(self):
        if not (self.home / "data").exists():
            formatting = self._run(
                "kafka.tools.StorageTool", "format", "--cluster-id=topology-test-cluster0", "-c"
            )
            assert formatting.wait() == 0, self.log
        return self._run("kafka.Kafka")

    def _run(self, *arguments):
        return self._spawn(*self._java, *arguments, self.home / "server.properties")


class KafkaBroker(KafkaNode):
    """`with KafkaBroker() as kafka:` gives a running broker, and removes it and its data afterwards.

    `servers` is plain text. `secure_servers` wants TLS, signed by `ca_file`, and SASL PLAIN as `USER`.
    """

    def __init__(self):
        super().__init__("512m")
        self.servers, self.secure_servers, controller = (f"127.0.0.1:{free_port()}" for _ in range(3))
        self.ca_file = str(self.home / "ca.pem")
        write_java_certificates(self.home, "127.0.0.1")
        values = {**vars(self), "controller": controller, "user": USER, "password": PASSWORD}
        properties = PROPERTIES.format_map(values) + FEW_THREADS * is_under_test()
        (self.home / "server.properties").write_text(properties)

    def start(self):
        super().start()
        self.admin = AdminClient(self.client_settings())

    def client_settings(self, more=()):
        return {"bootstrap.servers": self.servers, "enable.metrics.push": False, "log_level": 2, **dict(more)}

    def create_topic(self, name=None, partitions=1, config=None):
        """Returns the name, which is a new one unless given."""
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        self._place(
            name, lambda: self.admin.create_topics([NewTopic(name, partitions, 1, config=config or {})])
        )
        self._await_partitions(name, partitions)
        return name

    def grow_topic(self, topic, partitions):
        self._place(topic, lambda: self.admin.create_partitions([NewPartitions(topic, partitions)]))
        self._await_partitions(topic, partitions)

    def delete_topic(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        wait_until(lambda: not self.partitions(topic), f"{topic} to go")

    def partitions(self, topic):
        return sorted(self.admin.list_topics(topic, timeout=30).topics[topic].partitions)

    def produce(self, topic, values, partition=None, keys=None):
        """Returns once all are stored. With no `partition`, they are dealt to the partitions in turn."""
        failures = []
        settings = {
            "enable.idempotence": True,
            "linger.ms": 20,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: failures.append(error),
        }
        producer = Producer(self.client_settings(settings))
        producer.list_topics(topic, timeout=30)  # Or the first record waits a second for metadata.
        targets = self.partitions(topic) if partition is None else [partition]
        for n, value in enumerate(values):
            producer.produce(topic, value, keys[n] if keys else None, targets[n % len(targets)])
            if n % 50_000 == 49_999:  # The client's queue holds 100,000.
                producer.flush(60)
        assert producer.flush(60) == 0 and not failures, failures[:3]

    def records(self, topic):
        settings = {"group.id": "tests", "enable.auto.commit": False, "enable.partition.eof": True}
        with Consumer(self.client_settings({**settings, "fetch.wait.max.ms": 5})) as consumer:
            partitions = self.partitions(topic)
            consumer.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for each in partitions])
            found, ended = [], 0
            while ended < len(partitions):
                record = consumer.poll(60)
                ended += bool(record.error())
                found += [] if record.error() else [record]
            return found

    def committed(self, group, topic):
        """The group's next offset to read in each partition, or None where it has none."""
        partitions = [TopicPartition(topic, partition) for partition in self.partitions(topic)]
        found = self._as_group(group, lambda consumer: consumer.committed(partitions, timeout=30))
        return [each.offset if each.offset >= 0 else None for each in found]

    def commit(self, group, topic, offset, partition=0):
        offsets = [TopicPartition(topic, partition, offset)]
        self._as_group(group, lambda consumer: consumer.commit(offsets=offsets, asynchronous=False))

    def delete_group(self, group):
        self.admin.delete_consumer_groups([group])[group].result()

    def delete_records(self, topic, below, partition=0):
        (deletion,) = self.admin.delete_records([TopicPartition(topic, partition, below)]).values()
        deletion.result()

    def _as_group(self, group, call):
        with Consumer(self.client_settings({"group.id": group, "enable.auto.commit": False})) as consumer:
            return call(consumer)

    def _place(self, topic, request):
        """A broker that was paused or starved counts as gone until its next heartbeat."""

        def is_placed():
            if not self._finds_controller():
                return False
            error = request()[topic].exception()
            assert not error or error.args[0].code() == KafkaError.INVALID_REPLICATION_FACTOR, error
            return not error

        wait_until(is_placed, f"a broker to take {topic}")

    def _finds_controller(self):
        """With a new client, since one that has lost the controller may not look again for minutes."""
        self.admin = AdminClient(self.client_settings())
        try:
            return self.admin.list_topics(timeout=5).controller_id >= 0
        except KafkaException:
            return False

    def _await_partitions(self, topic, count):
        """They are listed before their leader answers for them."""

        def are_served():
            ends = self.admin.list_offsets(
                {TopicPartition(topic, it): OffsetSpec.latest() for it in range(count)}
            )
            return not any(end.exception() for end in ends.values())

        wait_until(
            lambda: len(self.partitions(topic)) == count and are_served(), f"the partitions of {topic}"
        )

    def _end(self):
        self.admin = None
        super()._end()

    def _answers(self):
        return is_listening(int(self.servers.split(":")[1])) and self._serves_groups()

    def _serves_groups(self):
        try:
            return self._as_group("probe", lambda consumer: consumer.committed([TopicPartition("any", 0)], 2))
        except KafkaException:
            return False


if __name__ == "__main__":
    try:
        print(classpath(*ARTIFACTS))
    except MissingTool as missing:
        sys.exit(str(missing))
