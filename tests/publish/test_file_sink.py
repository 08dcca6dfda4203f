import errno
import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from bolts.sinks.file import FileSink
from tests.sinks.contract import Destination, SinkContract, live, rows, store
from topology import GraphError, TopologyFailed
from topology.testing import run_bolt


class Disk(Destination):
    """A real file. Its faults are staged at `fsync`."""

    def __init__(self, folder):
        self.path = folder / "out" / "rows.jsonl"

    def sink(self):
        return FileSink(self.path)

    def misconfigured_sink(self):
        return FileSink(f"{__file__}/rows.jsonl"), "cannot write .*rows.jsonl"

    def received(self):
        return [tuple(json.loads(line).values()) for line in self.path.read_bytes().splitlines()]

    @contextmanager
    def outage(self):
        def full(_):
            raise OSError(errno.ENOSPC, "No space left on device")

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "fsync", full)
            yield

    @contextmanager
    def withholding(self, lose):
        holding, released = threading.Event(), threading.Event()

        def slow(_):
            holding.set()
            released.wait()
            if lose:
                raise OSError(errno.EIO, "Input/output error")

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "fsync", slow)
            try:
                yield holding.is_set
            finally:
                released.set()


@pytest.fixture
def destination(tmp_path):
    return Disk(tmp_path)


class TestContract(SinkContract):
    pass


def test_a_full_disk_leaves_no_partial_batch(destination):
    with live(destination.sink()) as running:
        with destination.outage():
            running.feed(rows(1, 9))
            running.await_outage()
        running.await_done(9)
    assert destination.received() == rows(0, 9)


def test_a_cut_line_does_not_spoil_the_next(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_bytes(b'{"n":1}\n{"n"')
    run_bolt(FileSink(path), [{"n": 2}])
    assert path.read_bytes() == b'{"n":1}\n{"n"\n{"n":2}\n'


def test_processes_never_interleave_their_lines(tmp_path):
    script = """
import sys
from bolts.sinks.file import FileSink
from topology.testing import run_bolt
sink = FileSink(sys.argv[1])
sink.batch_size = 3
run_bolt(sink, [{"id": n, "text": sys.argv[2] * 50_000} for n in range(60)])
"""
    path = tmp_path / "a.jsonl"
    writers = [subprocess.Popen([sys.executable, "-c", script, path, letter]) for letter in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    found = sorted(tuple(json.loads(line).values()) for line in path.read_bytes().splitlines())
    assert found == [(n, letter * 50_000) for n in range(60) for letter in "ab"]


def test_a_rotated_file_is_started_again(destination):
    with live(destination.sink()) as running:
        destination.path.rename(destination.path.with_suffix(".old"))
        running.feed(rows(1, 2))
        running.await_done(2)
    assert destination.received() == rows(1, 2)


def test_a_relative_path_starts_where_the_job_was_launched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STAGE", "test")
    with live(sink := FileSink("${STAGE}.jsonl")) as running:
        monkeypatch.chdir(tmp_path.parent)
        running.feed(rows(1, 2))
        running.await_done(2)
    assert len((tmp_path / "test.jsonl").read_bytes().splitlines()) == 2
    assert sink.writes_local_files


def test_one_field_is_written_as_it_is_if_it_is_one_line(tmp_path):
    path = tmp_path / "a.jsonl"
    result = run_bolt(FileSink(path, payload="v"), [{"v": v} for v in [b"{ }\r\n", "a\nb", {"a": "\n"}]])
    assert path.read_bytes() == b'{ }\n{"a":"\\n"}\n'
    assert ["line break" in letter.reason for letter in result.dead_letters] == [True]


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(TopologyFailed, match="not a regular file"):
        store(FileSink(tmp_path), rows(0, 1))


@pytest.mark.parametrize("path", ["", None, "by/{id}.jsonl"])
def test_wrong_paths(path):
    with pytest.raises(GraphError, match="path"):
        FileSink(path)
