"""`optbench check` detects regressions, tolerates noise, and rejects baselines that are not comparable."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import ROOT, run_cli, start_cli, write_config

from optbench.adapters.library import LibraryMethod
from optbench.cli import main
from optbench.config.document import read_document
from optbench.config.experiment import parse_config
from optbench.registry import ALGORITHMS
from optbench.regression.runs import PairedRuns, PairedSample, Signatures
from optbench.regression.statistics import SUITE, compare_runs

SEARCH = """
def optimize(problem, rng):
    x, sigma = problem.start(rng), 1.0
    value = problem(x)
    while True:
        new = problem(candidate := x + sigma * rng.standard_normal(problem.dimension))
        x, value, sigma = (candidate, new, sigma * 1.5) if new < value else (x, value, sigma * 0.9)
"""
USER_CONFIG = {"functions": [1, 2], "dimensions": 2, "budget": 100, "algorithms": {"mine": "./es.py:optimize"}}


def run_check(*arguments, code=0):
    return run_cli("check", "c.yaml", "--baseline", "b.json", *arguments, code=code)


@pytest.fixture
def baseline():
    Path("es.py").write_text(SEARCH)
    write_config(base=USER_CONFIG)
    run_check("--update")


@pytest.mark.integration
def test_unchanged_code_passes_and_so_do_other_random_numbers(baseline):
    assert "identical" in run_check().stdout
    Path("es.py").write_text(SEARCH.replace("    while", "    rng.random()\n    while"))
    output = run_check().stdout
    assert "mine: ok" in output
    assert "identical" not in output
    assert not Path("results").exists()


@pytest.mark.integration
def test_slower_code_fails(baseline):
    Path("es.py").write_text(SEARCH + "        problem(x)\n")
    assert "f1 in 2-D" in run_check("--junit", "out.xml", code=1).stdout
    assert ElementTree.parse("out.xml").find("testcase[@name='mine']/failure") is not None


@pytest.mark.integration
def test_a_failed_trial_fails_and_is_never_a_baseline(baseline):
    before = Path("b.json").read_bytes()
    Path("es.py").write_text(SEARCH + "        1 / 0\n")
    assert "ZeroDivisionError" in run_check(code=1).stderr
    run_check("--update", code=1)
    assert Path("b.json").read_bytes() == before


@pytest.mark.parametrize(
    "change", [{"budget": 99}, {"functions": 3}, {"instances": "1-14"}, {"seed": 2}, {"algorithms": ["pso"]}]
)
@pytest.mark.integration
def test_other_settings_cannot_be_compared(baseline, change):
    write_config(base=USER_CONFIG, **change)
    assert "cannot compare" in run_check(code=2).stderr


@pytest.mark.integration
def test_too_few_runs_and_a_missing_or_foreign_baseline_are_rejected():
    write_config()
    assert "needs at least" in run_check(code=2).stderr
    write_config(repeats=5)
    assert "--update" in run_check(code=2).stderr
    Path("b.json").write_text("{}")
    run_check("--update", code=2)
    assert Path("b.json").read_text() == "{}"


@pytest.mark.integration
def test_a_best_found_is_frozen_and_another_instance_rejected():
    tsp = {"suite": "tsp", "instances": {"random": 40}, "repeats": 15, "budget": 300}
    write_config(base=tsp, algorithms={"a": "simulated-annealing"})
    run_check("--update")
    assert json.loads(Path("b.json").read_text())["algorithms"]["a"]["main"]["references"]["random40-1"]["value"] > 0
    write_config(base=tsp, algorithms={"a": "random-search"})
    assert "REGRESSION" in run_check(code=1).stdout
    write_config(base=tsp, algorithms={"a": "ga"}, instances={"random": 40, "seed": 2, "name": "random40-1"})
    assert "has changed" in run_check(code=2).stderr


def compare_scores(groups, before, spare, after, again):
    def build_pairs(old, new):
        signatures = Signatures(*(scores.view(np.int64)[:, None] for scores in (old, new)))
        return PairedRuns(groups, {"score": PairedSample(old, old, new)}, {"score": signatures}, {})

    return compare_runs(build_pairs(before, after), build_pairs(before, spare), lambda: build_pairs(spare, again), 1)


def test_an_alarm_needs_confirming():
    before, spare, after = np.random.default_rng(0).normal(0.5, 0.02, (3, 60))
    groups = np.repeat(list("abcd"), 15).tolist()
    assert not compare_scores(groups, before, spare, after, None).alarms
    unlucky = compare_scores(groups, before, spare, after - 0.05, after)
    assert ("score", SUITE) in unlucky.alarms
    assert not unlucky.confirmed
    assert ("score", SUITE) in compare_scores(groups, before, spare, after - 0.05, after - 0.05).confirmed


REGRESSION_CONFIGS = [ROOT / "configs" / "regression.yaml", *sorted(ROOT.glob("tests/regression/suites/*.yaml"))]


@pytest.mark.parametrize("config", REGRESSION_CONFIGS, ids=lambda config: config.stem)
@pytest.mark.integration
def test_no_built_in_algorithm_has_become_worse(config):
    """`make baselines` regenerates these baselines."""
    run_cli("check", config, "--baseline", ROOT / "tests" / "regression" / "baselines" / f"{config.stem}.json")


def test_every_algorithm_that_is_built_in_has_a_baseline():
    covered = {entry.use for config in REGRESSION_CONFIGS for entry in parse_config(read_document(config)).entries}
    assert covered == {name for name in ALGORITHMS if not issubclass(ALGORITHMS.load_entry(name), LibraryMethod)} - {
        "fast-tsp"
    }


def test_a_large_loss_is_detected_even_with_few_runs():
    noise = np.random.default_rng(0).normal(0, 0.01, (4, 12))
    before, spare, after, again = noise + np.repeat(
        [[0.3, 0.1, 0.1], [0.3, 0.1, 0.1], [0.05, 0.1, 0.1], [0.05, 0.1, 0.1]], 4, 1
    )
    assert compare_scores(np.repeat(list("abcdef"), 2).tolist(), before, spare, after, again).confirmed == [
        ("score", SUITE)
    ]


@pytest.mark.integration
def test_an_input_error_replaces_the_previous_junit_report(baseline):
    run_check("--junit", "out.xml")
    write_config(base=USER_CONFIG, budget=7)
    run_check("--junit", "out.xml", code=2)
    assert ElementTree.parse("out.xml").getroot().get("errors") == "1"


OBJECTIVES = """
def penalised(x):
    return 1e12 if x[0] + x[1] < 1 else float((x - 2) @ (x - 2))
