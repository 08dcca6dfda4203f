"""Looks after one actor. Ray places and restarts it, and this lets each new process into the pool."""

import logging
import threading
from contextlib import suppress
from typing import Any

import msgspec
import ray
from ray.exceptions import ActorUnavailableError, RayError, RayTaskError

from cluster.pool.on_ray.actor import Invitation, TopologySlot
from cluster.pool.on_ray.sealing import KeyPair
from cluster.wire.control import DRAIN_SECONDS
from topology.api.secrets import redact

_CHECK_SECONDS = 0.5
_RETRY_SECONDS = 5.0
_LEAVING_SECONDS = DRAIN_SECONDS + 20

log = logging.getLogger("topology.pool")


class _Interrupted(Exception):
    """The pool is stopping, and the actor does not answer. It may be waiting for a node."""


class Keeper:
    def __init__(self, placement: Any, url: str, environment: dict[str, str], stop: threading.Event) -> None:
        self._actors = ray.remote(num_cpus=1, max_restarts=-1, scheduling_strategy=placement)(TopologySlot)
        self._url = url
        self._environment = environment
        self._stop = stop
        self._invited = b""

    def run(self) -> None:
        while not self._stop.is_set():
            actor: Any = self._actors.remote()
            try:
                with suppress(_Interrupted):
                    self._keep(actor)
            except RayError as error:
                reason = error.cause if isinstance(error, RayTaskError) else error
                log.error("A slot has failed. Are all nodes on this release? %s", redact(str(reason)))
            ray.kill(actor)
            self._stop.wait(_RETRY_SECONDS)

    def _keep(self, actor: Any) -> None:
        while not self._stop.wait(_CHECK_SECONDS):
            with suppress(ActorUnavailableError):  # Ray is restarting it.
                key = self._answer(actor.check_in.remote())
                if key != self._invited:
                    self._answer(actor.join.remote(key, self._invitation(key)))
                    self._invited = key
        with suppress(RayError):  # Its worker has no drain to wait for, or ends with it.
            self._answer(actor.check_in.remote())
            ray.get(actor.leave.remote(), timeout=_LEAVING_SECONDS)

    def _invitation(self, key: bytes) -> bytes:
        invitation = Invitation(
            url=self._url,
            environment=self._environment,
            id=key.hex()[:16],
            predecessor=self._invited.hex()[:16] or None,
        )
        return KeyPair().seal(msgspec.json.encode(invitation), key)

    def _answer(self, call: Any) -> Any:
        while not ray.wait([call], timeout=_RETRY_SECONDS)[0]:
            if self._stop.is_set():
                raise _Interrupted
        return ray.get(call)
