"""What is held and saved follows the keys that changed, and not the tuples or the keys held."""

import pytest

from bolts import Avg, Hopping, Session, Sliding, StdDev, Tumbling, Window, WindowedBolt
from tests.windows.batch import Negatives
from tests.windows.driver import Driver
from topology.engine import codec

DAY = 86400


@pytest.mark.parametrize("shape", [Tumbling(DAY), Hopping(DAY, 3600), Session(DAY)], ids=repr)
def test_aggregates_hold_no_tuples(shape):
    driver = Driver(Window(shape, key="k", aggregates={"spread": StdDev("v")}))
    for _ in range(20):
        driver.feed(*((n % 10, 0, n / 7) for n in range(1000))).wait(1)
    assert len(codec.pack(driver.bolt.memory.entries)) < 2000


@pytest.mark.parametrize("shape", [Tumbling(DAY), Hopping(DAY, 3600), Session(DAY)], ids=repr)
def test_only_the_keys_that_changed_are_saved(shape):
    driver = Driver(Window(shape, key="k", aggregates={"mean": Avg("v")}))
    assert driver.feed(*((n, 0, 0.5) for n in range(5000))).checkpoint() > 100_000
    assert driver.wait(10).checkpoint() == 0
    assert driver.feed((7, 0, 0.5)).checkpoint() < 100


def test_one_more_tuple_does_not_save_a_windows_others_again():
    driver = Driver(WindowedBolt(Tumbling(DAY), lambda window: [[len(window)]], outputs=["n"]))
    for _ in range(100):
        driver.feed(*[("a", 0, "reading")] * 100).checkpoint()
    assert max(driver.feed(("a", 0, "reading")).checkpoint() for _ in range(200)) < 2000
    assert driver.restart().end().rows == [(10_200,)]


@pytest.mark.parametrize("shape", [Sliding(500), Hopping(501, 1)], ids=repr)
def test_a_window_takes_a_few_merges_however_long_it_is(shape):
    merges = []

    class Watched(Negatives):
        def merge(self, earlier, later):
            merges.append(1)
            return super().merge(earlier, later)

    driver = Driver(Window(shape, time="ts", time_unit="s", aggregates={"n": Watched("v")}))
    assert driver.feed(*(("a", n, -1) for n in range(2000))).end().rows[1999][-1] == 501
    assert len(merges) < 4 * 2000
