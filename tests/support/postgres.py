"""A real PostgreSQL, from the system's binaries."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
import trustme

from tests.support.waiting import free_port, wait_until


def _binaries():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("PostgreSQL is missing. Get it with: sudo apt-get install postgresql")
    return Path(found).parent


class Postgres:
    """`with Postgres() as postgres:` gives a running server, and removes it and its data afterwards."""

    user, password = "pool", "s3cret-of-the-test-database"

    def __init__(self, host="127.0.0.1", tls=True):
        self.host, self.port = host, free_port()
        self._binaries = _binaries()
        self._process = None
        self._home = home = Path(tempfile.mkdtemp(prefix="postgres-"))
        self._owner = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._settings = {
            "listen_addresses": host,
            "port": self.port,
            "unix_socket_directories": "",
            "hba_file": home / "hba",
            "ssl": tls,
            "ssl_cert_file": home / "pem",
            "ssl_key_file": home / "pem",
        }
        (home / "password").write_text(self.password)
        (home / "hba").write_text("host all all all scram-sha-256\n")
        trustme.CA().issue_cert(host).private_key_and_cert_chain_pem.write_to_path(home / "pem")
        (home / "pem").chmod(0o600)
        for path in (home, *home.iterdir()) if self._owner else ():
            shutil.chown(path, self._owner)
        initdb = self._spawn("initdb", "--no-sync", "-E", "UTF8", "-U", self.user, "--pwfile", "password")
        assert initdb.wait() == 0, self._log()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._home)

    def start(self):
        self._process = self._spawn("postgres", *(f"--{key}={it}" for key, it in self._settings.items()))
        wait_until(self._answers, self._log)

    def stop(self):
        """As a crash would."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def url(self, database="postgres"):
        return f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}/{database}"

    def new_database(self):
        """Returns its URL."""
        self.execute(f"CREATE DATABASE {(name := f'test_{uuid.uuid4().hex}')}")
        return self.url(name)

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def _spawn(self, program, *arguments):
        with (self._home / "log").open("a") as log:
            command = [self._binaries / program, "-D", "data", *arguments]
            return subprocess.Popen(command, cwd=self._home, user=self._owner, stdout=log, stderr=log, env={})

    def _log(self):
        return (self._home / "log").read_text()

    def _answers(self):
        assert self._process.poll() is None, self._log()
        try:
            self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True


@pytest.fixture(scope="session")
def postgres():
    """One server for the whole run. A test makes its own database, and leaves the server running."""
    with Postgres() as server:
        yield server
