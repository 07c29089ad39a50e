"""`optbench run`: reproducibility, resuming, labels, and the protection of other files."""

import json
import math
import os
import sqlite3
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import read_csv, read_files, read_outputs, run_cli, run_python, set_start_method, write_config

from optbench.execution import pool
from optbench.results import measures

LABELS = ["Opt IA v2", "免疫", "no", "1.0", "50%s", "a_b$", "<b>x</b>", "=1+1", "../x", "a/b", "A", "a", "[red]", "nul"]


@pytest.mark.integration
def test_results_do_not_depend_on_the_workers(monkeypatch):
    write_config(algorithms={"a": "opt-ia", "b": {"use": "opt-ia", "surrogate": True, "last_generation": 99}})
    run_cli("run", "c.yaml", "--jobs", 1, "--out", "one")
    run_cli("run", "c.yaml", "--jobs", 2, "--out", "two é")
    set_start_method(monkeypatch, "spawn")
    run_cli("run", "c.yaml", "--jobs", 1, "--out", "spawned")
    assert read_outputs("one") == read_outputs("two é") == read_outputs("spawned")


@pytest.mark.integration
def test_resume_runs_only_what_is_missing():
    assert "4 to run, 0 reused" in run_cli("run", write_config()).stderr
    first = read_csv()
    assert "0 to run, 4 reused" in run_cli("run", "c.yaml").stderr
    assert "2 to run, 4 reused" in run_cli("run", write_config(instances="1-3")).stderr
    assert "4 to run, 0 reused" in run_cli("run", write_config(budget=51, algorithms={"b": "opt-ia"})).stderr
    assert [directory.name for directory in Path("results/c/coco").iterdir()] == ["b"]
    assert "0 to run, 4 reused" in run_cli("run", write_config()).stderr
    assert read_csv() == first
    assert "4 to run, 0 reused" in run_cli("run", "c.yaml", "--fresh").stderr


@pytest.mark.integration
def test_seeds_ignore_the_algorithm_and_the_other_problems():
    run_cli("run", write_config(algorithms=["random-search", "opt-ia"], repeats=2))
    seeds = [row["seed"] for row in read_csv()]
    assert seeds[:8] == seeds[8:]
    assert len(set(seeds)) == 8
    run_cli("run", write_config(functions=8, instances=2))
    assert read_csv()[0]["seed"] == seeds[6]


@pytest.mark.integration
def test_a_dry_run_writes_nothing():
    assert "400" in run_cli("run", write_config(), "--dry-run").stdout
    assert not Path("results").exists()


@pytest.mark.integration
def test_labels_are_printed_verbatim_and_escaped_in_files():
    lines = "".join(f"  {json.dumps(label) if label[0] == '[' else label}: random-search\n" for label in LABELS)
    Path("c.yaml").write_text(f"budget: 5\nfunctions: 1\ndimensions: 2\ninstances: 1\nalgorithms:\n{lines}", "utf-8")
    table = run_cli("run", "c.yaml").stdout
    assert all(f" {label} " in table for label in LABELS if label != "../x")  # a path outside the project is redacted
    assert [row["algorithm"] for row in read_csv()] == [f"'{label}" if label == "=1+1" else label for label in LABELS]
    directory_names = [directory.name for directory in Path("results/c/coco").iterdir()]
    assert len({name.lower() for name in directory_names}) == len(LABELS)
    assert "".join(directory_names).isascii()
    assert [path.name for path in Path("results").iterdir()] == ["c"]


@pytest.mark.parametrize("name", ["trials.csv", "results.sqlite", "coco/opt-ia/notes.txt"])
@pytest.mark.integration
def test_a_foreign_file_is_not_replaced(name):
    Path("out", name).parent.mkdir(parents=True)
    Path("out", name).write_text("mine, and long enough not to be taken for an empty database" * 3)
    before = read_files("out")
    run_cli("run", write_config(), "--out", "out", code=2)
    assert read_files("out") == before


@pytest.mark.integration
def test_a_foreign_file_is_not_removed():
    run_cli("run", write_config())
    Path("results/c/coco/opt-ia/notes.txt").write_text("mine")
    run_cli("run", write_config(algorithms=["random-search"]))
    assert read_files("results/c/coco/opt-ia") == {"notes.txt": b"mine"}


@pytest.mark.integration
def test_a_timeout_retains_the_partial_result():
    run_cli("run", write_config(functions=24, instances=1, budget=10**12, timeout=0.2, algorithms=["random-search"]))
    (row,) = read_csv()
    assert row["status"] == "timeout"
    assert float(row["score"]) > 0
    assert float(row["seconds"]) < 5
    assert "1 reused" in run_cli("run", "c.yaml").stderr


@pytest.mark.integration
def test_a_newer_record_is_rejected():
    run_cli("run", write_config())
    with sqlite3.connect("results/c/results.sqlite") as db:
        db.execute("PRAGMA user_version = 99")
    assert "Upgrade" in run_cli("run", "c.yaml", code=2).stderr


def test_the_score_equals_a_manual_calculation():
    runtimes = measures.compute_runtimes(np.array([[1, 5.0], [10, 1.0], [50, 0.5]]), np.array([10, 1, 0.1]))
    assert runtimes.tolist() == [1, 10, math.inf]
    assert measures.compute_score(runtimes, 99) == pytest.approx((1 + 0.5 + 0) / 3)


def crash_or_hang(task):
    if task == "crash":
        os._exit(3)
    pool.get_shared_state().start_clock(time.monotonic(), 1)
    time.sleep(60 * (task == "hang"))
    return task


@pytest.mark.integration
def test_a_worker_failure_affects_only_its_task():
    results = dict(pool.run_in_workers(crash_or_hang, ["a", "crash", "b", "hang", "c"], jobs=2))
    assert [results[task] for task in "abc"] == ["a", "b", "c"]
    assert "exit code 3" in results["crash"].reason
    assert results["hang"].hung


@pytest.mark.integration
def test_help_imports_nothing_heavy():
    code = "import sys; from optbench.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    assert not {"numba", "numpy", "sklearn", "cocopp", "pydantic"} & set(run_python("-c", code).split())


def test_list_shows_parameters():
    assert "random-search" in run_cli("list").stdout
    assert "refit_every" in run_cli("list", "Opt-IA").stdout
    assert "instances" in run_cli("list", "bbob").stdout
    assert "'opt-ia'" in run_cli("list", "optia", code=2).stderr
