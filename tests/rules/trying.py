"""Runs a rule over messages, with no engine."""

import json
import time

import pytest

from bolts.rules.settings import RuleOptions, RuleSpec
from bolts.rules.streams import parse_stream
from bolts.rules.trial import try_rule

STREAM = "CREATE STREAM demo () WITH ()"
TIMED = 'CREATE STREAM demo () WITH (TIMESTAMP="ts")'


def payloads(messages):
    return [it if isinstance(it, bytes) else json.dumps(it).encode() for it in messages]


def attempt(sql, messages, stream=STREAM, metadata=None, **options):
    spec = RuleSpec("r1", sql, RuleOptions(**options))
    return try_rule(spec, parse_stream(stream), payloads(messages), metadata)


def results(sql, messages, stream=STREAM, **options):
    trial = attempt(sql, messages, stream, **options)
    assert trial.failures == []
    return trial.results


def rows(sql, messages, stream=STREAM, **options):
    return [row for result in results(sql, messages, stream, **options) for row in result]


def values(expression, messages, stream=STREAM, rest=""):
    return [row.get("it") for row in rows(f"SELECT {expression} AS it FROM demo {rest}", messages, stream)]


def value(expression, **message):
    [found] = values(expression, [message])
    return found


def failure(expression, **message):
    trial = attempt(f"SELECT {expression} AS it FROM demo", [message])
    assert trial.results == []
    [(_, reason)] = trial.failures
    return reason


def same(found, expected):
    """Python takes true for 1."""
    return found == expected and isinstance(found, bool) == isinstance(expected, bool)


@pytest.fixture
def in_india(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "IST-5:30")
        time.tzset()
        yield
    time.tzset()
