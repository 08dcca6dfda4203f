"""Runs surveys in the background, and knows what the spout cannot read."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from confluent_kafka import KafkaError, KafkaException

from spouts.kafka.admin import Admin
from spouts.kafka.assignment import Assignment
from spouts.kafka.group import Group
from spouts.kafka.subscription import Partition, Subscription
from spouts.kafka.survey import Survey, Surveyor
from topology.api.errors import BadSetting, Unavailable
from topology.connect.kafka import failure, is_refusal
from topology.connect.remedies import with_remedy

SURVEY_SECONDS = 2.0
HALTED_SECONDS = 0.25
MAX_PROBLEMS = 3
NO_ANSWER = {KafkaError._TRANSPORT, KafkaError._TIMED_OUT}


class Scout:
    def __init__(
        self, admin: Admin, subscription: Subscription, group: Group, clock: Callable[[], float]
    ) -> None:
        self._admin = admin
        self.outage: str | None = None
        self._subscription = subscription
        self._group = group
        self._clock = clock
        self._name = admin.cluster
        self._cause: str | None = None
        self._thread = ThreadPoolExecutor(1, "kafka-survey")
        self._request: Future[Survey] | None = None
        self._sent_at = 0.0

    def first_survey(self, patience: float) -> Survey:
        if not self._request:
            self._send(begun=frozenset(), halted=frozenset())
        if survey := self._receive(patience):
            return survey
        raise self._silence()

    def patrol(self, assignment: Assignment) -> None:
        """Has the assignment follow a survey that is ready, and starts the next when it is due."""
        try:
            if survey := self._receive(patience=0):
                assignment.follow(survey)
        except Unavailable as outage:
            self.outage = str(outage)
        halted = assignment.halted
        is_due = self._clock() >= self._sent_at + (HALTED_SECONDS if halted else SURVEY_SECONDS)
        if is_due and not self._request:
            self._send(frozenset(assignment.cursors.current), halted)

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _send(self, begun: frozenset[Partition], halted: frozenset[Partition]) -> None:
        self._group.poll()
        surveyor = Surveyor(self._admin.client, self._subscription, self._group)
        self._request = self._thread.submit(surveyor.survey, begun, halted)
        self._sent_at = self._clock()

    def _receive(self, patience: float) -> Survey | None:
        ready = wait([self._request], patience).done if self._request else set()
        self._read_errors()
        if not ready:
            return None
        self._request = None
        try:
            survey = ready.pop().result()
        except KafkaException as failed:
            (error,) = failed.args
            self._admin.recover_from(error)
            raise self._silence() if error.code() in NO_ANSWER else failure(self._name, error) from None
        self.outage = f"{self._name}: {' '.join(survey.problems[:MAX_PROBLEMS])}" if survey.problems else None
        self._cause = None
        return survey

    def _read_errors(self) -> None:
        for error in self._admin.connection_errors():
            if is_refusal(error):
                raise BadSetting(f"{self._name} cannot be used with these settings: {error.str()}")
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                self._cause = error.str()

    def _silence(self) -> Unavailable:
        cause = self._cause or "check its host and port, and whether it wants another security.protocol"
        return Unavailable(with_remedy(f"{self._name} does not answer: {cause}"))
