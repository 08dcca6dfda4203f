"""Which of an exchange's messages go to the spout's queue."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from topology.api.errors import GraphError, suggest
from topology.connect.amqp.declarations import ensure_exchange, require_name
from topology.connect.settings import expand

if TYPE_CHECKING:
    from topology.connect.amqp.link import Link

_MATCHES_BY = {"direct": "routing_keys", "topic": "routing_keys", "headers": "headers", "fanout": None}


class Binding:
    def __init__(
        self,
        exchange: str,
        kind: str | None,
        routing_keys: str | Sequence[str] | None,
        headers: Mapping[str, Any] | None,
    ) -> None:
        require_name("AmqpSpout: exchange", exchange)
        self._exchange = exchange
        # Routing keys suit a direct and a topic exchange alike, so either may be there.
        self._check_kind = kind is not None or headers is not None
        self._kind = kind or ("topic" if headers is None else "headers")
        _check_match(self._kind, {"routing_keys": routing_keys, "headers": headers})
        self._keys = [""] if routing_keys is None else _checked_keys(routing_keys)
        self._arguments = {} if headers is None else _checked_headers(headers)

    def __str__(self) -> str:
        match = self._arguments or [expand(key) for key in self._keys if key]
        return f"{expand(self._exchange)!r}{f' by {match}' if match else ''}"

    def declare(self, link: Link, queue: str) -> None:
        exchange = expand(self._exchange)
        ensure_exchange(link, exchange, self._kind, check_kind=self._check_kind)
        for key in self._keys:
            link.ask(link.channel.queue_bind, queue, exchange, expand(key), self._arguments)


def _check_match(kind: str, given: Mapping[str, object]) -> None:
    if kind not in list(_MATCHES_BY):
        raise GraphError(f"AmqpSpout: there is no exchange_type {kind!r}. {suggest(kind, _MATCHES_BY)}")
    for argument, value in given.items():
        if value is not None and argument != _MATCHES_BY[kind]:
            raise GraphError(f"AmqpSpout: a {kind} exchange ignores {argument}=. Leave it out.")
        if value is None and argument == _MATCHES_BY[kind]:
            raise GraphError(
                f"AmqpSpout: a {kind} exchange needs {argument}= to choose messages by. "
                'For an exchange that gives every queue all of them, say exchange_type="fanout".'
            )


def _checked_keys(given: str | Sequence[str]) -> list[str]:
    keys = [given] if isinstance(given, str) else given
    if not isinstance(keys, list | tuple) or not keys or not all(isinstance(key, str) for key in keys):
        raise GraphError(f'AmqpSpout: routing_keys is like "room.*" or ["a", "b"], not {given!r}.')
    return list(keys)


def _checked_headers(headers: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(headers, Mapping) or not all(isinstance(name, str) for name in headers):
        raise GraphError(f'AmqpSpout: headers is like {{"room": "tv", "x-match": "any"}}, not {headers!r}.')
    if headers.get("x-match", "all") not in ("all", "any", "all-with-x", "any-with-x"):
        raise GraphError(f'AmqpSpout: x-match is "all" or "any", not {headers["x-match"]!r}.')
    return {"x-match": "all", **headers}
