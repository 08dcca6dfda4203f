"""The sink for HTTP endpoints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

import msgspec

from bolts.sinks.http_target import Target
from bolts.sinks.publishing import Message, Publisher, Stage
from topology.api.config import require_count, require_seconds
from topology.api.context import Context
from topology.api.errors import BadRecord, BadSetting, GraphError, Unavailable
from topology.api.tuples import Rows
from topology.connect.drivers import require_driver
from topology.connect.patience import Overdue

if TYPE_CHECKING:
    from bolts.sinks.http_client import Answer, Poster

DOUBT_SECONDS = 600.0
"""How long a message may get only 500s, with no sign that the server works, before it is given up."""

_TURNED_AWAY = {408, 429}
_MISCONFIGURED = {401, 403, 405, 407, 501}


@dataclass(slots=True)
class _Suspect:
    """A message that got a 500, which may be its fault or the server's."""

    since: float
    accepted_before: int
    strikes: int = 0


class HttpPost(Publisher):
    """Posts each tuple, or with `array=True` each batch as a JSON array, and acks it on a 2xx.

    A tuple is a JSON object of its fields, or the one field that `payload` names.
    The URL's path and query may have fields in braces.
    """

    def __init__(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        payload: str | None = None,
        array: bool = False,
        batch_size: int = 100,
        batch_seconds: float | None = None,
        timeout: float = 30.0,
    ) -> None:
        self._target = Target(url, headers)
        super().__init__(self._target.url, payload)
        if not isinstance(array, bool):
            raise GraphError(f"HttpPost: array is True or False, not {array!r}. Its length is batch_size.")
        self.batch_size = batch_size
        self.batch_seconds = (
            (0.2 if array else self.batch_seconds) if batch_seconds is None else batch_seconds
        )
        require_count("HttpPost: batch_size", self.batch_size)
        require_seconds("HttpPost: batch_seconds", self.batch_seconds)
        require_seconds("HttpPost: timeout", timeout)
        self._array = array
        self._timeout = timeout
        self._accepted = 0
        self._suspects: dict[Message, _Suspect] = {}
        self._overdue: dict[Message, int] = {}
        """Those that outlasted the longest timeout, latest last, with the count of accepted requests then."""
        self._pause = (0.0, "")
        """Until when the server has asked for quiet, and in which words."""

    def __repr__(self) -> str:
        return f"HttpPost({self._target.name!r})"

    def messages_of(self, rows: Rows) -> list[Message]:
        messages = super().messages_of(rows)
        if self._array and self._payload is not None:
            for message in messages:
                if message.is_open and not _is_json(message.body):
                    message.refuse(f"the field {self._payload!r} is not JSON, so it cannot go in an array.")
        return messages

    def describe(self, message: Message) -> str:
        return f"POST {self._target.name}"

    def connect(self, context: Context) -> None:
        require_driver("httpx", "http", "HttpPost")
        self._context = context
        headers = {"content-type": "application/json", "user-agent": "topology", **self._target.headers()}
        self._poster = self.dial(self._address.expanded()[0], headers, self._timeout)

    def dial(self, url: str, headers: Mapping[str, str], timeout: float) -> Poster:
        from bolts.sinks.http_client import Poster

        return Poster(url, headers, timeout)

    def request(self, poster: Poster, message: Message, body: bytes) -> Answer:
        return poster.post(message.address, body)

    def send(self, messages: Sequence[Message]) -> None:
        if self._context.clock() < self._pause[0]:
            raise Unavailable(self._pause[1])
        self._suspects = {each: self._suspects[each] for each in messages if each in self._suspects}
        self._overdue = {each: count for each, count in self._overdue.items() if each in messages}
        prompt = [message for message in messages if message not in self._overdue]
        for _, run in groupby(prompt, attrgetter("address") if self._array else id):
            self._post(list(run))
        # Last and alone, so that the others show whether the server works.
        for message in list(self._overdue):
            self._post([message])
        if any(message.is_open for message in messages):
            raise Unavailable(self._last_fault)

    def disconnect(self) -> None:
        self._poster.close()

    def _post(self, messages: Sequence[Message]) -> None:
        body = b",".join(message.body for message in messages)
        _mark(messages, Stage.SENT)
        try:
            answer = self.request(self._poster, messages[0], b"[%b]" % body if self._array else body)
        except BadRecord as error:
            for message in messages:
                message.error = error
        except Overdue as outage:
            if self._overdue.pop(messages[0], self._accepted) == self._accepted:
                self._overdue |= dict.fromkeys(messages, self._accepted)
                raise
            messages[0].refuse(f"{outage}, though it has answered others.")
        except Unavailable as outage:
            _mark(messages, Stage.UNSENT if outage.nothing_written else Stage.SENT)
            raise
        else:
            self._heed(answer, messages)

    def _heed(self, answer: Answer, messages: Sequence[Message]) -> None:
        status = answer.status
        if 200 <= status < 300:
            _mark(messages, Stage.CONFIRMED)
            self._accepted += 1
            return
        said = (
            f"{self._poster.name} answers {status}: {' '.join(self._target.hide(answer.text).split())[:300]}"
        )
        said = said.removesuffix(": ")
        if status < 400:
            raise BadSetting(f"{said}. Redirects are not followed, so give the final URL.")
        if status in _MISCONFIGURED or (status == 404 and not self._address.fields):
            raise BadSetting(f"{said}. Check the URL and the headers.")
        if status < 500:
            _mark(messages, Stage.UNSENT)
        if status in _TURNED_AWAY or status > 500:
            self._pause = (self._context.clock() + answer.retry_after, said)
            raise Unavailable(said)
        if len(messages) > 1 and (status < 500 or self._may_repeat):
            self._post(messages[: len(messages) // 2])
            self._post(messages[len(messages) // 2 :])
        elif status < 500 or self._is_at_fault(messages[0]):
            messages[0].refuse(said)
        else:
            self._last_fault = said  # The rest go on, and show whether the server works.

    def _is_at_fault(self, message: Message) -> bool:
        """Counts a 500 against it only once the server has accepted another since its first."""
        now = self._context.clock()
        suspect = self._suspects.setdefault(message, _Suspect(now, self._accepted))
        suspect.strikes += self._accepted > suspect.accepted_before
        return suspect.strikes >= self._context.config.max_attempts or now - suspect.since >= DOUBT_SECONDS


def _mark(messages: Sequence[Message], stage: Stage) -> None:
    for message in messages:
        message.stage = stage


def _is_json(body: bytes) -> bool:
    try:
        msgspec.json.decode(body.decode(), type=msgspec.Raw)
    except ValueError, RecursionError, msgspec.DecodeError:
        return False
    return True
