"""The way out of a task: routes its tuples, gives each its edge, and says how much more there is room for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from topology.api.checks import is_async
from topology.api.graph import Grouping, Subscription
from topology.engine import flow
from topology.engine.braids import braid_between, braided, takers_of_several
from topology.engine.emits import Emitted
from topology.engine.host import Host
from topology.engine.identity import mix
from topology.engine.ledger import divide, owners_of
from topology.engine.messages import Credit, Data, End, Flush, Settle
from topology.engine.routing import Route, route_for
from topology.engine.table import Edges, Ints, Parcel, Selection, Table, concatenated

# Keys come in random order, so a queue of one would leave most tasks of a slow bolt idle.
_LEAST_KEYED_WINDOW = 32
_KEYED = (Grouping.FIELDS, Grouping.PARTIAL_KEY, Grouping.DIRECT, Grouping.CUSTOM)
_COPYING = (Grouping.ALL, Grouping.CUSTOM)


class _Delivery(NamedTuple):
    route: Route
    target: int | Exception
    table: Table
    rows: Selection
    parents: Ints


class Outbox:
    def __init__(
        self,
        host: Host,
        task: int,
        random: np.random.Generator,
        on_misrouted: Callable[[str, Parcel, Exception], None],
    ) -> None:
        self._host = host
        self._task = task
        self._random = random
        self._on_misrouted = on_misrouted
        self._windows: dict[int, flow.Window] = {}
        topology, node = host.topology, host.topology.tasks[task]
        self._routes = list(map(self._route, topology.subscriptions_to(node.name)))
        self._takers_of_several = takers_of_several(topology, node.name)
        self.sent = {route.subscription.subscriber: 0 for route in self._routes}
        self._may_copy = len(self._routes) > 1 or any(
            route.subscription.grouping in _COPYING for route in self._routes
        )
        """Whether one row may go to several tasks."""
        self._flushed = True
        self._ended = False
        self._room: int | None = None

    def room(self) -> int:
        """Kept until a window changes, since a turn asks several times."""
        if self._room is None:
            self._room = min([route.room() for route in self._routes], default=flow.MAX_ROWS)
        return self._room

    def turn(self) -> int:
        """How many rows the slowest task below gets through in one turn."""
        return min([window.turn for window in self._windows.values()], default=flow.MAX_ROWS)

    def full_subscribers(self) -> list[str]:
        if self.room():
            return []
        return list({route.subscription.subscriber for route in self._routes if not route.room()})

    def awaits_credit(self) -> bool:
        return any(window.awaits_credit for window in self._windows.values())

    def send(
        self,
        emits: Sequence[Emitted],
        roots: Ints,
        edges: Edges,
        *,
        retained: bool,
        refusal: Exception | None = None,
    ) -> None:
        """Passes each edge on to the emitted rows whose tag is its index, or settles it if there are none.

        `retained` says that the sender keeps the tables for a replay. With a `refusal`, the rows fail
        on their way to each subscriber.
        """
        deliveries = [
            _Delivery(route, target, copy, rows, parents[rows])
            for table, parents in emits
            for route in self._routes
            if route.subscription.stream == table.stream.name
            and table.only in (None, route.subscription.subscriber)
            for target, copy, rows in ([(refusal, table, slice(None))] if refusal else _shares(route, table))
        ]
        if not deliveries:
            self.settle(roots, edges)
            return
        all_parents = concatenated([it.parents for it in deliveries])
        shares, childless = divide(edges, all_parents, self._random)
        trees = roots if shares is edges else roots[all_parents]  # The same array says one child each.
        start = 0
        gathered: dict[int, list[Parcel]] = {}
        for route, target, table, rows, parents in deliveries:
            part = slice(start, start + len(parents))
            start = part.stop
            parcel = Parcel(table.take(rows), trees[part], shares[part])
            if isinstance(target, Exception):
                self._on_misrouted(route.subscription.subscriber, parcel, target)
                continue
            self.sent[route.subscription.subscriber] += len(parents)
            if route.subscription.subscriber in self._takers_of_several:
                gathered.setdefault(target, []).append(parcel)
            else:
                self._deliver(target, parcel, shared=retained or self._may_copy)
        for task, parcels in gathered.items():
            braid = braid_between(self._host.topology, self._task, task)
            self._deliver(task, braided(parcels, braid), shared=True)
        if len(childless):
            self.settle(roots[childless], edges[childless])

    def settle(self, roots: Ints, edges: Edges) -> None:
        if len(roots):
            for owner, where in owners_of(roots):
                self._host.send(owner, Settle(roots[where], edges[where]))

    def credit(self, credit: Credit) -> None:
        self._windows[credit.sender].credit(credit.end, credit.turn, self._host.clock())
        self._room = None

    def flush(self, *, even_if_flushed: bool = False) -> None:
        if even_if_flushed or not self._flushed:
            self._flushed = True
            for task in self._windows:
                self._host.send(task, Flush())

    def end(self) -> None:
        if not self._ended:
            self._ended = True
            for task in self._windows:
                self._host.send(task, End(self._task))

    def forget(self, lost: frozenset[int]) -> None:
        self._ended, self._room = False, None
        for task in lost & self._windows.keys():
            self._windows[task].forget()

    def _deliver(self, target: int, parcel: Parcel, *, shared: bool) -> None:
        if shared and parcel.table.nested and self._host.is_local(target):
            parcel.table = parcel.table.unshared()
        end = self._windows[target].send(len(parcel), parcel.table.bytes, self._host.clock())
        self._host.send(target, Data(self._task, parcel, end))
        self._flushed = self._ended = False
        self._room = None

    def _route(self, subscription: Subscription) -> Route:
        topology = self._host.topology
        tasks = topology.task_ids[subscription.subscriber]
        bolt = topology.nodes[subscription.subscriber].component
        remembers = subscription.subscriber in topology.remembering.rememberers
        least = (
            _LEAST_KEYED_WINDOW if (subscription.grouping in _KEYED or remembers) and len(tasks) > 1 else 1
        )
        if is_async(getattr(bolt, "execute", None)):
            least = max(least, 2 * getattr(bolt, "concurrency", 1))
        for task in tasks:
            # A random first number tells this life's credits from an earlier one's.
            self._windows.setdefault(task, flow.Window(least, int(self._random.integers(1 << 60))))
        local = [task for task in tasks if self._host.is_local(task)]
        return route_for(subscription, {task: self._windows[task] for task in tasks}, local, remembers)


def _shares(route: Route, table: Table) -> list[tuple[int | Exception, Table, Selection]]:
    """Copies of a tuple for several tasks get different keys, since their children may meet again."""
    shares = route.split(table)
    if table.identities is None or route.subscription.grouping not in _COPYING:
        return [(target, table, rows) for target, rows in shares]
    copies, told_apart = np.zeros(len(table), np.int64), []
    for target, rows in sorted(shares, key=lambda share: share[0] if isinstance(share[0], int) else -1):
        identities = np.vstack([table.identities[:2], mix(table.identities[2], copies)])
        copies[rows] += 1
        told_apart.append((target, replace(table, identities=identities), rows))
    return told_apart
