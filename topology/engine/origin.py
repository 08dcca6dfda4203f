"""The trees that one task began, and what becomes of each: done, replayed or a dead letter."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b
from math import inf
from typing import Any

import msgspec
import numpy as np

from topology.api.config import Guarantee
from topology.api.reports import DeadLetter
from topology.api.secrets import redact
from topology.engine import codec
from topology.engine.cargo import Joints, Messages, Sender
from topology.engine.emits import Emitted
from topology.engine.failing import send_failures
from topology.engine.frontier import Frontier
from topology.engine.host import Host
from topology.engine.identity import Identities, LaneKind, identify, lane_of
from topology.engine.ledger import Ledger, random_edges
from topology.engine.messages import Cause, Failures
from topology.engine.outages import Outages
from topology.engine.outbox import Outbox
from topology.engine.record import TaskRecord
from topology.engine.replays import Replays
from topology.engine.table import Edges, Ints, Table, concatenated, ints, select_items

PENDING_BYTES = 64 << 20
_BURYING = "dead letters"


class Origin:
    def __init__(
        self,
        host: Host,
        task: int,
        outbox: Outbox,
        outages: Outages,
        record: TaskRecord,
        random: np.random.Generator,
    ) -> None:
        self._host = host
        self._outbox = outbox
        self._outages = outages
        self._record = record
        self._random = random
        config = host.topology.config
        self.allows_replay = config.guarantee is not Guarantee.AT_MOST_ONCE
        self._max_attempts = config.max_attempts if self.allows_replay else 1
        self._ledger: Ledger[Messages | Joints] = Ledger(task, random)
        self._replays = Replays()
        self._serial = int(random.integers(1 << 62))
        self._unburied: list[tuple[DeadLetter, int, int]] = []
        self._compactable = False
        self._is_spout = not host.topology.tasks[task].inputs
        self.is_followed = bool(host.topology.remembering.audience[host.topology.tasks[task].name])
        """Whether a task below remembers tuples, so that ours need identities."""
        self.frontier = Frontier()
        self.own_lane = lane_of(LaneKind.PASSING, self._serial)
        self.named_lane = lane_of(LaneKind.NAMED, self._serial)

    @property
    def pending(self) -> int:
        return self._ledger.pending + self._replays.pending

    @property
    def has_unburied(self) -> bool:
        return bool(self._unburied)

    def is_full(self) -> bool:
        if self._compactable and self._ledger.bytes + self._replays.bytes >= PENDING_BYTES:
            self._ledger.compact()
            self._compactable = False
        return self._ledger.bytes + self._replays.bytes >= PENDING_BYTES or self.frontier.is_full

    def own_identities(self, count: int) -> Identities:
        """For the next `count` trees. They hold through the engine's replays, but not through a restart."""
        return identify(self.own_lane, np.arange(self._serial, self._serial + count))

    def admit(self, table: Table, sender: Sender, ids: Any = None, failures: Ints | None = None) -> Messages:
        count = len(table)
        if (table.identities is not None) != self.is_followed:
            table = replace(table, identities=self.own_identities(count) if self.is_followed else None)
        serials = self._begin(count, table.identities, table.bytes)
        failures = np.zeros(count, np.int64) if failures is None else failures
        return Messages(sender, table, ids, serials, failures, began=self._host.clock())

    def open(self, messages: Messages) -> tuple[Ints, Edges]:
        return self._ledger.open(messages)

    def join(self, shares: Sequence[tuple[Ints, Edges]]) -> tuple[Ints, Edges]:
        identities = self.own_identities(len(shares)) if self.is_followed else None
        return self._ledger.open(Joints(shares, self._begin(len(shares), identities, 0)))

    def resend(self, messages: Messages) -> None:
        """Launches them as there is room."""
        self._replays.add(messages, self._host.clock())

    def launch(self, *lots: Messages, refusal: Exception | None = None) -> None:
        emits, start = [], 0
        for messages in lots:
            emits.append(Emitted(messages.table, np.arange(start, start := start + len(messages))))
        roots, edges = map(concatenated, zip(*map(self.open, lots), strict=True))
        self._outbox.send(emits, roots, edges, retained=True, refusal=refusal)

    def launch_all(self, lots: Sequence[Messages]) -> None:
        """Tables with an `order` must leave together. Others go one by one, each to where there is room."""
        if lots and lots[0].table.order is not None:
            self.launch(*lots)
        else:
            for messages in lots:
                self.launch(messages)

    def settle(self, roots: Ints, edges: Edges) -> None:
        self._compactable = True
        for cargo, rows in self._ledger.settle(roots, edges):
            self._finish(cargo.serials[rows])
            if isinstance(cargo, Joints):
                self._outbox.settle(*_shares_of(cargo, rows))
            else:
                self._record.trees.add(len(rows))
                if self._is_spout:
                    self._record.meter.latency.add(self._host.clock() - cargo.began, len(rows))
                cargo.sender.done([None] * len(rows) if cargo.ids is None else select_items(cargo.ids, rows))

    def fail(self, failures: Failures) -> None:
        for cargo, rows, places in self._ledger.find(failures.roots):
            if isinstance(cargo, Joints):
                self._fail_joints(cargo, rows, places, failures)
                continue
            final = cargo.failures[rows] + 1 >= self._max_attempts
            if failures.cause is Cause.WORKER_LOST:
                final[:] = False
            elif failures.cause is Cause.BAD_RECORD:
                final[:] = True
            # A dead letter ends one tuple, not its tree, whose other tuples still have to finish.
            for row, at in zip(rows[final].tolist(), places[final].tolist(), strict=True):
                letter = self._address(failures.letters[at], cargo, row)
                self._unburied.append((letter, int(failures.roots[at]), int(failures.edges[at])))
            self._abandon(self._ledger.cancel(failures.roots[places[~final]]), failures.cause)

    def fail_all(self) -> None:
        """A worker was lost. Any open tree may have had a tuple there."""
        self._abandon(self._ledger.cancel_all(), Cause.WORKER_LOST)

    def step(self) -> float:
        """Stores dead letters and sends replays. Returns when there will be more of that to do."""
        if self._unburied and not self._outages.attempt(_BURYING, self._bury):
            return self._outages.retry_at(_BURYING)
        while self._replays.due <= self._host.clock():
            if not (room := self._outbox.room()):
                return inf
            messages = replace(self._replays.take(room), letters=Counter())
            self._record.counters.replayed += len(messages)
            if self._record.debug:
                self._record.trace("replay", messages.table.rows())
            self.launch(messages)
        return self._replays.due

    def _begin(self, count: int, identities: Identities | None, size: int) -> Ints:
        serials = range(self._serial, self._serial + count)
        self._serial = serials.stop
        if identities is not None:
            self.frontier.begin(serials, identities, size, self._host.clock())
        return np.arange(serials.start, serials.stop)

    def _finish(self, serials: Ints) -> None:
        if self.is_followed:
            self.frontier.finish(serials)

    def _abandon(self, trees: Sequence[tuple[Messages | Joints, Ints]], cause: Cause) -> None:
        for cargo, rows in trees:
            if isinstance(cargo, Joints) or not self.allows_replay:
                self._finish(cargo.serials[rows])
            if isinstance(cargo, Joints):
                send_failures(self._host, Failures(cause, *_shares_of(cargo, rows), []))
                continue
            messages = cargo.take(rows)
            if cause is not Cause.WORKER_LOST:
                messages.failures = messages.failures + 1
            if (left := messages.sender.failed(messages, cause)) and self.allows_replay:
                self._replays.add(left, self._host.clock())

    def _fail_joints(self, joints: Joints, rows: Ints, places: Ints, failures: Failures) -> None:
        """Hands each failure on to all the joint's anchors, as a new share that holds their trees open."""
        if failures.cause is Cause.WORKER_LOST:
            self._abandon(self._ledger.cancel(failures.roots[places]), failures.cause)
            return
        for row, at in zip(rows.tolist(), places.tolist(), strict=True):
            roots, edges = joints.shares[row]
            pieces = random_edges(self._random, len(roots))
            edges -= pieces
            # Named here, so that it is stored once however many trees it ends.
            letter = failures.letters[at]
            letter = msgspec.structs.replace(letter, id=letter.id or self._random.bytes(8).hex())
            send_failures(self._host, Failures(failures.cause, roots, pieces, [letter] * len(roots)))
        self.settle(failures.roots[places], failures.edges[places])

    def _address(self, letter: DeadLetter, messages: Messages, row: int) -> DeadLetter:
        """Gives the letter an id that it would get again from a replay, so that it is stored once."""
        position = messages.sender.position(None if messages.ids is None else messages.ids[row])
        serial = int(messages.serials[row])
        content = _digest(letter.component, letter.source, letter.stream, letter.values)
        messages.letters[serial, content] += 1
        message = position if position and messages.sender.unique_positions else serial
        return msgspec.structs.replace(
            letter,
            id=letter.id
            or _digest(messages.table.stream.source, message, content, messages.letters[serial, content]),
            position=position and redact(position),
            attempts=int(messages.failures[row]) + 1,
        )

    def _bury(self) -> None:
        letters, roots, edges = zip(*self._unburied, strict=True)
        distinct = list({letter.id: letter for letter in reversed(letters)}.values())[::-1]
        self._host.letters.add(distinct)
        self._unburied.clear()
        self._record.buried(distinct, len(set(roots)))
        self.settle(ints(roots), np.array(edges, np.uint64))


def _shares_of(joints: Joints, rows: Ints) -> tuple[Ints, Edges]:
    roots, edges = zip(*joints.take(rows).shares, strict=True)
    return np.concatenate(roots), np.concatenate(edges)


def _digest(*parts: Any) -> str:
    return blake2b(codec.pack(list(parts)), digest_size=12).hexdigest()
