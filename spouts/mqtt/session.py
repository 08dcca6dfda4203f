"""One lane's lasting session at the broker: what it is subscribed to, and what it should be.

A broker cannot be asked for a session's subscriptions, so each change is noted in the journal before it is
made.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from spouts.mqtt.rows import topic_of
from topology.api.context import Context
from topology.api.errors import Unavailable
from topology.connect.mqtt import reasons, topics
from topology.connect.mqtt.broker import Broker, client_id_of
from topology.connect.mqtt.packets import Delivery, is_retained

if TYPE_CHECKING:
    from topology.connect.mqtt.connection import Connection


class Note(msgspec.Struct, frozen=True):
    """Part of the store's format."""

    broker: str = ""
    """Where the session last subscribed with success."""
    filters: tuple[str, ...] = ()
    """All that it may be subscribed to."""
    greeted: tuple[str, ...] = ()
    """The filters whose retained messages are in the journal, or have been."""
    is_shared: bool = False
    losses: int = 0
    gaps: int = 0
    """How often it came back to shared subscriptions, which the broker may have forgotten meanwhile."""


def notes_of(context: Context) -> dict[int, Note]:
    return {lane: msgspec.json.decode(it or "{}", type=Note) for lane, it in context.journal.notes().items()}


@dataclass(frozen=True)
class Plan:
    """What all of a spout's sessions have in common."""

    broker: Broker
    client_id: str
    filters: Sequence[str]
    group: str | None
    """The name under which they share their subscriptions, if they do."""
    retained: bool


class Session:
    def __init__(self, context: Context, plan: Plan, lane: int, note: Note) -> None:
        self.plan = plan
        self.note = note
        self.is_retiring = lane >= context.task_count
        """A rebalance removed its task. The broker would go on dealing messages to it."""
        self._context = context
        self._lane = lane
        self._client_id = client_id_of(plan.client_id, lane)
        filters = () if self.is_retiring else plan.filters
        self._wanted = tuple(topics.shared(it, plan.group) if plan.group else it for it in filters)
        self._awaited: deque[Callable[[Any], None]] = deque()
        self._ungreeted: list[str] = []
        self._retained_topics: set[bytes] = set()

    @property
    def is_established(self) -> bool:
        """Whether an earlier run has shown that the broker's address is right."""
        return self.note.broker == str(self.plan.broker)

    @property
    def is_settled(self) -> bool:
        return not self._awaited

    def dial(self) -> "Connection":
        first = notes_of(self._context).get(0, Note()) if self._lane and not self.is_retiring else Note()
        if first.broker and not first.is_shared:
            raise Unavailable("task 0 has yet to share its subscription, and would get each message too.")
        return self.plan.broker.dial(self._client_id, lasting=not self._context.dry_run)

    def log_in(self, connection: "Connection") -> list[Delivery]:
        self._save()  # A worker that has been replaced fails here, before it takes its successor's session.
        is_present, deliveries = connection.log_in()
        if self.note.broker and not is_present and not self._context.dry_run:
            self._report_loss()
        elif is_present and self._wanted and any(map(topics.is_shared, self.note.filters)):
            self._report_gap()
        self._awaited.clear()
        self._retained_topics.clear()
        if self._wanted:  # Also if the session is there: Mosquitto restores none of its shared subscriptions.
            self._subscribe(connection)
        return deliveries

    def is_news(self, delivery: Delivery) -> bool:
        """Under 3.1.1 each subscribing brings the retained messages again, to every task."""
        _, topic, flags, _, _ = delivery
        if not is_retained(flags):
            return True
        if topic in self._retained_topics:
            return False
        self._retained_topics.add(topic)
        return any(topics.matches(filter, topic_of(topic)) for filter in self._ungreeted)

    def note_greeted(self) -> None:
        if self._ungreeted:
            self._save(greeted=(*self.note.greeted, *self._ungreeted))

    def follow(self, connection: "Connection", may_prune: bool) -> None:
        """Acts on the broker's answers. With `may_prune`, drops the filters of earlier versions."""
        while connection.answers and self._awaited:
            self._awaited.popleft()(connection.answers.popleft())
        if may_prune and self.is_settled and (stale := set(self.note.filters) - set(self._wanted)):
            connection.unsubscribe(sorted(stale))
            self._save(greeted=tuple(it for it in self.note.greeted if it in self.plan.filters))
            self._awaited.append(lambda _: self._save(filters=self._wanted))

    def remove(self) -> None:
        connection = self.plan.broker.dial(self._client_id, lasting=False)
        try:
            self._save(broker="", is_shared=False)
            connection.log_in()
        finally:
            connection.close()

    def _subscribe(self, connection: "Connection") -> None:
        plain = [it for it in self.plan.filters if not topics.is_shared(it) and self._lane == 0]
        self._ungreeted = [it for it in plain if self.plan.retained and it not in self.note.greeted]
        # A shared subscription brings no retained messages, so a new one has a plain twin for an instant.
        filters = dict.fromkeys(self._wanted, False) | dict.fromkeys(self._ungreeted, True)
        self._save(filters=tuple(dict.fromkeys([*self.note.filters, *filters])))
        connection.subscribe(filters)
        self._awaited.append(partial(self._check, list(filters)))
        if self.plan.group and (twins := [it for it in plain if it in self.note.filters]):
            connection.unsubscribe(twins)
            self._awaited.append(lambda _: self._confirm(twins))

    def _check(self, filters: Sequence[str], codes: Sequence[Any]) -> None:
        for filter, code in zip(filters, codes, strict=False):
            if code.is_failure or not code.value:
                raise reasons.refused_subscription(self.plan.broker, filter, code.value, str(code))
        if self.is_settled:
            self._confirm(())

    def _confirm(self, dropped: Sequence[str]) -> None:
        filters = tuple(it for it in self.note.filters if it not in dropped)
        self._save(broker=str(self.plan.broker), filters=filters, is_shared=bool(self.plan.group))

    def _report_loss(self) -> None:
        self._save(broker="", filters=(), greeted=(), losses=self.note.losses + 1)
        self._context.log.warning(
            "%s has lost the session %r. Messages that it held, or that were published since, may be "
            "missing. Turn its persistence on.",
            self.plan.broker,
            self._client_id,
        )

    def _report_gap(self) -> None:
        """A broker tells neither that it has restarted nor that a subscription is new."""
        self._save(gaps=self.note.gaps + 1)
        self._context.log.warning(
            "The session %r is back at %s. If that is a Mosquitto and has restarted meanwhile, it forgot the "
            "shared subscriptions, and messages published between its restart and now may be missing.",
            self._client_id,
            self.plan.broker,
        )

    def _save(self, **changes: Any) -> None:
        note = msgspec.structs.replace(self.note, **changes)
        self._context.journal.save_note(self._lane, msgspec.json.encode(note).decode())
        self.note = note
