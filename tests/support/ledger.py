"""Judges a run by its numbered messages."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class Verdict:
    lost: list
    repeated: list
    invented: list
    reordered: int
    """How many first arrivals came after a higher number."""

    def __repr__(self):
        counts = (f"{name} {len(it)} {it[:5]}" for name, it in vars(self).items() if name != "reordered")
        return f"{', '.join(counts)}, reordered {self.reordered}"


def judge(sent, arrived, dead=()):
    """A dead letter is not a loss. Pass only those that the test expects."""
    sent, times = set(sent), Counter(arrived)
    return Verdict(
        lost=sorted(sent - times.keys() - set(dead)),
        repeated=sorted(number for number, count in times.items() if count > 1),
        invented=sorted(times.keys() - sent),
        reordered=sum(later < earlier for earlier, later in pairwise(times)),
    )
