"""Test `optbench tune` end to end."""

import inspect
from pathlib import Path

import pytest
from helpers import run_cli, write_config

import optbench

pytestmark = pytest.mark.integration


def run_shrinking_search(problem, rng, rate=0.999, mirrored=False):
    x, step = problem.start(rng), 2.0
    value = problem(x)
    while True:
        y, step = x + step * rng.standard_normal(len(x)), step * rate
        x, value = min((x, value), (y, problem(y)), key=lambda pair: pair[1])


def test_tuning_improves_on_the_test_set_resumes_and_writes_a_config():
    Path("mine.py").write_text(inspect.getsource(run_shrinking_search))
    ranges = {"rate": [0.8, 1], "mirrored": {"choice": [False, True]}}
    config = write_config(
        functions=1, instances="1-6", algorithms={"mine": {"use": "./mine.py:run_shrinking_search", "tune": ranges}}
    )
    first = run_cli("tune", config, "--runs", 200)
    assert "held back (2 and 5)" in first.stdout
    assert "mine tuned ends best, significantly" in first.stdout
    again = run_cli("tune", config, "--runs", 200)
    assert again.stdout == first.stdout
    assert "Running" not in again.stderr
    assert {trial.instance for trial in optbench.load("results/c-tuning").trials} == {2, 5}
    assert 0.8 < optbench.run("results/c-tuning/tuned.yaml").config["algorithms"]["mine"]["rate"] < 0.97
    mistyped = write_config(algorithms={"a": {"use": "pso", "tune": {"particels": [4, 9]}}})
    assert "particles" in run_cli("tune", mistyped, code=2).stderr
