"""What the file says, as the pool keeps it, and the topology that it stands for."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from topology.api.builder import TopologyBuilder
from topology.api.components import Spout
from topology.api.graph import Topology

NAME = "tables"
ROUTE, FILL = "route", "fill"

Kind = Literal["iothub", "mqtt", "kafka", "amqp"]
Spec = dict[str, Any]


class Ends(Struct):
    source: Kind
    """Also the spout's name, so that each kind has positions of its own."""
    options: dict[str, Any]
    """The spout's arguments."""
    target: str


class Setup(Struct):
    ends: Ends
    tables: list[Spec]


def build(ends: dict[str, Any]) -> Topology:
    """The bolts get their tables by `reconfigure`, so that a new one restarts nothing."""
    from bolts import FillTables, RouteToTables

    source = ends["source"]
    builder = TopologyBuilder(NAME)
    builder.set_spout(source, _spout(source, ends["options"]))
    builder.set_bolt(ROUTE, RouteToTables([])).shuffle_grouping(source)
    builder.set_bolt(FILL, FillTables(ends["target"], [])).fields_grouping(ROUTE, "table", "device_id")
    return builder.create_topology()


def _spout(kind: Kind, options: dict[str, Any]) -> Spout:
    import spouts

    match kind:
        case "iothub":
            if options["start"][0].isdigit():
                options = options | {"start": datetime.fromisoformat(options["start"])}
            return spouts.IotHubSpout(**options)
        case "mqtt":
            return spouts.MqttSpout(**options)
        case "kafka":
            return spouts.KafkaSpout(**options, extra_fields=["timestamp", "headers"])
        case "amqp":
            return spouts.AmqpSpout(**options)
