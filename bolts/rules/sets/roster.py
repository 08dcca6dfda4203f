"""The rules that are in force."""

from collections.abc import Callable
from typing import Any

import msgspec

from bolts.rules.errors import SqlError
from bolts.rules.language.compiler import Plan, compile_rule
from bolts.rules.running.reader import Reader
from bolts.rules.settings import RuleSettings, RuleSpec
from bolts.rules.streams import parse_stream
from topology.api.components import Bolt
from topology.api.context import Context


class Roster:
    def __init__(self, settings: RuleSettings, earlier: Roster | None = None) -> None:
        self.stream = parse_stream(settings.stream)
        self.plans: dict[RuleSpec, Plan] = {}
        self.broken: dict[RuleSpec, SqlError] = {}
        """Such as a rule whose column the stream has lost. It must not stop the others."""
        known = earlier.plans if earlier and earlier.stream.sql == settings.stream else {}
        for spec in settings.rules:
            try:
                self.plans[spec] = known.get(spec) or compile_rule(spec, settings.stream)
            except SqlError as error:
                self.broken[spec] = error
        self.reader = Reader(self.stream, self.plans.values())
        self.stateful = [plan for plan in self.plans.values() if plan.is_stateful]
        self.stateless = [plan for plan in self.plans.values() if not plan.is_stateful]


class RosterBolt(Bolt):
    """Its settings are `RuleSettings`, as built-in types."""

    thread_bound = False
    roster: Roster
    time: Callable[[], float]

    def __init__(self, settings: RuleSettings) -> None:
        self._first_settings = settings

    def prepare(self, context: Context) -> None:
        self.time = context.time
        self.adopt(Roster(self._first_settings))

    def reconfigure(self, settings: Any) -> None:
        self.adopt(Roster(msgspec.convert(settings, RuleSettings), self.roster))

    def adopt(self, roster: Roster) -> None:
        self.roster = roster
