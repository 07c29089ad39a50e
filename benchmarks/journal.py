"""The overhead of the journal on an objective that takes 10 ms."""

import tempfile
import time
from pathlib import Path

import numpy as np

import optbench
from benchmarks.harness import (
    print_header,
    print_row,
)


def busy_wait(x: np.ndarray) -> float:
    """Use the CPU for 10 ms, and return the elapsed seconds as the objective value."""
    start = time.perf_counter()
    while (seconds := time.perf_counter() - start) < 0.01:
        pass
    return seconds


def main() -> None:
    print_header("variables", "ms/eval", "objective alone, ms/eval", "overhead")
    for dimension in (2, 100):
        instance = {"use": busy_wait, "bounds": [0, 1], "dimension": dimension}
        # With 1,000 evaluations, the total in seconds equals the mean in milliseconds.
        config = {"suite": "custom", "instances": instance, "budget": 1000 // dimension, "algorithms": "pso"}
        with tempfile.TemporaryDirectory() as directory:
            (trial,) = optbench.run(config, directory, jobs=1).trials
            (journal_path,) = Path(directory, "evaluations", "pso").glob("*.csv")
            objective_seconds = np.loadtxt(journal_path, delimiter=",", skiprows=1)[:, -2].sum()
        overhead = trial.seconds / objective_seconds - 1
        print_row(dimension, f"{trial.seconds:.3f}", f"{objective_seconds:.3f}", f"{overhead:.2%}")
