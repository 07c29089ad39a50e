"""Optimisers that call the problem through a ctypes callback, which discards `TrialOver`."""

from pathlib import Path

import pytest
from helpers import assert_cocopp_agrees, run_cli, write_config

import optbench

pytestmark = pytest.mark.integration

SOURCE = """
import collections, ctypes, itertools

def run_native(problem, rng, extra_calls=None):
    problem.log(offset=float(open("offset.txt").read()))
    callback = ctypes.CFUNCTYPE(None)(lambda: problem(rng.uniform(problem.lower, problem.upper)))
    calls = itertools.repeat((), *([] if extra_calls is None else [problem.budget + extra_calls]))
    collections.deque(itertools.starmap(callback, calls), 0)  # a loop in C

def run_python(problem, rng):
    while True:
        problem(rng.uniform(problem.lower, problem.upper))

def compute_sphere(x):
    return float(x @ x)
"""
BBOB = {"functions": 24, "dimensions": 2, "instances": [1, 2]}
CUSTOM = {"suite": "custom", "instances": {"use": "./mine.py:compute_sphere", "bounds": [-1, 1], "dimension": 2}}
LOSSY_SUITES = [BBOB | {"suite": "bbob-biobj"}, BBOB | {"suite": "bbob-noisy", "functions": 101}]


def run_both(suite, extra_calls=None, code=0, limits=None):
    Path("mine.py").write_text(SOURCE)
    Path("offset.txt").write_text("1")
    native = {"use": "./mine.py:run_native", "extra_calls": extra_calls}
    algorithms = {"native": native, "python": "./mine.py:run_python"}
    config = write_config(base=suite | (limits or {"budget": 30}), algorithms=algorithms)
    output = run_cli("run", config, code=code)
    results = optbench.load("results/c")
    return results, *results.group_by_algorithm().values(), output.stderr


@pytest.mark.parametrize(
    ("suite", "extra_calls"),
    [(BBOB, None), (CUSTOM | {"repeats": 2}, None), *((suite, 150) for suite in (BBOB, *LOSSY_SUITES))],
)
def test_a_native_loop_has_the_result_of_a_python_loop(suite, extra_calls, capfd):
    results, native_trials, python_trials, errors = run_both(suite, extra_calls)
    for trial, expected in zip(native_trials, python_trials, strict=True):
        assert (trial.status, trial.evaluations, trial.best, trial.restarts) == ("ok", 60, expected.best, 0)
        assert (trial.error, trial.score) == pytest.approx((expected.error, expected.score))
        assert results.solution(trial) == results.solution(expected)
    assert "TrialOver" not in errors + capfd.readouterr().err


def test_an_endless_native_loop_keeps_its_logs():
    run_both(BBOB)
    assert Path("results/c/states.csv").read_text().count("offset") == 2
    assert_cocopp_agrees("results/c/coco/native", "results/c/coco/native")


def test_an_endless_native_loop_is_reused_until_its_input_changes():
    run_both(BBOB)
    assert "0 to run" in run_cli("run", "c.yaml").stderr
    Path("offset.txt").write_text("2")
    assert "0 to run" not in run_cli("run", "c.yaml").stderr


def test_an_endless_native_loop_ends_at_its_timeout():
    _, (trial,), _, _ = run_both(BBOB | {"instances": 1}, limits={"budget": 10**9, "timeout": 0.2})
    assert (trial.status, trial.feasible) == ("timeout", True)


@pytest.mark.parametrize("suite", LOSSY_SUITES)
def test_an_endless_native_loop_fails_where_its_result_cannot_be_recovered(suite):
    _, native_trials, _, errors = run_both(suite, code=1)
    assert {trial.status for trial in native_trials} == {"failed"}
    assert "problem.budget" in errors
