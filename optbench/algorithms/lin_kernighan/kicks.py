"""Local search with chains, and the kicks that perturb its local optima."""

from optbench.algorithms.lin_kernighan.chain import try_chain
from optbench.algorithms.lin_kernighan.tour import (
    MAX_REVERSALS,
    LkTour,
    count_steps,
    dequeue_city,
    enqueue_city,
    enqueue_endpoints,
    get_adjacent,
    report_tour,
    reverse_path,
    save_edges,
    undo_reversals,
)
from optbench.compiled.arrays import Array, Rng, copy_array
from optbench.compiled.decorators import inlined, kernel, outlined
from optbench.compiled.rng import draw_index
from optbench.spaces.tours.cities import compute_distance
from optbench.spaces.tours.space import build_nearest_neighbour_tour, compute_tour_length

_RESERVED_REVERSALS = 400  # capacity of the undo log that the longest chain needs
_WALK_LENGTH = 80  # steps of the random walk over neighbours that selects a cut point
_MAX_BRIDGE_LENGTH = 3000  # cities
_MAX_RANDOM_OFFSET = 50  # of a cut point, when the random walk gives no valid one
_MIN_CITIES = 8  # for a double bridge


@kernel
def restart_tour(tour: LkTour, rng: Rng) -> None:
    """Set the tour to the nearest-neighbour tour from a random city, and evaluate it."""
    build_nearest_neighbour_tour(tour.space, tour.x, draw_index(len(tour.x), rng))
    _initialize_state(tour)


@kernel
def set_tour(tour: LkTour, x: Array) -> None:
    """Set the tour to `x`, and evaluate it."""
    copy_array(x, tour.x)
    _initialize_state(tour)


@inlined
def _initialize_state(tour: LkTour) -> None:
    """Recompute the positions and the length from `tour.x`, enqueue every city, and count one evaluation."""
    for position, city in enumerate(tour.x):
        tour.positions[city] = position
        tour.saved_edges[city, 0] = -1
        tour.saved_edges[city, 1] = -1
        enqueue_city(tour, city)
    tour.state.length = compute_tour_length(tour.space.cities, tour.x)
    if tour.space.counter.count_evaluation():
        report_tour(tour)


@kernel
def run_local_search(tour: LkTour, depth: int) -> None:
    """Apply improving chains until the queue is empty or the budget ends."""
    while tour.state.queue_length and tour.space.counter.is_running():
        tour.state.reversal_count = 0
        _process_queue(tour, depth, len(tour.x) // 16 + 1)
        report_tour(tour)


@outlined
def _process_queue(tour: LkTour, depth: int, max_cities: int) -> None:
    """Try chains from up to `max_cities` queued cities. After a kick, chains start only at edges that are new."""
    for _ in range(max_cities):
        if (
            not tour.state.queue_length
            or tour.state.reversal_count > MAX_REVERSALS - _RESERVED_REVERSALS
            or not tour.space.counter.is_running()
        ):
            return
        t1 = dequeue_city(tour)
        for direction in range(-1, 2 if tour.space.cities.symmetric else 0, 2):
            t2 = get_adjacent(tour, t1, direction)
            is_new = t2 != tour.saved_edges[t1, 0] and t2 != tour.saved_edges[t1, 1]
            if is_new and try_chain(tour, t1, direction, depth):
                break


@kernel
def run_kicks(tour: LkTour, depth: int, temperature: float, rng: Rng) -> None:
    """Kick, optimise, and accept or undo the result by the Metropolis rule, until the budget ends."""
    counter = tour.space.counter
    state = tour.state
    n = len(tour.x)
    mean_edge_length = abs(state.length) / n
    start_progress = counter.get_progress()
    kick_count = 0
    for city in range(n):
        save_edges(tour, city)
    while counter.count_evaluation():
        previous_length = state.length
        state.reversal_count = 0
        kick_count += 1
        if n < _MIN_CITIES:
            tour.space.sample(tour.x, rng)
            _initialize_state(tour)
            continue
        _apply_double_bridge(tour, rng)
        _process_queue(tour, depth, n)
        report_tour(tour)

        # Accepting a longer tour helps only if each city is kicked often enough for the search to recover.
        progress = (counter.get_progress() - start_progress) / (1 - start_progress + 1e-9)
        kicks_per_city = kick_count / (progress + 1e-9) / n
        current_temperature = temperature * mean_edge_length * (1 - progress) * min(1.0, kicks_per_city / 10)
        if state.length - previous_length > current_temperature * rng.standard_exponential():
            undo_reversals(tour, 0)
            state.length = previous_length
        for row in tour.undo_log[: state.reversal_count]:
            for city in row[2:]:
                save_edges(tour, city)


@inlined
def _apply_double_bridge(tour: LkTour, rng: Rng) -> None:
    """Reorder three consecutive segments B C D to D C B. No chain can undo this, as the two bridges are disjoint."""
    n = len(tour.x)
    cities = tour.space.cities
    a = draw_index(n, rng)
    b, c, d = _select_cut_points(tour, a, rng)
    after_a = get_adjacent(tour, a, 1)
    after_b = get_adjacent(tour, b, 1)
    after_c = get_adjacent(tour, c, 1)
    after_d = get_adjacent(tour, d, 1)
    for first, old_next, new_next in (
        (a, after_a, after_c),
        (b, after_b, after_d),
        (c, after_c, after_a),
        (d, after_d, after_b),
    ):
        tour.state.length += compute_distance(cities, first, new_next) - compute_distance(cities, first, old_next)
    reverse_path(tour, a, after_a, d)
    reverse_path(tour, a, d, after_c)
    reverse_path(tour, d, c, after_b)
    reverse_path(tour, c, b, after_a)
    enqueue_endpoints(tour, 0)


@inlined
def _select_cut_points(tour: LkTour, a: int, rng: Rng) -> tuple[int, int, int]:
    """Return three distinct cities near `a`, in the order in which they follow `a` in the tour."""
    n = len(tour.x)
    neighbours = tour.space.cities.neighbours
    b = c = d = 0  # offsets from `a`, ascending; 0 until selected
    while b == 0:
        city = a
        for _ in range(_WALK_LENGTH):
            city = neighbours[city, draw_index(neighbours.shape[1], rng)]
        offset = count_steps(tour, a, city, 1)
        if offset in (0, c, d) or min(offset, n - offset) > _MAX_BRIDGE_LENGTH:
            offset = 1 + draw_index(min(n - 1, _MAX_RANDOM_OFFSET), rng)
        if offset not in (c, d):
            # Insert the offset in sorted order.
            b = min(offset, c)
            c = max(c, min(offset, d))
            d = max(offset, d)
    return get_adjacent(tour, a, b), get_adjacent(tour, a, c), get_adjacent(tour, a, d)
