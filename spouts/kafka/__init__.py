"""Kafka as a source. `spout` ties the other modules together."""

from spouts.kafka.spout import KafkaSpout
from spouts.kafka.starts import FirstOffset

__all__ = ["FirstOffset", "KafkaSpout"]
