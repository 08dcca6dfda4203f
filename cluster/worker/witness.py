"""Keeps tasks' notes in files that outlive the process, and shares what a dead one left through the store."""

import mmap
import os
import threading
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from cluster.wire import notes
from cluster.wire.notes import Doing
from topology.api.graph import Topology
from topology.engine.quarantine import STRIKES, Suspicion
from topology.store import records
from topology.store.scope import Scope

_KEPT_SUSPICIONS = 4
_KEPT_CONVICTIONS = 1000

_Packed = tuple[bytes, int, int]
_NO_SUSPECTS_YET = b"", 1, 0


class _Dossier(msgspec.Struct):
    """Worth nothing to another run, whose code may differ, so its format needs no version."""

    run: str
    suspicions: list[_Packed]


class FileWitness:
    def __init__(self, topology: Topology, scope: Scope, run: str, folder: Path) -> None:
        self.alone = threading.Lock()
        self._topology = topology
        self._scope = scope
        self._run = run
        self._folder = folder
        self._notes: dict[int, tuple[int, mmap.mmap]] = {}

    def testify(self) -> None:
        """Shares the notes that an earlier life left. Call it before the others hear of this life."""
        for path, note in notes.left_in(self._folder).items():
            run, task, _ = path.name.split(".")
            if run == self._run:
                self._add(int(task), _suspicion_in(note))
        notes.discard(self._folder)

    def note(self, task: int, suspicion: Suspicion | None) -> None:
        descriptor, flag = self._notes.get(task) or self._open(task)
        if suspicion:
            packed = msgspec.msgpack.encode([suspicion.digests.astype("<u8").tobytes(), *suspicion[1:]])
            os.pwrite(descriptor, len(packed).to_bytes(8) + packed, 1)
        # Mapped, so that the usual note costs no system call and does not give up the GIL.
        flag[0] = Doing.A_CALL_WITH_SUSPECTS if suspicion else Doing.A_CALL

    def clear(self, task: int) -> None:
        if task in self._notes:
            self._notes[task][1][0] = Doing.NOTHING

    def suspicions(self, component: str) -> Sequence[Suspicion]:
        found = (packed for task in self._topology.task_ids[component] for packed in self._read(task))
        return [Suspicion(np.frombuffer(digests, "<u8"), group, strikes) for digests, group, strikes in found]

    def _open(self, task: int) -> tuple[int, mmap.mmap]:
        descriptor = os.open(self._folder / f"{self._run}.{task}.note", os.O_RDWR | os.O_CREAT, 0o600)
        os.write(descriptor, bytes([Doing.NOTHING]))
        self._notes[task] = descriptor, mmap.mmap(descriptor, 1)
        return self._notes[task]

    def _read(self, task: int) -> list[_Packed]:
        with self._scope.reading() as sql:
            body = records.get(sql, "suspects", f"{self._topology.name}/{task}")
        dossier = msgspec.msgpack.decode(body, type=_Dossier) if body else None
        return dossier.suspicions if dossier and dossier.run == self._run else []

    def _add(self, task: int, suspicion: _Packed) -> None:
        # Convictions stay, or two such tuples could take turns at making the other be forgotten.
        known = [*self._read(task), suspicion]
        kept = [it for it in known if it[2] >= STRIKES][-_KEPT_CONVICTIONS:]
        kept += [it for it in known if it[2] < STRIKES][-_KEPT_SUSPICIONS:]
        with self._scope.writing() as sql:
            body = msgspec.msgpack.encode(_Dossier(self._run, kept))
            records.put(sql, "suspects", f"{self._topology.name}/{task}", body)


def _suspicion_in(note: bytes) -> _Packed:
    if note[0] != Doing.A_CALL_WITH_SUSPECTS:
        return _NO_SUSPECTS_YET
    return msgspec.msgpack.decode(note[9 : 9 + int.from_bytes(note[1:9])], type=_Packed)
