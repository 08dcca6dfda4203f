from kafka_settings import TOPIC
from quix_parts import application
from quixstreams.models.serializers import Deserializer
from samples import decode, is_humid
from tally import Tally


class Readings(Deserializer):
    def __call__(self, value, ctx):
        return decode(value)


app, tally = application(), Tally()
readings = app.dataframe(app.topic(TOPIC, value_deserializer=Readings()))
readings.filter(is_humid).update(lambda reading: tally.add(reading.Humidity))
app.run()
