"""The bias of `fun` and the coverage of its interval on noisy problems, for each kind of algorithm."""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import print_header, print_row
from benchmarks.noise import run_minimize
from benchmarks.problems.noisy import TASKS, NoisyTask

ALGORITHMS = ("opt-ia-plus", "pso", "simulated-annealing", "random-search", "cma-es", "scipy:nelder-mead")
SEEDS = range(50)


def measure_estimate(task: NoisyTask, algorithm: str, seed: int) -> tuple[float, bool, bool] | None:
    """Return the error of `fun`, whether its interval covers the true value, and whether `x` is truly infeasible.

    Return None if the result claims no success.
    """
    rng = np.random.default_rng([seed, TASKS.index(task), ALGORITHMS.index(algorithm)])
    result, x = run_minimize(task, algorithm, seed, rng)
    if not result.success:
        return None
    true_value = task.true_function(x)
    is_covered = result.fun_interval[0] <= true_value <= result.fun_interval[1]
    return result.fun - true_value, is_covered, bool(task.true_constraint and task.true_constraint(x) > 0)


def main() -> None:
    print_header("algorithm", "successes", "falsely feasible", "largest bias, in standard errors", "coverage", "lowest")
    for algorithm in ALGORITHMS:
        with threadpool_limits(1):
            tables = [
                np.array([row for seed in SEEDS if (row := measure_estimate(task, algorithm, seed))], float)
                for task in TASKS
            ]
        biases = [table[:, 0].mean() / table[:, 0].std(ddof=1) * np.sqrt(len(table)) for table in tables]
        rows = np.concatenate(tables)
        lowest_coverage = min(table[:, 1].mean() for table in tables)
        coverages = f"{rows[:, 1].mean():.1%}", f"{lowest_coverage:.0%}"
        print_row(algorithm, len(rows), int(rows[:, 2].sum()), f"{max(biases, key=abs):.1f}", *coverages)
