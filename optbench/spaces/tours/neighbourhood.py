"""The neighbourhood of a tour: 2-opt, Or-opt and swap moves, each of which joins a city to one of its neighbours."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import inlined, outlined
from optbench.compiled.rng import extract_index, hash_counter
from optbench.core.metrics import register_metrics
from optbench.core.neighbourhood import TABU_SLOTS
from optbench.core.space import Space
from optbench.spaces.tours.cities import Cities, compute_distance
from optbench.spaces.tours.dirty_ranges import (
    DirtyRanges,
    copy_dirty_ranges,
    create_dirty_ranges,
    mark_all_dirty,
    mark_move_dirty,
)
from optbench.spaces.tours.moves import (
    FLIP,
    REVERSE,
    SHIFT,
    SWAP,
    Edge,
    TourMove,
    apply_tour_move,
    get_city,
    get_exchanged_edges,
    wrap_position,
)

# The ways to join the city at position a to the one at position c, as (kind, i - a, j - c, segment length).
_JOINS = {
    "2-opt": [(REVERSE, 0, 0, 0), (REVERSE, -1, -1, 0)],
    "or-opt": [
        *((SHIFT, 0, 0, count) for count in (1, 2, 3)),
        *((SHIFT, 1 - count, -1, count) for count in (1, 2, 3)),
        *((FLIP, 0, -1, count) for count in (2, 3)),
        *((FLIP, 1 - count, 0, count) for count in (2, 3)),
    ],
    "swap": [(SWAP, 1, 0, 0), (SWAP, -1, 0, 0)],
}
_ROWS_PER_FAMILY = 10  # in `weighted_joins`: a multiple of the size of every family
# The ranges of random bits that choose a move.
_POSITION_BITS = (24, 29)
_NEIGHBOUR_BITS = (12, 12)
_JOIN_BITS = (0, 12)
_MAX_PROPOSALS = 32  # after these, the tour is assumed to be too short for any move to change it
_GOLDEN_MULTIPLIER = 40503  # 2^16 over the golden ratio, which spreads the higher bits of a hash


class TourSpace(Space, Protocol):
    """What the neighbourhoods need of `Tours`."""

    @property
    def cities(self) -> Cities: ...

    @property
    def greedy(self) -> bool: ...

    @property
    def positions(self) -> Array: ...


class TourNeighbourhood(NamedTuple):
    """Evaluates each move in O(1), from the edges that it exchanges."""

    space: TourSpace
    x: Array
    positions: Array  # the inverse permutation of `x`
    reversal_costs: Array  # asymmetric instances: how much longer the first k edges are backwards
    joins: Array
    weighted_joins: Array  # rows of `joins`, repeated so that each family of moves is equally likely
    dirty: DirtyRanges  # where `x` may differ from `space.best`

    def restart(self, rng: Rng) -> float:
        self.space.start(self.x, rng)
        for i, city in enumerate(self.x):
            self.positions[city] = i
        _update_reversal_costs(self)
        mark_all_dirty(self.dirty)
        return self.space.evaluate(self.x)

    def propose_move(self, bits: int) -> TourMove:
        for _ in range(_MAX_PROPOSALS):
            a = extract_index(bits, _POSITION_BITS, len(self.x))
            rank = extract_index(bits, _NEIGHBOUR_BITS, self.space.cities.neighbours.shape[1])
            join = self.weighted_joins[extract_index(bits, _JOIN_BITS, len(self.weighted_joins))]
            changes_tour, move = _create_joining_move(self, a, rank, join)
            if changes_tour:
                return move
            bits = hash_counter(bits)
        return TourMove(REVERSE, 0, 1, 0)  # reverses a single city, which changes nothing

    def count_moves(self) -> int:
        return self.space.cities.neighbours.size * len(self.joins)

    def get_move(self, index: int) -> tuple[bool, TourMove]:
        pair, join_index = divmod(index, len(self.joins))
        a, rank = divmod(pair, self.space.cities.neighbours.shape[1])
        return _create_joining_move(self, a, rank, self.joins[join_index])

    def evaluate_move(self, move: TourMove, current: float) -> float:
        if not self.space.counter.count_evaluation():
            return math.inf
        value = current + _compute_delta(self, move)
        if self.space.counter.update_best(value):
            _save_best(self.dirty, self.space, self.x, move)
        return value

    def apply_move(self, move: TourMove) -> None:
        apply_tour_move(self.x, self.positions, move, self.space.cities.symmetric)
        mark_move_dirty(self.dirty, self.x, move, self.space.cities.symmetric)
        _update_reversal_costs(self)

    def refine_moves(self) -> bool:
        return False

    def forbid_reversal(self, move: TourMove, expiry: Array, until: int) -> None:
        """Forbid adding any edge that `move` removes."""
        removed, _ = get_exchanged_edges(self.x, move)
        for a, b in removed:
            if a != b:
                expiry[_hash_edge(a, b)] = until

    def get_tabu_expiry(self, move: TourMove, expiry: Array) -> int:
        _, added = get_exchanged_edges(self.x, move)
        until = 0
        for a, b in added:
            if a != b:
                until = max(until, expiry[_hash_edge(a, b)])
        return until


def create_tour_neighbourhood(tours: TourSpace, families: Iterable[str]) -> TourNeighbourhood:
    """Return a neighbourhood with the move `families` "2-opt", "or-opt" or "swap". It is valid after a restart."""
    joins_by_family = [_JOINS[family] for family in dict.fromkeys(families)]
    joins = np.array([join for family in joins_by_family for join in family])
    weighted_joins = np.array(
        [join for family in joins_by_family for join in family * (_ROWS_PER_FAMILY // len(family))]
    )
    reversal_costs = np.zeros(len(tours.best) + 1, np.int64)
    x = tours.best.copy()
    register_metrics(x)
    return TourNeighbourhood(tours, x, tours.best.copy(), reversal_costs, joins, weighted_joins, create_dirty_ranges())


@inlined
def _create_joining_move(neighbourhood: TourNeighbourhood, a: int, rank: int, join: Array) -> tuple[bool, TourMove]:
    """Return whether joining the city at position `a` to its `rank`-th neighbour changes the tour, and that move."""
    x = neighbourhood.x
    kind, i_offset, j_offset, segment_length = join[0], join[1], join[2], join[3]
    c = get_city(neighbourhood.positions, neighbourhood.space.cities.neighbours[get_city(x, a), rank])
    i, j = wrap_position(x, a + i_offset), wrap_position(x, c + j_offset)
    gap = wrap_position(x, j - i)
    min_gap = 2 if kind in (REVERSE, SWAP) else segment_length  # adjacent cities are swapped by an Or-opt move
    return (min_gap <= gap) & (gap < len(x) - 1), TourMove(kind, i, j, segment_length)


@inlined
def _compute_delta(neighbourhood: TourNeighbourhood, move: TourMove) -> int:
    """Return the change in tour length that `move` would cause."""
    cities = neighbourhood.space.cities
    x = neighbourhood.x
    removed, added = get_exchanged_edges(x, move)
    delta = _compute_edge_delta(cities, removed[0], added[0]) + _compute_edge_delta(cities, removed[1], added[1])
    if move.kind != REVERSE:
        delta += _compute_edge_delta(cities, removed[2], added[2])
    if move.kind == SWAP:
        delta += _compute_edge_delta(cities, removed[3], added[3])
    if not cities.symmetric and move.kind == REVERSE:
        delta += _get_reversal_cost(neighbourhood, wrap_position(x, move.i + 1), move.j)
    if not cities.symmetric and move.kind == FLIP:
        delta += _get_reversal_cost(neighbourhood, move.i, wrap_position(x, move.i + move.segment_length - 1))
    return delta


@inlined
def _compute_edge_delta(cities: Cities, removed: Edge, added: Edge) -> int:
    return compute_distance(cities, added[0], added[1]) - compute_distance(cities, removed[0], removed[1])


@inlined
def _get_reversal_cost(neighbourhood: TourNeighbourhood, first: int, last: int) -> int:
    """Return how much longer the path from position `first` to `last` is when it is traversed backwards."""
    cost = neighbourhood.reversal_costs[last] - neighbourhood.reversal_costs[first]
    return cost + neighbourhood.reversal_costs[-1] if last < first else cost


@inlined
def _update_reversal_costs(neighbourhood: TourNeighbourhood) -> None:
    """Recompute the prefix sums `reversal_costs`, if the instance is asymmetric."""
    cities = neighbourhood.space.cities
    x = neighbourhood.x
    if not cities.symmetric:
        for i in range(len(x)):
            a, b = x[i], get_city(x, i + 1)
            neighbourhood.reversal_costs[i + 1] = (
                neighbourhood.reversal_costs[i] + cities.table[b, a] - cities.table[a, b]
            )


@inlined
def _hash_edge(a: int, b: int) -> int:
    """Return the tabu index of an edge. It is the same in both directions, and unique for up to 256 cities."""
    low, high = np.int64(min(a, b)), max(a, b)
    return int(256 * low + high + low // 256 * _GOLDEN_MULTIPLIER) % TABU_SLOTS


@outlined
def _save_best(dirty: DirtyRanges, tours: TourSpace, x: Array, move: TourMove) -> None:
    """Set the best tour to `x` after `move`."""
    copy_dirty_ranges(dirty, x, tours.best)
    apply_tour_move(tours.best, tours.positions, move, tours.cities.symmetric)
    mark_move_dirty(dirty, x, move, tours.cities.symmetric)
