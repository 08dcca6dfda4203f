"""Sends dead letters that an operator marked back into the component that failed them.

The component that first emitted a tuple does this, so that the tuple follows its grouping again.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from topology.api.graph import Grouping, Subscription
from topology.api.reports import DeadLetter
from topology.engine.cargo import Messages, Sender
from topology.engine.host import Host
from topology.engine.identity import digest
from topology.engine.messages import Cause
from topology.engine.origin import Origin
from topology.engine.record import TaskRecord
from topology.engine.table import Table, ints

_PAGE = 256


class Revival(Sender):
    """A letter is removed once its tree is done. If it fails again, that has made a new letter."""

    def __init__(self, host: Host, component: str, origin: Origin, record: TaskRecord) -> None:
        self._host = host
        self._component = component
        self._origin = origin
        self._record = record
        self._subscriptions = {
            (each.subscriber, each.stream): each for each in host.topology.subscriptions_to(component)
        }
        self._wanted = False
        self._in_flight = 0
        self._passed_over = 0
        self._done: list[str] = []

    @property
    def has_work(self) -> bool:
        return not self._in_flight and (self._wanted or bool(self._done))

    def request(self) -> None:
        self._wanted, self._passed_over = bool(self._subscriptions), 0

    def step(self) -> None:
        if self._done:
            self._host.letters.remove(self._done)
            self._done.clear()
        letters = self._host.letters.marked(self._component, self._passed_over, _PAGE)
        self._wanted = bool(letters)
        for subscription, group in groupby(letters, self._subscription_for):
            if subscription:
                self._launch(subscription, list(group))
            else:
                self._passed_over += len(list(group))
                self._record.log.warning("some dead letters no longer fit the graph, and stay as they are")

    def done(self, ids: Sequence[DeadLetter]) -> None:
        self._done += [letter.id for letter in ids]
        self._in_flight -= len(ids)

    def failed(self, messages: Messages, cause: Cause) -> Messages | None:
        if not self._origin.allows_replay:
            self.done(messages.ids)
        return messages

    def position(self, id: Any) -> str | None:
        letter: DeadLetter = id
        return letter.position

    def _subscription_for(self, letter: DeadLetter) -> Subscription | None:
        subscription = self._subscriptions.get((letter.component, letter.stream))
        fits = subscription and letter.values.keys() >= set(
            self._host.topology.stream_of(subscription).fields
        )
        return subscription if fits else None

    def _launch(self, subscription: Subscription, letters: list[DeadLetter]) -> None:
        stream = self._host.topology.stream_of(subscription)
        table = Table.of(stream, [[it.values[name] for it in letters] for name in stream.fields], nested=True)
        table.only = subscription.subscriber
        if subscription.grouping in (Grouping.ALL, Grouping.DIRECT):
            tasks = self._host.topology.task_ids[subscription.subscriber]
            table.tasks = ints([tasks[letter.task_index % len(tasks)] for letter in letters])
        if self._origin.is_followed:
            # By the letter, so that a crash in the middle of a replay does not count it twice.
            table.identities = self._origin.own_identities(len(letters))
            table.identities[0] = self._origin.named_lane
            table.identities[2] = [digest(letter.id, letter.time) for letter in letters]
        self._in_flight += len(letters)
        self._origin.launch(self._origin.admit(table, self, letters))
