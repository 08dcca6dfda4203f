"""Apache Storm's model in plain Python."""

from topology.api.builder import TopologyBuilder
from topology.api.columns import ColumnBolt, Transformed, apply_each
from topology.api.components import BatchBolt, Bolt, Contents, Places, Spout
from topology.api.config import Config, Guarantee
from topology.api.context import Context
from topology.api.errors import (
    BadRecord,
    BadSetting,
    EmitError,
    GraphError,
    TopologyError,
    TopologyFailed,
    Unavailable,
)
from topology.api.graph import Topology
from topology.api.operator import Operator, Sources
from topology.api.reports import DeadLetter
from topology.api.tuples import Batch, Rows, Stream, Tuple

__all__ = [
    "BadRecord",
    "BadSetting",
    "Batch",
    "BatchBolt",
    "Bolt",
    "ColumnBolt",
    "Config",
    "Contents",
    "Context",
    "DeadLetter",
    "EmitError",
    "GraphError",
    "Guarantee",
    "Operator",
    "Places",
    "Rows",
    "Sources",
    "Spout",
    "Stream",
    "Topology",
    "TopologyBuilder",
    "TopologyError",
    "TopologyFailed",
    "Transformed",
    "Tuple",
    "Unavailable",
    "apply_each",
]
