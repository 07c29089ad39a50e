"""The tour that chains modify: segment reversals, their undo log, and the queue of cities to examine."""

from typing import NamedTuple

import numpy as np

from optbench.algorithms.lin_kernighan.candidates import CandidateEdges
from optbench.compiled.arrays import Array, copy_array
from optbench.compiled.decorators import inlined, outlined
from optbench.compiled.state import State
from optbench.core.metrics import register_metrics
from optbench.spaces.tours.cities import compute_distance
from optbench.spaces.tours.moves import get_city, reverse_segment, wrap_position
from optbench.spaces.tours.space import Tours

MAX_REVERSALS = 20_000


class LkTourState(State):
    """The mutable scalars of an `LkTour`."""

    length: int
    reversal_count: int  # rows of the undo log that are in use
    queue_head: int
    queue_length: int
    chain_id: int  # identifies the current chain


class LkTour(NamedTuple):
    """The current tour and the buffers of the search."""

    space: Tours
    x: Array  # the cities, in tour order
    positions: Array  # the index of each city in `x`
    candidates: CandidateEdges
    undo_log: Array  # a row for each reversal: two positions, then the four cities at its ends
    saved_edges: Array  # each city's predecessor and successor before the kick
    queue: Array  # ring buffer of the cities whose edges have changed
    is_queued: Array
    last_chain_ids: Array  # for each city, the last chain that added an edge to it
    state: LkTourState


def create_tour(space: Tours) -> LkTour:
    """Allocate an `LkTour` without candidate edges."""
    n = len(space.best)
    x, positions, queue = np.tile(np.arange(n, dtype=np.int32), (3, 1))
    register_metrics(x)
    return LkTour(
        space=space,
        x=x,
        positions=positions,
        candidates=CandidateEdges(cities=np.zeros((0, 0), np.int32), costs=np.zeros((0, 0)), penalties=np.zeros(0)),
        undo_log=np.zeros((MAX_REVERSALS, 6), np.int64),
        saved_edges=np.full((n, 2), -1, np.int32),
        queue=queue,
        is_queued=np.zeros(n, bool),
        last_chain_ids=np.zeros(n, np.int64),
        state=LkTourState.create(),
    )


@inlined
def compute_edge_cost(tour: LkTour, a: int, b: int) -> float:
    """Return the distance from `a` to `b` plus their penalties, which add the same constant to every tour."""
    penalties = tour.candidates.penalties
    return compute_distance(tour.space.cities, a, b) + penalties[np.uint64(a)] + penalties[np.uint64(b)]


@inlined
def get_candidate(tour: LkTour, city: int, rank: int) -> int:
    return np.int64(tour.candidates.cities[np.uint64(city), np.uint64(rank)])  # type: ignore[return-value]


@inlined
def get_position(tour: LkTour, city: int) -> int:
    return np.int64(tour.positions[np.uint64(city)])  # type: ignore[return-value]


@inlined
def get_adjacent(tour: LkTour, city: int, direction: int) -> int:
    """Return the successor of `city` if `direction` is 1, its predecessor if -1. Larger offsets are valid too."""
    return np.int64(get_city(tour.x, get_position(tour, city) + direction))  # type: ignore[return-value]


@inlined
def count_steps(tour: LkTour, a: int, b: int, direction: int) -> int:
    """Return the number of edges from `a` to `b` along the tour in `direction`."""
    return wrap_position(tour.x, direction * (get_position(tour, b) - get_position(tour, a)))


@inlined
def reverse_path(tour: LkTour, before: int, first: int, last: int) -> None:
    """Reverse the segment from `first` to `last`, so that `before` is adjacent to `last` (a 2-opt move), and log it."""
    direction = 1 if get_adjacent(tour, before, 1) == first else -1
    row = tour.undo_log[tour.state.reversal_count]
    row[2] = before
    row[3] = first
    row[4] = last
    row[5] = get_adjacent(tour, last, direction)
    row[0] = get_position(tour, before if direction == 1 else row[5])
    row[1] = get_position(tour, last if direction == 1 else first)
    _apply_reversal(tour.x, tour.positions, row, tour.space.cities.symmetric)
    tour.state.reversal_count += 1


@inlined
def undo_reversals(tour: LkTour, reversal_count: int) -> None:
    """Undo all logged reversals except the first `reversal_count`."""
    while tour.state.reversal_count > reversal_count:
        tour.state.reversal_count -= 1
        _apply_reversal(tour.x, tour.positions, tour.undo_log[tour.state.reversal_count], tour.space.cities.symmetric)


@outlined
def _apply_reversal(x: Array, positions: Array, row: Array, symmetric: bool) -> None:
    """Apply one row of the undo log. Applying it twice restores the tour."""
    reverse_segment(x, positions, row[0], row[1], symmetric)


@inlined
def enqueue_endpoints(tour: LkTour, reversal_count: int) -> None:
    """Enqueue the end cities of all logged reversals except the first `reversal_count`."""
    for row in tour.undo_log[reversal_count : tour.state.reversal_count]:
        for city in row[2:]:
            enqueue_city(tour, city)


@inlined
def save_edges(tour: LkTour, city: int) -> None:
    """Record the current predecessor and successor of `city`."""
    tour.saved_edges[city, 0] = get_adjacent(tour, city, -1)
    tour.saved_edges[city, 1] = get_adjacent(tour, city, 1)


@inlined
def enqueue_city(tour: LkTour, city: int) -> None:
    """Append `city` to the queue, unless it is already queued."""
    if not tour.is_queued[city]:
        tour.is_queued[city] = True
        tour.queue[wrap_position(tour.x, tour.state.queue_head + tour.state.queue_length)] = city
        tour.state.queue_length += 1


@inlined
def dequeue_city(tour: LkTour) -> int:
    """Remove and return the first city of the queue."""
    city = np.int64(tour.queue[tour.state.queue_head])
    tour.state.queue_head = wrap_position(tour.x, tour.state.queue_head + 1)
    tour.state.queue_length -= 1
    tour.is_queued[city] = False
    return city  # type: ignore[return-value]


@inlined
def report_tour(tour: LkTour) -> None:
    """Copy the tour to the space's best solution if it is the shortest so far."""
    if tour.space.counter.update_best(float(tour.state.length)):
        copy_array(tour.x, tour.space.best)
