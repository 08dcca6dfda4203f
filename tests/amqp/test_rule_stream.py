"""The spout that a rule's CREATE STREAM describes. It is tested here, where a broker is up already."""

import json

from bolts import Rule
from bolts.rules.streams import parse_stream
from cluster.services.rules.sources import source_of
from tests.support.components import chain
from tests.support.waiting import wait_until
from topology import Bolt


def test_a_rule_reads_a_queue(rabbit, queue, cluster):
    rows = []

    class Keep(Bolt):
        def execute(self, tup):
            rows.append(tup.row)

    rabbit.publish(queue, ['{"n": 1}', '{"n": 2}'])
    extra = json.dumps({"server": rabbit.url()})
    sql = f"CREATE STREAM demo () WITH (TYPE='amqp', DATASOURCE='{queue}', EXTRA='{extra}')"
    spout = source_of(parse_stream(sql), "token", {}).spout()
    job = cluster.submit(chain(spout, Rule("SELECT n FROM demo WHERE n > 1"), Keep()))
    assert wait_until(lambda: rows, job.status) == [{"n": 2}]
    rabbit.await_empty(queue)
