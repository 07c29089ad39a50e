"""Test the summary and its warnings in the terminal, the page and summary.md."""

import html
import re
from pathlib import Path

import pytest
from helpers import assert_cocopp_agrees, read_csv, run_cli, write_config

import optbench

pytestmark = pytest.mark.integration

TSP = {"suite": "tsp", "instances": {"random": 60}, "budget": 2000, "repeats": 3, "algorithms": ["hill-climbing"]}
PENALISED = "def loss(x):\n    return PENALTY if x[0] + x[1] < 1 else float((x - 2) @ (x - 2))\n"
CUSTOM = {"suite": "custom", "instances": {"use": "./f.py:loss", "bounds": [-5, 5], "dimension": 5}, "budget": 200}


def render_report_texts(*arguments):
    """Run a report, and return its terminal output, page text and Markdown summary."""
    terminal = run_cli("report", *arguments, "--out", "report").stdout
    page = Path("report/index.html").read_text("utf-8").partition("<script")[0]
    markdown = Path("report/summary.md").read_text("utf-8").replace("\\", "")
    return [terminal, html.unescape(page.replace("</td><td>", " | ")), markdown]


def read_ranked_labels(directory="report"):
    return [row["algorithm"] for row in read_csv(f"{directory}/ranking.csv")]


def test_summary_names_the_winner_and_the_early_leader():
    """A small swarm without restarts converges quickly, and then stagnates."""
    swarms = {"use": "pso", "patience": 10**6, "sweep": {"particles": [4, 40]}}
    run_cli(
        "run", write_config(functions=[1, 2, 3], dimensions=5, instances="1-9", budget=1500, algorithms={"s": swarms})
    )
    for text in render_report_texts():
        assert "s particles=40 ends best, significantly" in text
        assert "s particles=4 leads" in text
        assert "The best setting of s is particles=40." in text
    finals = {row["value"]: float(row["final"]) for row in read_csv("report/sweeps.csv")}
    assert finals["40"] > finals["4"]


def test_lucky_first_evaluation_wins_the_anytime_score_only():
    Path("f.py").write_text("def loss(x):\n    return 1e3 * (x - 0.001) @ (x - 0.001)")
    Path("o.py").write_text("def centre(problem, rng):\n    problem([0] * 5)")
    instance = CUSTOM["instances"] | {"best_known": 0}
    run_cli(
        "run", write_config(base=CUSTOM, instances=instance, budget=800, algorithms={"a": "./o.py:centre", "b": "pso"})
    )
    run_cli("report", "--out", "report")
    assert read_ranked_labels() == ["b", "a"]
    run_cli("report", "--out", "report", "--by", "score")
    assert read_ranked_labels() == ["a", "b"]


def test_large_penalty_ranks_like_infinity():
    rankings = []
    for penalty in ("1e12", "float('inf')"):
        Path("f.py").write_text(PENALISED.replace("PENALTY", penalty))
        output = run_cli(
            "run", write_config(base=CUSTOM, repeats=9, algorithms=["random-search", "pso", "opt-ia-plus"])
        )
        assert "solved" not in output.stdout
        rankings.append(re.findall(r"^\d +(\S+)", output.stdout, re.MULTILINE))
    assert rankings == [["opt-ia-plus", "pso", "random-search"]] * 2


def test_single_trial_reports_its_value():
    Path("f.py").write_text(PENALISED.replace("PENALTY", "1e3"))
    run_cli("run", write_config(base=CUSTOM, budget=2, algorithms=["pso"]))
    for text in render_report_texts():
        assert f"pso ends at a median of {float(read_csv()[0]['best']):.8g}" in text
        assert "solved" not in text[:4000].partition("Runtime")[0]


