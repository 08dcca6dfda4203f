"""Streams and rules as they are stored. A change to these records needs a new `FORMAT`."""

import secrets
import time
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct, structs

from bolts.rules.actions.kinds import ActionSpec
from bolts.rules.checking import check_rule, stream_of
from bolts.rules.errors import SqlError
from bolts.rules.settings import RuleSpec
from bolts.rules.streams import StreamDefinition
from cluster.services.rules.reading import RuleBody
from cluster.services.rules.sources import metadata_of
from topology.api.errors import suggest

FORMAT = 1


class StoredStream(Struct, frozen=True):
    sql: str
    token: str


class StoredRule(Struct, frozen=True, kw_only=True):
    body: dict[str, Any]
    """As it was posted."""
    stream: str
    spec: RuleSpec
    actions: list[ActionSpec]
    is_started: bool = False
    started_at: int = 0
    stopped_at: int = 0

    def started(self) -> StoredRule:
        """Afresh, with no state."""
        spec = structs.replace(self.spec, revision=secrets.randbits(48))
        return structs.replace(self, spec=spec, is_started=True, started_at=_now())

    def stopped(self) -> StoredRule:
        return structs.replace(self, is_started=False, stopped_at=_now()) if self.is_started else self


def new_token() -> str:
    return secrets.token_hex(7)


def checked_rule(given: Any, streams: Mapping[str, StreamDefinition], old: StoredRule | None) -> StoredRule:
    """It keeps the state of `old` if its SQL and options are the same, and the backlogs of its actions."""
    body = RuleBody.read("The rule", given)
    spec = RuleSpec(body.id, body.sql, body.rule_options, old.spec.revision if old else 0)
    require_fit(spec, stream := stream_of(body.sql), streams)
    tokens = _tokens(body.kinds, old.actions if old else [])
    actions = [
        ActionSpec(body.id, kind, token, it) for (kind, it), token in zip(body.kinds, tokens, strict=True)
    ]
    for action in actions:
        action.read()
    parts: dict[str, Any] = {"body": given, "stream": stream, "spec": spec, "actions": actions}
    rule = structs.replace(old, **parts) if old else StoredRule(**parts)
    if not body.triggered:
        return rule.stopped()
    return rule if old and old.is_started and old.spec == spec else rule.started()


def require_fit(spec: RuleSpec, stream: str, streams: Mapping[str, StreamDefinition]) -> None:
    if stream not in streams:
        raise SqlError(f"There is no stream {stream!r}. {suggest(stream, streams)}")
    check_rule(spec, streams[stream], metadata_of(streams[stream]))


def _tokens(wanted: Sequence[tuple[str, Any]], old: Sequence[ActionSpec]) -> list[str]:
    """An action follows the one that is just like it, or else the first of its kind that is left."""
    tokens: dict[int, str] = {}
    for is_exact in (True, False):
        for at, (kind, properties) in enumerate(wanted):
            alike = (it for it in old if it.kind == kind and (not is_exact or it.properties == properties))
            if at not in tokens and (left := [it.token for it in alike if it.token not in tokens.values()]):
                tokens[at] = left[0]
    return [tokens.get(at) or new_token() for at in range(len(wanted))]


def _now() -> int:
    return time.time_ns() // 1_000_000
