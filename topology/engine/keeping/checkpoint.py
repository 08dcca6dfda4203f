"""All that a keeper saves, and the order in which that becomes durable and takes effect."""

import numpy as np

from topology.api.errors import BadSetting, Unavailable
from topology.api.reports import DeadLetter
from topology.engine.host import Host
from topology.engine.keeping.memory import TaskMemory
from topology.engine.keeping.moving import redeal
from topology.engine.keeping.outputs import Outputs
from topology.engine.keeping.pages import Changes, Kind, Pages, of_kind
from topology.engine.keeping.sequencer import Sequencer
from topology.engine.keeping.summary import Summary
from topology.engine.origin import Origin
from topology.engine.outbox import Outbox
from topology.engine.record import TaskRecord
from topology.engine.seen import Seen
from topology.engine.table import Edges, Ints


class Checkpoint:
    def __init__(
        self, host: Host, task: int, origin: Origin, outbox: Outbox, record: TaskRecord, generation: int
    ) -> None:
        """Loads the task's last one. `generation` is for a task that has none of its own."""
        node = host.topology.tasks[task]
        self._host = host
        self._outbox = outbox
        self._record = record
        self._index = host.topology.task_ids[node.name].index(task)
        self._shelf = host.shelf(node.name)
        layout = list(host.topology.layout_of(node.name))
        fresh = Summary(parallelism=node.parallelism, layout=layout, generation=generation)
        pages = self._load(node.name, fresh)
        self.summary = Summary.unpack(pages[Kind.SUMMARY, 0]) if pages else fresh
        lifetime = getattr(node.component, "state_seconds", None)
        self.memory = TaskMemory(of_kind(pages, Kind.ENTRIES), lifetime, host.time())
        self.memory.earlier_notes = self.summary.notes
        self.seen = Seen(of_kind(pages, Kind.SEEN))
        self.sequencer = Sequencer(of_kind(pages, Kind.HELD), host.topology)
        if self.sequencer.lanes and node.name not in host.topology.remembering.ordered:
            raise BadSetting(
                "it was stopped with tuples that waited for their turn, and is no longer ordered. "
                "Set ordered = True, let the old graph drain, or start afresh with --reset (reset=True)."
            )
        self.outputs = Outputs(host, task, origin, record, self.summary)
        self.outputs.resend(of_kind(pages, Kind.EMITTED))
        self.letters: list[DeadLetter] = []
        self.unacked = 0
        self._acks: list[tuple[Ints, Edges]] = []
        self._unwritten: Changes | None = None
        self._saved_note = self.memory.note

    @property
    def is_awaited(self) -> bool:
        """Whether an ack or an emit waits for the next commit."""
        return bool(self._acks or self.letters or self.outputs.has_staged or self._unwritten)

    @property
    def is_dirty(self) -> bool:
        parts = (self.memory, self.sequencer, self.outputs, self.seen)
        return self.is_awaited or any(it.has_changes for it in parts) or self.memory.note != self._saved_note

    def ack_after(self, roots: Ints, edges: Edges) -> None:
        if len(roots):
            self._acks.append((roots, edges))
            self.unacked += len(roots)

    def commit(self) -> None:
        """After `Unavailable`, nothing may change until a further call has returned."""
        # 1. Dead letters. A crash after this makes the same ones again, under the same ids.
        if self.letters:
            self._host.letters.add(self.letters)
            self._record.buried(self.letters)
            self.letters = []
        # 2. One transaction for what was seen, what it changed and what it emitted.
        self._unwritten = self._unwritten or self._changes()
        self._shelf.commit(self._index, self._unwritten)
        self._unwritten = None
        # 3. Only now does anyone else hear of it.
        if self._acks:
            roots, edges = zip(*self._acks, strict=True)
            self._outbox.settle(np.concatenate(roots), np.concatenate(edges))
            self._acks, self.unacked = [], 0
        self.outputs.send()

    def _changes(self) -> Changes:
        added, deleted = self.seen.changes()
        changes: Changes = {(Kind.SEEN, id): added.get(id) for id in (*added, *deleted)}
        changes |= self.memory.changes() | self.sequencer.changes() | self.outputs.changes()
        summary, entries = self.summary, self.memory.entries
        if self.memory.note is not None:
            summary.notes = [self.memory.note]
        summary.strays = [key for key in summary.strays if key in entries]
        summary.has_more_strays &= bool(entries)
        summary.holds = bool(entries or self.sequencer.lanes or self.outputs.holds)
        changes[Kind.SUMMARY, 0] = body = summary.pack()
        self._saved_note = None if self.memory.note is None else Summary.unpack(body).notes[0]
        return changes

    def _load(self, name: str, fresh: Summary) -> Pages:
        def fit(bodies: dict[int, bytes]) -> bool:
            summaries = map(Summary.unpack, bodies.values())
            return all((it.parallelism, it.layout) == (fresh.parallelism, fresh.layout) for it in summaries)

        # Each task may try this. The first to finish does it for all.
        if not fit(self._shelf.summaries()):
            old = self._shelf.load(None)
            if not fit(summaries := {task: pages[Kind.SUMMARY, 0] for task, pages in old.items()}):
                self._shelf.replace(
                    summaries, redeal(old, self._host.topology, name, fresh, self._host.time())
                )
            if not fit(self._shelf.summaries()):
                raise Unavailable(f"the state of {name!r} changed while it was being moved")
        return self._shelf.load(self._index).get(self._index, {})
