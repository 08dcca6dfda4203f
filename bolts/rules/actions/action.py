"""What every action has: how results are split, gathered and shaped before they are sent."""

import re
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Protocol

import msgspec

from bolts.parse.json_messages import screen
from bolts.rules.actions.brokers import Secured
from bolts.rules.actions.properties import require_choice
from bolts.rules.actions.templates.filling import fill_body
from bolts.rules.actions.templates.template import Template
from bolts.rules.actions.templates.values import to_json
from bolts.sinks.publishing import Message
from topology.api.context import Context
from topology.api.errors import BadRecord, BadSetting

Row = dict[str, Any]
Dot = Row | list[Row]
"""What one message is made from: a row with `sendSingle`, and otherwise a result's rows."""

MAX_BATCH_ROWS = 10_000
_UNITS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000}


class Sink(Protocol):
    """The part of a `Publisher` that works with no engine around it."""

    def prepare(self, context: Context) -> None: ...

    def send(self, messages: Sequence[Message]) -> None: ...

    def tick(self) -> object: ...

    def cleanup(self) -> None: ...


def milliseconds(name: str, duration: int | str) -> int:
    """A number of them, or text such as "500ms" or "1m30s"."""
    if re.fullmatch(r"\d{1,12}", text := str(duration)):
        return int(text)
    if not re.fullmatch(r"(\d{1,9}(\.\d+)?(ms|s|m|h))+", text):
        raise BadSetting(f'{name} is a number of milliseconds, or like "5s", so {text[:50]!r} will not do.')
    return round(sum(float(count) * _UNITS[unit] for count, unit in re.findall(r"([\d.]+)(ms|s|m|h)", text)))


class Action(Secured):
    rule = ""
    """The id of the rule that it belongs to."""

    NEEDLESS: ClassVar[tuple[str, ...]] = (
        *("bufferLength", "concurrency", "runAsync", "enableCache", "memoryCacheThreshold", "maxDiskCache"),
        *("bufferPageSize", "resendInterval", "cleanCacheAtStop", "resendPriority", "resourceId"),
    )

    send_single: bool = False
    omit_if_empty: bool = False
    data_template: str = ""
    data_field: str = ""
    fields: list[str] = []
    exclude_fields: list[str] = []
    format: str = "json"
    batch_size: Annotated[int, msgspec.Meta(ge=0, le=MAX_BATCH_ROWS)] = 0
    linger_interval: int | str = 0

    def check(self) -> None:
        require_choice("format", self.format, ("json",))
        if self.fields and self.exclude_fields:
            raise BadSetting("give fields or excludeFields, not both.")
        _ = self.template, self.linger_seconds, self.sink()

    @property
    def destination(self) -> Hashable | None:
        """Actions that have the same share one `sink`. With None, each has its own."""
        return None

    def sink(self) -> Sink:
        """A new one, which has not connected."""
        raise NotImplementedError

    def message(self, dot: Dot) -> Message:
        """Raises `BadRecord` if there can be none."""
        raise NotImplementedError

    @cached_property
    def template(self) -> Template | None:
        return Template("dataTemplate", self.data_template) if self.data_template else None

    @cached_property
    def linger_seconds(self) -> float:
        return milliseconds("lingerInterval", self.linger_interval) / 1000

    @property
    def gathers(self) -> bool:
        return bool(self.batch_size or self.linger_seconds) and not self.send_single

    @property
    def reshapes(self) -> bool:
        return bool(self.data_field or self.fields or self.exclude_fields)

    def body(self, dot: Dot) -> bytes:
        return _filled(self.template, dot) if self.template and not self.reshapes else to_json(self.data(dot))

    def data(self, dot: Dot) -> Any:
        """In eKuiper's order: dataTemplate, dataField, and then fields or excludeFields."""
        data: Any = dot
        if self.template:
            [text], refused = screen([_filled(self.template, dot)])
            try:
                data = msgspec.json.decode(text)
            except msgspec.DecodeError as error:
                reason = refused.get(0, error)
                raise BadRecord(f"this action needs JSON from its dataTemplate: {reason}") from None
        if self.data_field:
            data = self._inner(data)
        return self._chosen(data) if self.fields or self.exclude_fields else data

    def _inner(self, data: Any) -> Any:
        if isinstance(data, list):
            inner = [self._inner(row) for row in data]
            return [item for it in inner for item in (it if isinstance(it, list) else [it])]
        if not isinstance(data, dict) or self.data_field not in data:
            raise BadRecord(f"the result lacks the dataField {self.data_field!r}.")
        return data[self.data_field]

    def _chosen(self, data: Any) -> Any:
        if isinstance(data, list):
            return [self._chosen(row) for row in data]
        if not isinstance(data, dict):
            raise BadRecord("fields and excludeFields need an object, and this result is a single value.")
        if self.fields:
            return {name: data[name] for name in self.fields if name in data}
        return {name: value for name, value in data.items() if name not in self.exclude_fields}


def _filled(template: Template, dot: Dot) -> bytes:
    try:
        return fill_body(template, dot).encode()
    except UnicodeError as error:
        raise BadRecord(f"the result is not valid text: {error}") from None
