"""Every baseline is level with its library called directly, and the same seed gives the same points."""

import contextlib
import importlib.util
import math
import random
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from scipy import optimize

import optbench
from optbench.minionpy_loader import import_minionpy
from optbench.registry import ALGORITHMS

pytestmark = pytest.mark.integration

BASELINES = [name for name in ALGORITHMS if ALGORITHMS.load_entry(name).__module__.startswith("optbench.adapters.")]
BOX_BASELINES = [name for name in BASELINES if "box" in ALGORITHMS.load_entry(name).kinds]
LOWER, UPPER = np.full(3, -5.0), np.full(3, 5.0)
BOUNDS = [(-5.0, 5.0)] * 3
CENTRE = np.array([1.3, -2.2, 3.4])


@dataclass
class Problem:
    objective: Callable
    optimum: float
    constraints: Callable | None = None
    integrality: list[bool] | None = None


def compute_ellipsoid(x):
    return float([1, 4, 16] @ (x - CENTRE) ** 2)


PROBLEMS = {
    "interior": Problem(compute_ellipsoid, 0),
    "boundary": Problem(lambda x: float(np.square(x - [6, 1, -2]).sum()), 1),
    "constrained": Problem(
        lambda x: float(np.square(x - CENTRE).sum()), (np.linalg.norm(CENTRE) - 3) ** 2, lambda x: [x @ x - 9]
    ),
    "integer": Problem(compute_ellipsoid, 0.3**2 + 4 * 0.2**2, integrality=[True, True, False]),
}


class BudgetExhausted(BaseException):
    pass


class Recorder:
    """The objective of a direct call. It records the best feasible value and enforces `budget`."""

    def __init__(self, problem, budget):
        self.problem, self.budget = problem, budget
        self.evaluation_count, self.best_value = 0, math.inf

    def __call__(self, x):
        if self.evaluation_count == self.budget:
            raise BudgetExhausted
        self.evaluation_count += 1
        x = np.where(self.problem.integrality or False, np.round(np.ravel(x)), np.ravel(x))
        value = self.problem.objective(x)
        is_feasible = not self.problem.constraints or max(self.problem.constraints(x)) <= 0
        if is_feasible and (np.abs(x) <= 5).all():
            self.best_value = min(self.best_value, value)
        return value


def create_scipy_constraints(f):
    return [optimize.NonlinearConstraint(f.problem.constraints, -np.inf, 0)] if f.problem.constraints else []


def call_minimize(method, f, seed):
    bounds = None if method == "BFGS" else BOUNDS
    optimize.minimize(f, np.zeros(3), method=method, bounds=bounds, constraints=create_scipy_constraints(f))


def call_differential_evolution(f, seed):
    """The library evaluates constraints without the objective. Each candidate costs one evaluation, as it does here."""

    def compute_constraints(x):
        f(x)
        return f.problem.constraints(x)

    if f.problem.constraints:
        constraint = optimize.NonlinearConstraint(compute_constraints, -np.inf, 0)
        optimize.differential_evolution(f.problem.objective, BOUNDS, rng=seed, constraints=constraint)
    else:
        optimize.differential_evolution(f, BOUNDS, rng=seed, integrality=f.problem.integrality)


def create_cma_options(f, seed):
    integer_variables = np.flatnonzero(f.problem.integrality or []).tolist()
    return {"bounds": [-5, 5], "seed": seed, "verbose": -9, "verb_log": 0, "integer_variables": integer_variables}


def call_cma(f, seed, bipop=False, **options):
    import cma

    options |= create_cma_options(f, seed)
    cma.fmin2(f, np.zeros(3), 2, options, restarts=9, bipop=bipop, constraints=f.problem.constraints)


def add_exact_penalty(f):
    """The weight 1 exceeds the Lagrange multiplier of the constrained problem, which is 0.42."""
    if not f.problem.constraints:
        return f
    return lambda x: f(x) + max(0, *f.problem.constraints(np.ravel(x)))


def call_lq_cma(f, seed):
    import cma

    cma.fmin_lq_surr2(add_exact_penalty(f), np.zeros(3), 2, create_cma_options(f, seed), restarts=9)


def call_bads(f, seed):
    from pybads import BADS

    options = {"display": "off", "random_seed": seed}
    BADS(add_exact_penalty(f), np.zeros(3), LOWER, UPPER, LOWER, UPPER, options=options).optimize()


def call_minion(method, f, seed):
    """The library may exceed `maxevals` in its last generation. Those points are not evaluated."""

    def evaluate_population(rows):
        return [f(x) if f.evaluation_count < f.budget else math.inf for x in rows]

    getattr(import_minionpy(), method)(evaluate_population, BOUNDS, maxevals=f.budget, seed=seed).optimize()


def call_optuna(f, seed):
    import optuna

    def evaluate_trial(trial):
        suggestions = [
            (trial.suggest_int if is_integer else trial.suggest_float)(f"x{index}", -5, 5)
            for index, is_integer in enumerate(f.problem.integrality or [False] * 3)
        ]
        x = np.array(suggestions, float)
        if f.problem.constraints:
            trial.set_constraint("ball", f.problem.constraints(x)[0])
        return f(x)

    optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed)).optimize(evaluate_trial, n_trials=f.budget)


@dataclass
class Contract:
    call_library: Callable
    budget: int
    problem_names: tuple[str, ...] = ("interior", "boundary")
    seeds: tuple[int, ...] = (1, 2, 3)


