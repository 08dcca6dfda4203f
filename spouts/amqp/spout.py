"""The spout itself: its arguments, and what it does at each of the engine's calls."""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import Any
from uuid import uuid4

import numpy as np

from spouts.amqp.binding import Binding
from spouts.amqp.consumer import Consumer
from spouts.amqp.deliveries import FIELDS, Deliveries, Taken
from spouts.amqp.names import Names
from spouts.amqp.register import Register
from spouts.amqp.window import LARGEST
from spouts.silence import Silence
from topology.api.components import Spout
from topology.api.config import Guarantee, require_count
from topology.api.context import Context
from topology.api.errors import GraphError, Unavailable
from topology.connect.amqp.broker import Broker
from topology.connect.amqp.declarations import ensure_queue, require_name
from topology.connect.settings import expand

_IDS_PER_LINK = 1 << 40
"""Tags start again on each link. An id adds the link's number, so that a stale tag acks nothing."""


class AmqpSpout(Spout):
    """Reads a RabbitMQ queue, and acks each message when it is finished.

    With `exchange`, the queue is bound to it by `routing_keys` or `headers`. What exists is taken as it is,
    and what is absent is created durable. `prefetch` follows the flow unless it is given.
    """

    outputs = FIELDS
    tick_seconds = 0.25

    def __init__(
        self,
        uri: str,
        queue: str,
        *,
        exchange: str | None = None,
        exchange_type: str | None = None,
        routing_keys: str | Sequence[str] | None = None,
        headers: Mapping[str, Any] | None = None,
        prefetch: int | None = None,
    ) -> None:
        self._broker = Broker("AmqpSpout", uri)
        require_name("AmqpSpout: queue", queue)
        if exchange == "":  # The default exchange, to which every queue is bound already.
            exchange = None
        if exchange is None and (exchange_type, routing_keys, headers) != (None, None, None):
            raise GraphError("AmqpSpout: exchange_type, routing_keys and headers need an exchange=.")
        if prefetch is not None:
            require_count("AmqpSpout: prefetch", prefetch)
            if prefetch > LARGEST:
                raise GraphError(f"AmqpSpout: prefetch is at most {LARGEST}. Left out, it follows the flow.")
        self._queue = queue
        self._binding = None if exchange is None else Binding(exchange, exchange_type, routing_keys, headers)
        self._prefetch = prefetch
        self._consumer: Consumer | None = None
        self._id_base = 0

    def __repr__(self) -> str:
        return f"AmqpSpout({str(self._broker)!r}, {self._queue!r})"

    def open(self, context: Context) -> None:
        self._context = context
        self._run = uuid4().hex[:8]
        self._names = Names(Register(context))
        check = "the exchange, and the routing keys or headers" if self._binding else "the queue's name"
        advice = f"If some were published, check {check}: a name that is absent is created, not refused."
        self._silence = Silence(context, advice)
        if context.dry_run:
            self._sample = self._read_sample()
        else:
            self._connect()

    def next_tuple(self) -> None:
        if self._context.dry_run:
            self._emit_sample()
        elif self._consumer and not self._consumer.link.fault:
            with suppress(Unavailable):  # The link keeps its fault, for `tick` to find.
                self._emit_from(self._consumer)

    def ack(self, id: int) -> None:
        self.ack_many([id])

    def ack_many(self, ids: Sequence[int]) -> None:
        self._names.acked(int(np.max(ids)))
        if self._consumer and not self._acks_first:
            tags = np.asarray(ids, np.int64) - self._id_base
            self._consumer.ack(tags[tags > 0])

    def is_at_limit(self) -> bool:
        return bool(self._consumer and self._consumer.is_at_limit)

    def position(self, id: int) -> str:
        link, tag = divmod(int(id), _IDS_PER_LINK)
        return f"{self._queue}, delivery {tag} on connection {self._run}-{link}"

    def locate(self, id: int) -> str | None:
        return self._names.of(int(id))

    def tick(self) -> None:
        """Mends the link, also while the spout is paused or the topology has no room."""
        if self._context.dry_run:
            self._await_sample()
        elif self._consumer is None:
            self._connect()
        elif fault := self._consumer.link.fault:
            self.close()
            self._silence.check(is_listening=False)
            raise fault
        elif self._context.task_index == 0:
            self._consumer.measure_lag()

    def close(self) -> None:
        if self._consumer:
            self._consumer.link.close()
            self._consumer = None

    @property
    def _acks_first(self) -> bool:
        return self._context.config.guarantee is Guarantee.AT_MOST_ONCE

    def _connect(self) -> None:
        queue = expand(self._queue)
        link = self._broker.connect(self._context)
        try:
            ensure_queue(link, queue)
            if self._binding:
                self._binding.declare(link, queue)
        except BaseException:
            link.close()
            raise
        self._consumer = Consumer(link, queue, self._prefetch, self._context)
        self._id_base += _IDS_PER_LINK
        bound = f", bound to {self._binding}" if self._binding else ""
        self._context.log.info("reading the queue %r%s", queue, bound)

    def _emit_from(self, consumer: Consumer) -> None:
        if taken := consumer.take(self.wanted):
            if self._acks_first:
                # Not left to `commit`: if the link breaks now, these may come again, so they must not go.
                consumer.ack(taken.tags)
                consumer.confirm_acks()
            self._emit(taken)
            self._silence.end()
        self._silence.check(is_listening=True)

    def _emit(self, taken: Taken) -> None:
        ids = taken.tags + self._id_base
        self._names.emitted(self._id_base, ids, taken)
        self.emit_columns(taken.columns, ids, contents=taken.contents)

    def _read_sample(self) -> Deliveries | None:
        """None if the queue is empty. The first task reads for all, or each would show the same."""
        sample = Deliveries(wake=lambda: None)
        if self._context.task_index > 0:
            return sample
        with closing(self._broker.connect(self._context)) as link:
            from spouts.amqp.sample import read_sample  # It needs pika, which `connect` has found.

            read_sample(link, expand(self._queue), sample)
        return sample or None

    def _await_sample(self) -> None:
        if self._sample is None:
            self._sample = self._read_sample()
        if self._sample is None:
            raise Unavailable(f"no message is waiting in {self._queue!r} for a dry run to copy.")

    def _emit_sample(self) -> None:
        if self._sample is None:
            return
        if taken := self._sample.take(self.wanted):
            self._emit(taken)
        else:
            self.finish()
