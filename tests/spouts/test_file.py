import gzip
import tracemalloc

import pytest

from local_cluster import LocalCluster
from spouts import FileSpout
from spouts.file import MAX_LINE_BYTES
from tests.spouts.contract import (
    VALUES,
    BoundedSpoutContract,
    count_until,
    counting,
    forgetful,
    reading,
    run_to_end,
    stop_after,
)
from topology import BadRecord, GraphError, TopologyFailed
from topology.testing import Simulation


def lines(values):
    return b"".join(value + b"\n" for value in values)


def values_in(path, parallelism=1):
    return [value for value, _, _ in run_to_end(FileSpout(path), parallelism)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "input.txt"


class TestOneFile(BoundedSpoutContract):
    @pytest.fixture
    def source(self, path):
        def fill(values):
            path.write_bytes(lines(values))
            return lambda: FileSpout(path)

        return fill


class TestGlob(BoundedSpoutContract):
    @pytest.fixture
    def source(self, tmp_path):
        def fill(values):
            for part in range(5):
                (tmp_path / f"{part}.txt").write_bytes(lines(values[part * 70 : part * 70 + 70]))
            return lambda: FileSpout(tmp_path / "*.txt")

        return fill


@pytest.mark.parametrize(
    "content",
    [b"a\n b \n", b"a\n b ", b"a\r\n b \r\n", b"a\r b \r", b"\xef\xbb\xbfa\n b \n", b"\n\na\n \t\r\n b \n\n"],
)
def test_untidy_files_give_the_same_values_as_a_clean_one(path, content):
    path.write_bytes(content)
    assert values_in(path) == [b"a", b" b "]


def test_each_line_comes_with_its_place_which_its_dead_letter_names(path):
    def refuse(tup):
        raise BadRecord("refused")

    path.write_bytes(b"\ncaf\xe9\n")
    (letter,) = LocalCluster().run(reading(FileSpout(path), refuse), timeout=60).dead_letters
    assert letter.values == {"value": b"caf\xe9", "path": str(path), "line": 2}
    assert letter.position == f"{path}:2"


@pytest.mark.parametrize("block", [1, 2, 3, 7])
def test_lines_and_their_numbers_do_not_depend_on_where_blocks_end(path, monkeypatch, block):
    monkeypatch.setattr("spouts.file._BLOCK_BYTES", block)
    path.write_bytes(b"\xef\xbb\xbfone\r\n\r\nthree\rfour\nfive")
    found = [(line, value) for value, _, line in run_to_end(FileSpout(path))]
    assert found == [(1, b"one"), (3, b"three"), (4, b"four"), (5, b"five")]


def test_a_name_that_looks_like_a_glob_is_taken_as_it_is(tmp_path, monkeypatch):
    (tmp_path / "log[1].txt").write_text("meant")
    (tmp_path / "log1.txt").write_text("not meant")
    monkeypatch.setenv("FOLDER", str(tmp_path))
    assert values_in("${FOLDER}/log[1].txt") == [b"meant"]


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", "no regular file"), ("*.no", "no regular"), ("", "folder")]
)
def test_a_path_with_no_file_stops_the_run(tmp_path, name, cause):
    with pytest.raises(TopologyFailed, match=cause):
        values_in(tmp_path / name)


