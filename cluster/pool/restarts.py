"""When a worker that has died starts again, and when its deaths amount to a crash loop. No I/O."""

import signal

from cluster.pool.job import Member
from cluster.wire.control import Sighting

CRASH_LOOP = 3
"""This many deaths in a row, each soon after a start."""
_STEADY_SECONDS = 60.0
_LONGEST_BACK_OFF = 30.0
_LONGEST_BACK_OFF_IN_A_SEARCH = 2.0
# Short enough that the flow is back within 2 s of any kill.
_LONGEST_CYCLE_OF_KILLS = 1.0
_ENDED_FROM_OUTSIDE = (0, -signal.SIGTERM, -signal.SIGKILL)


def count_death(member: Member, death: Sighting | None, now: float) -> float:
    """Returns the seconds until its next start. `death` is None if its host was lost."""
    lived = now - member.start_at
    if lived > _STEADY_SECONDS:
        member.crashes = 0
    if death is None or death.ended_by_host:
        return 0
    member.crashes += 1
    if death.exit_code in _ENDED_FROM_OUTSIDE:
        # An operator's kill looks just like the kernel's for want of memory. So the first few cost
        # nothing, and the time that the worker lived counts towards the wait.
        cycle = min(_doubling(member.crashes - CRASH_LOOP), _LONGEST_CYCLE_OF_KILLS)
        wait = round(max(cycle - lived, 0), 1)
    else:
        wait = min(_doubling(member.crashes - 1), _LONGEST_BACK_OFF)
    # Finding the message that kills a worker takes many deaths, and the flow waits for them all.
    return min(wait, _LONGEST_BACK_OFF_IN_A_SEARCH) if death.died_in_a_call else wait


def is_in_a_crash_loop(member: Member, now: float) -> bool:
    return member.crashes >= CRASH_LOOP and now - member.start_at <= _STEADY_SECONDS


def _doubling(step: int) -> float:
    return 0.25 * 2.0 ** min(step, 20) if step > 0 else 0