def test_timeouts_and_unfinished_labels_are_flagged_in_their_rows():
    Path("o.py").write_text("import time\ndef slow(problem, rng):\n    problem([0, 0])\n    time.sleep(0.06)")
    algorithms = {"slow": "./o.py:slow", "pso": "pso", "late": "ga"}
    run_cli(
        "run",
        write_config(functions=1, instances=1, timeout=0.05, algorithms=algorithms),
        "--shard",
        "1/3",
        "--out",
        "a",
    )
    run_cli("run", "c.yaml", "--shard", "2/3", "--out", "a")
    for text in render_report_texts("a"):
        assert re.search(r"slow .*1 timed out", text)
        assert re.search(r"late .*no finished trial", text)
        assert "count against slow" in text
        assert "no finished trial: late" in text


def test_budget_dependent_optimiser_is_flagged_when_truncated():
    Path("o.py").write_text(
        "def plain(problem, rng):\n    problem([0, 0])\n"
        "def planning(problem, rng):\n    problem([1 / problem.budget, 0])"
    )
    run_cli(
        "run", write_config(algorithms={name: f"./o.py:{name}" for name in ("plain", "planning")} | {"b": "scipy:bfgs"})
    )
    for text in render_report_texts("--budget", 20):
        assert "at a disadvantage: planning." in text
        assert re.search(r"planning .*schedule cut", text)


def test_truncated_report_omits_later_solutions():
    shorter = optbench.run(TSP | {"budget": 300}, out="short")
    run_cli("run", write_config(base=TSP))
    texts = render_report_texts("results/c", "--budget", 300)
    assert all(f"Best on random60-1: {min(t.best for t in shorter.trials):.0f}, by" in text for text in texts)
    assert 'id="solutions"' not in texts[1]


def test_tie_for_the_best_tour_is_reported():
    output = run_cli("run", write_config(base=TSP, instances={"random": 7}, algorithms=["ga", "tabu-search"])).stdout
    assert "a tie of ga and tabu-search." in output


def test_config_differences_between_sources_are_reported():
    instances = [{"random": 30, "best_known": 4e6}, {"random": 31}]
    run_cli("run", write_config(base=TSP, instances=instances), "--out", "old/run")
    run_cli("run", write_config(base=TSP, instances=[{"random": 30}], start="greedy", repeats=2), "--out", "new/run")
    for text in render_report_texts("old/run", "new/run"):
        assert "hill-climbing (old/run)" in text
        assert "hill-climbing (new/run)" in text
        assert "`start` differs: random in old/run and greedy in new/run." in text
        assert "`best_known` of random30-1 differs: 4000000 in old/run and none in new/run." in text
        assert "Excluded: 4 trials (problem random31-1; dimension 31; repeat 3) of hill-climbing (old/run)." in text


def test_optimal_initial_point_causes_a_warning():
    Path("f.py").write_text("def loss(x):\n    return x @ x")
    output = run_cli("run", write_config(base=CUSTOM, repeats=2, algorithms=["pso", "scipy:bfgs"])).stdout
    assert "the first point of scipy:bfgs is already the best" in output


def write_logs(directory, entries, ends):
    Path(directory, "data_f1").mkdir(parents=True)
    header = "suite = 'bbob', funcId = 1, DIM = 2, Precision = 1.000e-08, algId = 'A', data_format = 'bbob-new2'"
    Path(directory, "a_f1.info").write_text(f"{header}\n% \ndata_f1/a_f1_DIM2.dat, {entries}")
    blocks = [f"% f evaluations\n1 0 30 30 30\n{at} 0 {error} {error} {error}\n" for at, error in ends]
    for suffix in ("dat", "tdat") if ends else ():
        Path(directory, f"data_f1/a_f1_DIM2.{suffix}").write_text("".join(blocks))


def test_unfinished_external_trial_counts_as_in_cocopp():
    write_logs("logs", "1:12|1.0e-09, 2", [(12, 1e-9), (70, 4.0)])
    assert_cocopp_agrees("logs", "logs")
    assert all("1/2" in text and "are truncated in 1 trial" in text for text in render_report_texts("logs"))
