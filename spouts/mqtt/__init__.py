"""MQTT as a source. A `receiver` moves messages from a `session` to a `backlog`, which `spout` emits."""

from spouts.mqtt.spout import MqttSpout

__all__ = ["MqttSpout"]
