"""One lane's lasting session at the broker: what it is subscribed to, and what it should be.

A broker cannot be asked for a session's subscriptions, so each change is noted in the journal before it is
made.
"""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec

from spouts.mqtt.rows import topic_of
from topology.api.context import Context
from topology.connect.mqtt import reasons, topics
from topology.connect.mqtt.broker import Broker, client_id_of
from topology.connect.mqtt.packets import Delivery, is_resent, is_retained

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
    retained: bool

    def filters_of(self, lane: int) -> tuple[str, ...]:
        """Only the first has those that are not shared, since each session would get every message.

        Sharing them unasked would lose messages: Mosquitto saves no shared subscription over a restart.
        """
        return tuple(it for it in self.filters if lane == 0 or topics.is_shared(it))


class Session:
    def __init__(self, context: Context, plan: Plan, lane: int, note: Note) -> None:
        self.plan = plan
        self.note = note
        self._wanted = plan.filters_of(lane) if lane < context.task_count else ()
        self.is_retiring = not self._wanted
        """Its task or its last filter is gone. The broker would go on dealing messages to it."""
        self._context = context
        self._lane = lane
        self._client_id = client_id_of(plan.client_id, lane)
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

    def dial(self) -> Connection:
        return self.plan.broker.dial(self._client_id, lasting=not self._context.dry_run)

    def log_in(self, connection: Connection) -> list[Delivery]:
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
        """Under 3.1.1 each subscribing brings the retained messages again."""
        _, topic, flags, _, _ = delivery
        if not is_retained(flags):
            return True
        if topic in self._retained_topics:
            return False
        # Another filter may bring it too, and so does subscribing, after the broker has sent it again.
        if len(self._wanted) > 1 or is_resent(flags):
            self._retained_topics.add(topic)
        return any(topics.matches(filter, topic_of(topic)) for filter in self._ungreeted)

    def note_greeted(self) -> None:
        if self._ungreeted:
            self._save(greeted=(*self.note.greeted, *self._ungreeted))

    def follow(self, connection: Connection, may_prune: bool) -> None:
        """Acts on the broker's answers. With `may_prune`, drops the filters of earlier versions."""
        while connection.answers and self._awaited:
            self._awaited.popleft()(connection.answers.popleft())
        if may_prune and self.is_settled and (stale := set(self.note.filters) - set(self._wanted)):
            connection.unsubscribe(sorted(stale))
            self._save(greeted=tuple(it for it in self.note.greeted if it in self._wanted))
            self._awaited.append(lambda _: self._save(filters=self._wanted))

    def remove(self) -> None:
        with closing(self.plan.broker.dial(self._client_id, lasting=False)) as connection:
            self._save(broker="")
            connection.log_in()

    def _subscribe(self, connection: Connection) -> None:
        plain = [it for it in self._wanted if not topics.is_shared(it)]
        self._ungreeted = [it for it in plain if self.plan.retained and it not in self.note.greeted]
        self._save(filters=tuple(dict.fromkeys([*self.note.filters, *self._wanted])))
        connection.subscribe({it: it in self._ungreeted for it in self._wanted})
        self._awaited.append(self._confirm)

    def _confirm(self, codes: Sequence[Any]) -> None:
        for filter, code in zip(self._wanted, codes, strict=False):
            if code.is_failure or not code.value:
                raise reasons.refused_subscription(self.plan.broker, filter, code.value, str(code))
        self._save(broker=str(self.plan.broker))
        self._context.log.info("subscribed to %s at %s", ", ".join(map(repr, self._wanted)), self.plan.broker)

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
