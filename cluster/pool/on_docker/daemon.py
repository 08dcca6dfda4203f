"""Makes and removes one pool's containers, on this machine's Docker daemon."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import docker
from docker.errors import APIError, DockerException, ImageNotFound
from docker.models.containers import Container
from msgspec import Struct

from cluster.wire.control import PROTOCOL
from topology.api.errors import BadSetting
from topology.store.home import home, private_folder

_LABEL = "topology.home"
_PRINT_PROTOCOL = "from cluster.wire.control import PROTOCOL; print(PROTOCOL)"
_REMOVAL_SECONDS = 30.0


class Settings(Struct, frozen=True, kw_only=True):
    image: str
    memory: str
    cpus: float
    volumes: list[str]
    variables: list[str]
    """Only their names. The values are in the host's environment."""


@contextmanager
def explained(failure: str) -> Iterator[None]:
    try:
        yield
    except (DockerException, OSError) as error:
        raise BadSetting(f"{failure}: {getattr(error, 'explanation', error)}") from None


class Daemon:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        if not (os.environ.get("DOCKER_HOST") or "unix://").startswith("unix://"):
            raise BadSetting(
                "--on docker needs this machine's own daemon, but DOCKER_HOST is not a unix:// socket. "
                "For other machines, use --on ray, or run `topology worker` in a container there."
            )
        with explained("No Docker daemon answers. Start one, or set DOCKER_HOST to its socket"):
            self._client = docker.from_env()

    def try_out(self) -> None:
        """Runs one container as workers will be run, so that a wrong setting stops the pool's start."""
        image = self._settings.image
        remedy = "Build one with: docker build -t topology-streams -f deploy/Dockerfile ."
        with explained(f"Docker cannot run {image}"):
            facts = self._client.info()
            if not (facts["MemoryLimit"] and facts["CpuCfsQuota"]):  # It would only warn, and go on.
                raise BadSetting("This Docker daemon cannot limit memory and CPU. See `docker info`.")
            try:
                trial = self._client.containers.create(command=["-c", _PRINT_PROTOCOL], **self._options())
            except ImageNotFound:
                remedy = f"Name another with --image. {remedy}"
                raise BadSetting(f"Docker has no image {image}. {remedy}") from None
            try:
                trial.start()
                code, output = trial.wait()["StatusCode"], trial.logs()
            finally:
                trial.remove(force=True)
        last_line = output.decode(errors="replace").strip().rpartition("\n")[2]
        if code:
            reason = last_line or f"exit code {code}. Is --memory too low?"
            raise BadSetting(f"The image {image} cannot run a worker ({reason}). {remedy}")
        if last_line != str(PROTOCOL):
            raise BadSetting(f"The image {image} holds another release of topology-streams. {remedy}")

    def create(self, name: str, command: list[str], *volumes: str) -> Container:
        options = self._options(*volumes)
        options["labels"] = {_LABEL: str(home())}
        return self._client.containers.create(command=command, name=name, auto_remove=True, **options)

    def sweep(self) -> None:
        """Removes the pool's containers, also those that are paused or were never started."""
        ours: dict[str, Any] = {"label": f"{_LABEL}={home()}"}
        deadline = time.monotonic() + _REMOVAL_SECONDS
        with explained("Docker cannot remove the pool's containers"):
            while left := self._client.containers.list(all=True, filters=ours, sparse=True):
                if time.monotonic() > deadline:
                    raise DockerException(", ".join(container.short_id for container in left))
                for container in left:
                    with suppress(APIError):  # It is removing itself.
                        container.remove(force=True)
                time.sleep(0.05)

    def _options(self, *volumes: str) -> dict[str, Any]:
        settings, folder = self._settings, private_folder("pool")
        return {
            "image": settings.image,
            "entrypoint": ["python", "-P"],
            "user": f"{os.getuid()}:{os.getgid()}",
            # Brokers, databases and other workers are where they would be for a process.
            "network_mode": "host",
            # Projects and the SQLite store are in this folder. The token is not.
            "volumes": [f"{folder}:{folder}", *settings.volumes, *volumes],
            # A sink's file outside a volume is refused, where it would vanish with the container.
            "read_only": True,
            "mem_limit": settings.memory,
            "memswap_limit": settings.memory,
            "nano_cpus": int(settings.cpus * 1e9),
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges"],
        }
