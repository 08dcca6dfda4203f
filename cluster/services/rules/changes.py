"""Checks new definitions against those that there are. It stores nothing and connects to nothing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from bolts.rules.actions.properties import require_choice
from bolts.rules.errors import SqlError
from bolts.rules.sets.roster import Roster
from bolts.rules.settings import RuleSettings
from bolts.rules.streams import StreamDefinition, parse_stream
from cluster.services.rules import passwords
from cluster.services.rules.catalog import StoredRule, checked_rule, require_fit
from cluster.services.rules.reading import Ruleset
from cluster.services.rules.sources import TYPES, conf_keys_of, source_of
from topology.api.errors import BadSetting

MAX_STREAMS = 100
MAX_RULES = 10_000


class Catalog(NamedTuple):
    conf_keys: dict[str, Any]
    streams: dict[str, StreamDefinition]
    rules: dict[str, StoredRule]


def checked_change(ruleset: Ruleset, present: Catalog, may_replace: bool) -> Catalog:
    """Returns what `ruleset` adds or replaces."""
    change = Catalog({}, {}, {})
    for key, section in ruleset.conf_keys.items():
        require_choice("source type", type := key.partition("/")[0], tuple(TYPES))
        TYPES[type].require_known(f"The CONF_KEY {key}", section)
        change.conf_keys[key] = passwords.restore(section, present.conf_keys.get(key))
    add_definitions(ruleset, present, change)
    taken = [f"Stream {name}" for name in change.streams if name in present.streams]
    taken += [f"Rule {id}" for id in change.rules if id in present.rules]
    if taken and not may_replace:
        raise BadSetting(f"{taken[0]} already exists. Use PUT to replace it.")
    if len(present.streams | change.streams) > MAX_STREAMS or len(present.rules | change.rules) > MAX_RULES:
        raise BadSetting(f"A pool takes up to {MAX_STREAMS} streams and {MAX_RULES:,} rules.")
    _require_harmless(change, present)
    return change


def add_definitions(ruleset: Ruleset, present: Catalog, change: Catalog) -> None:
    """Puts its streams and rules into `change`. It leaves their sources unchecked."""
    for number, sql in enumerate(ruleset.streams, 1):
        with _about(f"Stream {number} of {len(ruleset.streams)}" * (len(ruleset.streams) > 1)):
            stream = _checked_stream(sql, present)
        if change.streams.setdefault(stream.name, stream) is not stream:
            raise BadSetting(f"Stream {stream.name} is defined twice.")
    streams = present.streams | change.streams
    for given in ruleset.rules:
        id = str(given.get("id", ""))[:100]
        with _about(f"Rule {id}" if id else ""):
            old = present.rules.get(id)
            rule = checked_rule(passwords.restore(given, old and old.body), streams, old)
        if change.rules.setdefault(rule.spec.id, rule) is not rule:
            raise BadSetting(f"Rule {rule.spec.id} is defined twice.")


def streams_to_drain(change: Catalog, present: Catalog) -> set[str]:
    """Those where a running rule starts or ceases to remember.

    It then moves to another bolt, which is at another place in the stream unless nothing is on its way.
    """
    return {
        new.stream
        for id, new in change.rules.items()
        if (old := present.rules.get(id))
        and (old.is_started and new.is_started and old.stream == new.stream and old.spec != new.spec)
        and _remembers(old, present.streams) != _remembers(new, present.streams | change.streams)
    }


def _remembers(rule: StoredRule, streams: dict[str, StreamDefinition]) -> bool:
    return bool(Roster(RuleSettings(streams[rule.stream].sql, [rule.spec])).stateful)


def _checked_stream(sql: str, present: Catalog) -> StreamDefinition:
    stream = parse_stream(sql)
    if not re.fullmatch(r"[\w.-]{1,90}", stream.name):
        raise BadSetting(
            f"A stream's name is up to 90 letters, digits, '_', '-' and '.', not {stream.name!r}."
        )
    old = present.streams.get(stream.name)
    return parse_stream(passwords.restore(sql, old and old.sql))


def _require_harmless(change: Catalog, present: Catalog) -> None:
    """Each source that it touches must be whole, and each running rule must still fit its stream."""
    streams, conf_keys = present.streams | change.streams, present.conf_keys | change.conf_keys
    touched = {*change.streams, *(rule.stream for rule in change.rules.values())}
    touched |= {name for name, it in streams.items() if change.conf_keys.keys() & conf_keys_of(it)}
    for name in touched:
        with _about(f"Stream {name}"):
            source_of(streams[name], "", conf_keys).spout()
    for id, rule in present.rules.items():
        if rule.is_started and rule.stream in change.streams and id not in change.rules:
            with _about(f"Rule {id} would break, so stop or change it first"):
                require_fit(rule.spec, rule.stream, streams)


@contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except (SqlError, BadSetting) as error:
        error.args = (f"{subject}: {error}" if subject else str(error),)
        raise
