"""`optbench tune` compared with Optuna's TPE at twice the runs, on test instances that neither was tuned on."""

import tempfile

import numpy as np
import optuna

import optbench
from benchmarks.harness import (
    print_header,
    print_row,
)
from optbench.analysis.comparison import compare_sources

RUN_COUNT = 600
TPE_RUNS_PER_SETTING = 12
BASE_CONFIG = {"functions": [1, 8, 10, 15, 17, 21], "dimensions": 5, "budget": 200}
TRAINING_INSTANCES = [1, 3, 4, 6]
TEST_INSTANCES = [2, 5]


def differential_evolution(problem, rng, size=50, f=0.5, cr=0.9):
    """Run a differential evolution, written as a user-defined optimiser."""
    x = rng.uniform(problem.lower, problem.upper, (size, problem.dimension))
    values = problem(x)
    while True:
        a, b, c = x[rng.integers(size, size=(3, size))]
        children = np.where(rng.random(x.shape) < cr, a + f * (b - c), x).clip(problem.lower, problem.upper)
        child_values = problem(children)
        is_better = child_values <= values
        x[is_better] = children[is_better]
        values[is_better] = child_values[is_better]


RANGES = {
    "pso": {"particles": {"integer": [4, 100]}, "inertia": [0.1, 1], "cognitive": [0, 3], "social": [0, 3]},
    "ga": {"population": {"integer": [4, 100]}, "crossover_rate": [0, 1], "mutation_rate": [0, 1], "blend": [0, 1]},
    differential_evolution: {"size": {"integer": [5, 100]}, "f": [0.1, 1], "cr": [0, 1]},
}


def evaluate_setting(algorithm: object, parameters: dict, instances: list[int], repeats: int) -> float:
    """Return the mean `final` measure of `algorithm` with `parameters`."""
    entry = {"use": algorithm} | parameters
    config = BASE_CONFIG | {"instances": instances, "repeats": repeats, "algorithms": {"a": entry}}
    with tempfile.TemporaryDirectory() as directory:
        return float(compare_sources([optbench.run(config, directory)]).final_scores.mean())


def tune_with_tpe(algorithm: object, seed: int) -> dict:
    """Return the best parameters that TPE finds in `2 * RUN_COUNT` runs."""
    instances = TRAINING_INSTANCES[: TPE_RUNS_PER_SETTING // len(BASE_CONFIG["functions"])]

    def evaluate_trial(trial: optuna.Trial) -> float:
        parameters = {
            name: trial.suggest_int(name, *span["integer"]) if "integer" in span else trial.suggest_float(name, *span)
            for name, span in RANGES[algorithm].items()
        }
        return evaluate_setting(algorithm, parameters, instances, repeats=1)

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(evaluate_trial, 2 * RUN_COUNT // TPE_RUNS_PER_SETTING)
    return study.best_params


def tune_with_racing(algorithm: object, seed: int) -> dict:
    """Return the best parameters that `optbench.tune` finds in `RUN_COUNT` runs."""
    entry = {"use": algorithm, "tune": RANGES[algorithm]}
    config = BASE_CONFIG | {"instances": "1-6", "seed": seed, "algorithms": {"a": entry}}
    with tempfile.TemporaryDirectory() as directory:
        return optbench.tune(config, RUN_COUNT, directory).settings["a"]


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print_header("final", "default", f"tune, {RUN_COUNT} runs", f"TPE, {2 * RUN_COUNT} runs")
    for algorithm in RANGES:
        means = [evaluate_setting(algorithm, {}, TEST_INSTANCES, repeats=10)]
        for tuner in (tune_with_racing, tune_with_tpe):
            settings = [tuner(algorithm, seed) for seed in range(3)]
            finals = [evaluate_setting(algorithm, parameters, TEST_INSTANCES, repeats=10) for parameters in settings]
            means.append(np.mean(finals))
        print_row(getattr(algorithm, "__name__", algorithm), *means)
