"""The incremental value of each move equals a full recomputation."""

import itertools

import numpy as np
import pytest
from helpers import compute_energy, compute_tour_length, create_random_cities, create_random_couplings
from hypothesis import given
from hypothesis import strategies as st

from optbench.compiled.decorators import kernel
from optbench.compiled.rng import create_rng
from optbench.core.controller import TrialController
from optbench.core.neighbourhood import TABU_SLOTS
from optbench.spaces.spins.neighbourhood import create_spin_neighbourhood
from optbench.spaces.spins.space import create_spins
from optbench.spaces.tours.cities import compute_distance_table, create_cities
from optbench.spaces.tours.neighbourhood import create_tour_neighbourhood
from optbench.spaces.tours.network import create_tour_network
from optbench.spaces.tours.space import create_tours


@kernel
def restart_search(neighbourhood, rng):
    return neighbourhood.restart(rng)


@kernel
def apply_move_at(neighbourhood, index, current):
    """Apply the move with this index, and return the new value."""
    is_effective, move = neighbourhood.get_move(index)
    if is_effective:
        current = neighbourhood.evaluate_move(move, current)
        neighbourhood.apply_move(move)
    return current


@kernel
def is_inverse_move_tabu(neighbourhood, index, expiry, value_before):
    """Apply a move, and return whether every move that restores the previous value is then tabu."""
    is_effective, move = neighbourhood.get_move(index)
    if not is_effective:
        return True
    neighbourhood.forbid_reversal(move, expiry, 1)
    value_after = neighbourhood.evaluate_move(move, value_before)
    neighbourhood.apply_move(move)
    for other_index in range(neighbourhood.count_moves()):
        is_effective, move = neighbourhood.get_move(other_index)
        if (
            is_effective
            and value_after != value_before
            and neighbourhood.evaluate_move(move, value_after) == value_before
            and not neighbourhood.get_tabu_expiry(move, expiry)
        ):
            return False
    return True


INDICES = st.lists(st.integers(0, 10**6), min_size=20, max_size=40)


@given(st.integers(3, 30), st.booleans(), INDICES)
def test_tour_move_values_match_recomputed_lengths(n, symmetric, indices):
    controller = TrialController(1000)
    cities = create_random_cities(n, symmetric, seed=n)
    neighbourhood = create_tour_neighbourhood(
        create_tours(controller.counter, cities, False), ["2-opt", "or-opt", "swap"]
    )
    value = restart_search(neighbourhood, create_rng(1))
    for index in indices:
        value = apply_move_at(neighbourhood, index % neighbourhood.count_moves(), value)
        assert sorted(neighbourhood.x) == list(range(n))
        assert (neighbourhood.x[neighbourhood.positions] == range(n)).all()
        assert value == compute_tour_length(cities.table, neighbourhood.x)
        assert controller.best == compute_tour_length(cities.table, neighbourhood.space.best)


def test_inverse_tour_move_is_tabu():
    table = np.random.default_rng(1).integers(10**8, size=(12, 12))
    controller = TrialController(10**9)
    cities = create_cities("EXPLICIT", table + table.T)
    neighbourhood = create_tour_neighbourhood(
        create_tours(controller.counter, cities, False), ["2-opt", "or-opt", "swap"]
    )
    for index in range(0, neighbourhood.count_moves(), 5):
        assert is_inverse_move_tabu(
            neighbourhood, index, np.zeros(TABU_SLOTS, int), restart_search(neighbourhood, create_rng(index))
        )


@given(st.integers(2, 200), INDICES)
def test_flip_values_match_recomputed_energies(n, indices):
    controller = TrialController(1000)
    (couplings, j) = create_random_couplings(n, seed=n)
    neighbourhood = create_spin_neighbourhood(create_spins(controller.counter, couplings))
    value = restart_search(neighbourhood, create_rng(1))
    for index in indices:
        value = apply_move_at(neighbourhood, index % n, value)
        assert value == pytest.approx(compute_energy(j, couplings.h, neighbourhood.x))
        assert controller.best == pytest.approx(compute_energy(j, couplings.h, neighbourhood.space.best))


@given(st.integers(3, 6), INDICES)
def test_tour_network_energy_matches_explicit_weight_matrix(n, indices):
    a = 1.5
    b = 2.5
    c = 3.5
    d = 0.7
    controller = TrialController(1000)
    cities = create_random_cities(n)
    scaled = cities.table / cities.table.max()
    w = np.zeros((n, n, n, n))
    for i, x, j, y in itertools.product(range(n), repeat=4):
        adjacent = (j == (i + 1) % n) + (j == (i - 1) % n)
        if (i, x) != (j, y):
            w[i, x, j, y] = -a * (x == y and i != j) - b * (i == j and x != y) - c - d * scaled[x, y] * adjacent
    network = create_tour_network(create_tours(controller.counter, cities, False), a, b, c, d)
    value = restart_search(network, create_rng(1))
    for index in indices:
        value = apply_move_at(network, index % n**2, value)
        on = network.activations.ravel()
        assert value == pytest.approx(-on @ w.reshape(n**2, -1) @ on / 2 - c * (n - 0.5) * on.sum())


@pytest.mark.parametrize("symmetric", [True, False])
def test_tour_network_energy_of_valid_tour_is_affine_in_length(symmetric):
    controller = TrialController(10)
    cities = create_random_cities(8, symmetric)
    network = create_tour_network(create_tours(controller.counter, cities, True), 1.0, 2.0, 3.0, 4.0)
    energy = restart_search(network, create_rng(1))
    length = compute_tour_length(cities.table, network.activations.argmax(axis=1))
    assert energy == pytest.approx(4.0 * length / cities.table.max() - 3.0 * 8**2 / 2)
    assert controller.best == length


@pytest.mark.parametrize("n", [200, 1500])
def test_greedy_start_selects_nearest_unvisited_city(n):
    controller = TrialController(1)
    cities = create_cities("EUC_2D", np.random.default_rng(n).random((n, 2)) * 1e7)
    neighbourhood = create_tour_neighbourhood(create_tours(controller.counter, cities, True), ["2-opt"])
    table = compute_distance_table(cities)
    restart_search(neighbourhood, create_rng(1))
    assert all(
        table[neighbourhood.x[i], neighbourhood.x[i + 1]] == table[neighbourhood.x[i], neighbourhood.x[i + 1 :]].min()
        for i in range(n - 1)
    )
