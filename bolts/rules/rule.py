"""The bolt that runs one rule."""

from collections.abc import Sequence
from typing import Any

import msgspec

from bolts.rules.checking import check_rule, stream_of
from bolts.rules.failures import blame, describe_group
from bolts.rules.language.compiler import compile_rule
from bolts.rules.running.grouping import Window
from bolts.rules.running.reader import Reader, require_payloads
from bolts.rules.running.records import PAYLOAD, Records
from bolts.rules.running.runner import Runner
from bolts.rules.running.saved import orphans, require_known_format
from bolts.rules.running.windowing import Clocks
from bolts.rules.settings import RuleOptions, RuleSpec
from bolts.rules.streams import parse_stream
from bolts.windows.shelf import Shelves
from topology.api.columns import ColumnBolt, Errors, Transformed
from topology.api.components import Bolt, Contents, Outputs
from topology.api.context import Context
from topology.api.errors import BadSetting, GraphError, suggest
from topology.api.operator import Operator, Sources
from topology.api.tuples import Rows, Stream

# Failures are dead letters here, and a bolt's output for a failed tuple is dropped.
_OPTIONS = [name for name in RuleOptions.__struct_fields__ if name != "send_error"]


class Rule(Bolt):
    """Runs a SELECT over the payloads in the field `value`, and emits each row as a dict in the field `row`.

    `stream` is a CREATE STREAM statement, for typed columns, event time or another format than JSON. The
    options are those of `RuleOptions`. A rule with a window or an analytic function needs a single task.
    """

    outputs = ["row"]
    thread_bound = False

    def __new__(cls, *arguments: Any, **keywords: Any) -> Rule:
        """Only a rule that remembers is an operator, so that the others pay for no checkpoints."""
        if cls is Rule:
            cls = (
                StatefulRule
                if compile_rule(*_definition(*arguments, **keywords)).is_stateful
                else StatelessRule
            )
        return super().__new__(cls)

    def __init__(self, sql: str, *, stream: str | None = None, **options: Any) -> None:
        self._spec, self._stream = _definition(sql, stream=stream, **options)

    def declare_outputs(self, inputs: Sequence[Stream]) -> Outputs:
        require_payloads(inputs)
        metadata = {field for stream in inputs for field in stream.fields} - {PAYLOAD}
        check_rule(self._spec, parse_stream(self._stream), sorted(metadata))
        return self.outputs

    def prepare(self, context: Context) -> None:
        self._name, self._time = context.component, context.time
        self._plan = compile_rule(msgspec.structs.replace(self._spec, id=context.component), self._stream)
        self._reader = Reader(self._plan.stream, [self._plan])

    def _failed_messages(self, records: Records, errors: Errors) -> Errors:
        failed = {int(records.parents[at]): error for at, error in sorted(errors.items(), reverse=True)}
        return {at: blame(self._name, error) for at, error in (failed | records.errors).items()}


class StatelessRule(Rule, ColumnBolt):
    def transform(self, rows: Rows) -> Transformed:
        records = self._reader.read(rows, self._time())
        results, sources, errors = records.through(self._plan)
        failed = self._failed_messages(records, errors)
        return Transformed([results], records.parents[sources], failed, Contents.SENDABLE)


class StatefulRule(Rule, Operator):
    def __init__(self, sql: str, *, stream: str | None = None, **options: Any) -> None:
        super().__init__(sql, stream=stream, **options)
        self.ordered = compile_rule(self._spec, self._stream).needs_order

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        require_known_format(self.memory, "start afresh with --reset")
        if orphans(self.memory, [self._plan.tag]):
            raise BadSetting(
                "Its saved windows and values are those of a rule with other SQL, options or stream. "
                "Change it back, or start afresh with --reset."
            )
        self._runner = Runner(
            self._plan, self.memory, Shelves(self.memory), Clocks(context.time, context.clock)
        )

    def process(self, rows: Rows, lane: int) -> Errors:
        records = self._reader.read(rows, self._time())
        (results, _, errors), windows = self._runner.process(records, lane)
        self._emit(results, windows)
        # The rest of such a message has left its trace, so the message cannot be replayed.
        for at in [at for at in errors if records.has_siblings(at)]:
            error = blame(self._name, errors.pop(at))
            self.reject({"record": records.record(at)}, error, int(records.parents[at]))
        return self._failed_messages(records, errors)

    def advance(self, sources: Sources) -> float | None:
        self._emit([], self._runner.advance(sources))
        return None if sources.ended else self._runner.wait

    def _emit(self, rows: list[Any], windows: Sequence[Window]) -> None:
        for window in windows:
            rows += window.rows or ()
            for group, error in window.failures:
                self.reject(describe_group(window, group), blame(self._name, error))
        if rows:
            self.emit_columns([rows])


def _definition(sql: object = None, *, stream: object = None, **options: Any) -> tuple[RuleSpec, str]:
    if not isinstance(sql, str):
        raise GraphError(f'Rule takes SQL, as in Rule("SELECT * FROM readings WHERE x > 1"), not {sql!r}.')
    if not isinstance(stream, str | None):
        raise GraphError(f"Rule: stream is a CREATE STREAM statement, not {stream!r}.")
    for name in options.keys() - _OPTIONS:
        raise GraphError(f"Rule has no option {name!r}. {suggest(name, ['stream', *_OPTIONS])}")
    try:
        spec = RuleSpec("rule", sql, msgspec.convert(options, RuleOptions))
    except msgspec.ValidationError as error:
        raise GraphError(f"Rule has a wrong option: {error}.") from None
    return spec, stream or f"CREATE STREAM `{stream_of(sql)}` () WITH ()"
