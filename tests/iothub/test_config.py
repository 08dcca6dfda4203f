import os
from pathlib import Path

import pytest

from cluster.services.tables.config import read_config
from topology import BadSetting

KEY = "aB3+dE6//hI9kL2mN5oP8qR1sT4uV7wX0yZ3aB6cD9e="
STRING = f"Endpoint=sb://127.0.0.1/;EntityPath=hub;SharedAccessKeyName=service;SharedAccessKey={KEY}"
HUB = f'hubEndpoint = "sb://127.0.0.1/", hubName = hub, accessPolicy = service, accessKey = "{KEY}"'
TARGET = 'cassandra.cluster = "127.0.0.1"\n'
PLAIN = f"iothub {{ {HUB} }}\n{TARGET}"
VARIABLES = {
    "IOTHUB_EVENTHUB_ENDPOINT": "sb://127.0.0.1/",
    "IOTHUB_EVENTHUB_NAME": "hub",
    "IOTHUB_ACCESS_POLICY": "service",
    "IOTHUB_ACCESS_KEY": KEY,
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    def read(content, **variables):
        monkeypatch.setattr(os, "environ", variables)
        file = tmp_path / "site.conf"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_config(file)

    return read


def test_the_defaults_are_closed_and_skip_nothing(read):
    setup, host, port = read(PLAIN)
    assert (host, port) == ("127.0.0.1", 9000)
    assert (setup.ends.source, setup.ends.target, setup.tables) == ("iothub", "cassandra://127.0.0.1", [])
    assert setup.ends.options == {"connection_string": STRING, "start": "beginning"}


@pytest.mark.parametrize(
    "content",
    [
        f"iothub-react {{ connection {{ {HUB} }}, checkpointing.enabled = true }}\n{TARGET}",
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(" = ", ": ").replace(", ", ' // it\'s "so" ⇒ http://x\n'),
        PLAIN.replace('"', "").replace(", ", "\n"),
        PLAIN.replace('"', ""),
        PLAIN.replace("\n", " // note\r"),
        f"akka.loglevel = DEBUG\n{PLAIN}iothub {{ hubPartitions = 4, receiverTimeout = 3s }}",
        f'{PLAIN}iothub2cassandra {{ configTable: "tables", configKeyspace: "x", }}',
        f"{PLAIN}iothub.accessKey = ${{?UNSET}}\niothub.hubName = ${{?EMPTY}}",
        f"{TARGET}iothub.connectionString = {STRING}",
        f'{TARGET}iothub.hubEndpoint = "{STRING}"',
    ],
)
def test_a_file_as_people_write_it_says_the_same(read, content):
    assert read(content, EMPTY="") == read(PLAIN)


@pytest.mark.parametrize("content", [TARGET, TARGET + "iothub.accessKey = ${?IOTHUB_ACCESS_KEY}"])
def test_a_secret_from_the_environment_stays_a_reference(read, content):
    options = read(content, **VARIABLES).setup.ends.options
    assert options["connection_string"] == STRING.replace(KEY, "${IOTHUB_ACCESS_KEY}")


def test_the_example_has_its_two_tables(read):
    example = (Path(__file__).parents[2] / "examples" / "iothub.conf").read_text()
    tables = read(example, **VARIABLES).setup.tables
    assert [table["table"] for table in tables] == ["full_log", "livingRoomTemperature"]
    assert tables[1]["filters"] == {"messageType": "temperature", "deviceId": "livingRoom"}


def test_the_file_in_the_docs_is_read(read):
    page = (Path(__file__).parents[2] / "docs" / "tables.md").read_text()
    setup = read(page.split("```hocon")[1].split("```")[0], DB_PASSWORD="p@ss/word").setup
    assert (setup.ends.target, len(setup.tables)) == ("vertica://etl:${DB_PASSWORD}@db/VMart", 1)


@pytest.mark.parametrize("path", ["http", "iothub2cassandra.http"])
def test_the_file_says_where_to_listen(read, path):
    assert read(f'{PLAIN}{path} {{ interface = "127.0.0.2", port = ${{?PORT}} }}', PORT="81")[1:] == (
        "127.0.0.2",
        81,
    )


@pytest.mark.parametrize(
    ("block", "source", "options"),
    [
        (
            "mqtt { url = mqtt://127.0.0.1, topic = a/+/b/# }",
            "mqtt",
            {"url": "mqtt://127.0.0.1", "topic": "a/+/b/#"},
        ),
        (
            "kafka { servers = 127.0.0.1:9092, topic = [a, b], settings { session.timeout.ms = 9000 } }",
            "kafka",
            {"servers": "127.0.0.1:9092", "topic": ["a", "b"], "settings": {"session.timeout.ms": 9000}},
        ),
        (
            "amqp { url = amqp://u:${?MQ_PASSWORD}@127.0.0.1, queue = q }",
            "amqp",
            {"uri": "amqp://u:${MQ_PASSWORD}@127.0.0.1", "queue": "q"},
        ),
        (
            f"{PLAIN}iothub-react.streaming.consumerGroup = $Default\niothub.start = now",
            "iothub",
            {"connection_string": STRING, "consumer_group": "$Default", "start": "now"},
        ),
    ],
)
def test_sources(read, block, source, options):
    ends = read(TARGET + block, MQ_PASSWORD="p@ss/word", **VARIABLES).setup.ends
    assert (ends.source, ends.options) == (source, options)


@pytest.mark.parametrize(
    ("typed", "topic"),
    [
        ("[\n  home/#\n  +/door  # Any room.\n]", ["home/#", "+/door"]),
        ("[a/+/b,$SYS/#]", ["a/+/b", "$SYS/#"]),
        ("my.home/living room/#", "my.home/living room/#"),
        ("${?SITE}/#", "hall/#"),
        ("bob's/door# The front one.", "bob's/door"),
    ],
)
def test_a_wildcard_is_no_comment(read, typed, topic):
    ends = read(f"{TARGET}mqtt.url = mqtt://127.0.0.1\nmqtt.topic = {typed}", SITE="hall").setup.ends
    assert ends.options["topic"] == topic


def test_nor_is_that_of_a_routing_key(read):
    block = "amqp { url = amqp://127.0.0.1, queue = q, exchange = e, routingKeys = [home.#, *.door] }"
    assert read(TARGET + block).setup.ends.options["routing_keys"] == ["home.#", "*.door"]


@pytest.mark.parametrize(
    ("block", "value"),
    [
        ("database.url = ${?DB}", "postgresql://etl:s3cret@127.0.0.1/db"),
        ("database.url = ${?DB}", "postgresql://127.0.0.1/db?user=etl&password=s3cret"),
        (TARGET + "cassandra { username = etl, password = ${?DB_PWD} }", "s3cret"),
        (TARGET + "mqtt { url = ${?DB}, topic = t }", "mqtt://etl:s3cret@127.0.0.1"),
        (TARGET + "amqp { url = ${?DB}, queue = q }", "amqp://etl:s3cret@127.0.0.1"),
    ],
)
def test_a_password_from_the_environment_is_not_kept(read, block, value):
    variables = dict.fromkeys(("DB", "DB_PWD"), value)
    assert "s3cret" not in repr(read(block, **variables, **VARIABLES))


@pytest.mark.parametrize(
    ("block", "url"),
    [
        ('cassandra.cluster = "127.0.0.1:1, 127.0.0.2:1"', "cassandra://127.0.0.1,127.0.0.2:1"),
        ('cassandra.cluster = "[::1]:1?tls=off"', "cassandra://[::1]:1?tls=off"),
        ("database.url = sqlite:///site.db# For now.", "sqlite:///site.db"),
        (
            'cassandra { cluster = "127.0.0.1:1", username = me, password = 007 }',
            "cassandra://me:007@127.0.0.1:1",
        ),
        ('cassandra { cluster = ["127.0.0.1", "127.0.0.2"] }', "cassandra://127.0.0.1,127.0.0.2"),
        (
            'cassandra { cluster = localhost, username = me, password = "a/b@" }',
            "cassandra://me:a%2Fb%40@localhost",
        ),
        (
            "database.url = vertica://etl:${?DB_PASSWORD}@127.0.0.1/db",
            "vertica://etl:${DB_PASSWORD}@127.0.0.1/db",
        ),
    ],
)
def test_targets(read, block, url):
    assert read(block, DB_PASSWORD="p@ss/word", **VARIABLES).setup.ends.target == url


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TARGET, r"lacks iothub.hubEndpoint \(or the variable IOTHUB_EVENTHUB_ENDPOINT\)"),
        (f"iothub {{ {HUB} }}", "needs one target"),
        (PLAIN + "database.url = sqlite:///x", "needs one target"),
        (PLAIN + "mqtt.topic = x", "one source, but names iothub and mqtt"),
        (PLAIN + "iothub.acessKey = x", "iothub.acessKey is not a setting. Did you mean 'accessKey'"),
        (PLAIN + "iothub2casandra.tables = []", "Did you mean 'iothub2cassandra'"),
        (PLAIN + "iothub.start = 2027-01-01", "iothub.start is beginning, now or a time"),
        (PLAIN + "http.port = high", "http.port must be a number"),
        (PLAIN + "tables { table = x }", "must be a list"),
        (PLAIN + "tables = [{ keyspace = k, table = t }]", "columns"),
        (PLAIN + "cassandra.password = x", "cassandra.username must be set"),
        (PLAIN + "cassandra = localhost", "must be a block"),
        (PLAIN + 'a = "open', "line 3: unterminated string"),
        (PLAIN + "a = ${UNSET}", r"line 3: .*\$\{UNSET\}"),
        (TARGET + "mqtt { url = ${?UNSET}, topic = t }", "mqtt.url must be set"),
        (PLAIN + "cassandra { username = me, password = abc#123\n}", "line 3: # and // begin a comment"),
        (PLAIN + "cassandra { username = me, password = abc//123\n}", "line 3: # and // begin a comment"),
        (PLAIN + 'iothub.accessKey = "${?KEY}"', "line 3: .* not filled in within quotes"),
        (PLAIN + "iothub.consumerGroup = 'mine'", "line 3: text goes in straight double quotes"),
        (PLAIN + "iothub.consumerGroup = \u201cmine\u201d", "line 3: text goes in straight double quotes"),
        (PLAIN + "iothub.consumerGroup = mine;", "line 3: the ; would be part of the value"),
        (PLAIN + 'cassandra.cluster = ["127.0.0.1:1", "127.0.0.2:2"]', "several with the same port"),
        (PLAIN + 'cassandra.cluster = "cassandra://127.0.0.1"', "cassandra.cluster must be host or"),
        (PLAIN.encode("utf-16"), "Save it as UTF-8"),
        ("a = " + "[" * 5000, "deep"),
        (" " * 2_000_000, "limit of 1,000,000"),
    ],
    ids=lambda it: str(it)[-30:],
)
def test_a_slip_is_named_and_no_secret_is_shown(read, content, message):
    with pytest.raises(BadSetting, match=rf"site\.conf.*{message}") as raised:
        read(content)
    assert KEY not in str(raised.value)
