"""Messages between tasks, as bytes."""

from typing import Any

import msgspec
import numpy as np

from topology.api.graph import Topology
from topology.api.reports import DeadLetter
from topology.engine import braids, codec, identity
from topology.engine.messages import (
    Cause,
    Credit,
    Data,
    End,
    Ending,
    Failures,
    Finished,
    Flush,
    Outlook,
    Settle,
    Traffic,
)
from topology.engine.table import Edges, Ints, Parcel, Table


def encode(task: int, message: Traffic) -> bytes:
    fields: list[Any]
    match message:
        case Data(sender, Parcel(table, roots, edges), end):
            columns = list(map(codec.packable_column, table.columns))
            stream = None if isinstance(table.stream, braids.Braid) else table.stream.name
            fields = ["data", sender, end, stream, columns, table.nested, table.row_bytes]
            fields.append(None if table.identities is None else identity.to_bytes(table.identities))
            fields += _lineage(roots, edges)
        case Settle(roots, edges):
            fields = ["settle", *_lineage(roots, edges)]
        case Failures(cause, roots, edges, letters):
            fields = ["failures", int(cause), list(map(msgspec.structs.asdict, letters))]
            fields += _lineage(roots, edges)
        case Credit(sender, end, turn):
            fields = ["credit", sender, end, turn]
        case End(sender):
            fields = ["end", sender]
        case Flush():
            fields = ["flush"]
        case Finished(sender, numbers):
            fields = ["finished", sender, numbers]
        case Outlook(sender, finished, delays, names, ending):
            fields = ["outlook", sender, finished, delays, names, int(ending)]
    return codec.pack([task, *fields])


def decode(payload: bytes | memoryview, topology: Topology) -> tuple[int, Traffic]:
    task, *fields = codec.unpack(payload)
    match fields:
        case ["data", sender, end, stream, columns, nested, row_bytes, identities, roots, edges]:
            streams = topology.tasks[sender].streams
            stream = braids.braid_between(topology, sender, task) if stream is None else streams[stream]
            table = Table(stream, columns, nested, row_bytes)
            table.identities = None if identities is None else identity.from_bytes(identities)
            return task, Data(sender, Parcel(table, *_arrays(roots, edges)), end)
        case ["settle", roots, edges]:
            return task, Settle(*_arrays(roots, edges))
        case ["failures", cause, letters, roots, edges]:
            return task, Failures(Cause(cause), *_arrays(roots, edges), [DeadLetter(**it) for it in letters])
        case ["credit", sender, end, turn]:
            return task, Credit(sender, end, turn)
        case ["end", sender]:
            return task, End(sender)
        case ["flush"]:
            return task, Flush()
        case ["finished", sender, numbers]:
            return task, Finished(sender, numbers)
        case ["outlook", sender, finished, delays, names, ending]:
            return task, Outlook(sender, finished, delays, names, Ending(ending))
    raise ValueError("not a message")


def _lineage(roots: Ints, edges: Edges) -> list[bytes]:
    return [roots.astype("<i8", copy=False).tobytes(), edges.astype("<u8", copy=False).tobytes()]


def _arrays(roots: bytes, edges: bytes) -> tuple[Ints, Edges]:
    return np.frombuffer(roots, "<i8"), np.frombuffer(edges, "<u8")
