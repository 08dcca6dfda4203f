"""Ready-made sources. Each is imported on first use, so a job loads only its own."""

from pkgutil import extend_path
from typing import TYPE_CHECKING

from topology.api.exports import import_on_use

if TYPE_CHECKING:
    from spouts.amqp import AmqpSpout
    from spouts.file import FileSpout
    from spouts.iothub import IotHubSpout
    from spouts.iterable import IterableSpout
    from spouts.kafka import FirstOffset, KafkaSpout
    from spouts.mqtt import MqttSpout
else:
    __getattr__, __dir__ = import_on_use(
        __name__,
        {
            "amqp": ["AmqpSpout"],
            "file": ["FileSpout"],
            "iothub": ["IotHubSpout"],
            "iterable": ["IterableSpout"],
            "kafka": ["FirstOffset", "KafkaSpout"],
            "mqtt": ["MqttSpout"],
        },
    )

__all__ = ["AmqpSpout", "FileSpout", "FirstOffset", "IotHubSpout", "IterableSpout", "KafkaSpout", "MqttSpout"]

# A project's own folder named spouts, if it has no __init__.py, can then be imported beside this one.
__path__ = extend_path(__path__, __name__)
