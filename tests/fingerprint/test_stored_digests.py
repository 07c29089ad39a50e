"""Journals and baselines that optbench wrote at commit 278c352 remain valid.

The files in `format-1` must not be edited or reformatted, because the stored digests cover their exact bytes.
"""

import csv
import json
import shutil
import sys
from pathlib import Path

import pytest
from helpers import read_csv, run_cli

import optbench
from optbench.fingerprint import file_tracking

pytestmark = pytest.mark.integration

FIXTURES = Path(__file__).parent / "format-1"
POSIX_ONLY = pytest.mark.skipif(sys.platform == "win32", reason="the program is a shell script")
PROJECTS = ["function", pytest.param("program", marks=POSIX_ONLY)]


def copy_fixture(name):
    shutil.copytree(FIXTURES / name, Path(), dirs_exist_ok=True)
    file_tracking.clear_reads([])  # reads without a source file, left by other tests in this process


@pytest.mark.parametrize("project", PROJECTS)
def test_trial_journal_answers_every_evaluation(project):
    copy_fixture(project)
    shutil.copytree("journals", "results/c/evaluations")
    (journal,) = Path("results/c/evaluations").glob("*/*.csv")
    stored_rows = read_csv(journal)
    run_cli("run", "c.yaml", "-j", 1)
    assert not Path("calls").exists()
    assert read_csv(journal) == stored_rows
    assert int(read_csv()[0]["evaluations"]) == len(stored_rows) == 6


@pytest.mark.parametrize("project", PROJECTS)
def test_record_digests_are_unchanged(project):
    copy_fixture(project)
    run_cli("run", "c.yaml", "-j", 1)
    (problem,) = optbench.load("results/c").problems
    expected = json.loads(Path("digests.json").read_text())["record"]
    assert {key: problem[key] for key in expected} == expected


@pytest.mark.parametrize("project", PROJECTS)
def test_baseline_digests_are_unchanged(project):
    copy_fixture(project)
    Path("c.yaml").write_text(Path("c.yaml").read_text().replace("repeats: 1", "repeats: 8"))
    run_cli("check", "c.yaml", "--baseline", "baseline.json", "--update")
    expected = json.loads(Path("digests.json").read_text())["baseline"]
    assert json.loads(Path("baseline.json").read_text())["problems"] == expected


def test_minimize_journal_answers_every_evaluation():
    copy_fixture("minimize")
    # With shifted values, any call of the objective would give another result or fail the journal's verification.
    rows = [row | {"value": float(row["value"]) + 100} for row in read_csv("journal.csv")]
    with Path("journal.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    result = optbench.minimize(sum, [(-1, 1)] * 2, "random-search", 6, seed=1, constraints=min, journal="journal.csv")
    assert result.fun in [row["value"] for row in rows]
    assert len(read_csv("journal.csv")) == result.nfev == 6
