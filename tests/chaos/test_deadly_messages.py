"""A message that kills its process each time becomes a dead letter, and all others are stored."""

import pytest


@pytest.mark.parametrize(
    ("step", "death", "deadly", "parallelism"),
    [
        pytest.param("Bolt", "exit", [1234], 1, marks=pytest.mark.soak),
        pytest.param("Map", "segfault", [1234], 1, marks=pytest.mark.soak),
        ("BatchBolt", "segfault", [1234], 1),
        pytest.param("Bolt", "exit", [700, 1903], 2, marks=pytest.mark.soak),
    ],
)
def test_a_deadly_message_is_found(pool, kafka, new_flow, step, death, deadly, parallelism):
    flow = new_flow(pool, kafka, workers=2, parallelism=parallelism, step=step, death=death, deadly=deadly)
    flow.submit().send(3000)

    flow.finish(dead=deadly, patience=200)

    for letter in pool.dead_letters(flow.name):
        assert letter["component"] == "step"
        assert "process died each time" in letter["reason"]


@pytest.mark.soak
def test_a_slow_sink_in_the_same_process_is_not_blamed(pool, kafka, new_flow):
    deadly = [400, 1500, 1501]
    flow = new_flow(pool, kafka, workers=1, step="BatchBolt", deadly=deadly, store_delay=0.4)
    flow.submit().send(2000)

    flow.finish(dead=deadly, patience=600)
