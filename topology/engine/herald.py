"""Tells the tasks that remember how far this task's messages are finished, and what may yet come."""

from collections.abc import Callable
from math import inf

from topology.engine.frontier import Frontier
from topology.engine.host import Host
from topology.engine.messages import Ending, Finished, Outlook, Traffic

_OUTLOOK_SECONDS = 0.25
# A lone message's news leaves at once. Under load it waits for company.
_NEWS_SECONDS = 0.005

Lanes = dict[int, float] | None
"""Each open lane's delay, apart from that of the task's own unfinished messages."""


class Herald:
    def __init__(self, host: Host, task: int, frontier: Frontier) -> None:
        self.names: dict[int, str] = {}
        self._host = host
        self._task = task
        self._frontier = frontier
        topology = host.topology
        audience = topology.remembering.audience[topology.tasks[task].name]
        self._audience = sorted(id for name in audience for id in topology.task_ids[name])
        self._ending = Ending.OPEN
        self._lanes_told = 0
        self._outlook_at = self._news_at = -inf

    def repeat(self) -> None:
        """One of the audience may have lost all that it was told."""
        self._outlook_at = -inf

    def step(self, lanes: Callable[[], Lanes], ending: Ending) -> float:
        now, frontier = self._host.clock(), self._frontier
        # A new lane's tuples must not be released before it is known to be open.
        if now >= self._outlook_at or ending is not self._ending or len(frontier.finished) > self._lanes_told:
            self._lanes_told = len(frontier.finished)
            delays = {} if ending is Ending.EXHAUSTED else lanes()
            if delays is not None:
                delays = dict.fromkeys(frontier.unfinished_lanes, 0.0) | delays
                delays = {lane: delay + frontier.delay(now) for lane, delay in delays.items()}
            frontier.drain_news()
            self._send(Outlook(self._task, dict(frontier.finished), delays, dict(self.names), ending))
            self._ending, self._outlook_at = ending, inf if ending else now + _OUTLOOK_SECONDS
        elif frontier.has_news and now >= self._news_at:
            self._send(Finished(self._task, frontier.drain_news()))
            self._news_at = now + _NEWS_SECONDS
        return min(self._outlook_at, self._news_at if frontier.has_news else inf)

    def _send(self, message: Traffic) -> None:
        for task in self._audience:
            self._host.send(task, message)
