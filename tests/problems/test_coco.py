"""The COCO suites against cocoex and cocopp."""

import json
import re
from pathlib import Path

import cocoex
import numpy as np
import pytest
from helpers import (
    assert_cocopp_agrees,
    read_csv,
    read_files,
    read_outputs,
    run_cli,
    run_python,
    search_box,
    write_config,
)

from optbench.algorithms.opt_ia import OptIA

pytestmark = pytest.mark.integration


class TargetReached(Exception):
    pass


def test_logs_match_a_serial_cocoex_script():
    selection = {"functions": "1-24", "dimensions": [3, 2], "instances": [7, 2], "repeats": 2}
    run_cli("run", write_config(**selection, budget=300, algorithms={"opt-ia": {"mutation": "multi-scale"}}), "-j", 2)
    rows = read_csv()
    assert 0 < sum(float(row["error"]) <= 1e-8 for row in rows) < len(rows) == 24 * 2 * 2 * 2

    observer = cocoex.Observer("bbob", "result_folder: serial algorithm_name: opt-ia")
    suite = cocoex.Suite("bbob", "instances: 7,7,2,2", "dimensions: 2,3")
    for problem, row in zip(suite, rows, strict=True):
        problem.observe_with(observer)

        def evaluate_until_target(x, problem=problem):
            if problem.final_target_hit:
                raise TargetReached
            return problem(x)

        limit = 300 * problem.dimension
        try:
            search_box(
                OptIA(mutation="multi-scale"),
                evaluate_until_target,
                limit,
                problem.lower_bounds,
                problem.upper_bounds,
                int(row["seed"]),
            )
        except TargetReached:
            assert problem.evaluations < limit
        else:
            assert problem.evaluations == limit
        assert (int(row["evaluations"]), float(row["best"])) == (problem.evaluations, problem.best_observed_fvalue1)
    suite.free()
    assert read_files("results/c/coco/opt-ia") == read_files("exdata/serial")


@pytest.mark.parametrize("suite", ["bbob", "bbob-mixint", "bbob-biobj", "bbob-noisy"])
def test_a_cocoex_without_c_symbols_gives_the_same_results(suite):
    algorithms = {"opt-ia": {"mutation": "multi-scale"}}
    functions = [101, 108, 121] if suite == "bbob-noisy" else [1, 5, 21]
    run_cli("run", write_config(suite=suite, dimensions=5, functions=functions, algorithms=algorithms), "--out", "c")
    program = "from optbench.cli import main; from optbench.problems.coco import bindings"
    program += "; bindings._load_library = lambda: None"
    run_python("-c", f"{program}; main()", "run", "c.yaml", "--out", "python")
    assert read_outputs("c") == read_outputs("python")


def test_error_is_the_gap_to_the_coco_optimum():
    run_cli("run", write_config(functions=[3, 24], dimensions=[2, 3, 5, 10, 20, 40], instances=101, budget=3))
    for row in read_csv():
        optimum = cocoex.BareProblem("bbob", int(row["problem"][1:]), int(row["dimension"]), 101).best_value()
        assert np.isclose(float(row["error"]), float(row["best"]) - optimum, rtol=1e-9)


def test_temp_directory_name_containing_coco_options_does_not_change_results(monkeypatch):
    run_cli("run", write_config(), "--out", "plain")
    temp_directory = Path("préfix prefix_settings %s result_folder: x").absolute()
    temp_directory.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temp_directory))
    monkeypatch.setenv("TMPDIR", str(temp_directory))
    run_cli("run", "c.yaml", "--out", "awkward")
    assert read_outputs("plain") == read_outputs("awkward")
    assert not list(temp_directory.iterdir())


SUITES = {
    "bbob-noisy": {"functions": [101, 109, 126], "dimensions": [2, 3]},
    "bbob-largescale": {"functions": [1, 10], "dimensions": [20, 80], "budget": 20},
    "bbob-mixint": {"functions": [1, 7], "dimensions": [5, 10]},
    "bbob-biobj": {"functions": [1, 2, 3, 55], "dimensions": [2, 3], "budget": 500},
}


