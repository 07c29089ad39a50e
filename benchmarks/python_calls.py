"""Calls between Python and compiled code: `problem(x)` compared with cocoex, and `minimize` with scipy and pymoo."""

import tempfile
from collections.abc import Callable

import cocoex
import numpy as np
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.optimize import minimize as pymoo_minimize
from pymoo.problems.functional import FunctionalProblem
from scipy.optimize import differential_evolution

import optbench
from benchmarks.harness import (
    ROOT,
    measure_min_seconds,
    print_header,
    print_row,
)
from optbench.core.controller import TrialController
from optbench.problems.coco.suites import Bbob
from optbench.spaces.box.space import Box

POINTS = np.random.default_rng(1).uniform(-5, 5, (10_000, 2))
EVALUATION_COUNT = 100_000


def measure_calls(function: Callable[..., object], arguments: list[np.ndarray]) -> float:
    """Return the seconds that it takes to call `function` on each of `arguments`."""

    def call_all() -> None:
        for argument in arguments:
            function(argument)

    return measure_min_seconds(call_all)


def print_problem_calls() -> None:
    """Compare `problem(x)`, on points and on batches, with cocoex's observed call on each bbob function."""
    cocoex.log_level("warning")
    points = list(POINTS)
    batches = np.split(POINTS, 100)
    cocoex_times = []
    single_times = []
    batch_times = []

    def measure_problem(box: Box) -> None:
        single_times.append(measure_calls(optbench.BlackBox(box), points))
        batch_times.append(measure_calls(optbench.BlackBox(box), batches))

    with tempfile.TemporaryDirectory() as directory:
        observer = cocoex.Observer("bbob", f'outer_folder: "{directory}"')
        suite = cocoex.Suite("bbob", "instances: 1", "dimensions: 2")
        for function, problem in zip(suite, Bbob(dimensions=2, instances=1).load_problems(ROOT), strict=True):
            cocoex_times.append(measure_calls(function.observe_with(observer), points))
            problem.run_on_space(measure_problem, TrialController(10**6), 0)
        suite.free()
    cocoex_us, single_us, batch_us = 1e6 * np.mean([cocoex_times, single_times, batch_times], axis=1) / len(POINTS)
    max_ratio = max(np.divide(single_times, cocoex_times))
    print_header("cocoex, µs", "problem(x)", "ratio", "worst function's", "in batches of 100", "ratio")
    print_row(cocoex_us, single_us, single_us / cocoex_us, max_ratio, batch_us, batch_us / cocoex_us)


def cheap_objective(x: np.ndarray) -> float:
    """Return a value in about 0.3 µs, so that an optimiser's overhead is visible."""
    return abs(x[0] * x[1] - 1) + 1e-3 * abs(x[-1])


def measure_search(search: Callable[[], int]) -> float:
    """Return the microseconds per evaluation of `search`, which returns its evaluation count."""
    return 1e6 * measure_min_seconds(search) / search()


def print_minimize_calls(dimension: int) -> None:
    """Compare the time per evaluation of `minimize` with scipy's differential evolution and pymoo's PSO."""
    bounds = [(-5, 5)] * dimension
    points = list(np.random.default_rng(1).random((EVALUATION_COUNT, dimension)))
    objective_us = 1e6 * measure_calls(cheap_objective, points) / EVALUATION_COUNT
    scipy_us = measure_search(lambda: differential_evolution(cheap_objective, bounds, maxiter=60, rng=1).nfev)
    problem = FunctionalProblem(dimension, cheap_objective, xl=-5, xu=5)
    pymoo_us = measure_search(
        lambda: pymoo_minimize(problem, PSO(), ("n_eval", 5000), seed=1).algorithm.evaluator.n_eval
    )
    for name in ("opt-ia", "hill-climbing", "simulated-annealing", "tabu-search", "ga", "pso"):
        builtin_us = measure_search(
            lambda name=name: optbench.minimize(cheap_objective, bounds, name, EVALUATION_COUNT, seed=1).nfev
        )
        print_row(name, dimension, builtin_us, builtin_us - objective_us, scipy_us / builtin_us, pymoo_us / builtin_us)


def main() -> None:
    print_problem_calls()
    print_header("minimize", "D", "µs/eval", "overhead, µs", "speed-up over scipy's DE", "over pymoo's PSO")
    for dimension in (2, 10):
        print_minimize_calls(dimension)
