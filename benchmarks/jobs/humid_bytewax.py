import bytewax.operators as op
import msgspec
from bytewax.connectors.kafka import KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from tally import CLIENT, KAFKA, TOPIC, Tally, is_humid


class Reading(msgspec.Struct, gc=False):
    SensorID: str
    Humidity: float


class CountPartition(StatelessSinkPartition):
    def __init__(self):
        self.tally = Tally()

    def write_batch(self, items):
        self.tally.add([reading.Humidity for reading in items])


class Count(DynamicSink):
    def build(self, step_id, worker_index, worker_count):
        return CountPartition()


decode = msgspec.json.Decoder(Reading).decode
flow = Dataflow("humid")
messages = op.input("readings", flow, KafkaSource([KAFKA], [TOPIC], add_config=CLIENT))
readings = op.map("parse", messages, lambda message: decode(message.value))
op.output("count", op.filter("humid", readings, is_humid), Count())
