"""A deterministic objective is evaluated once at each design."""

import math
import tracemalloc

import numpy as np
import pytest

import optbench
from optbench.core.controller import TrialController
from optbench.core.space import evaluate_once
from optbench.objective import recent_results
from optbench.objective.definition import ProblemSettings
from optbench.objective.evaluator import Evaluator
from optbench.spaces import value_table


def evaluate_all(points, **settings):
    """Return the points at which the objective was called, the values that the search saw, and its count."""
    calls = []
    problem = ProblemSettings(**({"bounds": [(-9, 9)] * 2} if "bits" not in settings else {}) | settings)
    functions = problem.create_functions(lambda x: calls.append(tuple(x)) or float(x @ x), None, None)
    controller = TrialController(len(points))
    with Evaluator(problem.create_definition(problem.create_domain(), functions), controller) as evaluator:
        space = evaluator.create_space()
        values = [evaluate_once(space, np.array(point, space.best.dtype)) for point in points]
    return calls, values, controller.evaluations


def record_search(algorithm, budget=600, noise=0.0, **settings):
    calls = []
    rng = np.random.default_rng(0)

    def compute_loss(x):
        calls.append(tuple(x))
        return float(x.sum() + noise * rng.random())  # the minimum is at a corner, to which many points are clipped

    result = optbench.minimize(compute_loss, [(0, 1)] * 2, algorithm, budget, 1, **settings)
    return calls, result


PATHS = pytest.mark.parametrize("settings", [{}, {"on_error": "skip"}], ids=["direct", "evaluator"])


@PATHS
def test_negative_zero_is_the_same_design(settings):
    assert evaluate_all([(0.0, 1.0), (2.0, 1.0), (3.0, 1.0), (-0.0, 1.0)], **settings)[2] == 3


def test_noisy_designs_are_evaluated_again():
    assert evaluate_all([(1.0, 1.0)] * 4, noisy=True)[0][:3] == [(1.0, 1.0)] * 3


@pytest.mark.integration
@PATHS
def test_the_oldest_designs_are_dropped_beyond_the_limit(settings, monkeypatch):
    monkeypatch.setattr(value_table, "MAX_CACHED_POINTS", 8)
    monkeypatch.setattr(recent_results, "MAX_CACHED_POINTS", 8)
    points = [tuple(point) for point in np.random.default_rng(1).integers(-2, 2, (300, 2)).tolist()]
    expected = []
    for point in points:
        if point not in expected[-8:]:
            expected.append(point)
    assert evaluate_all(points, **settings) == (expected, [x * x + y * y for x, y in points], len(expected))


def test_long_bit_strings_take_little_memory():
    cache = recent_results.RecentResults()
    bit_strings = np.random.default_rng(1).integers(0, 2, (200, 1000))
    tracemalloc.start()
    for bits in bit_strings:
        cache.add_result(recent_results.hash_row(bits.tolist()), recent_results.EvaluationResult([1.0], [], 0.0))
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size < 200 * 1000


@pytest.mark.integration
def test_the_direct_path_and_the_evaluator_make_the_same_calls():
    assert record_search("pso")[0] == record_search("pso", on_error="skip")[0]


@pytest.mark.integration
def test_a_search_makes_no_repeat_and_counts_its_calls():
    calls, result = record_search("pso")
    assert len(calls) == len(set(calls)) == result.nfev


@pytest.mark.integration
def test_mixed_variables_repeat_only_the_test_for_noise():
    designs = []

    def compute_loss(rate, depth, kind):
        designs.append((rate, depth, kind))
        return (math.log10(rate) + 2.4) ** 2 + 0.05 * (depth - 4) ** 2 + "abc".index(kind)

    variables = {"rate": {"log": [1e-4, 1]}, "depth": {"integer": [1, 12]}, "kind": {"choice": ["a", "b", "c"]}}
    optbench.minimize(compute_loss, variables, max_evaluations=100, seed=1)
    assert len(designs) - len(set(designs)) <= 1


@pytest.mark.integration
def test_opt_ia_plus_detects_undeclared_noise(monkeypatch):
    from optbench.algorithms import opt_ia_plus

    verdicts = []
    detect_noise = opt_ia_plus._detect_noise
    monkeypatch.setattr(opt_ia_plus, "_detect_noise", lambda archive: verdicts.append(detect_noise(archive)))
    record_search("opt-ia-plus", budget=3000, noise=0.01)
    assert verdicts[-1]
