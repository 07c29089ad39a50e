"""The entropy of a population's edges. Each node counts a few edges to higher nodes, so memory is O(N)."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from optbench.compiled.arrays import Array
from optbench.compiled.decorators import inlined

_SLOT_COUNT = 12  # edges counted for each node; an edge without a free slot is rare, and is not counted


class EdgeFrequencies(NamedTuple):
    """The number of tours that contain each edge."""

    others: Array  # [node, slot]: the other end of an edge
    counts: Array  # [node, slot]: the number of tours that contain it
    entropy: Array  # an edge's contribution to the entropy, indexed by its count


def create_frequencies(n: int, tour_count: int) -> EdgeFrequencies:
    """Allocate zero counts for `n` nodes and `tour_count` tours."""
    others, counts = np.zeros((2, n, _SLOT_COUNT), np.int32)
    return EdgeFrequencies(others, counts, entr(np.arange(tour_count + 2) / max(tour_count, 1)))


@inlined
def update_edge_count(frequencies: EdgeFrequencies, node: int, other: int, change: int, should_apply: bool) -> float:
    """Return the change in entropy if the count of the edge node-other changes by `change` (1 or -1).

    The count itself is modified only if `should_apply`.
    """
    others = frequencies.others[node]
    counts = frequencies.counts[node]
    slot = -1
    for k in range(_SLOT_COUNT):
        if others[k] == other:
            slot = k
            break
        slot = k if slot < 0 and counts[k] == 0 else slot
    count = counts[slot] if slot >= 0 else 0
    if count + change < 0:
        return -frequencies.entropy[1]
    if should_apply and slot >= 0:
        others[slot] = other
        counts[slot] = count + change
    return frequencies.entropy[count + change] - frequencies.entropy[count]
