"""The contract of every algorithm, on every kind of space that it supports."""

import contextlib
import math

import numpy as np
import pytest
from helpers import (
    SLOW_ALGORITHMS,
    compute_energy,
    compute_sphere,
    compute_tour_length,
    create_random_cities,
    create_random_couplings,
    search_box,
    search_space,
)

from optbench.algorithms.networks import NetworkAlgorithm
from optbench.core.space import ProblemSpec
from optbench.errors import InputError
from optbench.registry import ALGORITHMS
from optbench.spaces.spins.space import create_spins
from optbench.spaces.tours.space import create_tours

VARIANTS = [
    *((name, {}) for name in ALGORITHMS if name not in (*SLOW_ALGORITHMS, "fast-tsp")),
    ("opt-ia", {"init": "sobol", "reset_age": True, "distribution_index": 20}),
    ("opt-ia", {"search": True}),
    ("opt-ia", {"surrogate": True, "last_generation": 300}),
    ("opt-ia", {"surrogate": True, "rule": "printed"}),
    ("opt-ia", {"mutation": "multi-scale", "population": 1}),
    ("opt-ia", {"mutation": "inversely-proportional"}),
    ("hill-climbing", {"improvement": "first"}),
    ("simulated-annealing", {"temperature": 2, "cooling": 0.5, "repeats": 1}),
    ("simulated-annealing", {"moves": ["swap"], "cooling": 0.9}),
    ("tabu-search", {"aspiration": False, "tenure": 10_000}),
    ("ga", {"selection": "roulette", "elite": 0}),
    ("ga", {"code": "binary", "elite": 3}),
    ("ga", {"code": "ordinal"}),
]


def list_compatible_algorithms(kind):
    """Return a pytest parameter for each variant that supports spaces of `kind`."""
    cases = []
    for name, parameters in VARIANTS:
        algorithm = ALGORITHMS.load_entry(name)(**parameters)
        with contextlib.suppress(InputError):
            algorithm.check_problem(ProblemSpec(kind, 4))
            if kind in algorithm.kinds:
                is_slow = ":" in name or "cma" in name or parameters.get("surrogate")
                marks = [pytest.mark.integration] if is_slow else []
                cases.append(pytest.param(algorithm, marks=marks, id=f"{name}{parameters or ''}"))
    return cases


@pytest.mark.parametrize("algorithm", list_compatible_algorithms("box"))
def test_box_search_respects_budget_and_bounds_deterministically(algorithm):
    bounds = {"lower": [-5, 0, 0.5, -1e-3], "upper": [5, 100, 0.75, 2]}
    for limit in (1, 7, 309):
        points, controller, best = search_box(algorithm, compute_sphere, limit, **bounds)
        assert len(points) == controller.evaluations == limit
        assert controller.best == compute_sphere(best) == min(map(compute_sphere, points))
        assert (points >= bounds["lower"]).all()
        assert (points <= bounds["upper"]).all()
    assert np.array_equal(points, search_box(algorithm, compute_sphere, limit, **bounds)[0])


@pytest.mark.parametrize("algorithm", list_compatible_algorithms("box"))
def test_box_search_tolerates_non_finite_and_constant_values(algorithm):
    def evaluate_with_gaps(x):
        return math.nan if x[0] < 0 else math.inf if x[1] < 0 else compute_sphere(x)

    for function in (evaluate_with_gaps, lambda x: 1.0, lambda x: math.nan):
        points, controller, _ = search_box(algorithm, function, 100)
        assert len(points) == 100
        assert np.isfinite(points).all()
        assert controller.best == min([math.inf, *(v for v in map(function, points) if not math.isnan(v))])


@pytest.mark.parametrize("algorithm", list_compatible_algorithms("tours"))
@pytest.mark.parametrize(
    ("n", "symmetric", "greedy"), [(3, True, False), (4, False, True), (9, False, False), (14, True, True)]
)
def test_tour_search_reports_a_valid_tour_deterministically(algorithm, n, symmetric, greedy):
    cities = create_random_cities(n, symmetric)
    for limit in (1, 7, 40_009):
        controller, best = search_space(algorithm, lambda counter: create_tours(counter, cities, greedy), limit)
        assert controller.evaluations == limit
        assert sorted(best) == list(range(n))
        has_no_valid_tour = controller.best == math.inf and isinstance(algorithm, NetworkAlgorithm) and limit < 100
        assert has_no_valid_tour or controller.best == compute_tour_length(cities.table, best)
    repeat_controller, repeat_best = search_space(
        algorithm, lambda counter: create_tours(counter, cities, greedy), limit
    )
    assert np.array_equal(repeat_controller.get_trace(), controller.get_trace())
    assert np.array_equal(best, repeat_best)


@pytest.mark.parametrize("algorithm", list_compatible_algorithms("spins"))
@pytest.mark.parametrize("n", [2, 150])
def test_spin_search_reports_the_true_energy_deterministically(algorithm, n):
    couplings, j = create_random_couplings(n)
    for limit in (1, 7, 700, 20_011):
        controller, best = search_space(algorithm, lambda counter: create_spins(counter, couplings), limit)
        assert controller.evaluations == limit
        assert set(best) <= {-1, 1}
        assert controller.best == pytest.approx(compute_energy(j, couplings.h, best))
    repeat_controller, repeat_best = search_space(algorithm, lambda counter: create_spins(counter, couplings), limit)
    assert np.array_equal(repeat_controller.get_trace(), controller.get_trace())
    assert np.array_equal(best, repeat_best)
