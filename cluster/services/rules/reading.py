"""What users send: a rule's JSON, and a file of streams and rules."""

import json
import re
from typing import Any, NamedTuple

import msgspec

from bolts.rules.actions.action import milliseconds
from bolts.rules.actions.properties import Properties
from bolts.rules.settings import RuleOptions
from topology.api.errors import BadSetting

MAX_BYTES = 8 << 20
MAX_DEPTH = 20
MAX_ACTIONS = 32


def read_json(what: str, text: bytes | str) -> Any:
    """A string may hold raw line breaks, as in SQL that was pasted into it."""
    if len(text) > MAX_BYTES:
        raise BadSetting(f"{what} is over the limit of {MAX_BYTES >> 20} MiB.")
    try:
        data = json.loads(text, strict=False, object_pairs_hook=_object)
        _require_depth(data, MAX_DEPTH)
        json.dumps(data, allow_nan=False, ensure_ascii=False).encode()
    except RecursionError:
        raise BadSetting(f"{what} is nested more than {MAX_DEPTH} deep.") from None
    except ValueError as error:
        raise BadSetting(f"{what} is not valid JSON in UTF-8: {error}") from None
    return data


class Statement(Properties):
    sql: str


class Options(Properties):
    NEEDLESS = (
        *("qos", "checkpointInterval", "bufferLength", "concurrency", "disableBufferFullDiscard"),
        *("restartStrategy", "debug", "logFilename", "planOptimizeStrategy", "enableSaveStateBeforeStop"),
    )

    is_event_time: bool = False
    late_tolerance: int | str = 1000
    send_error: bool = False
    send_nil_field: bool = False
    send_meta_to_sink: bool = False

    def for_rule(self) -> RuleOptions:
        options = msgspec.structs.asdict(self)
        options["late_tolerance"] = milliseconds("lateTolerance", self.late_tolerance)
        return RuleOptions(**options)


class RuleBody(Properties, kw_only=True):
    id: str
    sql: str
    actions: list[dict[str, Any]]
    options: dict[str, Any] = {}
    name: str = ""
    version: str = ""
    tags: list[str] = []
    triggered: bool = True

    def check(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,100}", self.id):
            raise BadSetting(f"an id is up to 100 letters, digits, '_' and '-', not {self.id[:100]!r}.")
        if not 0 < len(self.kinds) <= MAX_ACTIONS:
            raise BadSetting(f'it needs 1 to {MAX_ACTIONS} actions, as in "actions": [{{"log": {{}}}}].')

    @property
    def kinds(self) -> list[tuple[str, dict[str, Any]]]:
        """Each action's kind and properties."""
        return [(kind, {} if it is None else it) for action in self.actions for kind, it in action.items()]

    @property
    def rule_options(self) -> RuleOptions:
        return Options.read("options", self.options).for_rule()


class Ruleset(NamedTuple):
    """Definitions that are checked together, and then all take effect or none."""

    streams: tuple[str, ...] = ()
    rules: tuple[dict[str, Any], ...] = ()
    conf_keys: dict[str, Any] = {}
    """By type and key, as in "mqtt/default"."""


class _File(Properties):
    streams: dict[str, str] | list[str] = []
    rules: dict[str, Any] | list[Any] = []
    source_config: dict[str, Any] = {}


def read_ruleset(what: str, text: bytes) -> Ruleset:
    """Also as eKuiper exports one, with each rule's JSON in a string, and empty sections for all else."""
    data = read_json(what, text)
    file = _File.read(what, {key: it for key, it in data.items() if it} if isinstance(data, dict) else data)
    streams = file.streams.values() if isinstance(file.streams, dict) else file.streams
    named = file.rules.items() if isinstance(file.rules, dict) else [("", it) for it in file.rules]
    rules = [as_rule(_unwrapped(f"The rule {id}", rule), id) for id, rule in named]
    conf_keys: dict[str, Any] = {}
    for type, sections in file.source_config.items():
        if not isinstance(sections := _unwrapped(f"sourceConfig.{type}", sections), dict):
            raise BadSetting(f'sourceConfig.{type} must be like {{"default": {{"server": "..."}}}}.')
        conf_keys |= {f"{type}/{key}".lower(): section for key, section in sections.items()}
    if not (streams or rules or conf_keys):
        raise BadSetting(f'{what} is empty. It should be like {{"streams": [...], "rules": [...]}}.')
    return Ruleset(tuple(streams), tuple(rules), conf_keys)


def as_rule(given: Any, id: str = "") -> dict[str, Any]:
    """With its keys as we spell them. `id` is for one that is named by its place in a file or in a URL."""
    if not isinstance(given, dict):
        raise BadSetting(
            f'The rule {id}{" " * bool(id)}must be a JSON object, with "id", "sql" and "actions".'
        )
    rule = RuleBody.respelled(given)
    if id and (rule.get("id") or id) != id:
        raise BadSetting(f"The rule {id!r} has another id, {str(rule['id'])[:100]!r}, in its JSON.")
    return rule | {"id": id} if id else rule


def _unwrapped(what: str, value: Any) -> Any:
    return read_json(what, value) if isinstance(value, str) else value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key[:100]!r} comes twice in one object")
        members[key] = value
    return members


def _require_depth(value: Any, left: int) -> None:
    if not left:
        raise RecursionError
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _require_depth(item, left - 1)
