"""The suites from ioh and minionpy against those libraries."""

import itertools

import ioh
import numpy as np
import pytest
from helpers import run_cli, write_config

import optbench
from optbench.minionpy_loader import import_minionpy

pytestmark = pytest.mark.integration

RUN_SETTINGS = {"repeats": 8, "budget": 20, "algorithms": ["ga"]}


def evaluate_with_library(suite, trial, x):
    if suite == "pbo":
        return ioh.get_problem(trial.number, 1, trial.dimension, ioh.ProblemClass.PBO)(x)
    if suite == "ma-bbob":
        return ioh.problem.ManyAffine(trial.instance, trial.dimension)(x)
    return getattr(import_minionpy(), f"{suite.upper()}Functions")(trial.number, trial.dimension)([x])[0]


@pytest.mark.parametrize(
    "config",
    [
        {"suite": "cec2011", "functions": [1, 13]},
        {"suite": "cec2017", "functions": [1, 21], "dimensions": 10},
        {"suite": "cec2020", "functions": [2, 10], "dimensions": 5},
        {"suite": "cec2022", "functions": [3, 12], "dimensions": 10},
        {"suite": "ma-bbob", "dimensions": 3, "instances": [1, 7]},
        {"suite": "pbo", "functions": [2, 18], "dimensions": [9, 30]},
    ],
    ids=lambda config: config["suite"],
)
def test_values_match_the_library_through_run_report_and_check(config):
    results = optbench.run(write_config(base=config | RUN_SETTINGS))
    for trial in results.trials:
        assert trial.best == evaluate_with_library(config["suite"], trial, results.solution(trial))
        if config["suite"] == "cec2017":
            assert trial.error == pytest.approx(trial.best - 100 * trial.number)
    run_cli("report")
    optbench.check("c.yaml", "b.json", update=True)
    assert "identical" in optbench.check("c.yaml", "b.json")


@pytest.mark.needs_minionpy
def test_cec2022_ends_at_the_published_optimum():
    config = {"suite": "cec2022", "functions": 1, "dimensions": 10, "budget": 1000, "algorithms": ["opt-ia-plus"]}
    (trial,) = optbench.run(config).trials
    assert trial.best == pytest.approx(300, abs=1e-8)
    assert trial.evaluations < trial.limit


def test_pbo_optima_match_brute_force():
    results = optbench.run({"suite": "pbo", "dimensions": 9, "evaluations": 1, "algorithms": ["random-search"]})
    states = list(map(list, itertools.product((0, 1), repeat=9)))
    for trial in results.trials:
        if (reference := results.references[trial.problem]).is_known:
            assert -reference.value == np.max(evaluate_with_library("pbo", trial, states)), trial.problem
