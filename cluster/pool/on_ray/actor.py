"""The actor: a host with one slot. Its worker is another process, and dies with it."""

import logging
import os
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

import msgspec

from cluster.client import Client
from cluster.pool.host import Host
from cluster.pool.on_ray.sealing import KeyPair
from cluster.pool.slots.child import ChildProcesses
from cluster.project.environment import remember_secrets
from cluster.wire.keys import derive_key
from topology.store.home import private_folder


class Invitation(msgspec.Struct, kw_only=True):
    url: str
    environment: dict[str, str]
    """With the token."""
    id: str
    predecessor: str | None


class TopologySlot:
    """It is made with no arguments, so Ray can restart it without keeping a secret."""

    def __init__(self) -> None:
        self._keys = KeyPair()
        self._host: Host | None = None
        self._running: Future[None] = Future()

    def check_in(self) -> bytes:
        """Its public key, which is new after a restart. Raises what has stopped its host."""
        if self._running.done():
            self._running.result()
        return self._keys.public

    def join(self, recipient: bytes, sealed: bytes) -> None:
        if self._host or recipient != self._keys.public:
            return  # The call came twice, or was meant for the process before this one.
        invitation = msgspec.json.decode(self._keys.unseal(sealed), type=Invitation)
        os.environ.update(invitation.environment)
        remember_secrets()
        logging.basicConfig(level=logging.INFO, format="%(message)s")
        client = Client(invitation.url)
        # Two pools on one node may each have a topology of the same name.
        folder = private_folder("ray", derive_key(client.token, "folder").hex()[:12])
        self._children = ChildProcesses()
        self._host = Host(
            client, invitation.id, folder, 1, self._children.start, None, invitation.predecessor
        )
        self._running = ThreadPoolExecutor(1).submit(self._host.run)

    def leave(self) -> None:
        """Returns once its worker has drained."""
        if self._host:
            self._host.leave()
            with closing(self._children):
                self._running.result()
