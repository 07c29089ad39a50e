"""Test the errors in stored traces and in COCO's logs."""

from pathlib import Path

import cocoex
import numpy as np
import pytest
from helpers import run_cli

import optbench
from optbench.analysis.sources import read_source
from optbench.core.traces import get_value_at


@pytest.mark.integration
@pytest.mark.parametrize("budget", [7, 480, 2370])
def test_error_at_a_budget_equals_that_of_a_shorter_run(budget):
    config = {"functions": [2, 8, 10], "dimensions": 3, "instances": "1-2", "algorithms": ["hill-climbing"]}
    long, short = (optbench.run(config | {"budget": length}, out=str(length)) for length in (5000, budget))
    for long_trial, cut in zip(long.trials, short.trials, strict=True):
        optimum = cocoex.BareProblem("bbob", cut.number, 3, cut.instance).best_value()
        assert get_value_at(long_trial.trace, 3 * budget) == pytest.approx(cut.best - optimum, rel=1e-8)


@pytest.mark.integration
def test_errors_are_exact_at_the_budgets_in_the_tdat_file():
    results = optbench.run(
        {"functions": 10, "dimensions": 2, "budget": 500, "algorithms": ["hill-climbing"]}, out="native"
    )
    for native, external in zip(results.trials, read_source(Path("native/coco/hill-climbing")).trials, strict=True):
        budgets = np.array([10, 20, 100, 200, 400])
        assert get_value_at(external.trace, budgets) == pytest.approx(get_value_at(native.trace, budgets), rel=1e-8)


def write_logs(directory, entries, ends):
    Path(directory, "data_f1").mkdir(parents=True)
    header = "suite = 'bbob', funcId = 1, DIM = 2, Precision = 1.000e-08, algId = 'A', data_format = 'bbob-new2'"
    Path(directory, "a_f1.info").write_text(f"{header}\n% \ndata_f1/a_f1_DIM2.dat, {entries}")
    blocks = [f"% f evaluations\n1 0 30 30 30\n{at} 0 {error} {error} {error}\n" for at, error in ends]
    for suffix in ("dat", "tdat") if ends else ():
        Path(directory, f"data_f1/a_f1_DIM2.{suffix}").write_text("".join(blocks))


def test_directories_with_one_algorithm_name_are_pooled_only_if_their_trials_differ():
    write_logs("same/good", "1:12|1.0e-09", [(12, 1e-9)])
    write_logs("same/poor", "1:70|4.0e+00", [(70, 4.0)])
    assert list(read_source(Path("same")).group_by_algorithm()) == ["A (good)", "A (poor)"]
    write_logs("parts/1", "1:12|1.0e-09", [(12, 1e-9)])
    write_logs("parts/2", "2:70|4.0e+00", [(70, 4.0)])
    assert list(read_source(Path("parts")).group_by_algorithm()) == ["parts"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (None, "a_f1_DIM2.dat, which is missing"),
        ('"function evaluation" "current f(x)"\n1 20\n', "IOHprofiler"),
        ("", "lists 1 trial, but"),
        ("%\n1 0 many\n", "'many'"),
    ],
)
def test_invalid_log_error_reports_the_cause(data, cause):
    write_logs("logs", "1:12|1.0e-09", [])
    if data is not None:
        Path("logs/data_f1/a_f1_DIM2.dat").write_text(data)
    assert cause in run_cli("report", "logs", code=2).stderr
