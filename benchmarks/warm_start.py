"""opt-ia-plus with earlier evaluations and in batches, compared with Optuna, on problems not used for tuning."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from threadpoolctl import threadpool_limits

import optbench
from benchmarks.comparison import SEEDS
from benchmarks.harness import print_header, print_row
from benchmarks.problems import Task, suites

ROW_COUNT = 50
NEW_EVALUATIONS = 30
BATCH_SIZE = 24
BATCH_COUNTS = (4, 10)
TIE_TOLERANCE = 1e-9
DIMENSIONS = (2, 3, 4, 5, 6, 7, 8, 9, 10, 10)
FIRST_INSTANCE = 101


def create_tasks() -> list[Task]:
    """Return an MA-BBOB instance for each of `DIMENSIONS`."""
    return [suites.create_ma_bbob_task(FIRST_INSTANCE + index, n) for index, n in enumerate(DIMENSIONS)]


def sample_rows(task: Task, seed: int) -> Any:
    """Return `ROW_COUNT` uniformly random points, each followed by its value."""
    lower, upper = np.transpose(task.bounds)
    points = np.random.default_rng(seed).uniform(lower, upper, (ROW_COUNT, task.dimension))
    return np.column_stack([points, [task.function(x) for x in points]])


def run_warm_start(task: Task, seed: int) -> float:
    """Return the best value of `minimize` with a journal that contains the rows."""
    header = ",".join([*(f"x{axis + 1}" for axis in range(task.dimension)), "value"])
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "rows.csv")
        np.savetxt(path, sample_rows(task, seed), delimiter=",", header=header, comments="")
        budget = ROW_COUNT + NEW_EVALUATIONS
        return optbench.minimize(task.function, task.bounds, max_evaluations=budget, seed=seed, journal=path).fun


def run_cold_start(task: Task, seed: int) -> float:
    """Return the best value of `minimize` without the rows."""
    return optbench.minimize(task.function, task.bounds, max_evaluations=NEW_EVALUATIONS, seed=seed).fun


def run_search_batches(task: Task, seed: int, batch_count: int) -> float:
    """Return the best value of a `Search` that is asked for `BATCH_SIZE` designs at a time."""
    search = optbench.Search(task.bounds, max_evaluations=batch_count * BATCH_SIZE, seed=seed)
    for _ in range(batch_count):
        for x in [search.ask() for _ in range(BATCH_SIZE)]:
            search.tell(x, task.function(x))
    return search.result.fun


def run_optuna(task: Task, seed: int, batch_count: int, batch_size: int, rows: Any = ()) -> float:
    """Return the best value of Optuna's default sampler after `rows`, through its ask-and-tell interface."""
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, constant_liar=True))
    distributions: dict[str, Any] = {
        f"x{axis}": optuna.distributions.FloatDistribution(*bounds) for axis, bounds in enumerate(task.bounds)
    }
    for *x, value in rows:
        params = dict(zip(distributions, x, strict=True))
        study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=value))
    for _ in range(batch_count):
        for trial in [study.ask(distributions) for _ in range(batch_size)]:
            study.tell(trial, task.function(np.array([trial.params[name] for name in distributions])))
    return study.best_value


def print_comparison(title: str, tasks: list[Task], values: dict[str, Any]) -> None:
    """Print the median errors in `values`, [task, seed] for each method, and the first method's wins and losses."""
    print_header(title, "D", *values)
    for index, task in enumerate(tasks):
        errors = [float(np.median(method_values[index]) - task.optimum) for method_values in values.values()]
        print_row(task.name, task.dimension, *errors)
    first, *others = values.values()
    differences = [np.subtract(first, other) for other in others]
    outcomes = [f"{(pairs < -TIE_TOLERANCE).sum()} : {(pairs > TIE_TOLERANCE).sum()}" for pairs in differences]
    print_row("pairs won : lost", "", "", *outcomes)


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    tasks = create_tasks()

    def run_all(method: Any, *args: int) -> list[list[float]]:
        with threadpool_limits(1):
            return [[method(task, seed, *args) for seed in SEEDS] for task in tasks]

    values = {
        "with the rows": run_all(run_warm_start),
        "without them": run_all(run_cold_start),
        "Optuna with the rows": run_all(
            lambda task, seed: run_optuna(task, seed, NEW_EVALUATIONS, 1, sample_rows(task, seed))
        ),
    }
    print_comparison(f"median error after {ROW_COUNT} rows and {NEW_EVALUATIONS} evaluations", tasks, values)
    for count in BATCH_COUNTS:
        values = {"Search": run_all(run_search_batches, count), "Optuna": run_all(run_optuna, count, BATCH_SIZE)}
        print_comparison(f"median error after {count} batches of {BATCH_SIZE}", tasks, values)
