"""The lecture notes' worked examples, and the properties that the notes state."""

import itertools

import numpy as np
import pytest
from helpers import (
    compute_energy,
    compute_sphere,
    create_random_cities,
    create_random_couplings,
    search_box,
    search_space,
)
from hypothesis import given
from hypothesis import strategies as st

from optbench.algorithms.annealing import (
    AnnealingMetrics,
    CoolingSchedule,
    compute_initial_temperature,
    run_annealing_loop,
)
from optbench.algorithms.ga.encodings import decode_ordinal, encode_ordinal
from optbench.algorithms.networks import Hopfield
from optbench.compiled.decorators import kernel
from optbench.compiled.rng import create_rng
from optbench.core.controller import TrialController
from optbench.core.space import ProblemSpec
from optbench.errors import InputError
from optbench.operators.crossover import cross_one_point
from optbench.operators.dynamics import descend_to_minimum
from optbench.operators.selection import accumulate_fitness, select_by_roulette
from optbench.registry import ALGORITHMS
from optbench.spaces.spins.neighbourhood import create_spin_neighbourhood
from optbench.spaces.spins.space import create_spins
from optbench.spaces.tours.space import create_tours


def parse_genome(text):
    return np.array([int(digit) for digit in text])


def format_tour(genome):
    tour = np.zeros(5, int)
    decode_ordinal(genome, tour)
    return "".join("abcde"[city] for city in tour)


def test_ordinal_encoding_matches_the_lecture_examples():
    assert format_tour(parse_genome("20200")) == "caebd"
    assert format_tour(parse_genome("00000")) == "abcde"
    assert format_tour(parse_genome("21200")) == "cbead"  # 20200, mutated at locus 1
    for a, b, code, cities in [("20200", "00000", "20000", "cabde"), ("00000", "20200", "00200", "abecd")]:
        child = np.zeros(5, int)
        cross_one_point(parse_genome(a), parse_genome(b), child, 2)
        assert np.array_equal(child, parse_genome(code))
        assert format_tour(child) == cities


@given(st.permutations(range(9)))
def test_ordinal_encoding_round_trips(tour):
    genome, decoded = np.zeros((2, 9), int)
    encode_ordinal(np.array(tour), genome)
    decode_ordinal(genome, decoded)
    assert decoded.tolist() == tour
    assert (genome < np.arange(9, 0, -1)).all()


def test_roulette_is_proportional_to_fitness():
    wheel = np.zeros(5)
    accumulate_fitness(np.array([1.0, 4.0, np.inf, 3.0, 5.0]), wheel)
    rng = create_rng(1)
    frequencies = np.bincount([select_by_roulette(wheel, rng) for _ in range(7000)], minlength=5) / 7000
    assert frequencies == pytest.approx(np.array([4, 1, 0, 2, 0]) / 7, abs=0.02)


@kernel
def run_descent(network, rng):
    start = network.restart(rng)
    return start, descend_to_minimum(network, start, rng)


def test_hopfield_energy_never_increases():
    couplings, j = create_random_couplings(12)
    energies = []
    for limit in range(1, 150):  # the same descent, stopped after each update
        controller = TrialController(limit)
        flipper = create_spin_neighbourhood(create_spins(controller.counter, couplings))
        run_descent(flipper, create_rng(1))
        energies.append(compute_energy(j, couplings.h, flipper.x))
    assert (np.diff(energies) <= 0).all()
    assert energies[-1] < energies[0]
    assert all(compute_energy(j, couplings.h, flipper.x * flip) >= energies[-1] for flip in 1 - 2 * np.eye(12))


def test_hopfield_converges_to_valid_tours():
    controller = TrialController(10**9)
    rng = create_rng(1)
    network = Hopfield().create_network(create_tours(controller.counter, create_random_cities(20), False))
    for _ in range(200):
        run_descent(network, rng)
        assert (network.activations.sum(axis=0) == 1).all()
        assert (network.activations.sum(axis=1) == 1).all()


@pytest.mark.parametrize("heat_bath", [1, 0])
@pytest.mark.integration
def test_at_a_fixed_temperature_states_follow_the_boltzmann_distribution(heat_bath):
    (couplings, j) = create_random_couplings(4)
    temperature = 1.5
    samples = 6000
    states = np.array(list(itertools.product([-1, 1], repeat=4)))
    weights = np.exp([-compute_energy(j, couplings.h, x) / temperature for x in states])
    controller = TrialController(1)
    rng = create_rng(1)
    counts = np.zeros(16)
    flipper = create_spin_neighbourhood(create_spins(controller.counter, couplings))
    run_descent(flipper, rng)
    schedule = CoolingSchedule(
        temperature, repeats=21, cooling=1.0, temperature_ratio=0.0, metrics=AnnealingMetrics.create()
    )
    for _ in range(samples):
        controller.counter.state.limit += 21
        run_annealing_loop(flipper, 0.0, schedule, heat_bath, rng)
        counts[(flipper.x > 0) @ [8, 4, 2, 1]] += 1
    assert np.abs(counts / samples - weights / weights.sum()).sum() / 2 < 0.03


def test_initial_temperature_gives_the_target_acceptance_rate():
    deltas = np.random.default_rng(1).lognormal(size=500)
    temperature = compute_initial_temperature(0.5, np.r_[deltas, -deltas, np.inf, np.nan])
    assert np.exp(-deltas / temperature).mean() == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"code": "ordinal"}, "code must be real or binary on box problems, but got ordinal"),
        ({"elite": 40}, r"elite must be smaller than population \(40\), but got 40"),
    ],
)
def test_ga_rejects_invalid_parameters(parameters, message):
    with pytest.raises(InputError, match=message):
        ALGORITHMS.load_entry("ga")(**parameters).check_problem(ProblemSpec("box", 2))


def test_hill_climbing_terminates_on_a_plateau():
    points, _, _ = search_box(ALGORITHMS.load_entry("hill-climbing")(restarts=False), lambda x: 0.0, 10**6)
    assert len(points) < 200


@pytest.mark.parametrize("name", ["hill-climbing", "simulated-annealing", "tabu-search", "ga", "pso"])
def test_algorithm_minimizes_the_sphere_function(name):
    assert search_box(ALGORITHMS.load_entry(name)(), compute_sphere, 4000)[1].best < 1e-6


@pytest.mark.parametrize("name", ["hill-climbing", "simulated-annealing", "tabu-search", "ga", "opt-ia", "boltzmann"])
@pytest.mark.integration
def test_algorithm_finds_the_brute_force_optimum(name):
    algorithm = ALGORITHMS.load_entry(name)()
    cities = create_random_cities(8, symmetric=False)
    (couplings, j) = create_random_couplings(12)
    tours = np.array([(0, *rest) for rest in itertools.permutations(range(1, 8))])
    shortest = cities.table[tours, np.roll(tours, -1, axis=1)].sum(axis=1).min()
    lowest = min(compute_energy(j, couplings.h, np.array(x)) for x in itertools.product([-1, 1], repeat=12))
    tour_budget = 20_000_000 if name == "boltzmann" else 2_000_000
    assert (
        search_space(algorithm, lambda counter: create_tours(counter, cities, False), tour_budget)[0].best == shortest
    )
    assert search_space(algorithm, lambda counter: create_spins(counter, couplings), 50_000)[0].best == pytest.approx(
        lowest
    )
