"""Reads the service's file: that of Azure's IoT Hub to Cassandra connector, with more sources and targets."""

from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

import msgspec

from bolts.tables.spec import read_specs
from cluster.services.tables.document import Block, read_document
from cluster.services.tables.ends import SOURCES, TARGETS, VARIABLES, read_ends
from cluster.services.tables.setup import Setup, build
from topology.api.errors import BadSetting, GraphError

DEFAULT_PORT = 9000

_SERVICE = "iothub2cassandra"
_TOP_LEVEL = (*SOURCES, *TARGETS, "iothub-react", _SERVICE, "http", "tables")


class Configuration(NamedTuple):
    setup: Setup
    host: str
    port: int


def read_config(file: Path) -> Configuration:
    try:
        return _configuration(read_document(file, VARIABLES))
    except (BadSetting, GraphError) as error:
        raise BadSetting(f"{file}: {error}") from None


def _configuration(root: Block) -> Configuration:
    # Other names are left alone: akka's settings, and values that the file refers to itself.
    for name in root.values:
        if name not in _TOP_LEVEL and (close := get_close_matches(name.lower(), _TOP_LEVEL, 1, 0.85)):
            raise BadSetting(f"{name} is not a setting. Did you mean {close[0]!r}?")
    service = root.block(_SERVICE, ["http", "tables", "configTable", "configKeyspace"])
    tables = _holder("tables", service, root).values.get("tables") or []
    if not isinstance(tables, list):
        raise BadSetting("tables must be a list, as in tables = [ { ... }, { ... } ].")
    read_specs(tables)
    ends = read_ends(root)
    build(msgspec.to_builtins(ends))
    http = _holder("http", service, root).block("http", ["interface", "port"])
    return Configuration(Setup(ends, tables), http.text("interface") or "127.0.0.1", _port(http))


def _holder(key: str, service: Block, root: Block) -> Block:
    if key in service and key in root:
        raise BadSetting(f"it has both {key} and {service.name(key)}. Keep one.")
    return root if key in root else service


def _port(http: Block) -> int:
    port = http.text("port") or str(DEFAULT_PORT)
    if not (port.isdecimal() and int(port) < 65536):
        raise BadSetting(f"{http.name('port')} must be a number up to 65535, not {port!r}.")
    return int(port)
