"""The actions that there are, and the settings that tell a stream's bolt of them."""

from typing import Any

from msgspec import Struct

from bolts.rules.actions.action import Action
from bolts.rules.actions.kafka import Kafka
from bolts.rules.actions.log import Log
from bolts.rules.actions.mqtt import Mqtt
from bolts.rules.actions.rest import Rest
from bolts.rules.actions.sql import Sql
from topology.api.errors import BadSetting, suggest

KINDS: dict[str, type[Action]] = {"rest": Rest, "mqtt": Mqtt, "kafka": Kafka, "sql": Sql, "log": Log}


class ActionSpec(Struct, frozen=True):
    rule: str
    kind: str
    token: str
    """Names its backlog, which it keeps when its properties change."""
    properties: dict[str, Any]
    is_stopped: bool = False
    """Whether its rule is. It still sends what it has."""

    @property
    def key(self) -> str:
        return f"{self.rule}/{self.kind}/{self.token}"

    def read(self) -> Action:
        if self.kind not in KINDS:
            raise BadSetting(f"The action {self.kind[:100]!r} is not supported. {suggest(self.kind, KINDS)}")
        action = KINDS[self.kind].read(f"The action {self.kind}", self.properties)
        action.rule = self.rule
        return action
