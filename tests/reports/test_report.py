"""Test `optbench report` end to end."""

import html
from pathlib import Path

import pytest
from helpers import NETWORK_GUARD, read_csv, read_files, run_cli, run_python, write_config

pytestmark = pytest.mark.integration


def test_report_uses_no_network_and_does_not_modify_the_installation():
    labels = ["免疫 data", "a_b$ $c", "<b>x</b>", "_child", "50%s"]
    run_cli("run", write_config("old.yaml"))
    run_cli("run", write_config(dimensions=[2, 3], algorithms=dict.fromkeys(labels, "opt-ia")))
    run_python("-B", "-c", NETWORK_GUARD + "from optbench.cli import main; main(['report'])")
    page = Path("results/c/report/index.html").read_text("utf-8")
    assert "<b>x</b>" not in page
    for dimension in (2, 3):
        figure = Path(f"results/c/report/ecdf-{dimension}d.svg").read_text("utf-8")
        assert "best 2009" in figure
        assert all(f">{html.escape(label)}<" in figure and html.escape(label) in page for label in labels)


def test_full_option_adds_the_complete_cocopp_output():
    run_cli("run", write_config(functions=1))
    run_python("-B", "-c", NETWORK_GUARD + "from optbench.cli import main; main(['report', '--full'])")
    assert Path("results/c/report/cocopp/index.html").exists()
    assert list(Path("results/c/report/cocopp").rglob("*.tex"))


def test_missing_directory_is_rejected():
    assert "nope" in run_cli("report", "nope", code=2).stderr
    assert "no results" in run_cli("report", code=2).stderr
    assert not list(Path().iterdir())


def test_report_is_deterministic():
    run_cli("run", write_config(algorithms=["opt-ia", "pso"]))
    run_cli("report", "--out", "a")
    run_cli("report", "--out", "b")
    assert read_files("a") == read_files("b")
    assert {"ranking.csv", "ecdf.csv", "cocopp-ecdf.csv", "ert.csv", "summary.md"} <= read_files("a").keys()


def test_truncation_equals_a_shorter_run_and_flags_budget_dependent_schedules():
    algorithms = ["pso", "simulated-annealing"]
    run_cli("run", write_config("short.yaml", budget=20, algorithms=algorithms[:1]))
    run_cli("run", write_config(algorithms=algorithms))
    assert "at a disadvantage: simulated-annealing." in run_cli("report", "results/c", "--budget", 20).stdout
    cut = {row["algorithm"]: float(row["score"]) for row in read_csv("results/c/report-budget-20/ranking.csv")}
    short = [float(row["score"]) for row in read_csv("results/short/trials.csv")]
    assert cut["pso"] == pytest.approx(sum(short) / 4)


def test_experiments_are_compared_on_their_common_trials():
    run_cli("run", write_config())
    run_cli("run", write_config("d.yaml", functions=[8, 9], budget=30))
    output = run_cli("report", "results/c", "results/d").stdout
    assert all(text in output for text in ("opt-ia (c)", "opt-ia (d)", "the 2 trials", "cut at 30 x"))
    assert len({row["score"] for row in read_csv(next(Path().glob("results/comparison-c-vs-d-*/ranking.csv")))}) == 1
    run_cli(
        "run", write_config("t.yaml", {"suite": "tsp", "instances": {"random": 5}, "budget": 9, "algorithms": "ga"})
    )
    assert "different suites" in run_cli("report", "results/c", "results/t", code=2).stderr


def test_different_algorithms_differ_significantly_and_copies_do_not():
    algorithms = {"a": "pso", "b": "pso", "c": "random-search"}
    output = run_cli("run", write_config(functions=1, instances="1-15", budget=500, algorithms=algorithms)).stdout
    assert "a and b end equally well." in output
    run_cli("report")
    p = {(r["better"], r["worse"]): float(r["corrected_p"]) for r in read_csv("results/c/report/significance.csv")}
    assert p["a", "b"] == 1
    assert p["a", "c"] < 0.01


def test_tsp_run_prints_its_summary_and_warnings():
    tsp = {"suite": "tsp", "instances": {"random": 30, "best_known": 1e8}, "budget": 9, "repeats": 5}
    output = run_cli("run", write_config(base=tsp, algorithms=["ga", "random-search"])).stdout
    shortest = min(float(row["best"]) for row in read_csv())
    assert all(text in output for text in ("too few to test", "beat the best known", f"random30-1: {shortest:.0f}, by"))
    run_cli("report", "c.yaml")
    assert "earlier results" not in run_cli("run", "c.yaml").stderr
    assert "earlier results" in run_cli("run", write_config(base=tsp, algorithms=["ga"])).stderr


def test_each_comparison_and_budget_has_a_distinct_directory():
    for directory in ("a/one", "a/two", "b/one", "b/two"):
        run_cli("run", write_config(functions=1, instances=1), "--out", directory)
    views = [["a/one"], ["a/one", "--budget", 5], ["a/one", "a/two"], ["b/one", "b/two"], ["a/one", "a/two"]]
    assert len({run_cli("report", *view).stdout.splitlines()[-1] for view in views}) == 4
