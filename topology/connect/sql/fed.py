"""Which columns an upsert of dicts may clear."""

from collections.abc import Iterable

from topology.api.context import EXPENDABLE, Context

_PREFIX = f"{EXPENDABLE}fed-1/"


class FedColumns:
    """Those that some dict has named. The others may hold what someone else stored.

    They are saved before their first row is written, so that a crash changes no result.
    """

    def __init__(self, context: Context) -> None:
        self._positions = context.positions
        self._names = {key.removeprefix(_PREFIX) for key in self._positions.load() if key.startswith(_PREFIX)}

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def add(self, names: Iterable[str]) -> None:
        if new := set(names) - self._names:
            self._positions.save({_PREFIX + name: True for name in new})
            self._names |= new
