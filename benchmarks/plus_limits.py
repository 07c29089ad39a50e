"""opt-ia-plus with active bounds, with constraints and with noise."""

import itertools
import math

import numpy as np
from scipy.stats import ortho_group

import optbench
from benchmarks.harness import (
    compute_target_fraction,
    print_header,
    print_row,
    run_config,
)
from benchmarks.problems import Task, constrained

ALGORITHM = "opt-ia-plus"
SEEDS = range(101, 116)


def solve_bounded_quadratic(method: str, dimension: int, active_fraction: float, seed: int) -> float:
    """Return the evaluations to reach 1e-8 on a rotated quadratic with condition number 1,000, or infinity.

    At the minimum, `active_fraction` of the variables are on a bound.
    """
    rng = np.random.default_rng(seed)
    rotation = ortho_group.rvs(dimension, random_state=seed)
    hessian = (rotation * np.logspace(0, 3, dimension)) @ rotation.T
    active_count = int(active_fraction * dimension)
    optimum = rng.uniform(-0.8, 0.8, dimension)
    optimum[:active_count] = rng.choice([-1, 1], active_count)
    gradient = np.zeros(dimension)
    gradient[:active_count] = -optimum[:active_count] * rng.uniform(3, 30, active_count)

    def evaluate_quadratic(x: np.ndarray) -> float:
        return (x - optimum) @ (hessian @ (x - optimum) / 2 + gradient)

    result = optbench.minimize(evaluate_quadratic, [(-1, 1)] * dimension, method, 2000 * dimension, seed, target=1e-8)
    return result.nfev if result.fun <= 1e-8 else math.inf


def solve_from_infeasible(method: str, task: Task, seed: int) -> float:
    """Return the evaluations from an infeasible start to a feasible point within 1e-4 of the optimum, or infinity."""
    rng = np.random.default_rng(seed)
    lower, upper = np.transpose(task.bounds)
    x0 = rng.uniform(lower, upper)
    while max(task.constraints(x0)) <= 0:
        x0 = rng.uniform(lower, upper)
    target = task.optimum + 1e-4 * abs(task.optimum)
    result = optbench.minimize(
        task.function, task.bounds, method, seed=seed, constraints=task.constraints, x0=x0, target=target
    )
    return result.nfev if result.fun <= target else math.inf


def format_median_and_max(counts: list[float]) -> str:
    return f"{np.median(counts):,.0f} ({max(counts):,.0f})"


def main() -> None:
    print_header("D", "bounds active", f"{ALGORITHM}: median (worst)", "cma-es")
    for dimension, active_fraction in itertools.product((10, 20, 40), (0.5, 1)):
        counts = [
            [solve_bounded_quadratic(method, dimension, active_fraction, seed) for seed in SEEDS[:5]]
            for method in (ALGORITHM, "cma-es")
        ]
        print_row(dimension, f"{active_fraction:.0%}", *map(format_median_and_max, counts))

    print_header("problem", f"{ALGORITHM}: median (worst)", "SLSQP")
    for task in constrained.create_tasks():
        counts = [
            [solve_from_infeasible(method, task, seed) for seed in SEEDS] for method in (ALGORITHM, "scipy:slsqp")
        ]
        print_row(task.name, *map(format_median_and_max, counts))

    budgets = (100, 200, 1000)
    print_header("suite", "D", "fraction of targets at budget", *budgets)
    for suite, dimensions, baseline in (("bbob-constrained", [2, 5, 10], "scipy:slsqp"), ("bbob-noisy", [5], "cma-es")):
        config = {"suite": suite, "dimensions": dimensions, "instances": "11-15", "budget": 1000}
        _, results = run_config(config | {"algorithms": [ALGORITHM, baseline]}, cores=2, warm_up=False)
        for dimension in dimensions:
            for label, label_trials in results.group_by_algorithm().items():
                trials = [trial for trial in label_trials if trial.dimension == dimension]
                fields = [f"{compute_target_fraction(trials, budget):.3f}" for budget in budgets]
                print_row(suite, dimension, label, *fields)
