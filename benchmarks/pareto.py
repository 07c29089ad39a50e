"""nsga2 compared with pygmo's and pymoo's on bbob-biobj, with 100 individuals. Times exclude the objective."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cocoex
import numpy as np
import pygmo
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

from benchmarks.harness import (
    measure_seconds,
    print_header,
    print_row,
    run_config,
)
from benchmarks.overhead import measure_objective
from optbench.algorithms.nsga2 import Nsga2
from optbench.compiled.rng import create_rng
from optbench.core.controller import TrialController
from optbench.problems.coco.metadata import COCO_SUITES
from optbench.problems.coco.problem import CocoProblem, read_trace
from optbench.results.measures import compute_runtimes, compute_score
from optbench.results.results import TrialResult

SUITE = "bbob-biobj"
INSTANCE = 11
BUDGET = 1000
POPULATION_SIZE = 100
type Function = Callable[[np.ndarray], Any]


def run_pygmo(function: Function, dimension: int, seed: int) -> None:
    """Run pygmo's NSGA-II on `function`."""

    class PygmoProblem:
        fitness = staticmethod(function)

        def get_bounds(self) -> tuple[list[int], list[int]]:
            return [-100] * dimension, [100] * dimension

        def get_nobj(self) -> int:
            return 2

    algorithm = pygmo.algorithm(pygmo.nsga2(BUDGET * dimension // POPULATION_SIZE - 1, seed=seed))
    algorithm.evolve(pygmo.population(PygmoProblem(), POPULATION_SIZE, seed=seed))


def run_pymoo(function: Function, dimension: int, seed: int) -> None:
    """Run pymoo's NSGA-II on `function`."""

    class PymooProblem(Problem):
        def _evaluate(self, x: np.ndarray, out: dict[str, Any], *_: object, **__: object) -> None:
            out["F"] = np.array([function(point) for point in x])

    problem = PymooProblem(n_var=dimension, n_obj=2, xl=-100, xu=100)
    minimize(problem, NSGA2(POPULATION_SIZE), ("n_eval", BUDGET * dimension), seed=seed)


def measure_library(run_library: Callable[[Function, int, int], None], trial: TrialResult) -> tuple[float, float]:
    """Return a library's microseconds per evaluation and score on the problem of `trial`.

    The time of evaluating the same points from Python is subtracted.
    """
    points: list[np.ndarray] = []
    with tempfile.TemporaryDirectory() as directory:
        options = f"dimensions: {trial.dimension} function_indices: {trial.number}"
        suite = cocoex.Suite(SUITE, f"instances: {INSTANCE}", options)
        observer = cocoex.Observer(SUITE, f'log_nondominated: none outer_folder: "{directory}"')

        def evaluate_point(x: np.ndarray) -> Any:
            points.append(x)
            return function(x)

        with suite.get_problem(0, observer) as function:
            total_seconds = measure_seconds(lambda: run_library(evaluate_point, trial.dimension, trial.number))
        trace = read_trace(next(Path(directory).rglob("*.dat")).read_text(), column=1)
        count = len(points)
        with suite.get_problem(0, observer) as function:
            objective_seconds = measure_seconds(lambda: all(evaluate_point(x) is not None for x in points[:count]))
    library_score = compute_score(compute_runtimes(trace, COCO_SUITES[SUITE].targets), BUDGET * trial.dimension)
    return 1e6 * (total_seconds - objective_seconds) / count, library_score


def measure_builtin(trial: TrialResult) -> tuple[float, float]:
    """Return the same measures for `nsga2`. The trial is rerun, so that both timings see the same machine load."""
    problem = CocoProblem(trial.problem, trial.number, trial.dimension, INSTANCE, SUITE)
    total_seconds = 0.0

    def measure_search(box: Any) -> None:
        nonlocal total_seconds
        total_seconds = measure_seconds(lambda: Nsga2().run(box, create_rng(trial.seed)))

    problem.run_on_space(measure_search, TrialController(trial.limit), trial.seed)
    objective_seconds = measure_objective(Nsga2(), problem, trial.seed, trial.limit, max_points=trial.limit)
    return 1e6 * (total_seconds - objective_seconds) / trial.limit, trial.score


def main() -> None:
    cocoex.log_level("warning")
    print_header("D", "µs/eval", "pygmo's", "pymoo's", "score", "pygmo's", "pymoo's")
    config = {"suite": SUITE, "instances": INSTANCE, "budget": BUDGET}
    for dimension in (2, 10, 40):
        _, results = run_config(config | {"dimensions": dimension, "algorithms": ["nsga2"]}, warm_up=False)
        measures = [
            [measure_builtin(trial), measure_library(run_pygmo, trial), measure_library(run_pymoo, trial)]
            for trial in results.trials
        ]
        microseconds, scores = np.transpose(measures)
        print_row(dimension, *np.median(microseconds, axis=1), *scores.mean(axis=1))

    print_header("5-D", "score", "final fraction of targets")
    config |= {"dimensions": 5, "instances": "11-15", "algorithms": ["nsga2", "pso", "opt-ia", "random-search"]}
    _, results = run_config(config, cores=2, warm_up=False)
    for label, trials in results.group_by_algorithm().items():
        target_fraction = np.isfinite([trial.runtimes for trial in trials]).mean()
        print_row(label, np.mean([trial.score for trial in trials]), target_fraction)
