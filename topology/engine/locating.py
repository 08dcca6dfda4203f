"""Gives a spout's messages their identities, from what the spout says of them."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from topology.api.checks import overrides
from topology.api.components import Places, Spout
from topology.api.errors import BadSetting
from topology.engine.cargo import Messages, Sender
from topology.engine.herald import Lanes
from topology.engine.identity import Identities, LaneKind, digest, identify, kind_of, lane_of, spans_of
from topology.engine.origin import Origin
from topology.engine.table import Ints, Table

# A spout that does its own replays never says that it has given one up.
_REPLAY_SECONDS = 30.0
_GIVEN_UP_IDS = 100_000


class Locator:
    def __init__(
        self, spout: Spout, component: str, origin: Origin, names: dict[int, str], clock: Callable[[], float]
    ) -> None:
        """Adds each lane that it meets to `names`."""
        self._spout = spout
        self._component = component
        self._origin = origin
        self._names = names
        self._clock = clock
        self._lanes: dict[str, int] = {}
        self._awaited: OrderedDict[Any, tuple[Messages, float]] = OrderedDict()
        self._given_up: OrderedDict[Any, None] = OrderedDict()

    def admit(self, table: Table, sender: Sender, ids: Any, failures: Ints | None) -> Messages:
        identities = self._locate(ids, len(table))
        replays = self._recognise(table, ids, identities) if self._awaited or self._given_up else {}
        self._require_rising(np.delete(identities, list(replays), axis=1) if replays else identities)
        messages = self._origin.admit(replace(table, identities=identities), sender, ids, failures)
        if replays:
            # They stand in for their first attempts, which have held the frontier back meanwhile.
            self._origin.frontier.finish(messages.serials[list(replays)])
            messages.serials[list(replays)] = list(replays.values())
        return messages

    def await_replays(self, messages: Messages) -> None:
        """The spout was told of their failure. If it emits them again, they keep their identities."""
        for row, id in enumerate(messages.ids):
            if id is not None:
                self._give_up(id)
                self._given_up.pop(id, None)
                self._awaited[id] = messages.take(slice(row, row + 1)), self._clock() + _REPLAY_SECONDS

    def stop_waiting(self, for_all: bool) -> float:
        """Returns when to be called again."""
        while self._awaited:
            id, (_, until) = next(iter(self._awaited.items()))
            if not for_all and self._clock() < until:
                return until
            self._give_up(id)
        return inf

    def _give_up(self, id: Any) -> None:
        if id in self._awaited:
            self._origin.frontier.finish(self._awaited.pop(id)[0].serials)
            self._given_up[id] = None
            if len(self._given_up) > _GIVEN_UP_IDS:
                self._given_up.popitem(last=False)

    def _recognise(self, table: Table, ids: Any, identities: Identities) -> dict[int, int]:
        """Gives the spout's own replays their identities. Returns the serials that they had, by row."""
        serials, own = {}, self._origin.own_identities(len(table))
        for row, id in enumerate(() if ids is None else ids):
            first, _ = self._awaited.get(id, (None, 0))
            if first and repr(first.table.tuple_at(0)) == repr(table.tuple_at(row)):
                identities[:, row], serials[row] = first.table.identities[:, 0], int(first.serials[0])
                del self._awaited[id]
            elif first or id in self._given_up:
                identities[:, row] = own[:, row]  # Its place may count as finished, so it goes as a new one.
        return serials

    def _locate(self, ids: Sequence[Any] | None, count: int) -> Identities:
        """For the next `count` messages that the origin admits."""
        spout, kind = self._spout, type(self._spout)
        if ids is not None and (places := kind.locate_many(spout, ids)) is not None:
            return self._from_places(places)
        identities = self._origin.own_identities(count)
        if ids is not None and overrides(spout, Spout, "locate"):
            for row, id in enumerate(ids):
                if id is not None and (place := kind.locate(spout, id)) is not None:
                    identities[:, row] = self._from_place(place, int(identities[1, row]))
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

    def _from_place(self, place: tuple[str, int] | str, serial: int) -> tuple[int, int, int]:
        match place:
            case str():
                return self._origin.named_lane, serial, digest(self._component, place)
            case (str(name), int() | np.integer() as number):
                return self._lane(name), int(number), digest(self._component, name, int(number))
        raise BadSetting(f'its locate returned {place!r}. It needs ("lane", number), an id as text, or None.')

    def _lane(self, name: str) -> int:
        if name not in self._lanes:
            self._lanes[name] = lane = lane_of(LaneKind.LASTING, self._component, name)
            self._names[lane] = name
        return self._lanes[name]
