"""A job for tests to kill: `python -m tests.support.kafka_job SERVERS TOPIC GROUP FILE GUARANTEE [HELD]`.

It writes each record's offset to FILE, and acks all but the offset HELD.
"""

import sys

from local_cluster import LocalCluster
from spouts.kafka import KafkaSpout
from topology import Bolt, Config, Guarantee, TopologyBuilder


class Write(Bolt):
    auto_ack = False

    def __init__(self, path, held):
        self.path, self.held = path, held

    def prepare(self, context):
        self.file = open(self.path, "ab", buffering=0)  # noqa: SIM115

    def execute(self, tup):
        self.file.write(b"%d\n" % tup.offset)
        if tup.offset != self.held:
            self.ack(tup)


def run(servers, topic, group, path, guarantee, held=-1):
    builder = TopologyBuilder("doomed", Config(guarantee=Guarantee[guarantee], message_timeout=None))
    builder.set_spout("source", KafkaSpout(servers, topic, group))
    builder.set_bolt("write", Write(path, int(held))).shuffle_grouping("source")
    LocalCluster().run(builder.create_topology())


if __name__ == "__main__":
    run(*sys.argv[1:])
