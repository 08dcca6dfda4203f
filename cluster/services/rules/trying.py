"""Tries rules on a file of sample messages."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from bolts.rules.actions.templates.values import to_json
from bolts.rules.checking import stream_of
from bolts.rules.settings import RuleSpec
from bolts.rules.streams import StreamDefinition, parse_stream
from bolts.rules.trial import try_rule
from cluster.services.rules.changes import Catalog, add_definitions
from cluster.services.rules.reading import read_ruleset
from topology.api.errors import BadRecord, BadSetting, suggest

MAX_SAMPLE_BYTES = 64 << 20


def rules_to_try(file_or_sql: str, only: str | None) -> list[tuple[RuleSpec, StreamDefinition]]:
    """A SELECT by itself reads a stream with no schema."""
    if re.match(r"\s*select\s", file_or_sql, re.IGNORECASE):
        stream = parse_stream(f'CREATE STREAM `{stream_of(file_or_sql)}` () WITH (DATASOURCE="samples")')
        return [(RuleSpec("rule", file_or_sql), stream)]
    ruleset = read_ruleset(file_or_sql, Path(file_or_sql).read_bytes())
    add_definitions(ruleset, Catalog({}, {}, {}), found := Catalog({}, {}, {}))
    _, streams, rules = found
    if not rules or (only and only not in rules):
        raise BadSetting(f"{file_or_sql} has no rule{f' {only!r}' if only else 's'}. {suggest(only, rules)}")
    return [(rule.spec, streams[rule.stream]) for id, rule in rules.items() if only in (None, id)]


def trial_lines(spec: RuleSpec, stream: StreamDefinition, samples: Path) -> Iterator[tuple[str, bool]]:
    """Each result and each failure, with whether it is a failure."""
    messages = _messages(samples, is_json=stream.format == "json")
    payloads = [text.encode() for text in messages.values()]
    trial = try_rule(spec, stream, payloads, metadata={"topic": stream.options.get("DATASOURCE")})
    for rows in trial.results:
        try:
            yield to_json(rows).decode(), False
        except BadRecord as error:
            yield str(error), True
    places = list(messages)
    for at, reason in trial.failures:
        yield reason if at is None else f"{places[at]}: {reason}", True


def _messages(samples: Path, is_json: bool) -> dict[str, str]:
    """By their place in the file."""
    if samples.stat().st_size > MAX_SAMPLE_BYTES:
        raise BadSetting(f"{samples} is over the limit of {MAX_SAMPLE_BYTES >> 20} MiB.")
    try:
        text = samples.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BadSetting(f"{samples} is not UTF-8 text. Save it as UTF-8.") from None
    if is_json and (whole := _one_document(text)) is not None:
        return {f"message {number}": it for number, it in enumerate(whole, 1)}
    lines = {f"line {number}": it for number, it in enumerate(text.split("\n"), 1) if it.strip()}
    if not lines:
        raise BadSetting(f"{samples} has no messages.")
    return lines


def _one_document(text: str) -> list[str] | None:
    try:
        whole = msgspec.json.decode(text, type=msgspec.Raw)
        is_array = text.lstrip().startswith("[")
        return [
            bytes(it).decode()
            for it in (msgspec.json.decode(text, type=list[msgspec.Raw]) if is_array else [whole])
        ]
    except msgspec.DecodeError, RecursionError:
        return None
