"""The failure rate of `optbench check`, estimated by resampling real runs with simulated regressions."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import (
    print_header,
    print_row,
    run_config,
)
from optbench.analysis.final_score import get_solved_threshold
from optbench.core.reference import Floats
from optbench.regression.baseline import RunGroup, Runs
from optbench.regression.runs import format_group_name, pair_runs, summarize_trials
from optbench.regression.statistics import compare_runs
from optbench.results.results import Results, TrialResult

BBOB = {"dimensions": [2, 5], "instances": "1-5", "budget": 200, "repeats": 12}
TSP = {"suite": "tsp", "instances": [{"random": n} for n in (50, 100, 200)], "budget": 1000, "repeats": 100}
SOLVABLE = {"functions": [2, 6, 8, 10, 12, 14], "dimensions": 5, "instances": "1-5", "budget": 1000, "repeats": 40}
NOISY = {
    "suite": "bbob-noisy",
    "functions": "101-109",
    "dimensions": 2,
    "instances": "1-5",
    "budget": 200,
    "repeats": 12,
}
# For each scenario, whose first word is the algorithm: the config of its pool of runs, the repeats in one check, and
# the group to slow down (None for the first).
SCENARIOS = {
    "cma-es": (BBOB, 3, "f10 in 5-D"),
    "pso": (BBOB, 3, "f1 in 5-D"),
    "simulated-annealing": (TSP, 15, None),
    "opt-ia-plus": (SOLVABLE, 3, "f10 in 5-D"),
    "pso on bbob-noisy": (NOISY, 3, None),
}
ONE_INSTANCE = {"functions": "1-12", "dimensions": 5, "instances": 1, "budget": 50}
FIVE_INSTANCES = ONE_INSTANCE | {"functions": [1, 2, 6, 8, 10, 15], "instances": "1-5"}
# For each scenario: the function in seed_ignoring.py, the config of its pool, and the repeats in one check.
SEED_IGNORING_SCENARIOS = {
    "BFGS, 12 problems": ("run_bfgs", ONE_INSTANCE, 15),
    "fixed seed, 12 problems": ("run_fixed_seed", ONE_INSTANCE, 15),
    "fixed seed, 6 problems with 5 instances": ("run_fixed_seed", FIVE_INSTANCES, 3),
    "seed by instance, 6 problems with 5 instances": ("run_seed_by_instance", FIVE_INSTANCES, 3),
}
VARIANT_COUNT = 32


def get_group_name(trial: TrialResult) -> str:
    """Return the name of the (problem, dimension) group of `trial`."""
    return format_group_name(trial.problem, trial.dimension)


def scale_runtimes(factor: float, group_name: str | None, trial: TrialResult) -> Floats:
    """Return the trace of `trial` with its evaluation counts times `factor`, in one group or, for None, in all."""
    if group_name not in (None, get_group_name(trial)):
        return trial.values
    return np.column_stack([np.ceil(trial.values[:, 0] * factor), trial.values[:, 1]])


def simulate_premature_convergence(results: Results, trial: TrialResult) -> Floats:
    """Return a trace that is twice as fast. With probability 1/3, a solved trial stops at a random improvement."""
    rng = np.random.default_rng(trial.seed)
    trace = scale_runtimes(0.5, None, trial)
    if trial.error <= get_solved_threshold(results.references[trial.problem], results.targets) and rng.random() < 1 / 3:
        return trace[: rng.integers(1, len(trace))]
    return trace


def select_runs(runs: Runs, indices: dict[str, Floats]) -> Runs:
    """Return the runs at `indices[name]` of each group."""
    groups = {
        name: RunGroup.model_construct(**{key: [column[i] for i in indices[name]] for key, column in group})
        for name, group in runs.cells.items()
    }
    return Runs.model_construct(references=runs.references, cells=groups)


def is_check_failing(baseline: list[Runs], current: list[Runs], targets: Floats, repeats: int) -> bool:
    """Return whether a check fails. `baseline` and `current` each have the main runs and the confirmation runs."""
    pair = functools.partial(pair_runs, targets=targets, repeats=repeats)
    comparison = compare_runs(pair(baseline[0], current[0]), pair(*baseline), lambda: pair(baseline[1], current[1]), 1)
    return bool(comparison.confirmed or comparison.untestable)


def estimate_failure_rate(
    results: Results, transform: Callable[[TrialResult], Floats], repeats: int, check_count: int
) -> float:
    """Return the fraction of `check_count` checks that fail after `transform` has changed each trace.

    The four samples of a check have disjoint seeds, as after a code change that reorders the random draws.
    """
    changed_trials = [replace(trial, values=transform(trial)) for trial in results.trials]
    before = summarize_trials(results.trials, results.references, results.targets)
    after = summarize_trials(changed_trials, results.references, results.targets)
    pool_size = results.config["repeats"]
    rng = np.random.default_rng(1)
    failure_count = 0
    for _ in range(check_count):
        samples: list[dict[str, Floats]] = [{}, {}, {}, {}]
        for name, group in before.cells.items():
            shuffled = rng.permuted(np.arange(len(group.score)).reshape(-1, pool_size), axis=1)
            for index, sample in enumerate(samples):
                sample[name] = shuffled[:, index * repeats : (index + 1) * repeats].ravel()
        baseline = [select_runs(before, sample) for sample in samples[:2]]
        current = [select_runs(after, sample) for sample in samples[2:]]
        failure_count += is_check_failing(baseline, current, results.targets, repeats)
    return failure_count / check_count


def run_variants(function_name: str, config: dict) -> Results:
    """Return one run of each variant of the function `function_name` in seed_ignoring.py on each problem."""
    use = f"{Path(__file__).with_name('seed_ignoring.py')}:{function_name}"
    algorithms = {f"v{variant}": {"use": use, "variant": variant} for variant in range(VARIANT_COUNT)}
    return run_config(config | {"algorithms": algorithms}, cores=2, warm_up=False)[1]


def estimate_variant_failure_rate(results: Results, slowdown: float, repeats: int, check_count: int) -> float:
    """Return the fraction of checks that fail if one variant replaces another, and is `slowdown` times as slow."""

    def summarize_copies(trials: list[TrialResult], factor: float) -> list[Runs]:
        scaled = [replace(trial, values=scale_runtimes(factor, None, trial)) for trial in trials]
        return [summarize_trials(scaled * repeats, results.references, results.targets)] * 2

    variants = results.group_by_algorithm().values()
    before = [summarize_copies(trials, 1) for trials in variants]
    after = [summarize_copies(trials, slowdown) for trials in variants]
    index_pairs = np.random.default_rng(1).permutation(list(itertools.permutations(range(len(variants)), 2)))
    failures = [is_check_failing(before[i], after[j], results.targets, repeats) for i, j in index_pairs[:check_count]]
    return float(np.mean(failures))


def main() -> None:
    slowdown_names = "no change (2000 checks)", "10% slower (400)", "20% slower", "one group twice as slow"
    print_header("algorithm", *slowdown_names, "premature convergence")
    for name, (config, repeats, slow_group) in SCENARIOS.items():
        _, results = run_config(config | {"algorithms": [name.split()[0]]}, cores=2, warm_up=False)
        slow_group = slow_group or get_group_name(results.trials[0])
        slowdowns = [(1, None, 2000), (1.1, None, 400), (1.2, None, 400), (2, slow_group, 400)]
        rates = [
            estimate_failure_rate(results, functools.partial(scale_runtimes, factor, group_name), repeats, check_count)
            for factor, group_name, check_count in slowdowns
        ]
        converge_prematurely = functools.partial(simulate_premature_convergence, results)
        premature_rate = estimate_failure_rate(results, converge_prematurely, repeats, 400)
        solved_fraction = np.mean([trial.error <= results.targets[-1] for trial in results.trials])
        print_row(name, *(f"{rate:.2%}" for rate in rates), f"{premature_rate:.2%} ({solved_fraction:.0%} solved)")

    print_header("optimiser that ignores its seed", "no change (992 checks)", "20% slower (100)", "twice as slow")
    for name, (function_name, config, repeats) in SEED_IGNORING_SCENARIOS.items():
        results = run_variants(function_name, config)
        rates = [
            estimate_variant_failure_rate(results, slowdown, repeats, check_count)
            for slowdown, check_count in [(1, VARIANT_COUNT * (VARIANT_COUNT - 1)), (1.2, 100), (2, 100)]
        ]
        print_row(name, *(f"{rate:.2%}" for rate in rates))
