"""The space of tours, each a permutation of the cities 0..N-1, and the construction of tours."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, Rng, copy_array
from optbench.compiled.decorators import inlined, outlined
from optbench.compiled.rng import draw_index
from optbench.core.counter import EvaluationCounter
from optbench.core.neighbourhood import Neighbourhood, TabuNeighbourhood
from optbench.core.space import ProblemSpec
from optbench.spaces.tours.cities import EXACT_NEIGHBOUR_COUNT, INFINITE_DISTANCE, Cities, compute_distance
from optbench.spaces.tours.neighbourhood import create_tour_neighbourhood
from optbench.spaces.tours.network import create_tour_network

_STEPS_PER_INTERRUPT_CHECK = 2048
_STRIP_THRESHOLD = 400  # the strip search is faster while more than sqrt(_STRIP_THRESHOLD * N) cities are unvisited


class Tours(NamedTuple):
    """A `Space` of tours, whose objective is their length."""

    counter: EvaluationCounter
    cities: Cities
    best: Array
    greedy: bool  # whether starts are nearest-neighbour tours
    positions: Array  # scratch: the position of each city in the tour under construction
    external_point: Array  # scratch: a tour from an external optimiser

    def evaluate(self, x: Array) -> float:
        if not self.counter.count_evaluation():
            return math.inf
        length = compute_tour_length(self.cities, x)
        if self.counter.update_best(float(length)):
            copy_array(x, self.best)
        return float(length)

    def sample(self, x: Array, rng: Rng) -> None:
        sample_permutation(x, rng)

    def start(self, x: Array, rng: Rng) -> None:
        if self.greedy and self.counter.is_running():
            build_nearest_neighbour_tour(self, x, draw_index(len(x), rng))
        else:
            self.sample(x, rng)

    def perturb_point(self, x: Array, rng: Rng) -> None:
        """Apply the 2-opt move that joins a random city to one of its neighbours."""
        i = draw_index(len(x), rng)
        neighbour = self.cities.neighbours[x[i], draw_index(self.cities.neighbours.shape[1], rng)]
        j = 0
        while x[j] != neighbour:
            j += 1
        side = draw_index(2, rng)
        reverse_array(x[min(i, j) + side : max(i, j) + side])

    def count_workers(self) -> int:
        return 1

    def prefetch_point(self, x: Array) -> None:
        pass

    def evaluate_external(self, x: Array, values: Array) -> None:
        validate_permutation(x, self.positions)
        copy_array(x, self.external_point)
        values[0] = self.evaluate(self.external_point)

    def get_spec(self) -> ProblemSpec:
        n = len(self.best)
        return ProblemSpec("tours", n, (np.full(n, 0), np.full(n, n - 1)))

    def create_neighbourhood(self, moves: Iterable[str]) -> TabuNeighbourhood:
        return create_tour_neighbourhood(self, moves)

    def create_network(self, a: float, b: float, c: float, d: float | None) -> Neighbourhood:
        """Return the N x N Hopfield network with the weights A, B, C and D."""
        return create_tour_network(self, a, b, c, d)


def create_tours(counter: EvaluationCounter, cities: Cities, greedy: bool) -> Tours:
    """Return a space whose `best` starts as the identity permutation."""
    order = np.arange(len(cities.xyz), dtype=np.int32)
    return Tours(counter, cities, order, greedy, order.copy(), order.copy())


@outlined
def compute_tour_length(cities: Cities, x: Array) -> int:
    """Return the length of the closed tour `x`."""
    length = 0
    previous = x[-1]
    for city in x:
        length += compute_distance(cities, previous, city)
        previous = city
    return length


@inlined
def sample_permutation(x: Array, rng: Rng) -> None:
    """Fill `x` with a uniformly random permutation of 0..N-1."""
    for i in range(len(x)):
        j = draw_index(i + 1, rng)
        x[i] = x[j]
        x[j] = i


@inlined
def validate_permutation(x: Array, seen: Array) -> None:
    """Raise ValueError unless `x` is a permutation of 0..N-1. `seen` is scratch."""
    for i in range(len(x)):
        seen[i] = False
    for item in x:
        if not 0 <= item < len(x) or item % 1 or seen[int(item)]:
            raise ValueError("x must be a permutation: it must contain each of the integers 0 to N - 1 once")
        seen[int(item)] = True


@inlined
def reverse_array(x: Array) -> None:
    """Reverse `x` in place."""
    for i in range(len(x) // 2):
        x[i], x[len(x) - 1 - i] = x[len(x) - 1 - i], x[i]


@outlined
def build_nearest_neighbour_tour(tours: Tours, x: Array, first: int) -> None:
    """Fill `x` with the nearest-neighbour tour that starts at the city `first`."""
    start_construction(tours, x, first)
    for step in range(1, len(x)):
        if step % _STEPS_PER_INTERRUPT_CHECK == 0:
            tours.counter.check_interrupts()
        append_city(tours, x, step, find_nearest_unvisited(tours, x, step))


@inlined
def start_construction(tours: Tours, x: Array, first: int) -> None:
    """Start a tour at the city `first`. During construction, x[:step] is the path and x[step:] the other cities."""
    for city in range(len(x)):
        x[city] = tours.positions[city] = city
    append_city(tours, x, 0, first)


@inlined
def append_city(tours: Tours, x: Array, step: int, city: int) -> None:
    """Swap the unvisited `city` into position `step`."""
    displaced_city = x[step]
    old_position = tours.positions[city]
    x[old_position] = displaced_city
    tours.positions[displaced_city] = old_position
    x[step] = city
    tours.positions[city] = step


@inlined
def find_nearest_unvisited(tours: Tours, x: Array, step: int) -> int:
    """Return the city in x[step:] that is nearest to x[step - 1]."""
    current_city = x[step - 1]
    for city in tours.cities.neighbours[current_city, :EXACT_NEIGHBOUR_COUNT]:
        if tours.positions[city] >= step:
            return city
    if len(tours.cities.x_order) and (len(x) - step) ** 2 > _STRIP_THRESHOLD * len(x):
        return _find_nearest_in_strip(tours, current_city, step)
    nearest, shortest = x[step], INFINITE_DISTANCE
    for city in x[step:]:
        length = compute_distance(tours.cities, current_city, city)
        if length < shortest:
            nearest, shortest = city, length
    return nearest


@outlined
def _find_nearest_in_strip(tours: Tours, current_city: int, step: int) -> int:
    """Return the nearest unvisited city, scanning outwards in x until the difference in x rules out the rest."""
    x_order = tours.cities.x_order
    xyz = tours.cities.xyz
    current_x = xyz[current_city, 0]
    low, high = 0, len(tours.positions) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if xyz[x_order[middle], 0] < current_x else (low, middle)
    nearest, shortest = -1, INFINITE_DISTANCE
    east, west = low, low - 1
    while east < len(x_order) or west >= 0:
        for k in (east, west):
            if 0 <= k < len(x_order) and tours.positions[x_order[k]] >= step:
                length = compute_distance(tours.cities, current_city, x_order[k])
                if length < shortest:
                    nearest, shortest = x_order[k], length
        east = east + 1 if east < len(x_order) and xyz[x_order[east], 0] - current_x < shortest else len(x_order)
        west = west - 1 if west >= 0 and current_x - xyz[x_order[west], 0] < shortest else -1
    return nearest
