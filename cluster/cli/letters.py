"""The `dead-letters` verb, for a pool or for local runs."""

import json
import os
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Annotated, Any

import typer
from msgspec import structs

from cluster.cli.options import AsJson, Name
from cluster.cli.text import counted, printable
from cluster.client import Client, address_file
from cluster.paths import reachable
from cluster.wire.display import displayable
from topology.api.errors import BadSetting, TopologyError, suggest
from topology.store.home import home, local_store

_PAGE = 1000
_LONGEST_VALUES = 400


class _OnPool:
    def __init__(self, name: str) -> None:
        self._client = Client()
        self._client.get("topologies", name)
        self._path = ("topologies", name, "dead-letters")

    def page(self, skip: int) -> list[dict[str, Any]]:
        return list(self._client.get(*self._path, skip=skip, limit=_PAGE))

    def replay(self) -> tuple[int, bool]:
        answer = self._client.post(*self._path, "replay")
        return answer["count"], answer["state"] == "active"

    def purge(self) -> int:
        return int(self._client.post(*self._path, "purge")["count"])


class _OfLocalRuns:
    def __init__(self, name: str) -> None:
        from topology.store.database import SqliteDatabase
        from topology.store.dead_letters import DeadLetters
        from topology.store.schema import migrate
        from topology.store.scope import Scope

        if name not in (known := _local_names()):
            raise BadSetting(f"No topology {name!r} has run locally in {home()}. {suggest(name, known)}")
        migrate(database := SqliteDatabase(local_store()))
        self._letters = DeadLetters(Scope(database, name))

    def page(self, skip: int) -> list[dict[str, Any]]:
        return [displayable(structs.asdict(it)) for it in self._letters.read(skip=skip, limit=_PAGE)]

    def replay(self) -> tuple[int, bool]:
        return self._letters.mark_all(), False

    def purge(self) -> int:
        return self._letters.purge()


def dead_letters(
    name: Name,
    replay: Annotated[bool, typer.Option("--replay", help="Send each into the bolt that failed it.")] = False,
    purge: Annotated[bool, typer.Option("--purge", help="Delete them all.")] = False,
    local: Annotated[bool, typer.Option("--local", help="Those of local runs, not of the pool.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="List only the oldest.")] = None,
    as_json: AsJson = False,
) -> None:
    """List, replay or purge the tuples that failed for good."""
    if replay and purge:
        raise BadSetting("Choose one of --replay and --purge.")
    if limit and (replay or purge):
        raise BadSetting("--limit is for listing only. --replay and --purge take all the dead letters.")
    source = _OfLocalRuns(name) if local else _find(name)
    if replay:
        count, is_running = source.replay()
        when = "now" if is_running else "when the topology next runs"
        print(json.dumps({"replayed": count}) if as_json else f"Replaying {_letters(count)} {when}.")
    elif purge:
        count = source.purge()
        print(json.dumps({"purged": count}) if as_json else f"Deleted {_letters(count)}.")
    elif as_json:
        print(json.dumps(list(islice(_all(source), limit)), indent=2))
    else:
        count = 0
        for letter in islice(_all(source), limit):
            print(_text(letter))
            count += 1
        print(f"Listed {_letters(count)}.")


def _find(name: str) -> _OnPool | _OfLocalRuns:
    """Where there is a pool, it never falls back on local runs: a purge must not hit the wrong letters."""
    if not os.environ.get("TOPOLOGY_POOL") and not reachable(address_file()).exists():
        return _OfLocalRuns(name)
    try:
        return _OnPool(name)
    except TopologyError as error:
        if name in _local_names():
            raise BadSetting(f"{error}\nFor the dead letters of its local runs, add --local.") from None
        raise


def _local_names() -> list[str]:
    return [path.stem for path in local_store().parent.glob("*.runs")]


def _letters(count: int) -> str:
    return counted(count, "dead letter")


def _all(source: _OnPool | _OfLocalRuns) -> Iterator[dict[str, Any]]:
    skip = 0
    while page := source.page(skip):
        yield from page
        skip += len(page)


def _text(letter: dict[str, Any]) -> str:
    when = datetime.fromtimestamp(letter["time"]).isoformat(" ", "seconds")
    place = f" at {letter['position']}" if letter["position"] else ""
    values = json.dumps(letter["values"], ensure_ascii=False)
    shown = values if len(values) <= _LONGEST_VALUES else f"{values[:_LONGEST_VALUES]}..."
    return printable(f"{when}  {letter['component']}{place}\n  {letter['reason']}\n  {shown}")
