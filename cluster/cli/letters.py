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
from cluster.cli.tables import printable
from cluster.client import Client, address_file
from cluster.wire.display import displayable
from topology.api.errors import BadSetting, suggest
from topology.store.home import home, local_store

_PAGE = 1000
_LONGEST_VALUES = 400


class _OnPool:
    def __init__(self, name: str) -> None:
        self._client = Client()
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

        migrate(database := SqliteDatabase(local_store()))
        if name not in (known := [path.stem for path in local_store().parent.glob("*.runs")]):
            raise BadSetting(f"No topology {name!r} has run locally in {home()}. {suggest(name, known)}")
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
    """List, replay or purge the tuples that a topology could not handle."""
    if replay and purge:
        raise BadSetting("Choose one of --replay and --purge.")
    has_pool = "TOPOLOGY_POOL" in os.environ or address_file().exists()
    source = _OnPool(name) if has_pool and not local else _OfLocalRuns(name)
    if replay:
        count, is_running = source.replay()
        when = "now" if is_running else "when the topology next runs"
        print(json.dumps({"replayed": count}) if as_json else f"{count:,} dead letters are replayed {when}.")
    elif purge:
        count = source.purge()
        print(json.dumps({"purged": count}) if as_json else f"{count:,} dead letters were deleted.")
    elif as_json:
        print(json.dumps(list(islice(_all(source), limit)), indent=2))
    else:
        count = 0
        for count, letter in enumerate(islice(_all(source), limit), 1):  # noqa: B007
            print(_text(letter))
        print(f"{count:,} dead letters.")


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
