"""The pool's own host, with containers for slots. It ends with the pool, also with one that is killed."""

import sys
import threading
from functools import partial

import msgspec

from cluster.pool import own_host
from cluster.pool.host import Host
from cluster.pool.on_docker.container import ChildContainer
from cluster.pool.on_docker.daemon import Daemon, Settings


class DockerFleet(own_host.OwnHost):
    def __init__(self, slots: int, settings: Settings) -> None:
        super().__init__(slots, (__name__, msgspec.json.encode(settings).decode()))
        self._daemon = Daemon(settings)
        self._daemon.try_out()

    def start(self, url: str, token: str) -> None:
        super().start(url, token)
        own_host.dismiss()  # One that an earlier pool left would not run its workers in these containers.

    def stop(self) -> None:
        super().stop()
        self._daemon.sweep()


def main() -> None:
    settings = msgspec.json.decode(sys.argv[1], type=Settings)
    daemon = Daemon(settings)
    with own_host.in_office(partial(ChildContainer, daemon, settings.variables)) as host:
        threading.Thread(target=_leave_with_the_pool, args=[host], daemon=True).start()
        daemon.sweep()
        try:
            host.run()
        finally:
            daemon.sweep()


def _leave_with_the_pool(host: Host) -> None:
    with open(sys.stdin.fileno(), "rb", buffering=0) as from_pool:
        from_pool.read()
    host.leave()


if __name__ == "__main__":
    main()
