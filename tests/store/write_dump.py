"""`python -m tests.store.write_dump` writes the dumps of today's format. Released ones never change."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from tests.store.stored_state import graph
from tests.support.pool import Pool, cli
from topology.store.database import SqliteDatabase
from topology.store.schema import VERSION
from topology.testing import Simulation

HERE = Path(__file__).parent


def dump_pool(folder):
    os.environ.pop("TOPOLOGY_POOL", None)
    os.environ["TOPOLOGY_HOME"] = str(home := folder / "home")
    (project := folder / "project").mkdir()
    pool = Pool(home, "--workers", 1, "--port", 0).start()
    try:
        cli("submit", shutil.copy(HERE / "stored_job.py", project), cwd=project)
        pool.await_status("stored", lambda it: it["dead_letters"])
    finally:
        pool.process.terminate()
        pool.process.wait()
    return dump(home / "pool/state.db", "A pool's store after Ctrl-C")


def dump_checkpoints(folder):
    with closing(SqliteDatabase(folder / "state.db")) as database:
        Simulation(graph(is_stopped=True), database=database).advance(2)
    return dump(folder / "state.db", "Checkpoints after a crash")


def dump(path, heading):
    with closing(sqlite3.connect(path)) as connection:
        return "\n".join([f"-- {heading}, as write_dump.py made it.", *connection.iterdump(), ""])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (HERE / f"format-{VERSION}.sql").write_text(dump_pool(Path(scratch)))
        (HERE / f"checkpoints-{VERSION}.sql").write_text(dump_checkpoints(Path(scratch)))
