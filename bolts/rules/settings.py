"""What says which rules run, and how."""

from msgspec import Struct


class RuleOptions(Struct, frozen=True, kw_only=True):
    is_event_time: bool = False
    """Whether windows go by the stream's TIMESTAMP column."""
    late_tolerance: int = 1000
    """How many milliseconds the watermark stays behind the newest event."""
    send_error: bool = False
    """Whether a failure is also a result, the row {"error": reason}."""
    send_nil_field: bool = False
    """Whether NULL columns are kept in a row."""
    send_meta_to_sink: bool = False
    """Whether each row has its message's metadata, as `__meta`."""


class RuleSpec(Struct, frozen=True):
    """A rule's state lasts for as long as all of this, and its stream, stay the same."""

    id: str
    sql: str
    options: RuleOptions = RuleOptions()
    revision: int = 0
    """Raise it to start the rule afresh."""


class RuleSettings(Struct, frozen=True):
    stream: str
    """The CREATE STREAM statement."""
    rules: list[RuleSpec]
