"""Users' optimisers and objectives, through the command."""

import re
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_cocopp_agrees, read_csv, read_outputs, run_cli, write_config

import optbench
from optbench.analysis.sources import read_source

pytestmark = pytest.mark.integration

SAMPLER = "def optimize(problem, rng, scale=1.0):\n    while True:\n        problem(problem.start(rng))\n"


def run_optimiser(body, code=0, out="results/c", **changes):
    source = "import os, sys, random\nimport numpy as np\ndef optimize(problem, rng):\n"
    Path("mine.py").write_text(source + textwrap.indent(textwrap.dedent(body).strip(), "    "))
    config = write_config(**{"algorithms": {"mine": "./mine.py:optimize", "other": "random-search"}} | changes)
    result = run_cli("run", config, "--out", out, code=code)
    return [row for row in read_csv(f"{out}/trials.csv") if row["algorithm"] == "mine"], result.stderr


@pytest.mark.parametrize(
    "body",
    [
        "while True: problem(rng.uniform(problem.lower, problem.upper, (7, problem.dimension)))",
        "problem([1, 2])",
        "while True: assert np.isnan(problem([np.nan, 0])) and np.isnan(problem([[0, np.inf]]))",
        "while True:\n    try: problem((1, 1))\n    except Exception: pass",
        "while True:\n    try: problem((1, 1))\n    except: pass",
        "while True:\n    try: sum(i * i for i in range(20_000)), problem((1, 1))\n    except: pass",
        """
        from scipy.optimize import dual_annealing
        dual_annealing(problem, list(zip(problem.lower, problem.upper)), maxfun=problem.budget, rng=rng)
        """,
        """
        from pymoo.algorithms.soo.nonconvex.ga import GA
        from pymoo.optimize import minimize
        from pymoo.problems.functional import FunctionalProblem
        wrapped = FunctionalProblem(problem.dimension, problem, xl=problem.lower, xu=problem.upper)
        minimize(wrapped, GA(pop_size=30), ("n_eval", problem.budget), seed=int(rng.integers(2**31)))
        """,
    ],
    ids=[
        "batches",
        "returns early",
        "nan",
        "except Exception",
        "bare except",
        "slow bare except",
        "dual annealing",
        "pymoo",
    ],
)
def test_stops_on_the_exact_evaluation(body):
    rows, _ = run_optimiser(body, functions=[16, 24], budget=53)
    assert {(row["status"], row["evaluations"]) for row in rows} == {("ok", "106")}
    assert re.findall(r":(\d+)\|", Path("results/c/coco/mine/bbobexp_f24.info").read_text()) == ["106"] * 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("problem([1, 2, 3])", "expected 2 numbers"),
        ("1 / 0", 'mine.py", line 5, in optimize'),
        ("sys.exit(0)", "SystemExit"),
        ("os.kill(os.getpid(), 9)", "Killed"),
    ],
)
def test_a_failure_affects_only_its_trial(line, cause):
    rows, errors = run_optimiser(f"problem([0, 0])\n{line}", code=1)
    assert cause in errors
    assert "black_box.py" not in errors
    assert {(row["status"], row["score"], row["error"]) for row in rows} == {("failed", "0.0", "inf")}
    assert [row["status"] for row in read_csv()].count("ok") == 4
    assert "4 to run, 4 reused" in run_cli("run", "c.yaml", code=1).stderr


def test_failed_trials_are_unsolved_in_the_report():
    run_optimiser("pass", code=1)
    assert "4 failed" in run_cli("report").stdout
    assert ">mine<" in Path("results/c/report/ecdf-2d.svg").read_text()


def test_global_generators_are_seeded():
    body = "problem([np.random.rand(), random.random()])"
    rows, _ = run_optimiser(body, out="a", repeats=2)
    run_optimiser(body, out="b", repeats=2)
    assert read_outputs("a") == read_outputs("b")
    assert len({row["best"] for row in rows}) == len(rows)


def test_an_edit_reruns_its_own_trials_only():
    body = "from helper_module import POINT\nproblem(POINT)"
    Path("helper_module.py").write_text("POINT = [1, 1]")
    before, _ = run_optimiser(body)
    assert "0 to run" in run_optimiser(body)[1]
    Path("helper_module.py").write_text("POINT = [2, 2]")
    after, message = run_optimiser(body)
    assert "4 to run, 4 reused" in message
    assert before[0]["best"] != after[0]["best"]
    assert "0 to run" in run_optimiser(body + "  # a comment")[1]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"use": "./mine.py:optimize", "scael": 1}, "'scale'"),
        ("./mine.py:optimise", "'optimize'"),
        ("./mine.py", "file.py:function"),
        ("./none.py:optimize", "no file"),
        ("no_such.module:optimize", "no module no_such"),
        ("./broken.py:optimize", "SyntaxError"),
        ("math:sqrt", "cannot be called as (problem, rng)"),
        ({"use": "scipy:powell", "options": {"nope": 1}}, "nope"),
        ({"use": "pso", "sweep": {"particles": [10, 0]}}, "particles: 0"),
        ({"use": "pso", "sweep": {"particles": 10}}, "brackets"),
    ],
)
def test_invalid_entries_are_rejected_before_the_run(entry, message):
    Path("mine.py").write_text(SAMPLER)
    Path("broken.py").write_text("def optimize(:")
    assert message in run_cli("run", write_config(algorithms={"a": entry}), code=2).stderr
    assert not Path("results").exists()


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert ".[baselines]" in run_cli("run", write_config(algorithms=["cma-es"]), code=2).stderr


