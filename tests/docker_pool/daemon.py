"""A real Docker daemon of our own. It has its own network, mounts and folders, and asks no registry."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import suppress
from pathlib import Path

import docker
import pytest

from tests.support.servers import Server

ROOT = Path(__file__).parents[2]
IMAGE = "topology-streams"
_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
_LENT = {"/usr", sys.base_prefix, sys.prefix, str(ROOT)}
# The image is all but empty, and borrows this machine's Python.
LENT_VOLUMES = [word for path in sorted(_LENT) for word in ("--volume", f"{path}:ro")]


class Daemon(Server):
    """Start it within a network namespace."""

    def __init__(self):
        if not shutil.which("dockerd", path=_PATH):
            pytest.skip("Docker's daemon is missing. Get it with: sudo apt-get install docker.io")
        super().__init__("docker")
        self.url = f"unix://{self.home}/socket"
        self.client = docker.DockerClient(self.url, version="1.41")
        settings = {
            "hosts": [self.url],
            "data-root": str(self.home / "data"),
            "exec-root": str(self.home / "exec"),
            "pidfile": str(self.home / "pid"),
            "storage-driver": "vfs",
            "bridge": "none",
            "iptables": False,
            "ip-forward": False,
            # A relative name keeps containers within the limits of the tests themselves.
            "exec-opts": ["native.cgroupdriver=cgroupfs"],
            "cgroup-parent": self.home.name,
        }
        # It would write a key into /etc. A daemon that does not know a setting refuses to start.
        if b"version 20." in subprocess.check_output(["dockerd", "--version"], env={"PATH": _PATH}):
            settings["deprecated-key-path"] = str(self.home / "key")
        (self.home / "settings").write_text(json.dumps(settings))

    def __exit__(self, *_):
        super().__exit__()
        for group in list(Path("/sys/fs/cgroup").rglob(self.home.name)):
            with suppress(OSError):
                group.rmdir()

    def import_image(self, name, path):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for link in filter(Path.is_symlink, Path("/").glob("lib*")):
                archive.add(link)
        self.client.api.import_image_from_data(packed.getvalue(), name, changes=[f"ENV PATH={path}"])

    def containers(self):
        return self.client.containers.list(all=True, ignore_removed=True)

    def clear(self):
        """True once no container is left."""
        for container in (left := self.containers()):
            with suppress(docker.errors.APIError):
                container.remove(force=True)
        return not left

    def _launch(self):
        # An empty /run hides the machine's own containerd, which the daemon would use.
        script = 'mount -t tmpfs none /run && exec dockerd --config-file "$0"'
        return self._spawn("unshare", "-m", "sh", "-c", script, self.home / "settings", env={"PATH": _PATH})

    def _answers(self):
        with suppress(OSError):
            return self.client.ping()

    def _end(self):
        self.process.terminate()
