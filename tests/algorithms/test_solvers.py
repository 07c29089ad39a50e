"""The specialised TSP and spin solvers, and `solve_tsp` and `solve_qubo`."""

import itertools
import math

import numpy as np
import pytest
from helpers import compute_energy, compute_tour_length, create_random_cities, get_public_data, search_space
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import optbench
from optbench.algorithms.ga_eax import GaEax
from optbench.algorithms.lin_kernighan import LinKernighan
from optbench.algorithms.replica_annealing import ReplicaAnnealing
from optbench.algorithms.replica_annealing.replicas import create_replicas, run_sweeps
from optbench.compiled.rng import create_rng
from optbench.core.controller import TrialController
from optbench.problems.tsp.exact import compute_optimal_length
from optbench.spaces.spins.space import create_couplings, create_spins
from optbench.spaces.tours.cities import compute_distance_table, create_cities
from optbench.spaces.tours.space import create_tours

WEIGHTS = {np.int8: 1, np.int16: 100, np.float32: math.pi}


@pytest.mark.parametrize("algorithm", [LinKernighan(), GaEax(population=8)], ids=["lin-kernighan", "ga-eax"])
@given(st.integers(3, 120), st.sampled_from(["asymmetric", "table", "clustered"]), st.integers(1, 200_000))
@pytest.mark.integration
def test_reported_length_equals_the_tour_length(algorithm, n, kind, limit):
    clustered_points = np.random.default_rng(n).integers(5, size=(n, 2)) * [1, 100] + np.arange(n)[:, None] % 3 * 10**5
    cities = (
        create_cities("EUC_2D", clustered_points)
        if kind == "clustered"
        else create_random_cities(n, kind == "table", seed=limit)
    )
    controller, best = search_space(algorithm, lambda counter: create_tours(counter, cities, False), limit)
    assert sorted(best) == list(range(n))
    assert controller.evaluations == limit
    assert controller.best == compute_tour_length(compute_distance_table(cities), best)
    if n <= 10 and limit > 20_000:
        assert controller.best == compute_optimal_length(compute_distance_table(cities))


@pytest.mark.parametrize("name", ["tsplib/pcb442.tsp", "tsplib/kro124p.atsp", "harder/rbg323.atsp"])
@pytest.mark.integration
def test_published_optima_are_reached(name):
    config = {"suite": "tsp", "instances": str(get_public_data(name)), "evaluations": 2e8}
    assert [t.error for t in optbench.run(config | {"algorithms": ["lin-kernighan", "ga-eax"]}).trials] == [0, 0]


def create_spin_system(scale, n=5):
    rng = np.random.default_rng(0)
    j = np.triu(rng.choice([-2, -1, 1, 3], (n, n)), 1) * scale
    h = rng.choice([-1.0, 1.0], n) * scale + 1
    return create_couplings(np.argwhere(j), j[j != 0], h), j, h


@pytest.mark.parametrize("dtype", WEIGHTS)
@pytest.mark.integration
def test_replicas_sample_boltzmanns_distribution_independently(dtype):
    (couplings, j, h) = create_spin_system(WEIGHTS[dtype])
    controller = TrialController(10**12)
    rng = create_rng(1)
    replicas = create_replicas(create_spins(controller.counter, couplings), rng)
    temperature = 4 * WEIGHTS[dtype]
    states = []
    assert replicas.spins.dtype == dtype
    for step in range(40_000):
        run_sweeps(replicas, temperature, 0.0, rng)
        if step % 20 == 19:
            states.append(2 ** np.arange(4, -1, -1) @ -replicas.spins.astype(int))
    energies = np.array([compute_energy(j, h, np.array(x)) for x in itertools.product((1, -1), repeat=5)])
    probabilities = np.exp(-energies / temperature) / np.exp(-energies / temperature).sum()
    assert stats.chisquare(np.bincount(np.ravel(states), minlength=32), probabilities * np.size(states)).pvalue > 1e-3
    correlations = np.corrcoef(energies[np.array(states)].T)
    assert np.abs(correlations[np.triu_indices_from(correlations, 1)]).max() < 4.8 / math.sqrt(len(states))


@pytest.mark.parametrize("dtype", WEIGHTS)
def test_replicas_find_the_ground_state(dtype):
    couplings, j, h = create_spin_system(WEIGHTS[dtype], 12)
    controller, best = search_space(ReplicaAnnealing(), lambda counter: create_spins(counter, couplings), 10**6)
    lowest = min(compute_energy(j, h, np.array(x)) for x in itertools.product((1, -1), repeat=12))
    assert controller.best == pytest.approx(lowest) == compute_energy(j, h, best)


@pytest.mark.integration
def test_solve_tsp_accepts_coordinates_or_distances():
    angles = np.random.default_rng(0).permutation(60) * 2 * math.pi / 60
    xy = np.c_[np.cos(angles), np.sin(angles)] / 1000
    for arguments in ({"cities": xy}, {"distances": np.linalg.norm(xy[:, None] - xy, axis=2)}):
        result = optbench.solve_tsp(**arguments, seconds=0.2)
        assert result.fun == pytest.approx(0.12 * math.sin(math.pi / 60), rel=1e-12)
        assert result.x[0] == 0
        assert sorted(result.x) == list(range(60))
    with pytest.raises(optbench.InputError, match="distances="):
        optbench.solve_tsp(np.ones((5, 5)))


@pytest.mark.integration
def test_solve_qubo_accepts_matrices_and_mappings():
    q = np.random.default_rng(0).normal(size=(10, 10))
    values = [x @ q @ x for x in map(np.array, itertools.product((0, 1), repeat=10))]
    for matrix in (q, sparse.csr_array(q)):
        result = optbench.solve_qubo(matrix, seed=1)
        assert result.fun == pytest.approx(min(values)) == result.x @ q @ result.x
        assert "optimal" in result.message
    assert optbench.solve_qubo(q, maximize=True).fun == pytest.approx(max(values))
    assert optbench.solve_qubo({("a", "a"): -1, ("b", "b"): -2, ("a", "b"): 5}).x == {"a": 0, "b": 1}


@pytest.mark.integration
def test_fast_tsp_requires_a_time_budget():
    config = {"suite": "tsp", "instances": {"random": 12}, "algorithms": ["fast-tsp"]}
    assert optbench.run(config | {"seconds": 0.1}).trials[0].error == 0
    with pytest.raises(optbench.InputError, match="cannot count evaluations"):
        optbench.run(config | {"budget": 100})
