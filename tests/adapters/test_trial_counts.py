"""The counts of points outside the bounds and of restarts, and the value of a point outside the bounds."""

import math
import os
from pathlib import Path

import numpy as np
import pytest
from helpers import read_csv, run_cli, write_config

import optbench
from optbench.results.results import COLUMNS

pytestmark = pytest.mark.integration

BBOB = {"functions": 24, "dimensions": 2, "instances": 1}


def compute_sphere(x):
    return float(x @ x)


def alternate_sides(problem, rng):
    while True:
        points = rng.uniform(problem.lower, problem.upper, (2, problem.dimension))
        points[1, 0] = problem.upper[0] + 1
        problem(points)


def sample_six_points(problem, rng):
    problem(rng.uniform(problem.lower, problem.upper, (6, problem.dimension)))


def run_single_trial(optimiser, suite=BBOB, evaluations=21):
    results = optbench.run(suite | {"evaluations": evaluations, "repeats": 1, "algorithms": [optimiser]}, out="out")
    return results.trials[0], results


@pytest.mark.parametrize(
    "suite",
    [
        BBOB,
        BBOB | {"suite": "bbob-boxed"},
        BBOB | {"suite": "bbob-biobj"},
        {"suite": "custom", "instances": {"use": compute_sphere, "bounds": [-1, 1], "dimension": 2}},
    ],
    ids=["bbob", "boxed", "biobj", "custom"],
)
def test_points_outside_the_bounds_are_counted_within_the_budget(suite):
    trial, _ = run_single_trial(alternate_sides, suite)
    assert (trial.outside, trial.restarts, trial.first_return) == (10, 0, None)


@pytest.mark.parametrize(
    ("evaluations", "restarts", "first_return"), [(5, 0, None), (6, 0, 6), (7, 1, 6), (18, 2, 6), (21, 3, 6)]
)
def test_restarts_and_the_first_return_are_recorded(evaluations, restarts, first_return):
    trial, _ = run_single_trial(sample_six_points, evaluations=evaluations)
    assert (trial.outside, trial.restarts, trial.first_return) == (0, restarts, first_return)


def test_the_restarts_of_a_baseline_are_not_counted():
    trial, results = run_single_trial({"use": "scipy:nelder-mead", "options": {"maxfev": 5}})
    assert (trial.evaluations, trial.restarts, trial.first_return) == (21, 0, None)
    assert list(results.found(trial)) == ["solution"]


def test_the_counts_follow_the_other_columns_of_trials_csv():
    run_single_trial(sample_six_points)
    (row,) = read_csv("out/trials.csv")
    assert list(row.items())[len(COLUMNS) :] == [("outside", "0"), ("restarts", "3"), ("first_return", "6")]


def test_the_counts_survive_a_crash():
    def crash_after_one_point(problem, rng):
        problem(problem.upper + 1)
        os._exit(1)

    with pytest.warns(RuntimeWarning, match="process died"):
        trial, _ = run_single_trial(crash_after_one_point)
    assert (trial.status, trial.outside) == ("failed", 1)


@pytest.mark.parametrize(
    ("suite", "upper_bound"),
    [
        (BBOB | {"suite": "bbob-boxed"}, 5),
        ({"suite": "cec2011", "functions": 1}, 6.35),
        *(({"suite": f"cec{year}", "functions": 9, "dimensions": 10}, 100) for year in (2014, 2017, 2020, 2022)),
    ],
)
def test_a_point_outside_a_bounded_suite_is_never_the_solution(suite, upper_bound):
    def evaluate_outside_then_corner(problem, rng):
        for _ in range(20):
            x = (problem.lower + problem.upper) / 2
            x[-1] = np.nextafter(problem.upper[-1], math.inf)
            assert problem(x) == math.inf
        assert problem(problem.upper) < math.inf

    trial, results = run_single_trial(evaluate_outside_then_corner, suite)
    assert (trial.status, trial.evaluations, trial.outside) == ("ok", 21, 20)
    assert results.solution(trial) == [upper_bound] * trial.dimension


@pytest.mark.parametrize("suite", ["bbob-boxed", "cec2022"])
def test_a_trial_with_all_points_outside_a_bounded_suite_has_no_solution(suite):
    trial, results = run_single_trial(
        lambda problem, rng: problem(problem.upper + 1),
        {"suite": suite, "functions": 1, "dimensions": 2} | ({"instances": 1} if suite == "bbob-boxed" else {}),
    )
    assert (trial.status, trial.best, trial.score, results.solution(trial)) == ("ok", None, 0, None)


def test_the_terminal_and_the_report_show_the_counts_of_each_algorithm():
    Path("mine.py").write_text(
        "def leave_box(problem, rng):\n    while True:\n        problem([[0, 0], [6, 0]])\n"
        "def return_early(problem, rng):\n    problem([[0, 0]] * 4)\n"
    )
    algorithms = {"leaves": "./mine.py:leave_box", "returns": "./mine.py:return_early", "other": "random-search"}
    terminal = run_cli("run", write_config(functions=24, instances=[1, 2], budget=10, algorithms=algorithms)).stdout
    run_cli("report")
    report_texts = [Path("results/c/report", name).read_text() for name in ("summary.md", "index.html")]
    for text in (" ".join(terminal.split()), *(text.replace("\\", "") for text in report_texts)):
        assert "outside the bounds: leaves (20 points in 2 of 2 trials)." in text
        assert "called again: returns (8 restarts in 2 of 2 trials)." in text
