"""`python -m tests.store.write_dump` writes the dump of today's format. A released one is never rewritten."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.pool import Pool, cli
from topology.store.schema import VERSION

HERE = Path(__file__).parent
HEADING = "-- A pool's store after Ctrl-C, as write_dump.py made it."


def dump(folder):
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
    with closing(sqlite3.connect(home / "pool/state.db")) as connection:
        return "\n".join([HEADING, *connection.iterdump(), ""])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (HERE / f"format-{VERSION}.sql").write_text(dump(Path(scratch)))
