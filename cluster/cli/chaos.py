"""The `chaos` verb."""

import random
import time
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, NamedTuple

import typer

from cluster.cli.following import View, await_view, is_over
from cluster.cli.options import Name
from cluster.client import Client

_LONGEST_PAUSE = 8.0


class Blow(NamedTuple):
    delay: float
    target: float
    """From 0 to 1, since the number of workers can change."""
    pause: float | None


def schedule(seed: int, interval: float, pauses: float) -> Iterator[Blow]:
    dice = random.Random(seed)
    while True:
        delay, target, pause = (
            dice.uniform(0.5, 1.5) * interval,
            dice.random(),
            dice.uniform(0.5, _LONGEST_PAUSE),
        )
        yield Blow(delay, target, round(pause, 1) if dice.random() < pauses else None)


def _is_whole(view: View) -> bool:
    return bool(view["workers"]) and all(worker["pid"] for worker in view["workers"])


def chaos(
    name: Name,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same schedule.")] = None,
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="How many blows.")] = 10,
    interval: Annotated[float, typer.Option(min=0, help="Mean seconds between blows.")] = 3.0,
    pauses: Annotated[float, typer.Option(min=0, max=1, help="The share that pause instead of kill.")] = 0.25,
) -> None:
    """Kill and pause a topology's workers, on a seeded schedule."""
    client = Client()
    client.get("topologies", name)
    seed = random.randrange(1 << 32) if seed is None else seed
    print(f"Seed {seed}.", flush=True)
    for blow in islice(schedule(seed, interval, pauses), count):
        time.sleep(blow.delay)
        view = await_view(client, name, lambda view: is_over(view) or _is_whole(view))
        if is_over(view):
            print(f"Topology {name!r} is {view['state']}.")
            return
        index = int(blow.target * len(view["workers"]))
        client.post("topologies", name, "workers", str(index), "disturb", pause=blow.pause)
        print(
            f"Killed worker {index}." if blow.pause is None else f"Paused worker {index} for {blow.pause} s.",
            flush=True,
        )
