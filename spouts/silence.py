"""A broker accepts a subscription that nothing matches, so only the silence shows a slip in it."""

from math import inf

from topology.api.context import Context

PATIENCE_SECONDS = 10.0


class Silence:
    """It speaks once, and only for the first task, since the others would say the same."""

    def __init__(self, context: Context, advice: str) -> None:
        self._context = context
        self._advice = advice
        self._is_over = context.task_index > 0
        self._since = inf

    def end(self) -> None:
        self._is_over = True

    def check(self, is_listening: bool) -> None:
        if self._is_over:
            return
        now = self._context.clock()
        self._since = min(self._since, now) if is_listening else inf
        if now - self._since >= PATIENCE_SECONDS:
            self.end()
            self._context.log.warning(
                "no message has come in its first %g s. %s", PATIENCE_SECONDS, self._advice
            )
