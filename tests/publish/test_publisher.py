import json
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest

from bolts.sinks.publishing import Publisher, Stage
from bolts.sinks.templates import Template
from spouts import IterableSpout
from tests.support.jobs import chain
from topology import Config, GraphError, Guarantee, Unavailable
from topology.testing import run_bolt


class Scripted(Publisher):
    """A stand-in for a broker. Its first `send` confirms one message, leaves one in doubt and raises."""

    def __init__(self, topic="t", payload=None, fault=None):
        super().__init__(Template("topic", topic), payload)
        self.fault, self.sent = fault, []

    def connect(self, context):
        pass

    def send(self, messages):
        for at, message in enumerate(messages):
            message.stage = Stage.SENT
            self.sent.append((message.address, message.body))
            if at == 1 and self.fault:
                fault, self.fault = self.fault, None
                raise fault
            message.stage = Stage.CONFIRMED

    def disconnect(self):
        pass


def publish(values, config=None, **options):
    result = run_bolt(Scripted(**options), [{"v": value} for value in values], config)
    return result.bolt.sent, [letter.reason for letter in result.dead_letters]


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("é".encode(), '"é"'),
        (2**70, str(2**70)),
        (Decimal("0.12345678901234567890"), "0.12345678901234567890"),
        (datetime(2027, 1, 2, tzinfo=UTC), '"2027-01-02T00:00:00Z"'),
        (UUID(int=1), '"00000000-0000-0000-0000-000000000001"'),
        ({1: (b"a", {2.5}), date(2027, 1, 2): None}, '{"1":["a",[2.5]],"2027-01-02":null}'),
    ],
)
def test_values_in_json(value, written):
    ((_, body),), _ = publish([value])
    assert body.decode() == f'{{"v":{written}}}' and json.loads(body)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (float("nan"), "nan"),
        (float("-inf"), "-inf"),
        (Decimal("NaN"), "NaN"),
        ({"a": [float("nan")]}, "nan"),
        ([b"\xff"], "not UTF-8"),
        ({1: 1, "1": 2}, "two keys"),
        ({(1, 2): 1}, "the key (1, 2)"),
    ],
)
@pytest.mark.parametrize("payload", [None, "v"])
def test_what_json_cannot_hold_is_a_dead_letter(value, cause, payload):
    sent, (reason,) = publish([1.5, value, 0.0], payload=payload)
    assert len(sent) == 2 and "the field 'v'" in reason and cause in reason


def test_one_field_goes_as_it_is():
    sent, (reason,) = publish([b"\xff", "é", "", {"a": 1}, 2, None], payload="v")
    assert [body for _, body in sent] == [b"\xff", "é".encode(), b"", b'{"a":1}', b"2"]
    assert "null" in reason


def test_a_value_in_a_topic_is_never_expanded(monkeypatch):
    monkeypatch.setenv("SITE", "{v}")
    sent, reasons = publish(["${SITE}", b"a", 7, True, date(2027, 1, 2), None, [1]], topic="${SITE}/{v}")
    assert [topic for topic, _ in sent] == [f"{{v}}/{v}" for v in ["${SITE}", "a", 7, "true", "2027-01-02"]]
    assert len(reasons) == 2


def test_exactly_once_refuses_a_sink_that_would_repeat():
    with pytest.raises(GraphError, match="EXACTLY_ONCE"):
        chain(IterableSpout([1]), Scripted(), guarantee=Guarantee.EXACTLY_ONCE)


def publish_rows(rows, **options):
    result = run_bolt(Scripted(**options), [{"row": row} for row in rows])
    return result.bolt.sent, [letter.reason for letter in result.dead_letters]


def test_a_lone_row_is_unwrapped_if_it_is_a_dict():
    sent, (reason,) = publish_rows([{"a": 1, "b": [b"x"]}, {}, {"a": 2, "c": float("nan")}, 7])
    assert [body for _, body in sent] == [b'{"a":1,"b":["x"]}', b"{}", b'{"row":7}']
    assert "the field 'c'" in reason


def test_topic_and_payload_name_the_keys_of_a_lone_row():
    rows = [{"id": "a", "text": "one"}, {"text": "two"}, {"id": "c"}, "id", {"id": 5, "text": b"five"}]
    sent, reasons = publish_rows(rows, topic="to/{id}", payload="text")
    assert sent == [("to/a", b"one"), ("to/5", b"five")]
    assert sorted(reason.split("'")[1] for reason in reasons) == ["id", "id", "text"]


def test_a_row_beside_other_fields_stays_wrapped():
    result = run_bolt(Scripted(), [{"row": {"a": 1}, "n": 2}])
    assert result.bolt.sent == [("t", b'{"row":{"a":1},"n":2}')]


@pytest.mark.parametrize("options", [{"topic": "a/{V}"}, {"payload": "V"}])
def test_an_unknown_field_is_refused_when_the_graph_is_built(options):
    with pytest.raises(GraphError, match="Did you mean 'v'"):
        publish([1], **options)


@pytest.mark.parametrize("fault", [Unavailable("down"), ConnectionResetError(), RuntimeError("a bug")])
@pytest.mark.parametrize("guarantee", [Guarantee.AT_LEAST_ONCE, Guarantee.AT_MOST_ONCE])
def test_a_retry_repeats_no_more_than_it_must(fault, guarantee):
    sent, reasons = publish("abcd", Config(guarantee=guarantee), payload="v", fault=fault)
    expected = (b"abbcd", 0)
    if guarantee is Guarantee.AT_MOST_ONCE:
        expected = (b"ab", 3) if isinstance(fault, RuntimeError) else (b"abcd", 1)
    assert (b"".join(body for _, body in sent), len(reasons)) == expected