def large(x):
    return 1e6 * float((abs(x - 1.234) ** 0.5).sum())
def bowl(x):
    return float((x - 1.234) @ (x - 1.234))
"""


def write_objective_config(function, algorithm, budget=200, **instance):
    Path("f.py").write_text(OBJECTIVES)
    instances = {"use": f"./f.py:{function}", "bounds": [-5, 5], "dimension": 5} | instance
    write_config(
        base={"suite": "custom", "instances": instances, "repeats": 15, "budget": budget}, algorithms={"a": algorithm}
    )


@pytest.mark.integration
def test_a_faster_start_does_not_excuse_fewer_solved_runs():
    swarm = {"use": "pso", "patience": 10**6}
    write_config(
        functions=[1, 2], dimensions=5, instances="1-15", budget=1000, algorithms={"a": swarm | {"particles": 40}}
    )
    run_check("--update")
    write_config(
        functions=[1, 2], dimensions=5, instances="1-15", budget=1000, algorithms={"a": swarm | {"particles": 6}}
    )
    output = run_check(code=1).stdout
    assert re.search(r"score .*\(\+", output)
    assert "fresh seeds: final on" in output


@pytest.mark.integration
def test_a_penalty_does_not_hide_a_regression():
    write_objective_config("penalised", "opt-ia-plus")
    run_check("--update")
    write_objective_config("penalised", "random-search")
    assert "REGRESSION" in run_check(code=1).stdout


@pytest.mark.integration
def test_worse_final_values_fail_where_no_target_is_reached():
    write_objective_config("large", "pso", best_known=0)
    run_check("--update")
    write_objective_config("large", "random-search", best_known=0)
    assert "score 0.0000 -> 0.0000" in run_check(code=1).stdout


@pytest.mark.parametrize("reference", [{"best_known": 0}, {}])
@pytest.mark.parametrize("budget", [30, 200])
@pytest.mark.integration
def test_one_more_evaluation_on_one_deterministic_run_passes_and_half_its_speed_cannot_be_tested(reference, budget):
    simplex = "from scipy.optimize import minimize\ndef f(problem, rng):\n    x = problem.upper / 5\n"
    search = "    minimize(problem, x, method='Nelder-Mead', options={'xatol': 1e-12, 'fatol': 1e-14})"
    Path("o.py").write_text(simplex + search)
    write_objective_config("bowl", "./o.py:f", budget, **reference)
    run_check("--update")
    Path("o.py").write_text(simplex + "    problem(x + 1e-12)\n" + search)
    run_check()
    Path("o.py").write_text(simplex + search.replace("(problem,", "(lambda x: problem([x, x + 1e-12])[0],"))
    assert "too few independent runs" in run_check(code=2).stdout


@pytest.mark.integration
def test_timeouts_cannot_be_compared_and_are_never_a_baseline():
    write_config(base=USER_CONFIG, functions=1, timeout=30)
    Path("es.py").write_text(SEARCH)
    run_check("--update")
    before = Path("b.json").read_bytes()
    write_config(base=USER_CONFIG, functions=1, timeout=0.05)
    Path("es.py").write_text(f"import time{SEARCH}        time.sleep(0.02)")
    assert "CANNOT COMPARE (15 trials timed out)" in run_check("--junit", "j.xml", "--markdown", "m.md", code=2).stdout
    assert "timed out" in Path("j.xml").read_text()
    assert "timed out" in Path("m.md").read_text()
    run_check("--update", code=2)
    assert Path("b.json").read_bytes() == before


@pytest.mark.integration
def test_a_new_label_neither_hides_a_regression_nor_is_it_lost_in_an_update(baseline):
    Path("es.py").write_text(SEARCH + "        problem(x)\n")
    write_config(base=USER_CONFIG, algorithms=USER_CONFIG["algorithms"] | {"<b>|@x": "pso"})
    output = run_check("--markdown", "comment.md", code=1).stdout
    assert "mine: REGRESSION" in output
    assert "baseline lacks them: <b>|@x" in output
    assert "mine" not in run_check("--update", "<b>|@x").stdout
    assert "<b>|@x: ok" in run_check("--markdown", "comment.md", code=1).stdout
    comment = Path("comment.md").read_text()
    assert "check: failed" in comment
    assert "| mine | REGRESSION |" in comment
    assert r"| \<b\>\|\@x | ok |" in comment
    assert "mine: WORSE" in run_cli("check", "--update", "c.yaml", "--baseline", "b.json").stdout
    run_check()


@pytest.mark.integration
def test_the_detectable_drop_depends_only_on_the_baseline(baseline):
    lines = {run_check().stdout.splitlines()[-1]}
    for change in ("    rng.random()\n    while", "    problem([x] * 50)\n    while"):
        Path("es.py").write_text(SEARCH.replace("    while", change))
        lines.add(CliRunner().invoke(main, ["check", "c.yaml", "--baseline", "b.json"]).stdout.splitlines()[-1])
    assert len(lines) == 1
    assert "smallest drop" in lines.pop()


@pytest.mark.integration
def test_an_objective_that_uses_openmp_can_be_checked():
    Path("f.py").write_text(
        "import numba\n@numba.njit(parallel=True)\ndef loss(x):\n    total = 0.0\n"
        "    for i in numba.prange(len(x)):\n        total += x[i] ** 2\n    return total"
    )
    instances = {"use": "./f.py:loss", "bounds": [0, 1], "dimension": 2}
    write_config(base={"suite": "custom", "instances": instances, "budget": 2, "repeats": 15, "algorithms": "pso"})
    for arguments in (["--update"], []):
        with start_cli("check", "c.yaml", "--baseline", "b.json", *arguments) as process:
            assert process.wait() == 0, process.stderr.read()


@pytest.mark.parametrize("suite", ["bbob", "tsp", "custom"])
@pytest.mark.integration
def test_a_baseline_of_format_1_detects_a_regression(suite):
    shutil.copytree(Path(__file__).parent / "format-1", ".", dirs_exist_ok=True)
    output = run_cli("check", f"{suite}.yaml", "--baseline", f"{suite}.json").stdout
    assert "a: ok" in output
    assert "only the scores of a" in output
    Path("c.yaml").write_text(Path(f"{suite}.yaml").read_text().replace("tabu-search", "random-search"))
    assert "REGRESSION" in run_cli("check", "c.yaml", "--baseline", f"{suite}.json", code=1).stdout
