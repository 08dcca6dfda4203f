"""However tuples are batched, and wherever a task restarts, the results are those of a batch computation."""

from collections import Counter
from random import Random

import pytest

from bolts import CountWindow, Running, Window, WindowedBolt
from tests.windows.batch import AGGREGATES, SHAPES, expected, readings, summary
from tests.windows.driver import NOW, Driver

EVENT_TIME = {"key": "k", "time": "ts", "time_unit": "s"}
each_shape = pytest.mark.parametrize("shape", SHAPES, ids=repr)
each_seed = pytest.mark.parametrize("seed", range(4))


def play(driver, random, *lanes):
    lanes = {lane: list(rows) for lane, rows in enumerate(lanes)}
    while lanes := {lane: rows for lane, rows in lanes.items() if rows}:
        lane, count = random.choice(list(lanes)), random.choice([1, 2, 5, 40])
        driver.feed(*lanes[lane][:count], lane=lane)
        del lanes[lane][:count]
        driver.restart() if random.random() < 0.3 else driver.checkpoint()
    return driver


def listing(rows):
    return (tuple(map(tuple, rows)),)


def list_window(window):
    bounds = [window.start, window.end] if window.start else []
    yield [window.key, *bounds, *listing(window)]


@each_shape
@each_seed
def test_aggregates_on_event_time(shape, seed):
    random = Random(seed)
    # Between lanes, equal times come in no set order, and a count window would show that.
    lanes = [readings(random, 120, disorder=5) for _ in range(1 if isinstance(shape, CountWindow) else 3)]
    bolt = Window(shape, lateness=5, aggregates=AGGREGATES, **EVENT_TIME)
    driver = play(Driver(bolt, lanes=range(len(lanes))), random, *lanes)
    before_the_end = len(driver.rows)
    assert Counter(driver.end().rows) == expected(shape, [row for rows in lanes for row in rows])
    assert before_the_end > len(driver.rows) / 2
    assert driver.letters == []
    assert driver.restart().bolt.memory.entries == {}


@each_shape
@each_seed
def test_a_function_gets_each_windows_tuples_in_order(shape, seed, monkeypatch):
    monkeypatch.setattr("bolts.windows.collect._CHUNK_VALUES", 3)
    random = Random(seed)
    rows = readings(random, 200, disorder=5)
    bolt = WindowedBolt(shape, list_window, outputs=["any"], lateness=5, **EVENT_TIME)
    driver = play(Driver(bolt), random, rows).end()
    assert Counter(driver.rows) == expected(shape, rows, listing)
    assert driver.restart().bolt.memory.entries == {}


@each_shape
def test_which_tuples_are_late_does_not_depend_on_batches(shape):
    rows = readings(Random(1), 200, disorder=14)
    bolt = Window(shape, lateness=2, aggregates=AGGREGATES, **EVENT_TIME)
    whole, pieces = Driver(bolt).feed(*rows).end(), play(Driver(bolt), Random(2), rows).end()
    late = [row for row, _ in whole.letters]
    assert late and late == [row for row, _ in pieces.letters]
    on_time = [row for row in rows if not any(row is it for it in late)]
    assert Counter(whole.rows) == Counter(pieces.rows) == expected(shape, on_time)


@pytest.mark.parametrize("shape", [it for it in SHAPES if isinstance(it, CountWindow)], ids=repr)
@each_seed
def test_count_windows_in_order_of_arrival(shape, seed):
    rows = readings(Random(seed), 200, disorder=0)
    bolt = Window(shape, key="k", aggregates=AGGREGATES)
    whole, pieces = Driver(bolt).feed(*rows), play(Driver(bolt), Random(seed), rows)
    assert whole.rows == pieces.rows
    assert Counter(pieces.end().rows) == expected(shape, rows)
    assert pieces.restart().bolt.memory.entries == {}


@each_shape
def test_aggregates_on_processing_time(shape):
    random = Random(3)
    driver, rows = Driver(Window(shape, key="k", aggregates=AGGREGATES)), []
    for key, _, value in readings(random, 150, disorder=0):
        rows.append((key, int(driver.wall), value))
        driver.feed(rows[-1]).wait(random.choice([1, 1, 2, 9]), step=1)
        if random.random() < 0.2:
            driver.restart()
    assert rows[0][1] == NOW
    assert Counter(driver.end().rows) == expected(shape, rows)


@each_seed
def test_running_aggregates(seed):
    rows = readings(Random(seed), 300, disorder=0)
    driver = play(Driver(Running(key="k", aggregates=AGGREGATES)), Random(seed), rows)
    last = {key: tuple(results) for key, *results in driver.rows}
    assert last == {key: summary([row for row in rows if row[0] == key]) for key in "abc"}
