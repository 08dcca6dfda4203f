"""How many tuples a bolt takes in one turn."""

from topology.engine.task import TURN_ROWS

_LEAST_WHOLE = 256


class Pace:
    def __init__(self, least: int) -> None:
        self._least = self.rows = least
        """As many as fit in a turn's time."""
        self._fan_out = 1.0

    def limit(self, room: int, parcel_rows: int = 0) -> int:
        """Also no more than will fill that much room below.

        A large parcel of about that size is taken whole, since cutting it touches every value.
        """
        is_near = _LEAST_WHOLE <= self.rows <= 2 * parcel_rows <= 4 * self.rows
        rows = parcel_rows if is_near else self.rows
        return max(min(rows, int(room / self._fan_out)), 1)

    def note(self, executed: int, emitted: int, seconds: float, allowed_seconds: float) -> None:
        fitting = int(executed * allowed_seconds / max(seconds, 1e-6))
        # Halved at most, since one slow turn may only have waited for another thread.
        self.rows = max(min(fitting, self.rows * 4, TURN_ROWS), self.rows // 2, self._least)
        self._fan_out = (emitted + 0.25) / executed
