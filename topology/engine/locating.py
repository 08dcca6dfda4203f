"""Gives a spout's messages their identities, from what the spout says of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from topology.api.checks import overrides
from topology.api.components import Places, Spout
from topology.api.errors import BadSetting
from topology.engine.cargo import Messages, Sender
from topology.engine.handed_back import HandedBack
from topology.engine.herald import Lanes
from topology.engine.identity import Identities, LaneKind, digest, identify, kind_of, lane_of, spans_of
from topology.engine.origin import Origin
from topology.engine.table import Ints, Table


class Locator:
    def __init__(
        self, spout: Spout, component: str, origin: Origin, names: dict[int, str], clock: Callable[[], float]
    ) -> None:
        """Adds each lane that it meets to `names`."""
        self._spout = spout
        self._component = component
        self._origin = origin
        self._names = names
        self.handed_back = HandedBack(origin, clock)
        self._lanes: dict[str, int] = {}

    def admit(self, table: Table, sender: Sender, ids: Any, failures: Ints | None) -> Messages:
        identities = self._locate(ids, table)
        table = replace(table, identities=identities)
        replays = self.handed_back.recognise(table, ids)
        self._require_rising(np.delete(identities, list(replays), axis=1) if replays else identities)
        for row, first in replays.items():
            identities[:, row] = first.table.identities[:, 0]
        messages = self._origin.admit(table, sender, ids, failures)
        self.handed_back.take_over(messages, replays)
        return messages

    def _locate(self, ids: Sequence[Any] | None, table: Table) -> Identities:
        """For the next messages that the origin admits."""
        spout, kind = self._spout, type(self._spout)
        if ids is not None and (places := kind.locate_many(spout, ids)) is not None:
            return self._from_places(places)
        identities = self._origin.own_identities(len(table))
        if ids is not None and overrides(spout, Spout, "locate"):
            for row, id in enumerate(ids):
                if id is not None and (place := kind.locate(spout, id)) is not None:
                    identities[:, row] = self._from_place(place, int(identities[1, row]), table.stream.name)
        return identities

    def _require_rising(self, identities: Identities) -> None:
        """A number that came again would be taken for a replay, and its message dropped."""
        if not identities.size:
            return
        stops = self._origin.frontier.stops
        for lane, (low, _) in spans_of(identities).items():
            if low < stops.get(lane, low):
                raise BadSetting(
                    f"it located a message at {low} of {self._names[lane]!r}, after {stops[lane] - 1}. "
                    "The numbers in a lane must rise."
                )
        keys = np.sort(identities[2][identities[0] & 3 == LaneKind.LASTING])
        if (keys[1:] == keys[:-1]).any():
            raise BadSetting("it located two messages at the same number of a lane.")

    def lanes(self, is_behind: bool, is_held_up: bool) -> Lanes:
        """`is_behind` stands in for the backlogs of a spout that does not know them."""
        used = self._origin.frontier.stops
        if (backlogs := type(self._spout).backlogs(self._spout)) is None:
            # One that has emitted nothing yet holds event time back like any other, until it is quiet.
            waiting = dict.fromkeys(used or [self._origin.own_lane], is_behind)
        else:
            waiting = {lane: any(backlogs.values()) for lane in used if kind_of(lane) is not LaneKind.LASTING}
            waiting |= {self._lane(name): has_backlog for name, has_backlog in backlogs.items()}
        return {lane: inf if waits or is_held_up else 0.0 for lane, waits in waiting.items()}

    def _from_places(self, places: Places) -> Identities:
        lanes = np.array(list(map(self._lane, places.lanes)), np.int64)
        return identify(lanes[np.asarray(places.indexes)], places.numbers)

    def _from_place(self, place: tuple[str, int] | str, serial: int, stream: str) -> tuple[int, int, int]:
        match place:
            case str():
                return self._origin.named_lane, serial, digest(self._component, stream, place)
            case (str(name), int() | np.integer() as number):
                return self._lane(name), int(number), digest(self._component, name, int(number))
        raise BadSetting(f'its locate returned {place!r}. It needs ("lane", number), an id as text, or None.')

    def _lane(self, name: str) -> int:
        if name not in self._lanes:
            self._lanes[name] = lane = lane_of(LaneKind.LASTING, self._component, name)
            self._names[lane] = name
        return self._lanes[name]
