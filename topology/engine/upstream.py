"""What a task that remembers has been told by the tasks whose messages reach it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from math import inf

from topology.api.components import Spout
from topology.api.errors import BadSetting
from topology.api.graph import Topology
from topology.api.tuples import Stream
from topology.engine.identity import digest
from topology.engine.messages import Ending, Finished, Outlook

# A longer gap between two outlooks is a pause of one of the tasks, and says nothing of the source.
_LONGEST_GAP = 1.0


@dataclass(slots=True)
class _Sender:
    component: str
    salts: list[int]
    """Of the input streams that its messages come by."""
    is_source: bool
    """A spout or a keeper, without whose word nothing can be concluded."""
    finished: dict[int, int] = field(default_factory=dict)
    delays: dict[int, float] | None = None
    ending: Ending = Ending.OPEN
    heard_at: float = inf


def salt_of(stream: Stream) -> int:
    """A channel is one lane of one input stream. Its id is the lane's, XOR this."""
    return digest(stream.source, stream.name)


class Upstream:
    def __init__(self, topology: Topology, component: str, finished: dict[int, int]) -> None:
        """Keeps `finished` current."""
        self.finished = finished
        self.names: dict[int, str] = {}
        self._senders: dict[int, _Sender] = {}
        self._quiet: dict[int, float] = {}
        remembering = topology.remembering
        for each in topology.nodes[component].inputs:
            for name in remembering.origins(each.source):
                is_source = name in remembering.keepers or isinstance(topology.nodes[name].component, Spout)
                for task in topology.task_ids[name]:
                    sender = self._senders.setdefault(task, _Sender(name, [], is_source))
                    sender.salts.append(salt_of(topology.stream_of(each)))

    @property
    def ending(self) -> Ending:
        return min(it.ending for it in self._senders.values() if it.is_source)

    @property
    def delays(self) -> dict[int, float] | None:
        """By open lane, once every source has said."""
        if any(it.is_source and it.delays is None for it in self._senders.values()):
            return None
        return {lane: delay for it in self._senders.values() for lane, delay in (it.delays or {}).items()}

    def has_finished_since(self, lane: int, moment: float) -> bool:
        """Whether all of the lane that had begun by then is finished, as far as time can tell.

        This is for a lane whose source has been restarted, and so has no numbers to report for it.
        """
        if lane in self.finished or (delays := self.delays) is None:
            return False
        heard_at = min(
            (it.heard_at for it in self._senders.values() if it.is_source and not it.ending), default=-inf
        )
        return heard_at - delays.get(lane, max(delays.values(), default=0.0)) > moment + _LONGEST_GAP

    def hear(self, news: Finished | Outlook, now: float) -> None:
        sender = self._senders[news.sender]
        numbers = news.numbers if isinstance(news, Finished) else news.finished
        if any(lane in self.finished and lane not in sender.finished for lane in numbers):
            raise BadSetting(
                f"two tasks of {sender.component!r} located messages in the same lane, so one's would pass "
                "for replays of the other's. Give each its own, such as by context.task_index in its name."
            )
        sender.finished.update(numbers)
        self.finished.update(numbers)
        if isinstance(news, Outlook):
            self.names.update(news.names)
            gap = min(max(now - sender.heard_at, 0), _LONGEST_GAP)
            for channel in _channels(sender).keys() - _channels(sender, news.delays).keys():
                self._quiet.pop(channel, None)
            sender.delays, sender.ending, sender.heard_at = news.delays, news.ending, now
            for channel, delay in _channels(sender).items():
                self._quiet[channel] = self._quiet.get(channel, 0) + gap if delay < inf else 0.0

    def forget(self, lost: frozenset[int]) -> None:
        for task in lost & self._senders.keys():
            sender = self._senders[task]
            for lane in sender.finished:
                self.finished.pop(lane, None)
            for channel in _channels(sender):
                self._quiet.pop(channel, None)
            self._senders[task] = _Sender(sender.component, sender.salts, sender.is_source)

    def stir(self, channel: int) -> None:
        if channel in self._quiet:
            self._quiet[channel] = 0.0

    def quiet(self, busy: Collection[int]) -> dict[int, float] | None:
        """By channel. `busy` has those whose tuples this task holds."""
        if self.delays is None:
            return None
        delays = {channel: delay for it in self._senders.values() for channel, delay in _channels(it).items()}
        quiet = {channel: max(self._quiet[channel] - delay, 0.0) for channel, delay in delays.items()}
        return quiet | dict.fromkeys(busy, 0.0)


def _channels(sender: _Sender, delays: dict[int, float] | None = None) -> dict[int, float]:
    lanes = (sender.delays if delays is None else delays) or {}
    return {lane ^ salt: delay for lane, delay in lanes.items() for salt in sender.salts}