@pytest.mark.parametrize("suite", SUITES)
def test_suite_supports_cocopp_report_and_regression_check(suite):
    run_cli("run", write_config(suite=suite, algorithms=["pso"], repeats=2, **SUITES[suite]))
    assert_cocopp_agrees("results/c", "results/c/coco/pso")
    run_cli("report")
    assert max(float(r["share"]) for r in read_csv("results/c/report/cocopp-ecdf.csv") if r["algorithm"] == "pso") > 0
    run_cli("check", "c.yaml", "--baseline", "b.json", "--update")
    assert "identical" in run_cli("check", "c.yaml", "--baseline", "b.json").stdout


@pytest.mark.parametrize("archive", [False, True])
def test_biobjective_logs_match_a_serial_cocoex_script(archive):
    Path("o.py").write_text("def walk(problem, rng):\n    problem([[1 / k] * problem.dimension for k in range(1, 99)])")
    selection = SUITES["bbob-biobj"] | {"budget": 10}
    run_cli("run", write_config(suite="bbob-biobj", archive=archive, algorithms={"a": "./o.py:walk"}, **selection))
    options = f"result_folder: serial algorithm_name: a log_nondominated: {'all' if archive else 'none'}"
    observer = cocoex.Observer("bbob-biobj", options)
    suite = cocoex.Suite("bbob-biobj", "instances: 1,2", "dimensions: 2,3 function_indices: 1,2,3,55")
    for problem in suite:
        problem.observe_with(observer)
        for k in range(10 * problem.dimension):
            problem([1 / (k + 1)] * problem.dimension)
    suite.free()

    def read_logs_without_indexes(directory):  # the index is a problem's position in the suite
        return {name: re.sub(rb"index = \d+", b"", content) for name, content in read_files(directory).items()}

    assert read_logs_without_indexes("results/c/coco/a") == read_logs_without_indexes("exdata/serial")


def test_failed_biobjective_trial_is_logged_as_unsolved():
    Path("o.py").write_text("def f(problem, rng):\n    problem([0, 0])\n    1 / int(rng.integers(2))")
    run_cli("run", write_config(suite="bbob-biobj", instances="1-8", budget=1, algorithms={"a": "./o.py:f"}), code=1)
    assert {row["status"] for row in read_csv()} == {"ok", "failed"}
    assert_cocopp_agrees("results/c", "results/c/coco/a")


def test_noise_depends_on_the_trial_but_not_on_execution_order():
    Path("o.py").write_text("def still(problem, rng):\n    problem([1, 1])")
    noisy = {"suite": "bbob-noisy", "functions": "107-109", "instances": 1, "algorithms": {"a": "./o.py:still"}}
    run_cli("run", write_config(**noisy, repeats=2), "-j", 1, "--out", "resumed")
    for jobs, out in ((2, "resumed"), (1, "one"), (2, "two")):
        run_cli("run", write_config(**noisy, repeats=5), "-j", jobs, "--out", out)
    assert read_outputs("one") == read_outputs("two") == read_outputs("resumed")
    rows = read_csv("one/trials.csv")
    assert len({row["best"] for row in rows[:10]}) == 10
    assert len({row["error"] for row in rows[:5]}) == 1


def test_integer_variables_are_exposed_and_rounded_in_solutions():
    Path("o.py").write_text("def f(problem, rng):\n    problem([0.6] * problem.integers + [0.6] * problem.objectives)")
    run_cli("run", write_config(suite="bbob-mixint", dimensions=5, algorithms={"a": "./o.py:f"}))
    assert json.loads(Path("results/c/solutions.jsonl").read_text().splitlines()[0])["solution"] == [1, 1, 1, 1, 0.6]


@pytest.mark.parametrize(
    ("changes", "hint"),
    [
        ({"suite": "bbob-noisy"}, "101-130"),
        ({"suite": "bbob-biobj", "instances": 16}, "1-15"),
        ({"suite": "bbob-biobj", "algorithms": "ga"}, "nsga2"),
        ({"algorithms": "nsga2"}, "These do"),
        ({"suite": "bbob-largescale", "dimensions": 640, "algorithms": "opt-ia-plus"}, "scales to 200"),
    ],
)
def test_unsupported_selection_is_rejected(changes, hint):
    assert hint in run_cli("run", write_config(**changes), code=2).stderr
