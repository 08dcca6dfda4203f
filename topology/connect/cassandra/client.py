"""One task's connections to a cluster."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from operator import length_hint
from queue import SimpleQueue
from typing import Any

from cassandra import ConsistencyLevel
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile, NoHostAvailable
from cassandra.connection import DefaultEndPoint
from cassandra.policies import (
    ConstantReconnectionPolicy,
    DCAwareRoundRobinPolicy,
    FallthroughRetryPolicy,
    TokenAwarePolicy,
)
from cassandra.query import UNSET_VALUE, tuple_factory

from topology.api.columns import Errors
from topology.api.errors import HALTS, BadRecord, BadSetting, Unavailable, suggest
from topology.connect.cassandra.diagnosis import diagnose
from topology.connect.cassandra.url import Settings

IN_FLIGHT = 128
STRAGGLER_SECONDS = 2.0
"""How long a question to every node waits, since one of them may be frozen."""
# A node refuses a request over 16 MiB, and may then leave others on its connection unanswered.
_LARGEST_ROW = 15 << 20

# The driver logs a traceback for each attempt to connect, and our own errors say the same in a line.
if not (_driver_log := logging.getLogger("cassandra")).level:
    _driver_log.setLevel(logging.CRITICAL)


class Client:
    """It connects on first use. Its methods raise the errors of `diagnose`, never the driver's."""

    unset = UNSET_VALUE
    """Leaves a cell alone, where None would delete it with a tombstone."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._session: Any = None

    def connect(self) -> None:
        if self._session:
            return
        with self._diagnosed():
            cluster = _cluster(self.settings)
            try:
                self._session = cluster.connect()
            except BaseException:
                cluster.shutdown()
                self._check_datacenter(cluster)
                raise

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            session.cluster.shutdown()

    def query(self, cql: str, *parameters: str) -> list[Any]:
        self.connect()
        with self._diagnosed():
            return list(self._session.execute(cql, parameters))

    def query_each(self, cql: str, *parameters: str) -> list[list[Any]]:
        """The rows of each node that answers soon. A node reads the catalog from its own copy."""
        self.connect()
        with self._diagnosed():
            ask = self._session.execute_async
            asked = [ask(cql, parameters, timeout=STRAGGLER_SECONDS, host=node) for node in self._nodes()]
        answers = []
        for each in asked:
            with suppress(Exception):  # If all fail, the plain query waits longer, and says why.
                answers.append(list(each.result()))
        return answers or [self.query(cql, *parameters)]

    def define(self, cql: str) -> None:
        """Every client asks the same node: two nodes that create one table at once make two tables."""
        self.connect()
        with self._diagnosed():
            self._session.execute(cql, host=min(self._nodes(), key=lambda node: node.host_id, default=None))

    def prepare(self, cql: str, keyspace: str) -> Any:
        self.connect()
        with self._diagnosed():
            # With this, each row goes straight to one of its replicas.
            self._session.cluster.refresh_keyspace_metadata(keyspace, max_schema_agreement_wait=0)
            return self._session.prepare(cql)

    def datacenters(self) -> list[str]:
        """That of each node."""
        self.connect()
        return [node.datacenter for node in self._session.cluster.metadata.all_hosts() if node.datacenter]

    def write(self, statement: Any, rows: Mapping[int, Sequence[Any]]) -> Errors:
        """Sends the rows in order, and says why any were not confirmed. After an outage it sends no more.

        The driver stamps each with a later time than the last, so their order holds however they overtake.
        """
        self.connect()
        answers: SimpleQueue[tuple[int, Exception | None]] = SimpleQueue()
        execute, waiting, unsent = self._session.execute_async, set[int](), iter(rows.items())
        errors: Errors = {}
        halt: Exception | None = None
        is_cut_off = False

        def answer(result: object, place: int) -> None:
            answers.put((place, result if isinstance(result, Exception) else None))

        while True:
            while not halt and len(waiting) < IN_FLIGHT and (next_row := next(unsent, None)):
                place, row = next_row
                try:
                    execute(_bound(statement, row)).add_callbacks(answer, answer, (place,), None, (place,))
                    waiting.add(place)
                except Exception as error:
                    errors[place] = BadRecord(f"the row cannot be sent: {error}")
            if not waiting:
                break
            place, failure = answers.get()
            waiting.discard(place)
            if failure:
                errors[place] = diagnose(failure, self.settings)
                halt = halt or (errors[place] if isinstance(errors[place], HALTS) else None)
                is_cut_off |= isinstance(failure, NoHostAvailable)
        if is_cut_off:
            self.close()
        return errors | {place: Unavailable(str(halt), nothing_written=True) for place, _ in unsent}

    def _nodes(self) -> list[Any]:
        return [node for node, pool in self._session.get_pool_state().items() if not pool["shutdown"]]

    @contextmanager
    def _diagnosed(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # While any node answers, the driver finds the others by itself. If none does, it would also
            # keep quiet about a changed password.
            if isinstance(error, NoHostAvailable):
                self.close()
            found = diagnose(error, self.settings)
            if isinstance(found, BadSetting | BadRecord):
                raise found from None
            raise Unavailable(str(found), nothing_written=True) from None

    def _check_datacenter(self, cluster: Any) -> None:
        known = {node.datacenter for node in cluster.metadata.all_hosts() if node.datacenter}
        if (wanted := self.settings.datacenter) and known and wanted not in known:
            raise BadSetting(f"{self.settings} has no datacenter {wanted!r}. {suggest(wanted, known)}")


def _bound(statement: Any, row: Sequence[Any]) -> Any:
    bound = statement.bind(row)
    if sum(map(length_hint, bound.values)) > _LARGEST_ROW:
        raise ValueError("it is larger than 15 MiB.")
    return bound


def _cluster(settings: Settings) -> Any:
    profile = ExecutionProfile(
        load_balancing_policy=TokenAwarePolicy(DCAwareRoundRobinPolicy(settings.datacenter)),
        # The default policy sends again unasked, which at most once forbids.
        retry_policy=FallthroughRetryPolicy(),
        consistency_level=ConsistencyLevel.name_to_value[settings.consistency],
        request_timeout=settings.timeout,
        row_factory=tuple_factory,
    )
    return Cluster(
        # Given a plain name, the driver would check the certificate against its address.
        [DefaultEndPoint(host, settings.port) if settings.tls else host for host in settings.hosts],
        settings.port,
        auth_provider=PlainTextAuthProvider(settings.user, settings.password) if settings.user else None,
        ssl_context=settings.tls,
        protocol_version=4,
        execution_profiles={EXEC_PROFILE_DEFAULT: profile},
        reconnection_policy=ConstantReconnectionPolicy(1.0, max_attempts=None),
        connect_timeout=settings.timeout,
        control_connection_timeout=settings.timeout,
        schema_metadata_enabled=False,
        monitor_reporting_enabled=False,
    )
