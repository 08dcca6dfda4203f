"""A real PostgreSQL, from the system's binaries."""

import os
import shutil
import signal
import uuid
from pathlib import Path

import psycopg
import pytest
import trustme

from tests.support.servers import Server, is_under_test
from tests.support.waiting import free_port


def _binaries():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("PostgreSQL is missing. Get it with: sudo apt-get install postgresql")
    return Path(found).parent


class Postgres(Server):
    """`with Postgres() as postgres:` gives a running server, and removes it and its data afterwards."""

    user, password = "pool", "s3cret-of-the-test-database"

    def __init__(self, host="127.0.0.1", tls=True):
        self.host, self.port = host, free_port()
        self._binaries = _binaries()
        super().__init__("postgres")
        home = self.home
        self._owner = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._settings = {
            "listen_addresses": host,
            "port": self.port,
            "unix_socket_directories": "",
            "hba_file": home / "hba",
            # Tests crash the server but not the machine. After a crash, it would sync every file.
            "fsync": not is_under_test(),
            "ssl": tls,
            "ssl_cert_file": home / "pem",
            "ssl_key_file": home / "pem",
        }
        (home / "password").write_text(self.password)
        (home / "hba").write_text("host all all all scram-sha-256\n")
        authority, self.ca_file = trustme.CA(), home / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(home / "pem")
        (home / "pem").chmod(0o600)
        for path in (home, *home.iterdir()) if self._owner else ():
            shutil.chown(path, self._owner)
        initdb = self._run("initdb", "--no-sync", "-E", "UTF8", "-U", self.user, "--pwfile", "password")
        assert initdb.wait() == 0, self.log

    def url(self, database="postgres"):
        options = "" if self.host == "127.0.0.1" else f"?sslrootcert={self.ca_file}"
        return f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}/{database}{options}"

    def new_database(self):
        """Returns its URL."""
        self.execute(f"CREATE DATABASE {(name := f'test_{uuid.uuid4().hex}')}")
        return self.url(name)

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def _launch(self):
        return self._run("postgres", *(f"--{key}={it}" for key, it in self._settings.items()))

    def _end(self):
        """As a crash would."""
        self.process.send_signal(signal.SIGQUIT)

    def _run(self, program, *arguments):
        command = [self._binaries / program, "-D", "data", *arguments]
        return self._spawn(*command, cwd=self.home, user=self._owner, env={})

    def _answers(self):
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
