"""The blocks of the file that name the source and the target."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any
from urllib.parse import quote

from cluster.services.tables.document import Block
from cluster.services.tables.setup import Ends, Kind
from topology.api.errors import BadSetting
from topology.connect.settings import REFERENCE

_HUB_VARIABLES = {
    "hubEndpoint": "IOTHUB_EVENTHUB_ENDPOINT",
    "hubName": "IOTHUB_EVENTHUB_NAME",
    "accessPolicy": "IOTHUB_ACCESS_POLICY",
    "accessKey": "IOTHUB_ACCESS_KEY",
}
_FROM_VARIABLES = "from-variables"
VARIABLES = "\n".join(f"{_FROM_VARIABLES}.{key} = ${{?{name}}}" for key, name in _HUB_VARIABLES.items())
"""HOCON for the hub's settings that need not be in the file."""

_HUB_PARTS = {"hubName": "EntityPath", "accessPolicy": "SharedAccessKeyName", "accessKey": "SharedAccessKey"}
# The hub itself says how many partitions it has, and the flow sets the pace.
_UNUSED = ("hubPartitions", "accessHostName", "receiverTimeout", "receiverBatchSize")
_HUB_KEYS = (*_HUB_VARIABLES, "connectionString", "consumerGroup", "start", *_UNUSED)
_NODE = re.compile(r"(?P<host>\[[^\]]+\]|[\w.${}-]+)(?P<port>:\d+)?")


def read_ends(root: Block) -> Ends:
    named = [kind for kind in SOURCES if kind in root or (kind == "iothub" and "iothub-react" in root)]
    if len(named) > 1:
        raise BadSetting(f"it can have one source, but names {' and '.join(named)}.")
    kind: Kind = named[0] if named else "iothub"
    options = {name: value for name, value in SOURCES[kind](root).items() if value is not None}
    return Ends(kind, options, _target(root))


def _iothub(root: Block) -> dict[str, Any]:
    react = root.block("iothub-react")
    blocks = [root.block("iothub", _HUB_KEYS), react.block("connection", _HUB_KEYS), react.block("streaming")]

    def holder(key: str) -> Block:
        return next((block for block in blocks if key in block), root.block(_FROM_VARIABLES))

    def text(key: str) -> str | None:
        return holder(key).text(key)

    # The portal now gives the whole connection string as the "Event Hub-compatible endpoint".
    first = "connectionString" if text("connectionString") else "hubEndpoint"
    is_whole = first == "connectionString" or (text(first) or "").lower().startswith("endpoint=")
    if not is_whole and (missing := [key for key in _HUB_VARIABLES if not text(key)]):
        keys = ", ".join(f"iothub.{key} (or the variable {_HUB_VARIABLES[key]})" for key in missing)
        raise BadSetting(f"it lacks {keys}. For another source, give a block mqtt, kafka or amqp.")
    parts = [f"{'' if is_whole else 'Endpoint='}{holder(first).secret(first)}"]
    if first == "hubEndpoint":
        parts += [f"{part}={holder(key).secret(key)}" for key, part in _HUB_PARTS.items() if text(key)]
    return {
        "connection_string": ";".join(parts),
        "consumer_group": text("consumerGroup"),
        "start": _start(text("start") or "beginning"),
    }


def _start(text: str) -> str:
    try:
        if text in ("beginning", "now") or datetime.fromisoformat(text).tzinfo:
            return text
    except ValueError:
        pass
    raise BadSetting(f'iothub.start is beginning, now or a time like "2027-01-02T10:00:00Z", not {text!r}.')


def _mqtt(root: Block) -> dict[str, Any]:
    block = root.block("mqtt", ["url", "topic", "clientId"])
    block.require("url", "topic")
    return {"url": block.secret("url"), "topic": _texts(block, "topic"), "client_id": block.text("clientId")}


def _kafka(root: Block) -> dict[str, Any]:
    block = root.block("kafka", ["servers", "topic", "group", "settings"])
    block.require("servers", "topic")
    return {
        "servers": _texts(block, "servers"),
        "topic": _texts(block, "topic"),
        "group": block.text("group"),
        "settings": _dotted(block.block("settings").guarded.to_object()),
    }


def _amqp(root: Block) -> dict[str, Any]:
    block = root.block("amqp", ["url", "queue", "exchange", "exchangeType", "routingKeys"])
    block.require("url", "queue")
    return {
        "uri": block.secret("url"),
        "queue": block.text("queue"),
        "exchange": block.text("exchange"),
        "exchange_type": block.text("exchangeType"),
        "routing_keys": _texts(block, "routingKeys"),
    }


SOURCES: dict[Kind, Callable[[Block], dict[str, Any]]] = {
    "iothub": _iothub,
    "mqtt": _mqtt,
    "kafka": _kafka,
    "amqp": _amqp,
}
TARGETS = ("cassandra", "database")


def _target(root: Block) -> str:
    if sum(target in root for target in TARGETS) != 1:
        raise BadSetting(
            'it needs one target: either cassandra { cluster = "HOST" } or database { url = "URL" }.'
        )
    if "database" in root:
        database = root.block("database", ["url"])
        database.require("url")
        return database.secret("url") or ""
    cassandra = root.block("cassandra", ["cluster", "username", "password"])
    cassandra.require("cluster")
    if "username" in cassandra or "password" in cassandra:
        cassandra.require("username", "password")
    user, password = (_escaped(cassandra.secret(key)) for key in ("username", "password"))
    return f"cassandra://{f'{user}:{password}@' if user else ''}{_nodes(cassandra)}"


def _nodes(cassandra: Block) -> str:
    """As a URL has them: with one port after the last host, and then any options."""
    cluster = _texts(cassandra, "cluster") or ""
    nodes, mark, options = (cluster if isinstance(cluster, str) else ",".join(cluster)).partition("?")
    found = [_NODE.fullmatch(node.strip()) for node in nodes.split(",")]
    hosts, ports = [it["host"] for it in found if it], {it["port"] or "" for it in found if it} - {""}
    if len(hosts) < len(found) or len(ports) > 1:
        raise BadSetting("cassandra.cluster must be host or host:port, or several with the same port.")
    return ",".join(hosts) + "".join(ports) + mark + options


def _texts(block: Block, key: str) -> str | list[str] | None:
    values = block.values.get(key)
    return list(map(str, values)) if isinstance(values, list) else block.text(key)


def _dotted(tree: Any, prefix: str = "") -> dict[str, Any]:
    """HOCON makes a tree of `session.timeout.ms = 9000`."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        flat |= _dotted(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def _escaped(text: str | None) -> str | None:
    return text if not text or REFERENCE.fullmatch(text) else quote(text, safe="")
