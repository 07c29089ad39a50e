"""A chain of edge exchanges, in Lin and Kernighan's notation.

A step removes the edges t1-t2, t3-t4 and t5-t6, and adds t2-t3 and t4-t5; g0 to g4 are the cumulative gains. The edge
t6-t1 closes the tour, and computing the closed length counts as one evaluation. If no closed tour is shorter, the step
with the highest gain before closing is applied, and the next step starts by removing t1-t6.

With asymmetric distances, the chain runs backwards and only swaps two segments, so every edge leads from an even t to
an odd t.
"""

import math
from typing import NamedTuple

from optbench.algorithms.lin_kernighan.tour import (
    LkTour,
    compute_edge_cost,
    count_steps,
    enqueue_endpoints,
    get_adjacent,
    get_candidate,
    reverse_path,
    undo_reversals,
)
from optbench.compiled.decorators import inlined

# The kinds of step. `_find_best_step` relies on their order.
_ONE_TWO_OPT = 0  # t4 precedes t3: one 2-opt move
_TWO_TWO_OPTS = 1  # t4 precedes t3: two 2-opt moves
_SWAP_SEGMENTS = 2  # t4 follows t3: two segments are swapped
_REVERSE_SEGMENTS = 3  # t4 follows t3: two segments are each reversed
_NO_STEP = 4

_MIN_GAIN = 0.5  # distances are integers
_MAX_TENTATIVE_REVERSAL = 3000  # cities; a longer segment is reversed only if that is certain to improve the tour


class ChainStep(NamedTuple):
    """One step of a chain."""

    kind: int
    t3: int
    t4: int
    t5: int
    t6: int
    gain: float  # cumulative, before the closing edge t6-t1 is added


@inlined
def try_chain(tour: LkTour, t1: int, direction: int, depth: int) -> bool:
    """Run the chain that starts by removing the edge from `t1` in `direction`, for at most `depth` steps.

    Return whether the tour was improved. If not, the chain is undone.
    """
    t2 = get_adjacent(tour, t1, direction)
    reversal_count = tour.state.reversal_count
    gain = compute_edge_cost(tour, t2, t1)
    tour.state.chain_id += 1
    for level in range(depth):
        step = _find_best_step(tour, t1, t2, gain)
        closed_gain = step.gain - compute_edge_cost(tour, step.t6, t1)
        if step.kind == _NO_STEP or (closed_gain < _MIN_GAIN and level == depth - 1):
            break
        _apply_step(tour, t1, t2, step)
        if closed_gain >= _MIN_GAIN:
            tour.state.length -= round(closed_gain)
            enqueue_endpoints(tour, reversal_count)
            return True
        tour.last_chain_ids[step.t3] = tour.last_chain_ids[step.t5] = tour.state.chain_id
        t2 = step.t6
        gain = step.gain
    undo_reversals(tour, reversal_count)
    return False


@inlined
def _find_best_step(tour: LkTour, t1: int, t2: int, g0: float) -> ChainStep:
    """Return the first step that shortens the closed tour, or else the step with the highest gain before closing."""
    costs = tour.candidates.costs
    counter = tour.space.counter
    direction = 1 if get_adjacent(tour, t1, 1) == t2 else -1
    is_symmetric = tour.space.cities.symmetric
    best = ChainStep(_NO_STEP, t1, t1, t1, t1, -math.inf)
    for j in range(costs.shape[1]):
        t3 = get_candidate(tour, t2, j)
        g1 = g0 - costs[t2, j]
        if g1 <= 0:
            break
        t3_offset = count_steps(tour, t2, t3, direction)
        if t3_offset == 1 or t3 == t1:
            continue
        for is_after in range(0 if is_symmetric else 1, 2):
            t4 = get_adjacent(tour, t3, direction if is_after else -direction)
            g2 = g1 + compute_edge_cost(tour, t4, t3)
            if not is_after and counter.count_evaluation() and g2 - compute_edge_cost(tour, t4, t1) >= _MIN_GAIN:
                return ChainStep(_ONE_TWO_OPT, t3, t4, t4, t4, g2)
            for k in range(costs.shape[1]):
                t5 = get_candidate(tour, t4, k)
                g3 = g2 - costs[t4, k]
                if g3 <= 0:
                    break
                t5_offset = count_steps(tour, t2, t5, direction)
                is_inside = t5_offset < t3_offset  # t5 lies between t2 and t3
                if t5 in (t1, t3) or (is_after and not is_inside) or (not is_after and t5_offset == t3_offset - 2):
                    continue
                # If t4 precedes t3: two 2-opt moves. Otherwise: the swap, and if symmetric the reversal too.
                first_kind = _TWO_TWO_OPTS + is_after
                end_kind = _SWAP_SEGMENTS + is_after + (is_after and is_symmetric)
                for kind in range(first_kind, end_kind):
                    if (kind == _REVERSE_SEGMENTS and t5 == t2) or not counter.count_evaluation():
                        continue
                    t6 = get_adjacent(tour, t5, direction if is_inside and kind != _REVERSE_SEGMENTS else -direction)
                    g4 = g3 + compute_edge_cost(tour, t6, t5)
                    if g4 - compute_edge_cost(tour, t6, t1) >= _MIN_GAIN:
                        return ChainStep(kind, t3, t4, t5, t6, g4)
                    if g4 > best.gain and _can_extend_chain(tour, t5, t6, t3_offset, t5_offset):
                        best = ChainStep(kind, t3, t4, t5, t6, g4)
    return best


@inlined
def _can_extend_chain(tour: LkTour, t5: int, t6: int, t3_offset: int, t5_offset: int) -> bool:
    """Return whether the reversals are short, and t5-t6 cannot be an edge that this chain added."""
    n = len(tour.x)
    chain_id = tour.state.chain_id
    is_short = (
        min(t3_offset, n - t3_offset) < _MAX_TENTATIVE_REVERSAL
        and min(t5_offset, n - t5_offset) < _MAX_TENTATIVE_REVERSAL
    )
    return is_short and tour.last_chain_ids[t5] != chain_id and tour.last_chain_ids[t6] != chain_id


@inlined
def _apply_step(tour: LkTour, t1: int, t2: int, step: ChainStep) -> None:
    """Apply `step` as a sequence of reversals."""
    kind, t3, t4, t5, t6, _ = step
    if kind == _SWAP_SEGMENTS:  # t1 t2..t5 t6..t3 t4  becomes  t1 t6..t3 t2..t5 t4
        reverse_path(tour, t1, t2, t3)
        reverse_path(tour, t1, t3, t6)
        reverse_path(tour, t3, t5, t2)
    elif kind == _REVERSE_SEGMENTS:  # t1 t2..t6 t5..t3 t4  becomes  t1 t6..t2 t3..t5 t4
        reverse_path(tour, t1, t2, t6)
        reverse_path(tour, t2, t5, t3)
    else:  # t1 t2..t4 t3  becomes  t1 t4..t2 t3
        reverse_path(tour, t1, t2, t4)
        if kind == _TWO_TWO_OPTS:
            reverse_path(tour, t1, t4, t6)
