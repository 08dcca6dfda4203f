"""A stream's topology: one spout, the bolts that run all its rules, and one for all their actions."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from bolts.rules.actions.bolt import Actions
from bolts.rules.actions.letters import bury_backlogs
from bolts.rules.actions.sql import Sql
from bolts.rules.settings import RuleSettings
from bolts.rules.wiring import COMPONENTS, RESULTS, add_rules
from cluster.services.plan import Plan
from cluster.services.rules.catalog import StoredRule
from cluster.services.rules.sources import SourceSpec
from topology.api.builder import TopologyBuilder
from topology.api.graph import Topology
from topology.store.dead_letters import DeadLetters
from topology.store.journal import StoredJournal
from topology.store.scope import Scope

SOURCE = "source"
ACTIONS = "actions"


class _Arguments(msgspec.Struct):
    name: str
    source: SourceSpec
    writes_local_files: bool


def topology_name(stream: str) -> str:
    return f"stream-{stream}"


def build(arguments: Any) -> Topology:
    given = msgspec.convert(arguments, _Arguments)
    builder = TopologyBuilder(topology_name(given.name))
    builder.set_spout(SOURCE, given.source.spout())
    # The columns come with the rules, as settings, so that changing them needs no restart.
    add_rules(builder, SOURCE, RuleSettings('CREATE STREAM pending () WITH (DATASOURCE="")', []))
    actions = Actions()
    actions.writes_local_files = given.writes_local_files
    builder.set_bolt(ACTIONS, actions).shuffle_grouping(RESULTS)
    return builder.create_topology()


def plan_for(name: str, sql: str, source: SourceSpec, rules: Sequence[StoredRule], may_move: bool) -> Plan:
    """A stopped rule keeps its actions, which send what they have. `may_move` is to another host."""
    running = RuleSettings(sql, [rule.spec for rule in rules if rule.is_started])
    actions = [replace(action, is_stopped=not rule.is_started) for rule in rules for action in rule.actions]
    tables = (action.read() for action in actions if may_move and action.kind == "sql")
    arguments = _Arguments(name, source, any(isinstance(it, Sql) and it.is_a_local_file for it in tables))
    settings = dict.fromkeys(COMPONENTS, msgspec.to_builtins(running))
    settings[ACTIONS] = msgspec.to_builtins(actions)
    is_active = bool(running.rules) or not source.read().KEEPS_MESSAGES
    return Plan(build, msgspec.to_builtins(arguments), settings, is_active)


def bury_unsent(scope: Scope) -> None:
    """For a topology that has ended for good. Its backlogs would otherwise stay, unseen."""
    bury_backlogs(StoredJournal(scope, ACTIONS), DeadLetters(scope).add, component=ACTIONS, source=RESULTS)
