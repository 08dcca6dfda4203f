import bytewax.operators as op
from bytewax.connectors.kafka import KafkaSource
from bytewax.dataflow import Dataflow
from bytewax_parts import ListSource, TallySink
from kafka_settings import CLIENT, KAFKA, TOPIC
from samples import decode, is_humid, readings
from tally import RECORDS

flow = Dataflow("humid")
if TOPIC:
    messages = op.input("readings", flow, KafkaSource([KAFKA], [TOPIC], add_config=CLIENT))
    parsed = op.map("parse", messages, lambda message: decode(message.value))
else:
    parsed = op.map("parse", op.input("readings", flow, ListSource(readings(RECORDS))), decode)
sink = TallySink(lambda tally, items: tally.add_many([reading.Humidity for reading in items]))
op.output("count", op.filter("humid", parsed, is_humid), sink)
