"""Adds a stream's rules to a topology.

    source ─┬─ rules ─────────────────┬─ results
            └─ gate ─ stateful-rules ─┘

Each side parses the payloads for itself, which costs less than copying records from one task to another.
"""

from bolts.rules.sets.results import Results
from bolts.rules.sets.stateful import Gate, StatefulRules
from bolts.rules.sets.stateless import StatelessRules
from bolts.rules.settings import RuleSettings
from topology.api.builder import TopologyBuilder

STATELESS, GATE, STATEFUL = "rules", "gate", "stateful-rules"
RESULTS = "results"
"""It emits the fields `rule`, an id, and `rows`, a list of dicts that must not be changed."""
COMPONENTS = (RESULTS, STATEFUL, GATE, STATELESS)
"""Each takes new `RuleSettings` through `reconfigure`."""


def add_rules(builder: TopologyBuilder, source: str, settings: RuleSettings) -> None:
    builder.set_bolt(STATELESS, StatelessRules(settings)).shuffle_grouping(source)
    builder.set_bolt(GATE, Gate(settings)).shuffle_grouping(source)
    builder.set_bolt(STATEFUL, StatefulRules(settings)).shuffle_grouping(GATE)
    builder.set_bolt(RESULTS, Results(settings)).shuffle_grouping(STATELESS).shuffle_grouping(STATEFUL)
