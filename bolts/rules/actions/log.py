"""The action `log`, whose lines `topology logs` shows."""

from collections.abc import Hashable, Sequence

from bolts.rules.actions.action import Action, Dot
from bolts.sinks.publishing import Message, Stage
from topology.api.context import Context


class _Logger:
    def prepare(self, context: Context) -> None:
        self._log = context.log

    def send(self, messages: Sequence[Message]) -> None:
        for message in messages:
            # On one line, so that a message cannot pass for another entry.
            text = "\\n".join(message.body.decode().splitlines())
            self._log.info("result of %s: %s", message.address, text)
            message.stage = Stage.CONFIRMED

    def tick(self) -> None:
        pass

    def cleanup(self) -> None:
        pass


class Log(Action):
    @property
    def destination(self) -> Hashable:
        return "log"

    def sink(self) -> _Logger:
        return _Logger()

    def message(self, dot: Dot) -> Message:
        return Message(self.body(dot), self.rule)
