"""Deferred annotations (Python 3.14) and lazy imports (Python 3.15) change nothing for a user."""

import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import run_cli, run_python, write_config

import optbench

ANNOTATED_MODULE = """
from dataclasses import dataclass
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from numpy import ndarray
@dataclass
class Model:
    shift: ndarray
    def compute_distance(self, x: ndarray) -> float:
        return float(abs(x - self.shift).sum())
def compute_cost(x: ndarray) -> float:
    return Model(0.25).compute_distance(x)
def optimize(problem, rng: ndarray):
    problem(problem.start(rng))
def stop_search(intermediate_result: ndarray):
    return True
"""
LAZY_MODULE = """
lazy import statistics
lazy import uninstalled_package
lazy from distance import compute_distance
def compute_cost(x):
    return compute_distance(x) + statistics.fmean(x) if len(x) else uninstalled_package.compute()
"""
SCRIPT = """
import optbench, sqlite3
instance = {"use": compute_cost, "bounds": [[-1, 1]] * 2}
optbench.run({"suite": "custom", "instances": [instance], "budget": 5, "algorithms": "random-search"}, out="out")
print(sqlite3.connect("out/results.sqlite").execute("SELECT key FROM trials").fetchall())
values = {optbench.minimize(compute_cost, [(-1, 1)] * 2, "random-search", 6, 1, workers=n).fun for n in (2, 1)}
assert len(values) == 1
"""


@pytest.mark.integration
def test_a_config_may_name_functions_with_deferred_annotations():
    Path("annotated.py").write_text(ANNOTATED_MODULE)
    instance = {"use": "./annotated.py:compute_cost", "bounds": [0, 1]}
    config = {"suite": "custom", "instances": instance, "budget": 5, "algorithms": "./annotated.py:optimize"}
    assert "1 to run" in run_cli("run", write_config(base=config)).stderr


@pytest.mark.integration
def test_a_callback_may_have_deferred_annotations():
    namespace = {"__name__": __name__}
    exec(ANNOTATED_MODULE.replace("@dataclass", ""), namespace)
    result = optbench.minimize(sum, [(0, 1)], "random-search", 100, callback=namespace["stop_search"])
    assert result.nfev == 5


@pytest.mark.integration
def test_an_annotated_script_runs_in_workers_and_is_reused_after_its_lines_move():
    Path("script.py").write_text(ANNOTATED_MODULE + SCRIPT)
    stored_keys = run_python("script.py")
    Path("script.py").write_text("\n\n" + ANNOTATED_MODULE + SCRIPT)
    assert run_python("script.py") == stored_keys


@pytest.mark.integration
@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs lazy imports")
def test_a_script_with_lazy_imports_runs_in_workers_and_is_reused_until_the_module_changes():
    Path("distance.py").write_text("def compute_distance(x):\n    return float(abs(x).sum())")
    Path("script.py").write_text(LAZY_MODULE + SCRIPT)
    stored_keys = run_python("script.py")
    assert run_python("script.py") == stored_keys
    Path("distance.py").write_text("def compute_distance(x):\n    return float(abs(x - 0.5).sum())")
    assert run_python("script.py") != stored_keys


@pytest.mark.integration
def test_seed_controls_an_optimiser_that_draws_from_the_global_generator():
    def optimize(problem, rng):
        problem(np.random.uniform(problem.lower, problem.upper))

    values = [optbench.minimize(sum, [(0, 1)], optimize, 5, seed).fun for seed in (1, 1, 2)]
    assert values[0] == values[1] != values[2]


@pytest.mark.integration
def test_seed_leaves_the_global_generator_unchanged():
    np.random.seed(5)
    optbench.minimize(sum, [(0, 1)], lambda problem, rng: problem(np.random.rand(1)), 5, seed=1)
    assert np.random.rand() == np.random.RandomState(5).rand()
