"""Ready-made steps and sinks."""

from pkgutil import extend_path

from bolts.filter import Filter
from bolts.lookup import SqlLookup
from bolts.map import FlatMap, Map
from bolts.parse.csv import ParseCsv
from bolts.parse.json import ParseJson
from bolts.sinks.amqp import AmqpPublish
from bolts.sinks.file import FileSink
from bolts.sinks.http import HttpPost
from bolts.sinks.kafka import KafkaPublish
from bolts.sinks.mqtt import MqttPublish
from bolts.sinks.sql import SqlInsert

__all__ = [
    "AmqpPublish",
    "FileSink",
    "Filter",
    "FlatMap",
    "HttpPost",
    "KafkaPublish",
    "Map",
    "MqttPublish",
    "ParseCsv",
    "ParseJson",
    "SqlInsert",
    "SqlLookup",
]

# A project's own folder named bolts, if it has no __init__.py, can then be imported beside this one.
__path__ = extend_path(__path__, __name__)
