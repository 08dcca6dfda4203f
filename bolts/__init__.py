"""Ready-made steps and sinks. Each is imported on first use, so a job loads only its own."""

from pkgutil import extend_path
from typing import TYPE_CHECKING

from topology.api.exports import import_on_use

if TYPE_CHECKING:
    from bolts.filter import Filter
    from bolts.lookup import SqlLookup
    from bolts.map import FlatMap, Map
    from bolts.parse.csv import ParseCsv
    from bolts.parse.json import ParseJson
    from bolts.rules.rule import Rule
    from bolts.sinks.amqp import AmqpPublish
    from bolts.sinks.cassandra import CassandraInsert
    from bolts.sinks.file import FileSink
    from bolts.sinks.http import HttpPost
    from bolts.sinks.kafka import KafkaPublish
    from bolts.sinks.mqtt import MqttPublish
    from bolts.sinks.sql import SqlInsert
    from bolts.tables.fill import FillTables
    from bolts.tables.route import RouteToTables
    from bolts.windows.aggregates import Aggregate, Count, Max, Min
    from bolts.windows.collect import Collect
    from bolts.windows.join import Join
    from bolts.windows.running import Running
    from bolts.windows.shapes import CountWindow, Hopping, Session, Sliding, Tumbling
    from bolts.windows.sums import Avg, StdDev, Sum, Variance
    from bolts.windows.window import Window
    from bolts.windows.windowed import TupleWindow, WindowedBolt
else:
    __getattr__, __dir__ = import_on_use(
        __name__,
        {
            "filter": ["Filter"],
            "lookup": ["SqlLookup"],
            "map": ["FlatMap", "Map"],
            "parse.csv": ["ParseCsv"],
            "parse.json": ["ParseJson"],
            "rules.rule": ["Rule"],
            "sinks.amqp": ["AmqpPublish"],
            "sinks.cassandra": ["CassandraInsert"],
            "sinks.file": ["FileSink"],
            "sinks.http": ["HttpPost"],
            "sinks.kafka": ["KafkaPublish"],
            "sinks.mqtt": ["MqttPublish"],
            "sinks.sql": ["SqlInsert"],
            "tables.fill": ["FillTables"],
            "tables.route": ["RouteToTables"],
            "windows.aggregates": ["Aggregate", "Count", "Max", "Min"],
            "windows.collect": ["Collect"],
            "windows.join": ["Join"],
            "windows.running": ["Running"],
            "windows.shapes": ["CountWindow", "Hopping", "Session", "Sliding", "Tumbling"],
            "windows.sums": ["Avg", "StdDev", "Sum", "Variance"],
            "windows.window": ["Window"],
            "windows.windowed": ["TupleWindow", "WindowedBolt"],
        },
    )

__all__ = [
    "Aggregate",
    "AmqpPublish",
    "Avg",
    "CassandraInsert",
    "Collect",
    "Count",
    "CountWindow",
    "FileSink",
    "FillTables",
    "Filter",
    "FlatMap",
    "Hopping",
    "HttpPost",
    "Join",
    "KafkaPublish",
    "Map",
    "Max",
    "Min",
    "MqttPublish",
    "ParseCsv",
    "ParseJson",
    "RouteToTables",
    "Rule",
    "Running",
    "Session",
    "Sliding",
    "SqlInsert",
    "SqlLookup",
    "StdDev",
    "Sum",
    "Tumbling",
    "TupleWindow",
    "Variance",
    "Window",
    "WindowedBolt",
]

# A project's own folder named bolts, if it has no __init__.py, can then be imported beside this one.
__path__ = extend_path(__path__, __name__)
