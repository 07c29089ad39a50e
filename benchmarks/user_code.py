"""The overhead on a library's objective, and the speed of a user-defined optimiser compared with a built-in one."""

import numba
import numpy as np

import optbench
from benchmarks.harness import (
    ROOT,
    ROUNDS,
    compute_microseconds,
    measure_min_seconds,
    print_header,
    print_row,
)
from optbench.minionpy_loader import import_minionpy


def sample_uniformly(problem, rng):
    """Run a random search, written as a user-defined optimiser that numba can compile."""
    x = np.empty(problem.dimension)
    while True:
        for i in range(problem.dimension):
            x[i] = problem.lower[i] + rng.random() * (problem.upper[i] - problem.lower[i])
        problem(x)


def measure_algorithm(config: dict, algorithm: object) -> float:
    """Return the microseconds per evaluation of `algorithm` on `config`, in the fastest of `ROUNDS` runs."""
    config = config | {"algorithms": {"a": algorithm}}
    runs = [optbench.run(config, ROOT / "results" / "user-code", jobs=1, fresh=True) for _ in range(ROUNDS)]
    return min(compute_microseconds(results.trials) for results in runs)


def measure_minionpy(number: int) -> float:
    """Return the microseconds per call, from Python, of CEC 2022's function `number` in 10-D."""
    function = import_minionpy().CEC2022Functions(number, 10)
    batches = np.random.default_rng(0).uniform(-99, 99, (50_000, 1, 10))
    return 1e6 * measure_min_seconds(lambda: [function(batch.tolist()) for batch in batches]) / len(batches)


def main() -> None:
    print_header("µs/eval", "pso", "minionpy alone, from Python", "ratio")
    for number in (1, 6, 12):
        library_us = measure_minionpy(number)
        pso_us = measure_algorithm({"suite": "cec2022", "functions": number, "dimensions": 10, "budget": 5000}, "pso")
        print_row(f"CEC 2022 f{number}", pso_us, library_us, pso_us / library_us)

    print_header("µs/eval", "user-defined, with @njit", "random-search", "ratio")
    for dimension in (2, 20):
        config = {"functions": [1, 8, 15], "dimensions": dimension, "instances": 1, "evaluations": 300_000}
        user_us = measure_algorithm(config, numba.njit(sample_uniformly))
        builtin_us = measure_algorithm(config, "random-search")
        print_row(f"bbob, {dimension}-D", user_us, builtin_us, user_us / builtin_us)
