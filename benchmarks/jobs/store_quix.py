import os
from urllib.parse import urlsplit

from kafka_settings import TOPIC
from quix_parts import application
from quixstreams.sinks.community.postgresql import PostgreSQLSink

url = urlsplit(os.environ["DATABASE"])
login = url.hostname, url.port, url.path[1:], url.username, url.password
# Its sinks write at each commit, which by default is every five seconds: longer than this run.
app = application(commit_every=10_000, commit_interval=0.5)
sink = PostgreSQLSink(*login, "readings", schema_auto_update=False, include_metadata=False)
app.dataframe(app.topic(TOPIC, value_deserializer="json")).sink(sink)
app.run()
