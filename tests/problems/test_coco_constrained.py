"""The bbob-constrained suite against cocoex and cocopp."""

from pathlib import Path

import cocoex
import numpy as np
import pytest
from helpers import assert_cocopp_agrees, read_csv, read_files, read_outputs, run_cli, run_python, write_config

import optbench

pytestmark = pytest.mark.integration

SELECTION = {"suite": "bbob-constrained", "functions": [1, 15, 54], "dimensions": [2, 5], "instances": [1, 3]}
REJECTION_SEARCH = """
def optimize(problem, rng):
    x, step = problem.start(rng), 1.0
    value = problem(x)
    while True:
        candidate = x + step * rng.standard_normal(len(x))
        is_better = (problem.constraints(candidate) <= 0).all() and (new := problem(candidate)) < value
        x, value, step = (candidate, new, step * 1.3) if is_better else (x, value, step * 0.97)
"""


class BudgetExhausted(Exception):
    pass


class BudgetedProblem:
    """A cocoex problem that stops at a budget."""

    def __init__(self, problem, limit):
        self.problem = problem
        self.limit = limit

    def _call_within_budget(self, function, x):
        if self.problem.evaluations + self.problem.evaluations_constraints == self.limit:
            raise BudgetExhausted
        return function(x)

    def __call__(self, x):
        return self._call_within_budget(self.problem, x)

    def constraints(self, x):
        return self._call_within_budget(self.problem.constraint, x)

    def start(self, rng):
        return self.problem.initial_solution


def test_logs_match_a_cocoex_script():
    Path("mine.py").write_text(REJECTION_SEARCH)
    exec(REJECTION_SEARCH, script := {})
    run_cli("run", write_config(**SELECTION, budget=40, algorithms={"mine": "./mine.py:optimize"}))
    observer = cocoex.Observer("bbob-constrained", "result_folder: serial algorithm_name: mine")
    suite = cocoex.Suite("bbob-constrained", "instances: 1,3", "dimensions: 2,5 function_indices: 1,15,54")
    for problem, row in zip(suite, read_csv(), strict=True):
        with pytest.raises(BudgetExhausted):
            rng = np.random.Generator(np.random.SFC64(int(row["seed"])))
            script["optimize"](BudgetedProblem(problem.observe_with(observer), 40 * problem.dimension), rng)
        assert problem.evaluations < problem.evaluations_constraints
    suite.free()
    assert read_files("results/c/coco/mine") == read_files("exdata/serial")


@pytest.mark.parametrize("algorithm", ["pso", "cma-es"])
def test_runtimes_match_cocopp_and_solutions_are_feasible(algorithm):
    assert (
        "summed violation" in run_cli("run", write_config(**SELECTION, budget=300, algorithms={"a": algorithm})).stdout
    )
    assert_cocopp_agrees("results/c", "results/c/coco", unlogged=1)  # COCO does not log a last call of the constraints
    results = optbench.load("results/c")
    for trial in results.trials:
        options = f"dimensions: {trial.dimension} function_indices: {trial.number}"
        if trial.feasible:
            problem = cocoex.Suite("bbob-constrained", f"instances: {trial.instance}", options)[0]
            x = results.solution(trial)
            assert (problem.constraint(x) <= 0).all()
            assert problem(x) == trial.best
    run_cli("report", "results/c", "results/c/coco/a", "--out", "report")
    ranking = {row["algorithm"]: row["share"] for row in read_csv("report/ranking.csv")}
    assert ranking["a (c)"] == ranking["a (a)"]
    assert Path("report/ecdf-5d.svg").exists()


def test_a_cocoex_without_c_symbols_gives_the_same_results():
    config = write_config(**SELECTION, algorithms=["pso", "scipy:slsqp"])
    run_cli("run", config, "--out", "c")
    program = "from optbench.cli import main; from optbench.problems.coco import bindings"
    program += "; bindings._load_library = lambda: None"
    run_python("-c", f"{program}; main()", "run", config, "--out", "python")
    assert read_outputs("c") == read_outputs("python")
