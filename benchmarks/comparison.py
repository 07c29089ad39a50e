"""Run methods on the tasks of `benchmarks.problems` from the same initial point, and score them on common targets."""

import math
import multiprocessing
import pickle
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import optbench
from benchmarks.harness import (
    ROOT,
)
from benchmarks.problems import Task
from optbench.compiled.cache import hash_package
from optbench.core.traces import get_value_at
from optbench.objective.definition import ProblemSettings

CACHE_DIRECTORY = ROOT / "results" / "comparison"
SEEDS = range(1, 6)
RELATIVE_TARGETS = np.logspace(0, -8, 41)
MAX_TIMED_BUDGET = 200


class Run(NamedTuple):
    """The result of one method on one task with one seed."""

    history: Any
    overhead_seconds: float
    """CPU time outside the objective. Above `MAX_TIMED_BUDGET` it includes the objective."""


def run_biteopt(problem: Any, rng: Any) -> None:
    """Run fcmaes's BiteOpt as a user-defined optimiser."""
    from fcmaes import bitecpp
    from scipy.optimize import Bounds

    start = problem.start(rng)
    remaining = problem.budget - problem.evaluations

    def evaluate_point(x: Any) -> float:  # must not raise: an exception cannot pass through BiteOpt's C code
        return problem(x) if problem.evaluations < problem.budget else math.inf

    bitecpp.minimize(evaluate_point, Bounds(problem.lower, problem.upper), start, max_evaluations=remaining, rg=rng)


def _run_task(task: Task, method: str, budget: int, seed: int, parameters: dict[str, Any]) -> Run:
    """Minimise `task` from the centre of its domain, with `budget` evaluations per dimension."""
    key = "variables" if isinstance(task.bounds, dict) else "bounds"
    domain = ProblemSettings(**{key: task.bounds}).create_domain()
    centre = domain.decode_params((domain.lower + domain.upper) / 2)
    target = None if task.optimum is None else task.optimum + 1e-11 * max(abs(task.optimum), 1e-3)
    objective_seconds = 0.0

    def evaluate_and_time(*args: Any, **kwargs: Any) -> float:
        nonlocal objective_seconds
        call_start = time.process_time()
        value = task.function(*args, **kwargs)
        objective_seconds += time.process_time() - call_start
        return value

    start = time.process_time()
    with threadpool_limits(1):
        result = optbench.minimize(
            evaluate_and_time if budget <= MAX_TIMED_BUDGET else task.function,
            task.bounds,
            algorithm=run_biteopt if method == "biteopt" else method,
            max_evaluations=budget * task.dimension,
            seed=seed,
            x0=centre,
            target=target,
            **parameters,
        )
    return Run(result.history, time.process_time() - start - objective_seconds)


# Forked workers inherit the jobs and receive only an index, because a task's function may not be picklable.
_jobs: list[tuple[Any, ...]] = []


def _run_job(index: int) -> None:
    """Run `_jobs[index]` and write its result to the cache."""
    path, *arguments = _jobs[index]
    path.write_bytes(pickle.dumps(tuple(_run_task(*arguments))))


def run_tasks(
    tasks: Sequence[Task], method: str, budget: int, seeds: Iterable[int] = SEEDS, cores: int = 2, **parameters: Any
) -> dict[str, list[Run]]:
    """Return the runs of `method` by task name. Runs are cached; a code change invalidates those of opt-ia-plus."""
    version = hash_package() if method == "opt-ia-plus" else ""
    directory = CACHE_DIRECTORY / f"{method.replace(':', '-')}{version} {budget} {parameters or ''}".strip()
    directory.mkdir(parents=True, exist_ok=True)
    paths = {task.name: {seed: directory / f"{task.name} {seed}" for seed in seeds} for task in tasks}
    _jobs[:] = [
        (path, task, method, budget, seed, parameters)
        for task in tasks
        for seed, path in paths[task.name].items()
        if not path.exists()
    ]
    if _jobs:
        _, first_task, *_ = _jobs[0]
        _run_task(first_task, method, min(budget, 3), 0, parameters)  # compiles and imports before the timed runs
        with multiprocessing.get_context("fork").Pool(cores) as pool:
            pool.map(_run_job, range(len(_jobs)), chunksize=1)
    return {name: [Run(*pickle.loads(path.read_bytes())) for path in paths[name].values()] for name in paths}


def get_best_values(task: Task, runs: Sequence[Run], budget: int) -> Any:
    """Return the best value of each run after `budget` evaluations per dimension."""
    return np.array([get_value_at(run.history, np.array([budget * task.dimension]))[0] for run in runs])


def compute_mean_fraction(
    tasks: Sequence[Task], runs: dict[str, list[Run]], budget: int, best_known: dict[str, float]
) -> float:
    """Return the mean fraction of 41 targets that `runs` reached within `budget` evaluations per dimension.

    The targets range from the median best of 10 x D random points down to 1e-8 of its gap to the optimum. If the
    optimum is unknown, `best_known[task.name]` replaces it.
    """
    fractions = []
    for task in tasks:
        random_runs = run_tasks([task], "random-search", 10, range(1, 16))[task.name]
        easiest_target = np.median(get_best_values(task, random_runs, 10))
        reference = best_known[task.name] if task.optimum is None else task.optimum
        targets = reference + (easiest_target - reference) * RELATIVE_TARGETS
        fractions.append((get_best_values(task, runs[task.name], budget)[:, None] <= targets).mean(axis=1))
    return float(np.mean(fractions))


def find_best_known(tasks: Sequence[Task]) -> dict[str, float]:
    """Return the lowest value in any cached run, by task name."""
    best_known = {}
    for task in tasks:
        runs = (Run(*pickle.loads(path.read_bytes())) for path in CACHE_DIRECTORY.glob(f"*/{task.name} *"))
        best_known[task.name] = min(run.history[-1, 1] for run in runs if len(run.history))
    return best_known
