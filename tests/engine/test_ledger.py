from random import Random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from topology.engine.ledger import SEGMENT_SIZE, Ledger, divide, owners_of


class Names(list):
    bytes = property(lambda self: 1000 * len(self))

    def take(self, rows):
        return Names(np.array(self)[rows].tolist())


def names(found):
    return sorted(name for cargo, rows in found for name in cargo.take(rows))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 20), min_size=1, max_size=4), st.integers())
def test_a_tree_is_done_exactly_when_its_last_tuple_is(sizes, seed):
    dice, random = Random(seed), np.random.default_rng(0)
    ledger, live, count = Ledger(5, random), [], 0
    for size in sizes:
        live += zip(range(count, count + size), *ledger.open(Names(range(count, count + size))), strict=True)
        count += size
    while live:
        dice.shuffle(live)
        cut = dice.randint(1, len(live))
        (trees, roots, edges), live = map(np.array, zip(*live[:cut], strict=True)), live[cut:]
        parents = np.array([at for at in range(cut) for _ in range(dice.choice([0, 0, 1, 2]))], np.int64)
        shares, childless = divide(edges, parents, random)
        live += zip(trees[parents], roots[parents], shares, strict=True)
        done = names(ledger.settle(roots[childless], edges[childless]))
        assert done == sorted(set(trees) - {tree for tree, _, _ in live})
        if dice.random() < 0.5:
            ledger.compact()
    assert (ledger.pending, ledger.bytes) == (0, 0)


def test_more_trees_than_a_segment_holds_keep_their_owner_and_cargo():
    ledger = Ledger(2047, np.random.default_rng(0))
    roots, edges = ledger.open(Names(range(SEGMENT_SIZE * 2 + 1)))
    assert [owner for owner, _ in owners_of(roots)] == [2047]
    assert names(ledger.settle(roots[::-1], edges[::-1])) == list(range(SEGMENT_SIZE * 2 + 1))


def test_reports_on_cancelled_trees_and_on_an_earlier_lifes_are_ignored():
    earlier, ledger = (Ledger(1, np.random.default_rng(seed)) for seed in (1, 2))
    stale = earlier.open(Names("ab"))
    roots, edges = ledger.open(Names("cd"))
    assert names(ledger.cancel(roots[[0, 0]])) == ["c"]
    assert ledger.settle(*stale) == ledger.cancel(roots[:1]) == []
    assert names(ledger.settle(roots, edges)) == ["d"]
