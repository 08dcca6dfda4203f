"""One connection to a far side, and the actions that share it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from math import inf

from bolts.rules.actions.action import Action, Sink
from bolts.rules.actions.outlet import Outlet
from topology.api.context import Context

_IDLE_SECONDS = 5.0
_RETRY_PAUSE_SECONDS = 0.1
_MOST_MESSAGES = 10_000


class Line:
    """One courier at a time gives it a turn. Whatever goes wrong is kept in its outlets, and tried again."""

    def __init__(self, context: Context, new_sink: Callable[[], Sink]) -> None:
        self.members: dict[Outlet, Action] = {}
        """Replaced whole by the bolt's thread. With none, the line closes."""
        self._context = context
        self._new_sink = new_sink
        self._sink: Sink | None = None
        self._quiet_until = 0.0
        self._turns = 0

    def turn(self) -> float:
        """Returns when the next is due."""
        if not (members := self.members):
            self.close()
            return inf
        clock = self._context.clock
        with ExitStack() as stack:
            own = [it for it in members if it.in_use.acquire(blocking=False)]
            for outlet in own:
                stack.callback(outlet.in_use.release)
            if chosen := self._choose([it for it in own if it.due() <= clock()]):
                self._send({outlet: members[outlet] for outlet in chosen})
            elif clock() >= self._quiet_until:
                self._tend([it for it in own if not it.is_sending])
            dues = [max(it.due(), self._quiet_until if it.trouble else 0) for it in own]
        # An outlet that is not ours yet is finishing a call on its earlier line.
        return min([*dues, clock() + (_IDLE_SECONDS if len(own) == len(members) else _RETRY_PAUSE_SECONDS)])

    def close(self) -> None:
        if sink := self._sink:
            self._sink = None
            self._clean_up(sink)

    def _choose(self, due: Sequence[Outlet]) -> Sequence[Outlet]:
        """Those in trouble go one at a time, since the cause may be in one action's own messages."""
        self._turns += 1
        healthy, troubled = [it for it in due if not it.trouble], [it for it in due if it.trouble]
        if troubled and self._context.clock() >= self._quiet_until and (self._turns % 2 or not healthy):
            return [min(troubled, key=lambda it: it.retry_at)]
        at = self._turns % (len(healthy) or 1)  # So that no action is always beyond `_MOST_MESSAGES`.
        return healthy[at:] + healthy[:at]

    def _send(self, members: dict[Outlet, Action]) -> None:
        loaded, messages, failure = [], [], None
        for outlet, action in members.items():
            try:
                messages += outlet.load(action)
                loaded.append(outlet)
            except Exception as error:
                outlet.note(error)
            if len(messages) >= _MOST_MESSAGES:
                break
        started = self._context.clock()
        try:
            if messages:
                self._connected().send(messages)
        except Exception as error:
            failure = error
            self._quiet_until = self._context.clock() + _RETRY_PAUSE_SECONDS
        for outlet in loaded:
            try:
                outlet.settle(self._context.clock() - started)
                outlet.note(failure if outlet.is_sending else None)
            except Exception as error:
                outlet.note(error)

    def _tend(self, idle: Sequence[Outlet]) -> None:
        """Connects before there is a result, so that status shows a wrong address, and keeps alive."""
        try:
            self._connected().tick()
        except Exception as error:
            self._quiet_until = self._context.clock() + _RETRY_PAUSE_SECONDS
            for outlet in idle:
                outlet.note(error)
        else:
            for outlet in idle:
                if not outlet.backlog.unfinished:
                    outlet.note(None)

    def _connected(self) -> Sink:
        if not self._sink:
            sink = self._new_sink()
            try:
                sink.prepare(self._context)
            except Exception:
                self._clean_up(sink)
                raise
            self._sink = sink
        return self._sink

    def _clean_up(self, sink: Sink) -> None:
        """A failure loses nothing, since a result stays in its backlog until its send is confirmed."""
        try:
            sink.cleanup()
        except Exception as error:
            self._context.log.warning("an action's connection did not close cleanly: %s", error)
