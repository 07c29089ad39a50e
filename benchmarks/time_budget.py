"""The accuracy of `seconds` budgets, and the scaling of set-up time with the number of cities."""

import numpy as np

import optbench
from benchmarks.harness import (
    ROOT,
    print_header,
    print_row,
    run_config,
)
from optbench.registry import ALGORITHMS

SECONDS = 0.3
PROBLEMS = {
    "box": {"functions": 24, "dimensions": 10, "instances": 1},
    "pareto": {"suite": "bbob-biobj", "functions": 1, "dimensions": 5, "instances": 1},
    "tours": {"suite": "tsp", "instances": {"random": 800}},
    "spins": {"suite": "ising", "instances": {"lattice": [100, 100], "couplings": "glass"}},
    "examples": {"suite": "classification", "instances": "digits"},
    "magnet": {"suite": "magnet", "instances": 16},
}
SHORT_ANNEALING = {"suite": "tsp", "budget": 20, "algorithms": ["simulated-annealing"]}


def run_trials(config: dict) -> list[optbench.TrialResult]:
    """Run `config` with one job, without reusing stored trials."""
    return optbench.run(config, ROOT / "results" / "time-budget", jobs=1, fresh=True).trials


def print_overruns() -> None:
    """Print by how much the trials on each space exceed `SECONDS`."""
    print_header("space", "algorithms", "median overrun, ms", "max overrun, ms", "algorithm with the max")
    for kind, problem in PROBLEMS.items():
        names = [name for name in ALGORITHMS if kind in ALGORITHMS.load_entry(name).kinds]
        trials = run_trials(problem | {"seconds": SECONDS, "algorithms": names})
        overruns = {trial.algorithm: 1000 * (trial.seconds - SECONDS) for trial in trials}
        worst = max(overruns, key=lambda name: abs(overruns[name]))
        print_row(kind, len(overruns), float(np.median(list(overruns.values()))), overruns[worst], worst)


def print_schedule_comparison() -> None:
    """Compare an annealing schedule that follows the time with one that follows the evaluation count."""
    print_header("annealing's mean final value on", f"in {SECONDS} s", "with as many evaluations")
    for kind in ("tours", "spins"):
        config = PROBLEMS[kind] | {"repeats": 8, "algorithms": ["simulated-annealing"]}
        by_time = run_trials(config | {"seconds": SECONDS})
        by_count = run_trials(config | {"evaluations": int(np.mean([trial.evaluations for trial in by_time]))})
        print_row(kind, *(f"{np.mean([trial.best for trial in trials]):,.0f}" for trials in (by_time, by_count)))


def print_setup_scaling() -> None:
    """Print the time of a short trial by city count, and of a command by instance count."""
    print_header("annealing at budget 20, s", "12,500 cities", "100,000 cities")
    for start in ("random", "greedy"):
        configs = [SHORT_ANNEALING | {"start": start, "instances": {"random": n}} for n in (12_500, 100_000)]
        print_row(start, *(run_trials(config)[0].seconds for config in configs))

    print_header("instances of 1,000 cities", "ms each, for 8 short trials")
    for instance_count in (16, 64):
        instances = [{"random": 1000, "seed": seed} for seed in range(instance_count)]
        usage, _ = run_config(SHORT_ANNEALING | {"instances": instances, "repeats": 8})
        print_row(instance_count, 1000 * usage.seconds / instance_count)


def main() -> None:
    print_overruns()
    print_schedule_comparison()
    print_setup_scaling()