@pytest.mark.parametrize("path", [None, "", ["a.txt", "b.txt"]])
def test_what_is_not_a_path_is_refused_at_once(path):
    with pytest.raises(GraphError, match="one path or a glob"):
        FileSpout(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *(("a\nb\n".encode(codec), "UTF-16") for codec in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        (gzip.compress(b"a\nb\n", mtime=0), "gzip"),
    ],
)
def test_a_file_that_cannot_be_split_into_lines_is_refused(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(TopologyFailed, match=cause):
        values_in(path)


def test_lines_may_be_as_long_as_the_limit_and_no_longer(path):
    path.write_bytes(lines([b"a", b"x" * MAX_LINE_BYTES, b"b"]))
    assert list(map(len, values_in(path))) == [1, MAX_LINE_BYTES, 1]
    path.write_bytes(lines([b"a", b"x" * (MAX_LINE_BYTES + 1)]))
    with pytest.raises(TopologyFailed, match=r"input\.txt:2 is longer than the limit of 16 MiB"):
        values_in(path)


def test_memory_does_not_follow_the_size_of_the_file(path):
    path.write_bytes(lines([b"x" * 999] * 100_000))
    tracemalloc.start()
    try:
        result = LocalCluster().run(reading(FileSpout(path), bool), timeout=60)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result.status.components["source"].counters.acked == 100_000
    assert peak < path.stat().st_size / 2


@pytest.mark.parametrize("ending", [b"\n", b""])
def test_lines_appended_after_a_stop_are_read(path, ending):
    path.write_bytes(b"\n".join(VALUES) + ending)
    stop_after(100, FileSpout(path))
    path.write_bytes(lines([*VALUES, b"new"]))
    assert values_in(path) == [*VALUES[100:], b"new"]


@pytest.mark.parametrize(
    "change",
    [
        lambda content: content.replace(b"message 50", b"massage 50"),
        lambda content: b"header\n" + content,
        lambda content: content[:100],
        lambda content: b"",
    ],
    ids=["edited", "shifted", "cut", "emptied"],
)
def test_a_file_that_changed_after_a_stop_is_not_resumed(path, change):
    path.write_bytes(b"\n".join(VALUES))
    stop_after(100, FileSpout(path))
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(TopologyFailed, match=r"input\.txt has changed.*--reset"):
        values_in(path, 2)
    assert [row[0] for row in run_to_end(FileSpout(path), reset=True)] == path.read_bytes().splitlines()


def test_a_finished_line_that_has_since_grown_counts_as_a_change(tmp_path):
    (tmp_path / "1.txt").write_bytes(b"half")
    (tmp_path / "2.txt").write_bytes(lines(VALUES))
    stop_after(100, FileSpout(tmp_path / "*.txt"))
    (tmp_path / "1.txt").write_bytes(b"half a line\n")
    with pytest.raises(TopologyFailed, match=r"1\.txt has changed"):
        values_in(tmp_path / "*.txt")


def test_killed_workers_lose_no_line(path):
    values = [b"%d" % number for number in range(20_000)]
    path.write_bytes(lines(values))
    seen = []
    topology = reading(FileSpout(path), lambda t: seen.append(t.value), 3, workers=2, max_pending=50)
    with Simulation(topology) as sim:
        for worker, count in [(0, 3000), (1, 6000), (0, 9000)]:
            sim.run_until(lambda count=count: len(seen) > count)
            sim.kill_worker(worker)
        sim.run()
    assert set(seen) == set(values)


def test_a_file_replaced_before_any_ack_is_not_taken_for_a_replay(path):
    path.write_bytes(lines(VALUES))
    count_until(len(VALUES), forgetful(FileSpout(path)))
    path.write_bytes(lines(VALUES[::-1]))
    with pytest.raises(TopologyFailed, match=r"input\.txt has changed"):
        count_until(len(VALUES), FileSpout(path))


def test_files_not_yet_read_to_their_end_have_a_backlog(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.txt").write_bytes(lines(VALUES))
    with Simulation(reading(FileSpout(tmp_path / "*.txt"), bool, max_pending=10)) as sim:
        sim.run_until(lambda: len(sim.emitted("source")) > len(VALUES))
        assert list(sim.component("source").backlogs().values()) == [False, True, True]
        assert list(sim.run().component("source").backlogs().values()) == [False] * 3


def test_state_is_exact_when_workers_are_killed(tmp_path):
    values = [b"%d" % number for number in range(6000)]
    for part in range(3):
        (tmp_path / f"{part}.txt").write_bytes(lines(values[part::3]))
    counts = set()
    with Simulation(counting(FileSpout(tmp_path / "*.txt"), counts, 3, workers=2, max_pending=50)) as sim:
        for worker, count in [(0, 1000), (1, 2500), (0, 4500)]:
            sim.run_until(lambda count=count: len(counts) > count)
            sim.kill_worker(worker)
        sim.run()
    assert counts == {(value, 1) for value in values}
