"""Whether a worker has built the graph that was stored."""

from cluster.worker.building import agrees
from tests.support.components import Collect, Feeder, chain


def test_a_description_from_a_release_that_described_less_agrees():
    graph = chain(Feeder(), Collect())
    stored = graph.describe()
    del stored["config"]["debug"], stored["components"][1]["keeps"]

    assert agrees(graph.describe(), stored)


def test_another_size_component_or_stream_does_not():
    stored = chain(Feeder(), Collect()).describe()
    (wider := Collect()).outputs = {"default": ["n"], "more": ["n"]}

    for bolts in ([(Collect(), 2)], [Collect(), Collect()], [wider]):
        assert not agrees(chain(Feeder(), *bolts).describe(), stored)
