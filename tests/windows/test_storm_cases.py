"""What Storm's own tests ask of windows, restated for windows that include their start and not their end."""

import numpy as np
import pytest

from bolts import CountWindow, Hopping, Sliding, Tumbling, WindowedBolt
from bolts.windows.core import NEVER
from bolts.windows.watermark import Watermark
from tests.windows.driver import NOW, Driver
from topology import GraphError, TopologyBuilder
from topology.api.tuples import Stream


def windows_of(shape, fields=("ts",), **timing):
    bolt = WindowedBolt(shape, lambda window: [[window.column(fields[-1])]], outputs=["held"], **timing)
    return Driver(bolt, fields)


def on_event_time(shape, fields=("ts",), **timing):
    return windows_of(shape, fields, time="ts", time_unit="s", **timing)


def give(driver, *times):
    """Returns the windows that these fire."""
    before = len(driver.rows)
    for time in times:
        driver.feed([time])
    return [held for (held,) in driver.rows[before:]]


def watermark_after(*times_by_lane, lanes):
    watermark = Watermark(lambda: NOW, lambda: 0.0, lateness=5e-6)
    for lane, times in enumerate(times_by_lane):
        watermark.observe(lane, np.array(times))
    watermark.advance(dict.fromkeys(range(lanes), 0.0))
    return watermark.value


def test_a_count_window_slides():
    fired = give(windows_of(CountWindow(5, every=2)), *range(1, 9))
    assert fired == [[1, 2], [1, 2, 3, 4], [2, 3, 4, 5, 6], [4, 5, 6, 7, 8]]


def test_a_count_window_tumbles():
    assert give(windows_of(CountWindow(3)), *range(1, 8)) == [[1, 2, 3], [4, 5, 6]]


def test_tuples_expire_from_a_time_window_and_nothing_fires_after():
    driver = windows_of(Hopping(0.1, 0.05)).feed(*([n] for n in range(10)))
    assert driver.wait(0.06, step=0.06).rows == [(list(range(10)),)]
    assert len(driver.wait(0.06, step=0.06).rows) == 2
    assert len(driver.wait(1).rows) == 2
    assert driver.bolt.memory.entries == {}


def test_event_time_windows_fire_as_the_watermark_passes():
    driver = on_event_time(Hopping(20, 10), lateness=5)
    assert give(driver, 603, 605, 607) == []
    assert give(driver, 618, 626, 636) == [[603, 605, 607], [603, 605, 607, 618], [618, 626]]
    assert give(driver, 825, 826, 827, 839) == [[626, 636], [636], [825, 826, 827]]


def test_a_time_on_an_edge_belongs_to_the_window_that_starts_there():
    assert give(on_event_time(Tumbling(10)), 600, 609, 610, 620) == [[600, 609], [610]]


def test_lateness_lets_in_what_is_out_of_order():
    driver = on_event_time(Hopping(20, 10), lateness=5)
    assert give(driver, 603, 605, 607, 618, 626, 632, 629, 636)[2] == [618, 626, 629]


def test_a_count_window_keeps_equal_times_in_order_of_arrival():
    driver = on_event_time(CountWindow(2), ("ts", "n"))
    driver.feed(*((time, n) for n, time in enumerate([10, 10, 11, 12, 12, 12, 12, 13, 14, 15, 20])))
    assert driver.rows == [([0, 1],), ([2, 3],), ([4, 5],), ([6, 7],), ([8, 9],)]


def test_the_watermark_is_the_highest_time_less_the_lateness():
    assert watermark_after([100, 110, 104], lanes=1) == 105


def test_the_watermark_waits_for_every_lane_and_follows_the_slowest():
    assert watermark_after([110], lanes=2) == NEVER
    assert watermark_after([110], [98], lanes=2) == 93


@pytest.mark.parametrize("shape", [Tumbling(5), Sliding(5)], ids=repr)
def test_a_time_equal_to_the_watermark_is_not_late(shape):
    driver = on_event_time(shape, lateness=5).feed([110], [105], [104])
    assert [row for row, _ in driver.letters] == [[104]]


def test_a_late_tuple_goes_to_the_late_stream():
    driver = on_event_time(Hopping(20, 10), lateness=5, late="late")
    give(driver, 603, 605, 607, 618, 626, 636, 600)
    assert driver.outputs["late"] == ("ts",)
    assert (driver.emits["late"], driver.letters) == ([(600,)], [])


def test_a_missing_time_field_is_refused():
    bolt = WindowedBolt(Tumbling(1), list, time="stamp")
    with pytest.raises(GraphError, match=r"no field 'stamp'\. Did you mean 'stamps'"):
        bolt.declare_outputs([Stream("in", "default", ("stamps",))])


def test_a_late_stream_needs_event_time():
    with pytest.raises(GraphError, match="need event time"):
        TopologyBuilder("t").set_bolt("w", WindowedBolt(Tumbling(1), list, late="late"))
