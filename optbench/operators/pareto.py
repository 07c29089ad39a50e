"""Ranking by several objectives, as in NSGA-II (Deb et al., 2002): non-dominated fronts, then crowding distance.

The result is one number for each row, lower being better, so that selection works as it does for one objective.
"""

import math
from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import inlined, outlined
from optbench.compiled.numerics import sort_indices
from optbench.compiled.rng import draw_index
from optbench.core.reference import INFEASIBLE
from optbench.spaces.box.variables import has_x0
from optbench.spaces.pareto.space import ParetoBox


class ParetoRanks(NamedTuple):
    """The objective values of a set of rows, with their fronts and crowding distances."""

    y: Array  # the objective values of each row; infinite until it is evaluated
    front: Array
    crowding: Array
    order: Array  # scratch: the rows, sorted by one objective
    previous: Array  # scratch: for each row, the preceding row of its front, or -1
    first: Array  # scratch: the first row of each front
    last: Array  # scratch: the last row of each front


def create_ranks(row_count: int, objective_count: int) -> ParetoRanks:
    """Return the ranking state for `row_count` unevaluated rows."""
    front, *scratch = np.zeros((5, row_count), np.int64)
    return ParetoRanks(np.full((row_count, objective_count), math.inf), front, np.zeros(row_count), *scratch)


@inlined
def evaluate_row(ranks: ParetoRanks, row: int, box: ParetoBox, x: Array) -> None:
    """Evaluate `x` into `ranks.y[row]`.

    An infeasible point gets its encoded violation as every value, which gives Deb's constrained dominance.
    """
    first_value = box.evaluate(x)
    for m, value in enumerate(box.objective.values):
        ranks.y[row, m] = value if first_value < INFEASIBLE else first_value


@inlined
def evaluate_rows(ranks: ParetoRanks, rows: Array, box: ParetoBox, x: Array) -> None:
    """Prefetch and then evaluate the given `rows` of `x`."""
    for row in rows:
        box.prefetch_point(x[row])
    for row in rows:
        evaluate_row(ranks, row, box, x[row])


@inlined
def is_dominating(a: Array, b: Array) -> bool:
    """Return whether `a` is no worse than `b` in every objective, and better in at least one."""
    no_worse = True
    better = False
    for m in range(len(a)):
        no_worse &= a[m] <= b[m]
        better |= a[m] < b[m]
    return no_worse & better


@outlined
def rank_rows(ranks: ParetoRanks, scores: Array) -> None:
    """Fill `scores` with the index of each row's front, plus a crowding penalty of at most 1/2."""
    front_count = _sort_into_fronts(ranks)
    for row in range(len(scores)):
        ranks.crowding[row] = 0.0
    for m in range(ranks.y.shape[1]):
        if m > 0:
            sort_indices(ranks.y[:, m], ranks.order)
        _add_crowding_distances(ranks, ranks.y[:, m], front_count)
    for row in range(len(scores)):
        scores[row] = ranks.front[row] + 1 / (2 + ranks.crowding[row])


@inlined
def _sort_into_fronts(ranks: ParetoRanks) -> int:
    """Assign each row to a front, and return the number of fronts. Leaves `order` in lexicographic order.

    In that order only earlier rows can dominate a row, so a binary search finds its front (Zhang et al., 2015).
    """
    y = ranks.y
    order = ranks.order
    front_count = 0
    sort_indices(y[:, 0], order)
    for k in range(1, len(order)):  # break ties by insertion sort
        while k > 0 and _is_lexicographically_less(y[order[k]], y[order[k - 1]]):
            order[k], order[k - 1] = order[k - 1], order[k]
            k -= 1
    for row in order:
        low, high = 0, front_count
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if _is_dominated(ranks, row, middle) else (low, middle)
        ranks.front[row] = low
        ranks.previous[row] = ranks.last[low] if low < front_count else -1
        ranks.last[low] = row
        front_count = max(front_count, low + 1)
    return front_count


@inlined
def _is_lexicographically_less(a: Array, b: Array) -> bool:
    for m in range(len(a)):
        if a[m] != b[m]:
            return a[m] < b[m]
    return False


@inlined
def _is_dominated(ranks: ParetoRanks, row: int, front: int) -> bool:
    """Return whether a member of `front` dominates `row`."""
    member = ranks.last[front]
    while member >= 0:
        if is_dominating(ranks.y[member], ranks.y[row]):
            return True
        # With two objectives, the last member has the lowest second value, so no other needs testing.
        member = ranks.previous[member] if ranks.y.shape[1] > 2 else -1
    return False


@inlined
def _add_crowding_distances(ranks: ParetoRanks, values: Array, front_count: int) -> None:
    """Add one objective's contribution to the crowding distances. `ranks.order` must sort its `values`.

    Each row gets the normalised gaps to its neighbours in its front, and the extremes get infinity.
    """
    _, front, crowding, order, previous, first, last = ranks
    for f in range(front_count):
        last[f] = -1
    for row in order:
        f = front[row]
        first[f] = row if last[f] < 0 else first[f]
        previous[row] = last[f]
        last[f] = row
    for row in order:
        f = front[row]
        previous_row = previous[row]
        span = values[last[f]] - values[first[f]]
        if previous_row >= 0 and 0 < span < math.inf:
            crowding[row] += (values[row] - values[previous_row]) / span
            crowding[previous_row] += (values[row] - values[previous_row]) / span
    for f in range(front_count):
        crowding[first[f]] = crowding[last[f]] = math.inf


class ParetoPool(NamedTuple):
    """Storage for a population and as many offspring. `order` lists the rows of the population first, best first."""

    x: Array
    ranks: ParetoRanks
    scores: Array
    order: Array


def create_pool(box: ParetoBox, size: int, rng: Rng) -> ParetoPool:
    """Return a pool of unevaluated random points for a population of `size`. The first is `x0`, if there is one."""
    x = rng.uniform(box.variables.lower, box.variables.upper, (2 * size, len(box.best)))
    if has_x0(box.variables):
        x[0] = box.variables.x0
    ranks = create_ranks(2 * size, len(box.objective.values))
    return ParetoPool(x, ranks, np.zeros(2 * size), np.arange(2 * size))


@inlined
def select_survivors(pool: ParetoPool) -> None:
    """Rank all rows, and sort `order` so that the better half forms the population."""
    rank_rows(pool.ranks, pool.scores)
    sort_indices(pool.scores, pool.order)


@inlined
def select_parent(pool: ParetoPool, rng: Rng) -> int:
    """Return the row that wins a binary tournament within the population."""
    size = len(pool.order) // 2
    return pool.order[min(draw_index(size, rng), draw_index(size, rng))]
