"""What the servers that tests run as child processes have in common."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization

from tests.support.waiting import wait_until

# A test's JVM spends most of its life starting, which optimizing and verifying its code would double.
QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote")


def is_under_test():
    """The benchmarks use these helpers too, and must get none of the tests' shortcuts."""
    return "PYTEST_CURRENT_TEST" in os.environ


class Server:
    """Runs within a `with`, and then removes its data. A subclass has `_launch` and `_answers`."""

    def __init__(self, name):
        self.home = Path(tempfile.mkdtemp(prefix=f"{name}-"))
        self.process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.home)

    @property
    def log(self):
        return (self.home / "log").read_text()

    def start(self):
        """After `stop`, it has the same port and data."""
        self.process = self._launch()
        wait_until(self._is_up, lambda: self.log[-5000:], patience=180)

    def stop(self):
        if self.process:
            self._end()
            self.process.wait()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)  # Until then, some of its threads go on.
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def _end(self):
        """As a crash would."""
        self.process.kill()

    def _spawn(self, *command, **options):
        # With the test's home, a server that it restarts would be taken for one of its pool's processes.
        options.setdefault("env", {name: it for name, it in os.environ.items() if name != "TOPOLOGY_HOME"})
        with (self.home / "log").open("a") as log:
            return subprocess.Popen(command, stdout=log, stderr=log, **options)

    def _is_up(self):
        assert self.process.poll() is None, self.log
        return self._answers()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def write_java_certificates(home, host):
    """ca.pem, and server.pem with its key as PKCS #8, since Java reads no other."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(home / "ca.pem")
    server = authority.issue_cert(host)
    key = serialization.load_pem_private_key(server.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (home / "server.pem").write_bytes(key + server.cert_chain_pems[0].bytes())
