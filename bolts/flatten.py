"""For steps that make any number of rows from one."""

from collections.abc import Sequence
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np


def flatten(groups: Sequence[Sequence[Any]]) -> tuple[list[Any], Any]:
    """The groups' items, and a NumPy array that gives each item's group."""
    sizes = np.fromiter(map(len, groups), np.intp, len(groups))
    return reduce(iadd, groups, []), np.arange(len(groups)).repeat(sizes)
