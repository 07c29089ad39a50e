"""The learning suites, run as experiments."""

import json
from collections import Counter
from pathlib import Path

import pytest
from helpers import ROOT, read_csv, read_outputs, run_cli, write_config

import optbench

pytestmark = pytest.mark.integration

SMALL_CONFIGS = {
    "classification": {"instances": ["xor", "wine"], "algorithms": ["perceptron", "three-layer", "stacked-rbm"]},
    "distribution": {"instances": "bars", "algorithms": ["boltzmann-learning", "rbm"]},
    "recall": {"instances": [{"patterns": "shapes"}, {"neurons": 100}], "algorithms": "associative-memory"},
    "magnet": {"instances": 4, "algorithms": "monte-carlo"},
    "no-free-lunch": {"points": 3, "values": 2, "algorithms": "no-revisit"},
}


@pytest.mark.parametrize("suite", SMALL_CONFIGS)
def test_suite_supports_run_report_and_check(suite):
    write_config(base=SMALL_CONFIGS[suite], suite=suite, budget=31, repeats=10)
    run_cli("run", "c.yaml", "-j", 2)
    run_cli("run", "c.yaml", "-j", 1, "--out", "again")
    assert read_outputs("results/c") == read_outputs("again")
    for row in read_csv():
        assert 0 < int(row["evaluations"]) <= 31 * int(row["dimension"])
        assert float(row["error"]) <= 1
    run_cli("report")
    assert "<figure>" in Path("results/c/report/index.html").read_text("utf-8")
    run_cli("check", "c.yaml", "--baseline", "b.json", "--update")
    assert "identical" in run_cli("check", "c.yaml", "--baseline", "b.json").stdout


def test_no_free_lunch_theorem_matches_enumeration():
    optbench.run(ROOT / "configs" / "lecture" / "no-free-lunch.yaml", "out")
    counts = {}
    for line in map(json.loads, Path("out/solutions.jsonl").read_text().splitlines()):
        counts.setdefault((line["problem"], line["algorithm"]), Counter())[tuple(line["seen"][:3])] += 1
    labels = ("in-order", "near-best", "far-from-best")
    for label in labels:
        assert list(counts["every function", label].values()) == [27] * 27
    assert len(set(counts["every function", "revisiting"].values())) > 1
    assert len({frozenset(counts["valleys", label].items()) for label in labels}) == 3


def test_recall_loss_is_computed_from_the_stable_states():
    config = {"suite": "recall", "instances": {"load": 0.3, "neurons": 200}, "algorithms": "associative-memory"}
    results = optbench.run(config | {"budget": 10**5})
    (trial,) = results.trials
    assert trial.best == pytest.approx((1 - results.found(trial)["overlap"]) / 2)
    assert trial.best > 0.2
