"""What the servers that tests run as child processes have in common."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.waiting import wait_until


class Server:
    """Runs within a `with`, and then removes its data. A subclass has `_launch`, `_answers` and `_end`."""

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
        wait_until(self._is_up, lambda: self.log)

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

    def _spawn(self, *command, **options):
        with (self.home / "log").open("a") as log:
            return subprocess.Popen(command, stdout=log, stderr=log, **options)

    def _is_up(self):
        assert self.process.poll() is None, self.log
        return self._answers()
