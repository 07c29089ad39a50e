"""Annealing, GA and PSO on bbob, compared with pygmo's implementations. Both sides write COCO logs."""

import functools
import tempfile
from pathlib import Path
from typing import Any

import cocoex
import numpy as np
import pygmo

from benchmarks.harness import (
    compute_microseconds,
    measure_seconds,
    print_header,
    print_row,
    run_config,
)
from optbench.problems.coco.problem import read_trace
from optbench.problems.coco.suites import Bbob
from optbench.results.measures import compute_runtimes, compute_score

BUDGET = 2000
INSTANCES = "101-103"


def run_pygmo(name: str, function: Any, max_evaluations: int) -> None:
    """Run pygmo's counterpart of the algorithm `name` on the cocoex problem `function`."""

    class Problem:
        def fitness(self, x: np.ndarray) -> tuple[float]:
            return (function(x),)

        def get_bounds(self) -> tuple[np.ndarray, np.ndarray]:
            return function.lower_bounds, function.upper_bounds

    if name == "simulated-annealing":
        population_size = 1
        # The defaults use 100 evaluations per dimension. More temperature steps consume the full budget.
        method = pygmo.simulated_annealing(n_T_adj=BUDGET // 10, n_range_adj=1, bin_size=10, seed=1)
    else:
        population_size = 20
        method = {"ga": pygmo.sga, "pso": pygmo.pso}[name](gen=max_evaluations // population_size - 1, seed=1)
    pygmo.algorithm(method).evolve(pygmo.population(Problem(), population_size, seed=function.index))


def measure_pygmo(name: str, dimension: int, instances: str = INSTANCES) -> tuple[float, float]:
    """Return pygmo's microseconds per evaluation and its mean score on bbob."""
    cocoex.log_level("warning")
    max_evaluations = BUDGET * dimension
    seconds = 0.0
    evaluations = 0
    with tempfile.TemporaryDirectory() as directory:
        observer = cocoex.Observer("bbob", f'outer_folder: "{directory}"')
        suite = cocoex.Suite("bbob", f"instances: {instances}", f"dimensions: {dimension}")
        for function in suite:
            function.observe_with(observer)
            seconds += measure_seconds(functools.partial(run_pygmo, name, function, max_evaluations))
            evaluations += function.evaluations
        suite.free()
        logs = [log for path in Path(directory).rglob("*.dat") for log in path.read_text().split("%")[1:]]
    scores = [
        compute_score(compute_runtimes(read_trace(f"%{log}"), Bbob().get_targets()), max_evaluations) for log in logs
    ]
    return 1e6 * seconds / evaluations, float(np.mean(scores))


def main() -> None:
    print_header("method", "D", "µs/eval", "pygmo's", "ratio", "score", "pygmo's")
    for dimension in (2, 10):
        config = {"dimensions": dimension, "instances": INSTANCES, "budget": BUDGET}
        _, results = run_config(config | {"algorithms": ["simulated-annealing", "ga", "pso"]}, warm_up=False)
        for name, trials in results.group_by_algorithm().items():
            builtin_us = compute_microseconds(trials)
            builtin_score = np.mean([trial.score for trial in trials])
            pygmo_us, pygmo_score = measure_pygmo(name, dimension)
            print_row(name, dimension, builtin_us, pygmo_us, builtin_us / pygmo_us, builtin_score, pygmo_score)
