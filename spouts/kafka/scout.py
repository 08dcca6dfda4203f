"""Runs surveys in the background, and knows what keeps the spout from reading."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from spouts.kafka.assignment import Assignment
from spouts.kafka.subscription import Subscription
from spouts.kafka.survey import Survey, Surveyor
from topology.api.context import Context
from topology.api.errors import BadSetting, Unavailable
from topology.connect.kafka import ClientSettings, failure, is_refusal
from topology.connect.settings import expand

SURVEY_SECONDS = 2.0
NO_ANSWER = {KafkaError._TRANSPORT, KafkaError._TIMED_OUT}


class Scout:
    def __init__(
        self, client: ClientSettings, subscription: Subscription, group: str, context: Context
    ) -> None:
        self.outage: str | None = None
        self._context = context
        self._name = f"Kafka at {expand(client.servers)}"
        self._errors: deque[KafkaError] = deque()
        self._cause: str | None = None
        # A client of its own, since on the consumer's connection a request would queue behind a waiting
        # fetch. At level 3 it does not warn of each setting that only a consumer knows.
        settings = {"error_cb": self._errors.append, "logger": context.log, "log_level": 3}
        self.admin = client.connect(AdminClient, settings)
        self._survey = Surveyor(self.admin, subscription, group).survey
        self._thread = ThreadPoolExecutor(1, "kafka-survey")
        self._request: Future[Survey] | None = None
        self._due = 0.0
        self._problems: list[str] = []

    def first_survey(self, patience: float) -> Survey:
        self._request = self._request or self._thread.submit(self._survey, frozenset(), frozenset())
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
        if not self._request and (self._context.clock() >= self._due or assignment.out_of_range):
            begun = frozenset(assignment.cursors.current)
            self._request = self._thread.submit(self._survey, begun, assignment.out_of_range)

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _receive(self, patience: float) -> Survey | None:
        ready = wait([self._request], patience).done if self._request else set()
        self._read_errors()
        if not ready:
            return None
        self._request = None
        self._due = self._context.clock() + SURVEY_SECONDS
        try:
            survey = ready.pop().result()
        except KafkaException as failed:
            (error,) = failed.args
            raise self._silence() if error.code() in NO_ANSWER else failure(self._name, error) from None
        self._report(survey)
        return survey

    def _report(self, survey: Survey) -> None:
        """A problem is an outage only if it leaves nothing to read."""
        for problem in survey.problems:
            if problem not in self._problems:
                self._context.log.warning("%s: %s", self._name, problem)
        self._problems = survey.problems
        self._context.gauges["unreadable"] = len(survey.problems)
        self.outage = (
            f"{self._name}: {survey.problems[0]}" if survey.problems and not survey.extents else None
        )
        self._cause = None

    def _read_errors(self) -> None:
        """A request only ever times out. Why it did comes separately, as errors of the connection."""
        self.admin.poll(0)
        while self._errors:
            error = self._errors.popleft()
            if is_refusal(error):
                raise BadSetting(f"{self._name} cannot be used with these settings: {error.str()}")
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                self._cause = error.str()

    def _silence(self) -> Unavailable:
        cause = self._cause or "check its host and port, and whether it wants another security.protocol"
        return Unavailable(f"{self._name} does not answer: {cause}")
