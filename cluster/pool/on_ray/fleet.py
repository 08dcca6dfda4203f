"""A pool's slots on a Ray cluster. The pool owns the actors, so Ray ends them when the pool ends."""

import logging
import os
import threading
from urllib.parse import urlsplit

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from cluster.pool import own_host
from cluster.pool.fleet import values_of
from cluster.pool.on_ray.keeper import Keeper
from topology.api.errors import BadSetting, Unavailable
from topology.connect.url import is_loopback

log = logging.getLogger("topology.pool")


class RayFleet:
    def __init__(self, slots: int, host: str, is_state_shared: bool, variables: list[str]) -> None:
        _connect()
        nodes = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        self._node = ray.get_runtime_context().get_node_id()
        [own_address] = [node["NodeManagerAddress"] for node in nodes if node["NodeID"] == self._node]
        self._is_spread = is_state_shared and not is_loopback(host)
        if len(nodes) > 1 and not self._is_spread:
            raise BadSetting(
                f"The Ray cluster has {len(nodes)} nodes, which need a shared state store and a way to reach "
                "the pool. Give --state postgresql://USER:PASSWORD@HOST/DATABASE and --host ADDRESS."
            )
        cpus = int(sum(node["Resources"].get("CPU", 0) for node in nodes))
        self.slots = min(slots, cpus)
        log.info("Asking Ray for %d slots. Each needs one of its %d CPUs to be free.", slots, cpus)
        self._wanted = slots
        self._host = own_address if host == "0.0.0.0" else host
        self._variables = variables
        self._stop = threading.Event()
        self._keepers: list[threading.Thread] = []

    def start(self, url: str, token: str) -> None:
        own_host.dismiss()
        here = NodeAffinitySchedulingStrategy(self._node, soft=False)
        placement = "SPREAD" if self._is_spread else here
        url = f"https://{self._host}:{urlsplit(url).port}" if self._is_spread else url
        environment = values_of(self._variables) | {"TOPOLOGY_TOKEN": token}
        for _ in range(self._wanted):
            keeper = Keeper(placement, url, environment, self._stop)
            # As daemons they cannot keep a pool that has failed from exiting.
            self._keepers.append(threading.Thread(target=keeper.run, daemon=True))
            self._keepers[-1].start()

    def keep_running(self) -> None:
        if not all(keeper.is_alive() for keeper in self._keepers):
            raise Unavailable("The pool has lost its hold on Ray, for the reason above.")

    def stop(self) -> None:
        self._stop.set()
        for keeper in self._keepers:
            keeper.join()


def _connect() -> None:
    """It starts no cluster, since Ray would listen on every address."""
    address = os.environ.get("RAY_ADDRESS") or "auto"
    if "://" in address or address == "local":
        raise BadSetting("Run the pool on a node of the Ray cluster. RAY_ADDRESS takes its head's HOST:PORT.")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        ray.init(address, include_dashboard=False, logging_level=logging.WARNING)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise BadSetting(
            f"Cannot join a Ray cluster: {error}\n"
            "Start one with: ray get-auth-token --generate && "
            "ray start --head --disable-usage-stats --include-dashboard=false"
        ) from None
