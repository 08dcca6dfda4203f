"""The slots that a pool brings itself, wherever `--on` puts them."""

import os
from collections.abc import Iterable
from typing import Protocol


class Fleet(Protocol):
    slots: int
    """The pool is ready once its hosts offer this many."""

    def start(self, url: str, token: str) -> None:
        """Called once the API answers at `url`, which is on loopback."""

    def keep_running(self) -> None:
        """Called a few times a second."""

    def stop(self) -> None:
        """Returns once its topologies have drained and its workers are gone."""


def values_of(variables: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in variables if name in os.environ}
