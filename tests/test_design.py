"""The rules of the architecture, which keep the package open to new suites and algorithms."""

import ast
import os
import re
from pathlib import Path

import pytest
from helpers import ROOT, read_csv, run_python

from optbench.registry import SUITES

PLUGIN = """
import numpy as np
from optbench.compiled.decorators import kernel
from optbench.core.algorithm import Algorithm
from optbench.core.problem import Outcome, Problem, Suite
from optbench.digests import Fingerprint
from optbench.reports.plots import PlotType
from optbench.spaces.spins.space import create_couplings, create_spins

class Chain(Problem):
    def get_fingerprint(self): return Fingerprint()
    def describe_problem(self): return super().describe_problem() | {"picture": "beads", "reference": {"value": -5}}
    def run_on_space(self, search, controller, seed):
        search(space := create_spins(controller.counter, create_couplings(np.c_[0:5, 1:6], np.ones(5), np.zeros(6))))
        return Outcome(controller.best, space.best.tolist(), controller.get_trace())

class Chains(Suite):
    "A chain of six spins."
    kinds = ("spins",)
    def get_targets(self): return np.array([3.0, 1.0])
    def count_problems(self): return 1
    def load_problems(self, directory): return [Chain("chain", 1, 6, 1)]

class AllUp(Algorithm):
    "Point every spin up."
    source = "A test."
    def run(self, space, rng): evaluate_point(space, space.best.copy())

@kernel
def evaluate_point(space, x): space.evaluate(x)

BEADS = PlotType(lambda axes, inputs: axes.plot(inputs[0].solution_data["solution"], gid="the spins"), "the best")
"""
ENTRY_POINTS = """
[optbench.suites]
chains = plugin:Chains
[optbench.algorithms]
all-up = plugin:AllUp
[optbench.pictures]
beads = plugin:BEADS
"""


@pytest.mark.integration
def test_another_package_adds_a_suite_with_a_picture_and_an_algorithm():
    Path("site/plugin-1.dist-info").mkdir(parents=True)
    Path("site/plugin-1.dist-info/METADATA").write_text("Name: plugin\nVersion: 1")
    Path("site/plugin-1.dist-info/entry_points.txt").write_text(ENTRY_POINTS)
    Path("site/plugin.py").write_text(PLUGIN)
    Path("c.yaml").write_text("{suite: chains, budget: 1, repeats: 9, algorithms: [all-up, random-search]}")

    def run_command(*arguments):
        return run_python("-m", "optbench", *arguments, env=os.environ | {"PYTHONPATH": "site"})

    assert "all-up ends best" in run_command("run", "c.yaml")
    assert "Point every spin up." in run_command("list")
    run_command("report")
    assert [row["y"] for row in read_csv("results/c/report/pictures.csv")] == ["1.0"] * 6
    Path("site/plugin.py").write_text(PLUGIN.replace("space.best.copy()", "-space.best"))
    run_command("run", "c.yaml")
    assert '"solution": [-1,' in Path("results/c/solutions.jsonl").read_text().splitlines()[0]


def test_suite_names_appear_only_in_suites_the_registry_and_importers():
    for file in (ROOT / "optbench").rglob("*.py"):
        if {
            "problems",
            "learning",
            "registry.py",
            "migrations.py",
            "external_logs.py",
            "ioh_runs.py",
            "ioh_suites.py",
        }.isdisjoint(file.parts):
            texts = {node.value for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Constant)}
            assert not texts & set(SUITES), file


def test_no_algorithm_tests_its_spaces_type():
    for file in (ROOT / "optbench" / "algorithms").rglob("*.py"):
        assert not re.search(r"isinstance\((space|box)|type\((space|box)\)|outline\(\).kind [=!i]", file.read_text()), (
            file
        )


@pytest.mark.integration
def test_a_users_tuple_may_have_fields_named_like_our_methods():
    program = """
import collections, numba, optbench
optbench.minimize(lambda x: x[0], [(0, 1)], "hill-climbing", 5)
Span = collections.namedtuple("Span", "start sample evaluate")
print(numba.njit(lambda span: span.start + span.sample + Span(1, 2, 3).evaluate)(Span(1, 2.5, 0)))
"""
    assert run_python("-c", program) == "6.5\n"


@pytest.mark.parametrize(
    "config",
    [
        {"functions": 8, "dimensions": 2, "instances": 1, "budget": 60, "kind": "box"},
        {"suite": "bbob-biobj", "functions": 1, "dimensions": 2, "instances": 1, "budget": 110, "kind": "pareto"},
        {"suite": "tsp", "instances": {"random": 18}, "budget": 30, "kind": "tours"},
        {"suite": "ising", "instances": {"lattice": [5, 5], "couplings": "glass"}, "budget": 20, "kind": "spins"},
    ],
    ids=lambda config: config["kind"],
)
@pytest.mark.integration
def test_interpreted_loops_give_the_compiled_results(config):
    program = f"""
import optbench
from optbench.registry import ALGORITHMS
config = {config}
kind = config.pop("kind")
names = [name for name in ALGORITHMS if name not in ("opt-ia-plus", "fast-tsp")]
names = [name for name in names if kind in ALGORITHMS.load_entry(name).kinds]
selected = [name for name in names if not hasattr(ALGORITHMS.load_entry(name), "library") or "bfgs" in name]
results = optbench.run(config | {{"algorithms": selected}}, fresh=True)
print([(trial.algorithm, trial.status, f"{{trial.best or 0:.6g}}") for trial in results.trials])
print(optbench.minimize(lambda x: abs(x[0] * x[1] - 0.2), [(0, 1)] * 2, "opt-ia-plus", 150, 1).fun < 0.01)
"""
    interpreted = run_python("-c", program, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert interpreted == run_python("-c", program)
    assert "failed" not in interpreted
    assert "True" in interpreted
