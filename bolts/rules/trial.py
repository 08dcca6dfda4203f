"""Runs a rule over sample messages, with no broker and no engine."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bolts.rules.language.compiler import compile_rule
from bolts.rules.running.reader import Reader
from bolts.rules.running.records import PAYLOAD
from bolts.rules.running.runner import Runner
from bolts.rules.running.windowing import Clocks
from bolts.rules.sets.sheet import Sheet, Tallies
from bolts.rules.settings import RuleSpec
from bolts.rules.streams import StreamDefinition
from bolts.windows.shelf import Shelves
from topology.api.operator import Sources
from topology.api.tuples import DEFAULT_STREAM, Rows, Stream

_LANE = 0
_BUSY = Sources({_LANE: 0.0}, ended=False)


@dataclass
class Trial:
    results: list[list[dict[str, Any]]] = field(default_factory=list)
    failures: list[tuple[int | None, str]] = field(default_factory=list)
    """The index of the message, or None for a window's result, and the reason."""


@dataclass
class _Scratch:
    entries: dict[Any, Any] = field(default_factory=dict)
    note: Any = None
    earlier_notes: Sequence[Any] = ()

    def changed(self, keys: Iterable[Any]) -> None:
        pass


def try_rule(
    spec: RuleSpec,
    stream: StreamDefinition,
    payloads: Sequence[bytes],
    metadata: Mapping[str, Any] | None = None,
) -> Trial:
    """The messages come a millisecond apart, from the start of this minute. Open windows fire at the end."""
    plan, memory, trial = compile_rule(spec, stream.sql), _Scratch(), Trial()
    now = start = time.time() // 60 * 60
    runner = Runner(plan, memory, Shelves(memory), Clocks(lambda: now, lambda: now))
    reader, tallies = Reader(stream, [plan]), Tallies().carried_over([spec])
    fields = Stream("sample", DEFAULT_STREAM, (PAYLOAD, *(metadata or ())))
    for index, payload in enumerate(payloads):
        now = start + index / 1000
        sheet = Sheet(tallies, now)
        records = reader.read(Rows(fields, [[value] for value in (payload, *(metadata or {}).values())]), now)
        outcome, windows = runner.process(records, _LANE)
        sheet.add_unread(records)
        sheet.add_outcome(spec, records, outcome)
        sheet.add_windows(spec, [*windows, *runner.advance(_BUSY)])
        _record(trial, sheet, index)
    sheet = Sheet(tallies, now)
    sheet.add_windows(spec, runner.advance(Sources(None, ended=True)))
    _record(trial, sheet, None)
    return trial


def _record(trial: Trial, sheet: Sheet, index: int | None) -> None:
    for _, rows, failure in zip(*sheet.columns, strict=True):
        if failure:
            trial.failures.append((index if "message" in failure else None, failure["reason"]))
        else:
            trial.results.append(rows)