def test_a_sweep_expands_into_labelled_variants():
    sweep = {"use": "pso", "sweep": {"particles": [10, 40], "inertia": [0.5]}}
    run_cli("run", write_config(algorithms={"tuned": sweep, "one": {"use": "pso", "particles": 40, "inertia": 0.5}}))
    rows = read_csv()
    assert [row["algorithm"] for row in rows[::4]] == [*(f"tuned particles={n} inertia=0.5" for n in (10, 40)), "one"]
    assert rows[0]["best"] != rows[4]["best"] == rows[8]["best"]


def test_problem_exposes_distances_and_couplings():
    tours = "x = problem.start(rng)\nassert problem(x) == problem.distances[x, np.roll(x, 1)].sum()"
    assert (
        run_optimiser(tours, base={"suite": "tsp", "instances": {"random": 30}, "budget": 3})[0][0]["evaluations"]
        == "90"
    )
    spins = "x = problem.start(rng)\nassert problem([x]) == -x @ problem.couplings @ x / 2 - problem.field @ x"
    lattice = {"suite": "ising", "instances": {"lattice": [5, 6], "couplings": "glass", "field": 0.5}, "budget": 3}
    assert run_optimiser(spins, base=lattice)[0][0]["evaluations"] == "90"
    assert "+1 or -1" in run_optimiser("problem(np.zeros(30))", base=lattice, code=1)[1]
    assert (
        "once"
        in run_optimiser(
            "problem(np.zeros(30))", base={"suite": "tsp", "instances": {"random": 30}, "budget": 3}, code=1
        )[1]
    )


def test_points_outside_are_clipped_on_custom_only():
    Path("f.py").write_text("def loss(x):\n    return float('nan') if x[0] < 0 else -x.sum()\n")
    custom = {"suite": "custom", "instances": {"use": "./f.py:loss", "bounds": [-1, 2], "dimension": 3}, "budget": 9}
    (row,), _ = run_optimiser("assert np.isnan(problem([-1, 0, 0]))\nproblem([9, 9, 9])", base=custom)
    assert (row["problem"], row["best"], row["error"], row["evaluations"]) == ("loss", "-6.0", "0.0", "27")
    assert "No optimum is known" in run_cli("report").stdout
    assert float(run_optimiser("problem([1e3, 1e3])", functions=1)[0][0]["error"]) > 1e6


def test_a_best_known_value_does_not_stop_a_trial():
    Path("f.py").write_text("def flat(x):\n    return 3\ndef none(x):\n    pass\n")
    instances = [{"use": f"f:{name}", "bounds": [[0, 1]], "best_known": 3} for name in ("flat", "none")]
    (flat, none), errors = run_optimiser(
        "problem([0])", base={"suite": "custom", "instances": instances, "budget": 9}, code=1
    )
    assert (flat["evaluations"], flat["score"], none["status"]) == ("9", "1.0", "failed")
    assert "must return one number" in errors


def test_points_that_are_not_finite_find_nothing_on_coco():
    rows, _ = run_optimiser("while True: problem([np.nan] * 2)", functions=5, instances="1-15", budget=5)
    assert {(row["status"], row["evaluations"], row["error"]) for row in rows} == {("ok", "10", "inf")}
    assert_cocopp_agrees("results/c/coco/mine", "results/c/coco/mine")
    assert not np.isfinite([trial.runtimes for trial in read_source(Path("results/c/coco/mine")).trials]).any()

    run_optimiser(
        "problem([[np.nan] * 2] * 3 + [[0, 0]])",
        functions=1,
        instances=1,
        budget=5,
        algorithms={"mine": "./mine.py:optimize"},
    )
    assert optbench.load("results/c").trials[0].trace[:, 0].tolist() == [4]
    assert_cocopp_agrees("results/c", "results/c/coco/mine")


def test_numbas_generators_are_seeded():
    Path("draws.py").write_text(
        "import numba, random, numpy as np\n@numba.njit\ndef draw():\n    return np.random.rand(), random.random()"
    )
    rows, _ = run_optimiser("from draws import draw\nproblem(draw())", out="a", budget=1)
    run_optimiser("from draws import draw\nproblem(draw())", out="b", budget=1)
    assert read_outputs("a") == read_outputs("b")
    assert len({row["best"] for row in rows}) == len(rows)


def test_with_threads_the_solution_is_the_point_that_gave_the_best():
    def compute_slow_sphere(x):
        time.sleep(0.0005)
        return x @ x

    def evaluate_in_threads(problem, rng):
        with ThreadPoolExecutor(4) as pool:
            points = rng.uniform(-5, 5, (8, 2))
            assert list(pool.map(problem, points)) == [x @ x for x in points]

    instance = {"use": compute_slow_sphere, "bounds": [-5, 5], "dimension": 2}
    results = optbench.run(
        {"suite": "custom", "instances": instance, "budget": 50, "repeats": 5, "algorithms": [evaluate_in_threads]}
    )
    assert all(trial.best == compute_slow_sphere(np.array(results.solution(trial))) for trial in results.trials)


@pytest.mark.parametrize(
    "body",
    [
        "import multiprocessing\nwith multiprocessing.Pool(1) as pool: pool.map(problem, [[0, 0]])",
        "if not os.fork():\n    try: problem([0, 0])\n    finally: os._exit(0)\nos.wait()\nproblem([0, 0])",
    ],
    ids=["pickled", "forked"],
)
def test_a_call_from_another_process_fails_the_trial(body):
    assert "another process" in run_optimiser(body, code=1, functions=1, instances=1)[1]
