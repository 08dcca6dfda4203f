from kafka_settings import CLIENT, GROUP, KAFKA
from quixstreams import Application


def application(**settings):
    return Application(
        KAFKA,
        consumer_group=GROUP,
        auto_offset_reset="earliest",
        consumer_extra_config=CLIENT,
        producer_extra_config={"enable.metrics.push": "false"},
        loglevel="WARNING",
        **settings,
    )
