"""The time of `optbench run`, with start-up and exports, compared with as many evaluations by COCO's C code."""

import functools
from typing import Any

import numpy as np

from benchmarks.harness import (
    ROUNDS,
    measure_seconds,
    print_header,
    print_row,
    run_config,
)
from optbench.compiled.arrays import Array
from optbench.compiled.decorators import kernel
from optbench.compiled.rng import create_rng
from optbench.core.algorithm import Algorithm
from optbench.core.controller import TrialController
from optbench.problems.coco.problem import CocoProblem
from optbench.registry import ALGORITHMS
from optbench.results.results import Results
from optbench.spaces.box.space import Box
from optbench.spaces.objective import Objective, PythonObjective, call_objective

HEADINGS = ("algorithm", "D", "COCO alone, µs/eval", "optbench run, µs/eval", "ratio", "MB")


@kernel
def replay_points(objective: Objective, points: Array, count: int) -> None:
    """Call `objective` `count` times, cycling through `points`."""
    for start in range(0, count, len(points)):
        for i in range(min(len(points), count - start)):
            call_objective(objective, points[i])


def measure_objective(algorithm: Algorithm, problem: CocoProblem, seed: int, count: int, max_points: int) -> float:
    """Return the seconds of `count` calls of COCO's observed C function, on the trial's first `max_points` points."""
    points = []
    seconds = 0.0

    def record_points(box: Box) -> None:
        def evaluate_point(x: Array) -> Array:
            points.append(x)
            replay_points(box.objective, x[None], 1)
            return box.objective.values

        controller = TrialController(min(count, max_points))
        objective = PythonObjective(evaluate_point, len(box.best), box.get_spec().objectives)
        algorithm.run(box._replace(counter=controller.counter, objective=objective.compiled), create_rng(seed))

    def measure_replay(box: Box) -> None:
        nonlocal seconds
        seconds = measure_seconds(functools.partial(replay_points, box.objective, np.array(points), count))

    problem.run_on_space(record_points, TrialController(0), seed)
    problem.run_on_space(measure_replay, TrialController(0), seed)
    return seconds


def measure_all_objectives(results: Results, max_points: int) -> float:
    """Return the sum of `measure_objective` over the trials of `results`, which has one algorithm."""
    (entry,) = results.config["algorithms"].values()
    parameters = {name: value for name, value in entry.items() if name != "use"}
    algorithm = ALGORITHMS.load_entry(entry["use"])(**parameters)
    seconds = 0.0
    for trial in results.trials:
        problem = CocoProblem(trial.problem, trial.number, trial.dimension, trial.instance, results.suite)
        seconds += measure_objective(algorithm, problem, trial.seed, trial.evaluations, max_points)
    return seconds


def print_overhead(config: dict[str, Any], max_points: int = 5000, rounds: int = 1) -> None:
    """Time the command and the objective alternately, and print the minimum of each over `rounds` rounds."""
    usages = []
    objective_times = []
    for _ in range(rounds):
        usage, results = run_config(config)
        usages.append(usage)
        objective_times.append(measure_all_objectives(results, max_points))
    (label,) = results.config["algorithms"]
    evaluations = sum(trial.evaluations for trial in results.trials)
    fastest = min(usages)
    command_us = 1e6 * fastest.seconds / evaluations
    objective_us = 1e6 * min(objective_times) / evaluations
    print_row(label, config["dimensions"], objective_us, command_us, command_us / objective_us, fastest.megabytes)


def main() -> None:
    print_header(*HEADINGS)
    for dimension, instances, budget in ((2, "1-15", 50_000), (10, "1-2", 50_000), (40, "1", 10_000)):
        config = {"dimensions": dimension, "instances": instances, "budget": budget, "algorithms": ["opt-ia"]}
        print_overhead(config, rounds=ROUNDS)

    config = {"dimensions": 5, "budget": 50_000, "instances": "1-10", "algorithms": ["opt-ia"]}
    times = [[run_config(config, cores)[0].seconds for cores in (1, 2)] for _ in range(ROUNDS)]
    serial_seconds, parallel_seconds = np.min(times, axis=0)
    print_header("one worker, s", "two workers, s", "speed-up")
    print_row(serial_seconds, parallel_seconds, serial_seconds / parallel_seconds)
