"""`optbench check` counts independent runs, gates what an optimiser's users see, and explains its result."""

import json
import platform
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import run_cli, write_config
from hypothesis import given
from hypothesis import strategies as st

from optbench.core.targets import create_log_targets
from optbench.regression.baseline import RunGroup, Runs
from optbench.regression.check import CheckResult
from optbench.regression.runs import pair_runs
from optbench.regression.statistics import SUITE, compare_runs
from optbench.regression.summary import format_result

OPTIMISERS = """
import numpy as np

def evolve(problem, rng, seed="given", return_probability=0, clip=True, duplicate_count=0):
    rng = {"given": rng, "fixed": np.random.default_rng(0), "entropy": np.random.default_rng()}[seed]
    mean, step_size = rng.uniform(problem.lower, problem.upper), 3.0
    returns_early = rng.random() < return_probability
    while True:
        points = mean + step_size * rng.standard_normal((10, problem.dimension))
        points = points.clip(problem.lower, problem.upper) if clip else points
        mean, step_size = points[problem(points).argmin()], step_size * 0.7
        for _ in range(duplicate_count):
            problem(points)
        if returns_early:
            return
"""
CONFIG = {"functions": [1, 2], "dimensions": 2, "instances": "1-15", "budget": 150}
TARGETS = create_log_targets(2, -8)


def run_check(*arguments, code=0, config=None, **parameters):
    Path("o.py").write_text(OPTIMISERS)
    write_config(base=CONFIG | (config or {}), algorithms={"a": {"use": "./o.py:evolve", **parameters}})
    return run_cli("check", "c.yaml", "--baseline", "b.json", "--jobs", 1, *arguments, code=code).stdout


def build_runs(errors):
    """Return the runs whose final errors are the rows of `errors`, with one row for each problem."""
    groups = {
        f"f{index} in 2-D": RunGroup(score=[0.5] * len(row), end=list(row), end_if_slower=list(row))
        for index, row in enumerate(np.asarray(errors, float))
    }
    return Runs(references={}, cells=groups)


def compare_errors(before, spare, after, confirmation):
    def pair_errors(old, new):
        return pair_runs(build_runs(old), build_runs(new), TARGETS, repeats=len(old[0]))

    return compare_runs(
        pair_errors(before, after), pair_errors(before, spare), lambda: pair_errors(spare, confirmation), 1
    )


def compare_copies(before, after, repeats=15):
    before, after = (np.repeat(np.reshape(errors, (-1, 1)), repeats, axis=1) for errors in (before, after))
    return compare_errors(before, before, after, after)


@given(st.integers(0, 2**32), st.floats(0, 3), st.integers(2, 15))
def test_the_number_of_copies_does_not_change_the_result(seed, log_loss, repeats):
    before, after = 10 ** (np.random.default_rng(seed).normal([[-3], [log_loss - 3]], 1, (2, 12)))
    assert compare_copies(before, after, repeats).confirmed == compare_copies(before, after, 1).confirmed


def test_copies_of_one_worse_run_are_no_regression():
    comparison = compare_copies([1e-3] * 12, [1.0] + [1e-3] * 11)
    assert not comparison.alarms
    assert not comparison.untestable


@pytest.mark.parametrize(("worse_count", "expected"), [(9, []), (10, [("final", SUITE)])])
def test_copies_need_the_strict_level_since_they_confirm_nothing(worse_count, expected):
    """The exact p-values are 2^-9 and 2^-10, on either side of 0.1%."""
    assert compare_copies([1e-3] * 12, [1.0] * worse_count + [1e-3] * (12 - worse_count)).confirmed == expected


def test_a_seed_that_becomes_fixed_gives_one_observation():
    before, spare = 10 ** np.random.default_rng(0).normal(-3, 1, (2, 12, 15))
    after = np.full((12, 15), 1e-3)
    after[0] = before[0].max()
    assert not compare_errors(before, spare, after, after).confirmed


