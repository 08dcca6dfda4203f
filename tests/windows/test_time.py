"""Watermarks, silence, clocks that step, and times that cannot be believed."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from bolts import Avg, Count, Hopping, Session, Sliding, Tumbling, Window
from bolts.windows.heritage import Share
from bolts.windows.hops import MAX_EMPTY_WINDOWS
from bolts.windows.times import read_times
from tests.windows.driver import NOW, Driver
from topology.api.operator import Sources

PAST = 1_600_000_000
YEAR = 365 * 86400
MOMENT = datetime.fromtimestamp(PAST + 0.25, UTC)


def counting(shape=None, lanes=(0,), **timing):
    return Driver(Window(shape or Tumbling(10), aggregates={"n": Count()}, **timing), ["ts"], lanes=lanes)


def at(start, *offsets):
    return [[start + offset] for offset in offsets]


def counts(driver):
    return [row[-1] for row in driver.rows]


@pytest.mark.parametrize("shape", [Tumbling(1), Session(1)], ids=repr)
def test_three_events_then_silence_fire_on_time(shape):
    driver = counting(shape).feed([1], [2], [3])
    assert (driver.again, driver.wait(0.75).rows) == (1, [])
    assert driver.wait(0.25).rows == [(NOW, NOW + 1, 3)]
    assert driver.again is None


@pytest.mark.parametrize("step", [-0.5, -600, -YEAR])
def test_a_clock_that_steps_back_delays_nothing_and_repeats_no_window(step):
    driver = counting(Tumbling(1)).wait(0.5).feed([1], [2], [3])
    driver.wall += step
    assert counts(driver.wait(0.75)) == [3]
    assert counts(driver.restart().feed([4]).wait(1.25)) == [3, 1]
    assert driver.rows[0][0] != driver.rows[1][0]


@pytest.mark.parametrize("step", [-5, -YEAR, YEAR])
def test_windows_come_back_to_the_wall_clock_after_a_step(step):
    driver = counting(Tumbling(1)).feed([1])
    driver.wall += step
    assert driver.wait(60).feed([2]).wait(1).rows[-1] == (driver.wall - 1, driver.wall, 1)


def test_empty_windows_fire_if_asked_but_not_for_all_of_a_leap():
    driver = counting(Tumbling(1, empty=True)).wait(1).feed([1]).wait(1).restart().wait(1)
    assert counts(driver) == [0, 1, 0]
    driver.wall += YEAR
    assert len(driver.advance().rows) == 3 + MAX_EMPTY_WINDOWS


def test_an_idle_window_has_nothing_to_save():
    driver = counting(Tumbling(3600)).feed([1])
    note = driver.bolt.memory.note
    assert driver.wait(5).bolt.memory.note == note


def test_a_sliding_window_on_processing_time_fires_at_once_for_each_tuple():
    assert counts(counting(Sliding(5)).feed([1], [2], [3]).wait(6).feed([4])) == [1, 2, 3, 1]


def test_a_row_on_an_edge_starts_the_next_average():
    bolt = Window(Tumbling(10), time="ts", time_unit="ms", aggregates={"mean": Avg("v")})
    driver = Driver(bolt, ["ts", "v"]).feed((1000, 1), (10000, 100), (30000, 0))
    assert driver.rows == [(0, 10, 1), (10, 20, 100)]


def test_live_events_then_silence_fire_after_the_idle_time():
    driver = counting(Tumbling(1), lanes=(0, 1), time="ts").feed(*at(NOW, 0, 0.1, 0.2))
    assert driver.wait(10).rows == []
    assert driver.wait(1).rows == [(NOW, NOW + 1, 3)]
    assert driver.wait(100).feed([driver.wall - 5]).letters == []


@pytest.mark.parametrize("period", [30, 600])
def test_live_data_that_is_uploaded_in_bursts_is_never_late_and_fires_in_the_end(period):
    driver = counting(time="ts")
    for _ in range(3):
        rows = at(driver.wall - period, *range(period))
        driver.feed(*rows[:5]).feed(*rows[5:]).restart().wait(period, step=5)
    assert (driver.letters, sum(counts(driver.wait(20)))) == ([], 3 * period)


def test_an_old_backlog_does_not_delay_firing_in_a_later_silence():
    driver = counting(time="ts").feed([NOW - 3600])
    for _ in range(20):
        driver.feed([driver.wall]).wait(5)
    assert sum(counts(driver.wait(20))) == 21


def test_a_restart_does_not_begin_the_silence_again():
    driver = counting(Tumbling(100), time="ts").feed([NOW]).wait(90).restart()
    assert counts(driver.wait(20)) == [1]


@pytest.mark.parametrize(("start", "live", "fired"), [(PAST, None, []), (NOW, False, []), (PAST, True, [1])])
def test_silence_moves_only_live_data_on(start, live, fired):
    assert counts(counting(time="ts", live=live).feed([start]).wait(600, step=5)) == fired


def test_history_in_bursts_is_never_late_though_one_lane_is_behind():
    driver = counting(lanes=(0, 1), time="ts").wait(60)
    for burst in range(0, 300, 100):
        driver.feed(*at(PAST + burst, *range(100)), lane=0).wait(1)
        driver.feed(*at(PAST + burst // 2, *range(50)), lane=1).wait(60)
    assert (driver.letters, sum(counts(driver.end()))) == ([], 450)


@pytest.mark.parametrize("has_spoken", [True, False])
def test_an_idle_lane_holds_the_others_for_the_idle_time_only(has_spoken):
    driver = counting(lanes=(0, 1), time="ts")
    if has_spoken:
        driver.feed([PAST], lane=1)
    for second in range(10):
        assert driver.feed([PAST + 10 * second]).rows == []
        driver.wait(1)
    assert len(driver.feed([PAST + 100]).rows) == 10
    assert "It is late" in driver.feed([PAST + 5], lane=1).reasons[0]


def test_a_lane_with_a_backlog_or_no_report_holds_the_watermark():
    driver = counting(lanes=(0, 1), time="ts").feed(*at(NOW, -100, 0))
    driver.clock += 1000
    for quiet in (None, {0: 1000.0, 1: 0.0}):
        driver.bolt.advance(Sources(quiet, False))
    assert driver.rows == []


def test_a_tuple_out_of_order_counts_while_its_window_is_open():
    driver = counting(time="ts").feed(*at(PAST, 9, 1, 10, 8))
    assert (counts(driver), [row for row, _ in driver.letters]) == ([2], [[PAST + 8]])


def test_the_watermark_outlasts_a_restart():
    assert "It is late" in counting(time="ts").feed(*at(PAST, 0, 10)).restart().feed([PAST]).reasons[0]


@pytest.mark.parametrize("shape", [Tumbling(10), Hopping(20, 10)], ids=repr)
def test_after_a_rebalance_a_key_is_late_only_where_its_windows_had_closed(shape):
    bolt = Window(shape, key="k", time="ts", aggregates={"n": Count()})
    keys = list("abcdefgh")
    first = Share(0, 2, 1).covers([keys], len(keys)).tolist()
    ahead, behind = keys[first.index(True)], keys[first.index(False)]
    slow = Driver(bolt, ["k", "ts"], task=(1, 2)).feed((behind, PAST + 1))
    heir = Driver(bolt, ["k", "ts"], task=(0, 2)).feed((ahead, PAST + 1), (ahead, PAST + 11))
    heir.context.task_count, heir.context.key_width = 1, 0
    heir.restart(other_notes=[slow.bolt.memory.note]).restart()
    heir.feed((ahead, PAST + 2), (behind, PAST + 2)).end()
    assert [row for row, _ in heir.letters] == [(ahead, PAST + 2)]
    assert len({row[:3] for row in heir.rows}) == len(heir.rows)
    assert (behind, PAST + 10, 1) in [(key, end, n) for key, _, end, n in heir.rows]


@pytest.mark.parametrize(("start", "stray"), [(PAST, PAST + YEAR), (NOW - 30, NOW + 1800)])
@pytest.mark.parametrize("split", [1, 2, 3])
def test_a_lone_time_far_ahead_makes_no_other_late(start, stray, split):
    rows = [[start], [stray], *at(start, 1, 2, 10)]
    driver = counting(time="ts").feed(*rows[:split]).restart().feed(*rows[split:])
    assert (counts(driver), driver.letters) == ([3], [])
    assert counts(driver.end()) == [3, 1, 1]


def test_a_device_with_a_fast_clock_makes_no_other_late():
    driver = counting(time="ts")
    for _ in range(30):
        driver.feed(*at(driver.wall, 0, 600, 600, 600)).wait(1)
    assert (counts(driver), driver.letters) == ([10, 10], [])


@pytest.mark.parametrize("size", [1, 2, 200])
def test_a_device_whose_clock_was_reset_does_not_stop_the_watermark(size):
    rows = [[start + second] for second in range(100) for start in (PAST, PAST - 20 * YEAR)]
    driver = counting(time="ts")
    for first in range(0, len(rows), size):
        driver.feed(*rows[first : first + size])
    assert (counts(driver), len(driver.letters)) == ([10] * 9, 100)


def test_a_restart_does_not_reopen_a_window_whose_tuples_have_expired():
    driver = counting(Sliding(30), time="ts").feed([NOW]).wait(60).restart().feed([NOW + 20]).end()
    assert (counts(driver), len(driver.letters)) == ([1], 1)


def test_a_lane_that_is_all_ahead_of_the_clock_fires_without_waiting_for_it():
    assert counts(counting(time="ts").feed(*at(NOW + 7200, 0, 1)).feed(*at(NOW + 7200, 10, 11))) == [2]


def test_a_real_gap_is_believed_once_the_next_tuple_confirms_it():
    assert counts(counting(time="ts").feed(*at(PAST, 0, YEAR, YEAR + 1))) == [1]


@pytest.mark.parametrize(
    "value",
    [
        MOMENT,
        MOMENT.replace(tzinfo=None),
        MOMENT.astimezone(timezone(timedelta(hours=5.5))),
        "2020-09-13T12:26:40.25Z",
        " 2020-09-13 14:26:40.250+02:00\n",
        "2020-09-13T12:26:40.25",
        PAST + 0.25,
        PAST * 1000 + 250,
        PAST * 1000 + 250.0,
        PAST * 10**6 + 250_000,
        PAST * 10**9 + 250_000_999,
        "1600000000250",
        Decimal("1600000000.25"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("beside", [[], [None], [PAST], [MOMENT]], ids=repr)
def test_every_form_of_a_time_is_the_same_whatever_is_beside_it(value, beside):
    times, errors = read_times([value, *beside], None, NOW)
    assert (times[0], 0 in errors) == (PAST * 10**6 + 250_000, False)


def test_a_date_is_its_midnight():
    assert read_times([date(1970, 1, 2)], None, NOW)[0].tolist() == [86400 * 10**6]


@pytest.mark.parametrize(
    ("value", "unit", "reason"),
    [
        (12345, None, 'time_unit="s"'),
        (0, None, 'time_unit="s"'),
        (5 * 10**10, None, 'time_unit="s"'),
        (PAST * 1000, "s", "ahead of this host's clock"),
        (datetime(9999, 1, 1, tzinfo=UTC), None, "ahead of this host's clock"),
        ("2099-01-01T00:00:00Z", None, "ahead of this host's clock"),
        (datetime.min, None, "before the year 1000"),
        (10**30, "ns", "out of range"),
        (float("nan"), "s", "out of range"),
        (float("inf"), None, "out of range"),
        ("03/04/2020", None, "not ISO 8601"),
        ("", None, "not ISO 8601"),
        (None, None, "is not a datetime"),
        (True, "s", "is not a datetime"),
        (timedelta(1), None, "is not a datetime"),
    ],
    ids=repr,
)
def test_a_doubtful_time_is_a_dead_letter_and_harms_no_other(value, unit, reason):
    driver = counting(time="ts", time_unit=unit)
    good = PAST * 10**9 if unit == "ns" else PAST
    driver.feed([value]).feed([good], [value], [good]).end()
    assert counts(driver) == [2]
    assert [reason in it for it in driver.reasons] == [True, True]
