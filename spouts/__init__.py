"""Ready-made sources."""

from pkgutil import extend_path

from spouts.amqp import AmqpSpout
from spouts.file import FileSpout
from spouts.iothub import IotHubSpout
from spouts.iterable import IterableSpout
from spouts.kafka import FirstOffset, KafkaSpout
from spouts.mqtt import MqttSpout

__all__ = ["AmqpSpout", "FileSpout", "FirstOffset", "IotHubSpout", "IterableSpout", "KafkaSpout", "MqttSpout"]

# A project's own folder named spouts, if it has no __init__.py, can then be imported beside this one.
__path__ = extend_path(__path__, __name__)
