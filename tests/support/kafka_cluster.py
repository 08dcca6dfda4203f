"""Real Apache Kafka on loopback: three brokers and a controller. A write needs two of three replicas."""

import uuid
from contextlib import ExitStack, contextmanager

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support.kafka import FEW_THREADS, KafkaBroker, KafkaNode
from tests.support.servers import is_listening
from tests.support.waiting import free_port, wait_until

BROKERS = (1, 2, 3)
CONTROLLER = 0
"""It is no broker, so that it outlives two of them and can tell the third that it is alone."""
GROUPS = "__consumer_offsets"
PROPERTIES = """
process.roles={role}
node.id={id}
log.dirs={home}/data
controller.quorum.voters={controller}
listeners={listener}://{address}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
controller.listener.names=CONTROLLER
auto.create.topics.enable=false
min.insync.replicas=2
offsets.topic.replication.factor=3
offsets.topic.num.partitions=1
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=6000
leader.imbalance.check.interval.seconds=1
log.cleaner.dedupe.buffer.size=4000000
"""


class Node(KafkaNode):
    def __init__(self, id, port, controller_port):
        super().__init__("256m")
        self.port, self.address = port, f"127.0.0.1:{port}"
        role, listener = ("controller", "CONTROLLER") if id == CONTROLLER else ("broker", "PLAINTEXT")
        controller = f"{CONTROLLER}@127.0.0.1:{controller_port}"
        properties = PROPERTIES.format(
            **vars(self), id=id, role=role, listener=listener, controller=controller
        )
        (self.home / "server.properties").write_text(properties + FEW_THREADS)

    def _answers(self):
        return is_listening(self.port)


class KafkaCluster(KafkaBroker):
    """`with KafkaCluster() as kafka:` has the methods of one broker for topics, records and groups."""

    def __init__(self):
        ports = {id: free_port() for id in (CONTROLLER, *BROKERS)}
        self._nodes = {id: Node(id, port, ports[CONTROLLER]) for id, port in ports.items()}
        self.servers = ",".join(self._nodes[id].address for id in BROKERS)

    def __enter__(self):
        with ExitStack() as running:
            for node in self._nodes.values():
                running.push(node)
            for node in self._nodes.values():
                node.start()
            wait_until(self._serves_groups, "the groups' topic", patience=180)
            self._running = running.pop_all()
        return self

    def __exit__(self, *_):
        self.admin = None
        self._running.close()

    def create_topic(self, leaders=BROKERS, copies=3):
        """It has a partition for each of `leaders`. A broker that returns takes its own back."""
        name = f"topic-{uuid.uuid4().hex[:12]}"
        replicas = [[leader, *(id for id in BROKERS if id != leader)][:copies] for leader in leaders]
        topic = NewTopic(name, len(leaders), replica_assignment=replicas)
        self._place(name, lambda: self.admin.create_topics([topic]))
        self.await_health(name)
        return name

    @contextmanager
    def killed(self, *brokers):
        """Kills them as `kill -9` does. It ends once they are back, in sync and leading again."""
        for id in brokers:
            self._nodes[id].stop()
        try:
            yield
        finally:
            for id in brokers:
                self._nodes[id].start()
        self.await_health()

    @contextmanager
    def frozen(self, broker):
        """Like a host that has lost power, it closes no connection."""
        with self._nodes[broker].paused():
            yield
        self.await_health()

    def await_health(self, *topics):
        """Until every broker knows `topics`, and has all partitions in sync under their first leaders."""

        def is_healthy(broker):
            found = self._topics(self._nodes[broker].address)
            partitions = [each for topic in found.values() for each in topic.partitions.values()]
            return found.keys() >= {GROUPS, *topics} and all(
                each.leader == each.replicas[0] and len(each.isrs) == len(each.replicas)
                for each in partitions
            )

        wait_until(lambda: all(map(is_healthy, BROKERS)), "every replica", patience=180, pause=0.2)

    def describe(self, topic):
        """Its partitions in order, each with its `leader`, or -1, and its `isrs`: the replicas in sync."""
        found = wait_until(lambda: self._topics(self.servers).get(topic), topic)
        return [partition for _, partition in sorted(found.partitions.items())]

    def partitions(self, topic):
        return [partition.id for partition in self.describe(topic)]

    def coordinator(self):
        """Every group has the same one, since their topic has one partition."""
        return self.describe(GROUPS)[0].leader

    def _topics(self, servers):
        """Through a new client, since a used one may wait for a broker that has died."""
        admin = AdminClient(self.client_settings({"bootstrap.servers": servers}))
        try:
            return admin.list_topics(timeout=5).topics
        except KafkaException:
            return {}