CONSTRAINED = ("interior", "boundary", "constrained")
CONTRACTS = {
    "scipy:nelder-mead": Contract(partial(call_minimize, "Nelder-Mead"), 400),
    "scipy:powell": Contract(partial(call_minimize, "Powell"), 400),
    "scipy:bfgs": Contract(partial(call_minimize, "BFGS"), 200),
    "scipy:slsqp": Contract(partial(call_minimize, "SLSQP"), 200, CONSTRAINED),
    "scipy:cobyqa": Contract(partial(call_minimize, "COBYQA"), 60, CONSTRAINED, (1,)),
    "scipy:differential-evolution": Contract(call_differential_evolution, 900, tuple(PROBLEMS)),
    "scipy:dual-annealing": Contract(lambda f, seed: optimize.dual_annealing(f, BOUNDS, rng=seed), 300),
    "scipy:direct": Contract(lambda f, seed: optimize.direct(f, BOUNDS, locally_biased=False), 500),
    "cma-es": Contract(call_cma, 400, tuple(PROBLEMS)),
    "bipop-cma-es": Contract(partial(call_cma, bipop=True), 250, ("interior", "constrained", "integer")),
    "sep-cma-es": Contract(partial(call_cma, CMA_diagonal=True), 400, tuple(PROBLEMS)),
    "lq-cma-es": Contract(call_lq_cma, 120, tuple(PROBLEMS)),
    "l-shade": Contract(partial(call_minion, "LSHADE"), 1500),
    "jso": Contract(partial(call_minion, "jSO"), 1500),
    "arrde": Contract(partial(call_minion, "ARRDE"), 1500),
    "bads": Contract(call_bads, 50, ("interior", "constrained"), (1,)),
    "tpe": Contract(call_optuna, 50, ("interior", "constrained", "integer")),
}


def skip_if_unavailable(algorithm):
    if ALGORITHMS.load_entry(algorithm).library == "minionpy" and not importlib.util.find_spec("minionpy"):
        pytest.skip("minionpy is not installed")


def compute_library_error(contract, problem, seed):
    recorder = Recorder(problem, contract.budget)
    with contextlib.suppress(BudgetExhausted), warnings.catch_warnings(action="ignore"):
        contract.call_library(recorder, seed)
    return recorder.best_value - problem.optimum


def run_baseline(algorithm, problem, budget, seed):
    """Return the error of the result, and the evaluated points."""
    points = []

    def record_point(x):
        points.append(x.tolist())
        return problem.objective(x)

    keywords = {"constraints": problem.constraints, "integrality": problem.integrality}
    return optbench.minimize(record_point, BOUNDS, algorithm, budget, seed, **keywords).fun - problem.optimum, points


def test_every_baseline_has_a_contract():
    assert set(BASELINES) == {*CONTRACTS, "fast-tsp"}


@pytest.mark.parametrize(
    ("algorithm", "problem_name"),
    [(algorithm, name) for algorithm in BOX_BASELINES for name in CONTRACTS[algorithm].problem_names],
)
def test_baseline_is_level_with_its_library(algorithm, problem_name):
    """The random streams differ, so the median error may be up to 10 times the library's worst, or below 1e-8."""
    skip_if_unavailable(algorithm)
    contract, problem = CONTRACTS[algorithm], PROBLEMS[problem_name]
    library_errors = [compute_library_error(contract, problem, seed) for seed in contract.seeds]
    errors = [run_baseline(algorithm, problem, contract.budget, seed)[0] for seed in contract.seeds]
    assert max(library_errors) < math.inf
    assert np.median(errors) <= max(10 * max(library_errors), 1e-8)


@pytest.mark.parametrize("algorithm", BOX_BASELINES)
def test_same_seed_gives_same_points_regardless_of_global_generators(algorithm):
    skip_if_unavailable(algorithm)
    problem = Problem(compute_ellipsoid, 0, lambda x: [x @ x - 9], [True, True, False])

    def record_points(global_seed):
        np.random.seed(global_seed)
        random.seed(global_seed)
        return run_baseline(algorithm, problem, CONTRACTS[algorithm].budget // 2, 1)[1]

    assert record_points(1) == record_points(2)


@pytest.mark.parametrize("algorithm", BOX_BASELINES)
def test_baseline_preserves_global_generator_states(algorithm):
    skip_if_unavailable(algorithm)
    np.random.standard_normal()
    states = np.random.get_state(), random.getstate()
    run_baseline(algorithm, PROBLEMS["integer"], CONTRACTS[algorithm].budget // 4, 1)
    np.testing.assert_equal((np.random.get_state(), random.getstate()), states)


def create_distance_matrix(city_count):
    coordinates = np.random.default_rng(city_count).uniform(0, 1000, (city_count, 2))
    return np.rint(np.linalg.norm(coordinates[:, None] - coordinates, axis=2)).astype(int)


@pytest.mark.parametrize("city_count", [12, 60])
def test_fast_tsp_is_level_with_its_library(city_count):
    import fast_tsp

    distances = create_distance_matrix(city_count)
    expected = fast_tsp.compute_cost(fast_tsp.find_tour(distances, 0.3), distances)
    assert optbench.solve_tsp(distances=distances, algorithm="fast-tsp", seconds=0.3, seed=1).fun <= 1.01 * expected


def test_fast_tsp_gives_same_tour_for_same_seed():
    """Up to 20 cities the library is exact. Beyond that its tour depends on the elapsed time."""
    first, second = (
        optbench.solve_tsp(distances=create_distance_matrix(12), algorithm="fast-tsp", seconds=0.3, seed=1).x
        for _ in range(2)
    )
    assert first.tolist() == second.tolist()