@pytest.mark.parametrize(("error", "rounding_error"), [(1e3, 6e-11), (1e-5, 6e-13)])
def test_a_difference_within_rounding_is_none(error, rounding_error):
    assert compare_copies([error] * 12, [error + rounding_error] * 12).is_identical


def test_only_medians_that_became_worse_are_listed():
    before = [[1e-6, 1e-3, 1e-2]] * 3
    after = [[1e-3, 1e-3, 10], [1e-4, 1e-4, 90], [1e-6, 0.5, 0.6]]  # all means are worse, but only the last median
    output = format_result(CheckResult("a", compare_errors(before, before, after, after)), is_update=False)
    assert "  worst median final values: f2 in 2-D 0.001 -> 0.5" in output.splitlines()


@pytest.mark.integration
def test_an_optimiser_that_ignores_its_seed_is_tested_across_instances():
    assert "ignores its seed" in run_check("--update", seed="fixed")
    output = run_check(seed="fixed", duplicate_count=1, code=1)
    assert "ignores its seed" in output
    assert "worse across problems and instances" in output


@pytest.mark.integration
def test_a_loss_on_too_few_instances_cannot_be_compared():
    config = {"instances": 1, "repeats": 15}
    assert "at least 10 problems or instances, got 2" in run_check("--update", seed="fixed", config=config)
    run_check("--junit", "j.xml", seed="fixed", duplicate_count=1, config=config, code=2)
    assert ElementTree.parse("j.xml").find("testcase/error").get("message") == "too few independent runs"


@pytest.mark.parametrize(("seed", "expected"), [("entropy", True), ("given", False)])
@pytest.mark.integration
def test_an_optimiser_that_is_not_reproducible_is_reported(seed, expected):
    output = run_check("--update", seed=seed)
    assert ("not reproducible" in output) == expected
    assert "ignores its seed" not in output


@pytest.mark.integration
def test_an_early_return_fails_although_the_runner_restarts_the_optimiser():
    run_check("--update")
    assert "first return on the suite" in run_check(return_probability=0.5, code=1)


@pytest.mark.integration
def test_points_outside_the_bounds_fail():
    run_check("--update")
    output = run_check(clip=False, code=1)
    assert "within bounds on the suite" in output
    assert "runs with points outside the bounds 0 -> " in output


@pytest.mark.integration
def test_a_failure_names_the_versions_that_changed():
    run_check("--update")
    baseline = json.loads(Path("b.json").read_text())
    versions = baseline["algorithms"]["a"]["versions"]
    assert versions["Python"] == platform.python_version()
    versions["numpy"] = "1.0"
    Path("b.json").write_text(json.dumps(baseline))
    assert "versions" not in run_check()
    assert f"since the baseline: numpy 1.0 -> {np.__version__}\n" in run_check(duplicate_count=1, code=1)


@pytest.mark.integration
def test_the_problems_that_both_sides_have_are_compared():
    run_check("--update")
    config = {"functions": [2, 3]}
    output = run_check(config=config)
    assert "every run is identical" in output
    assert "baseline lacks them: f3 in 2-D" in output
    assert "config lacks them: f1 in 2-D" in output
    assert "REGRESSION" in run_check(config=config, duplicate_count=1, code=1)


@pytest.mark.integration
def test_a_clear_gain_advises_an_update():
    run_check("--update", duplicate_count=1)
    assert "--update" not in run_check(duplicate_count=1)
    assert "Clearly better than the baseline: a. Run --update" in run_check()


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.integration
def test_a_stored_baseline_detects_a_regression(version):
    shutil.copytree(Path(__file__).parent / f"format-{version}", ".", dirs_exist_ok=True)
    assert json.loads(Path("bbob.json").read_text())["optbench_baseline"] == version
    output = run_cli("check", "bbob.yaml", "--baseline", "bbob.json").stdout
    assert "a: ok" in output
    assert ("lacks versions" in output) == (version == 2)
    Path("c.yaml").write_text(Path("bbob.yaml").read_text().replace("tabu-search", "random-search"))
    assert "REGRESSION" in run_cli("check", "c.yaml", "--baseline", "bbob.json", code=1).stdout
