"""The lecture's N x N network for the TSP: neuron (X, i) is on when city X is the i-th stop.

With r and c the sums of a row and a column, n the number of neurons on, and d scaled to at most 1, the weights give

    E = A/2 sum r(r - 1) + B/2 sum c(c - 1) + C/2 n(n - 2N) + D sum d_XY x_Xi x_Y,i+1.

Maintaining those sums makes a neuron's input O(1) and a change O(N), where the weights would take N^4 numbers.
"""

import math
from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import inlined
from optbench.compiled.rng import HIGH_HALF, LOW_HALF, draw_index, extract_index
from optbench.compiled.state import State
from optbench.core.metrics import register_metrics
from optbench.spaces.tours.cities import compute_distance_table
from optbench.spaces.tours.neighbourhood import TourSpace

Neuron = tuple[int, int]


class TourNetworkState(State):
    active_count: int
    conflict_count: int
    """The number of pairs of active neurons that share a city or a stop."""
    length: int
    energy: float


class TourNetwork(NamedTuple):
    """A neighbourhood whose values are energies. Only valid tours update the best value, which is a length."""

    space: TourSpace
    weights: tuple[float, float, float, float]  # A, B, C, and D over the longest distance
    outward: Array  # [Y, X]: the distance from Y to X
    inward: Array  # [Y, X]: the distance from X to Y
    activations: Array  # [stop, city]
    adjacent_distances: Array  # [stop, city]: the distances to the cities that are on at the stops before and after
    city_sums: Array  # the number of active neurons of each city
    stop_sums: Array  # the number of active neurons of each stop
    state: TourNetworkState
    tour: Array  # scratch

    def restart(self, rng: Rng) -> float:
        """Activate each neuron with probability 1/N, or encode a greedy tour if the space has greedy starts."""
        if not self.space.counter.count_evaluation():
            return math.inf
        n = len(self.activations)
        self.space.start(self.tour, rng)
        for stop in range(n):
            for city in range(n):
                is_active = self.tour[stop] == city if self.space.greedy else draw_index(n, rng) == 0
                if self.activations[stop, city] != is_active:
                    _toggle_neuron(self, (stop, city))
        _update_best_tour(self)
        return self.state.energy

    def propose_move(self, bits: int) -> Neuron:
        return extract_index(bits, HIGH_HALF, len(self.activations)), extract_index(
            bits, LOW_HALF, len(self.activations)
        )

    def count_moves(self) -> int:
        return self.activations.size

    def get_move(self, index: int) -> tuple[bool, Neuron]:
        return True, divmod(index, len(self.activations))

    def evaluate_move(self, move: Neuron, current: float) -> float:
        return current + _compute_energy_change(self, move) if self.space.counter.count_evaluation() else math.inf

    def apply_move(self, move: Neuron) -> None:
        _toggle_neuron(self, move)
        _update_best_tour(self)

    def refine_moves(self) -> bool:
        return False


def create_tour_network(tours: TourSpace, a: float, b: float, c: float, d: float | None) -> TourNetwork:
    """Return the network with the weights A, B, C and D, and all neurons off.

    If `d` is None, D is 1, or less if even near neighbours are so far apart that no tour would be stable.
    """
    n = len(tours.best)
    table = compute_distance_table(tours.cities).astype(np.int64)
    state = TourNetworkState.create()
    longest = max(1, int(np.abs(table).max()))
    neighbour_distance = np.sort(table, axis=1)[:, 1:3].mean()
    weights = a, b, c, d / longest if d else 1 / max(longest, 5 * float(neighbour_distance))
    on = np.zeros((n, n), np.int64)
    register_metrics(on, energy=lambda: state.energy)
    return TourNetwork(
        space=tours,
        weights=weights,
        outward=table,
        inward=table.T.copy(),
        activations=on,
        adjacent_distances=np.zeros((n, n), np.int64),
        city_sums=np.zeros(n, np.int64),
        stop_sums=np.zeros(n, np.int64),
        state=state,
        tour=tours.best.copy(),
    )


@inlined
def _compute_energy_change(network: TourNetwork, neuron: Neuron) -> float:
    """Return the change in energy if `neuron` were toggled."""
    stop, city = np.uint64(neuron[0]), np.uint64(neuron[1])
    a, b, c, d = network.weights
    activation = network.activations[stop, city]
    conflict_penalty = a * (network.city_sums[city] - activation) + b * (network.stop_sums[stop] - activation)
    count_penalty = c * (network.state.active_count - activation + 0.5 - len(network.activations))
    return (1 - 2 * activation) * (conflict_penalty + count_penalty + d * network.adjacent_distances[stop, city])


@inlined
def _toggle_neuron(network: TourNetwork, neuron: Neuron) -> None:
    """Toggle `neuron`, and update all sums."""
    stop, city = neuron
    state = network.state
    n = len(network.activations)
    activation = network.activations[stop, city]
    sign = 1 - 2 * activation
    state.energy += _compute_energy_change(network, neuron)
    state.length += sign * network.adjacent_distances[stop, city]
    state.conflict_count += sign * (network.city_sums[city] + network.stop_sums[stop] - 2 * activation)
    state.active_count += sign
    network.activations[stop, city] += sign
    network.city_sums[city] += sign
    network.stop_sums[stop] += sign
    _accumulate_row(network.adjacent_distances[stop + 1 if stop + 1 < n else 0], network.outward[city], activation)
    _accumulate_row(network.adjacent_distances[stop - 1], network.inward[city], activation)


@inlined
def _accumulate_row(total: Array, row: Array, subtract: int) -> None:
    """Add `row` to `total`, or subtract it if `subtract` is nonzero."""
    for i in range(len(total)):
        total[i] += -row[i] if subtract else row[i]


@inlined
def _update_best_tour(network: TourNetwork) -> None:
    """Store the state as the best tour, if it is a valid tour and the shortest so far."""
    n = len(network.activations)
    is_tour = network.state.active_count == n and network.state.conflict_count == 0
    if is_tour and network.space.counter.update_best(float(network.state.length)):
        for stop in range(n):
            for city in range(n):
                if network.activations[stop, city]:
                    network.space.best[stop] = city
