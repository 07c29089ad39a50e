"""Within a results directory, a value is paid for once, and no trial depends on what ran before it."""

from pathlib import Path

import pytest
from helpers import read_csv

import optbench

pytestmark = pytest.mark.integration

MODULE = """
import os, time, numpy as np
def loss(x):
    with open("calls", "a") as calls:
        calls.write(".")
    count = os.path.getsize("calls")
    time.sleep(0.003)
    return VALUE
"""
PROGRAM = '#!/bin/sh\nprintf . >> "$(dirname "$0")/calls"\nBODY\n'


def write_function(value="x @ x"):
    Path("f.py").write_text(MODULE.replace("VALUE", value))
    return {"use": "./f.py:loss", "bounds": [-1, 2], "dimension": 2}


def write_program(body='echo "$1"'):
    Path("p.sh").write_text(PROGRAM.replace("BODY", body))
    Path("p.sh").chmod(0o755)
    return {"command": ["./p.sh", "{x1}"], "bounds": [[0, 1]]}


def run(instance, label="a", out="out", fresh=False, retry_failed=False, **settings):
    """Return the number of calls that a run makes, and its trials."""
    Path("calls").write_text("")
    config = {"suite": "custom", "instances": [instance], "evaluations": 12, "algorithms": {label: "random-search"}}
    results = optbench.run(config | settings, out, jobs=1, fresh=fresh, retry_failed=retry_failed)
    return Path("calls").stat().st_size, results.trials


def read_values(directory):
    return [[row["value"] for row in read_csv(path)] for path in sorted(Path(directory).glob("*-?.csv"))]


def test_a_new_label_pays_only_for_new_points():
    run(write_function())
    assert run(write_function(), "b", evaluations=14)[0] == 2


def test_a_shared_value_keeps_its_row_and_its_time():
    run(write_function())
    _, (trial,) = run(write_function(), "b", evaluations=13)
    rows = read_csv("out/evaluations/b/loss-1.csv")
    assert rows[:12] == read_csv("out/evaluations/a/loss-1.csv")
    assert trial.seconds >= sum(float(row["seconds"]) for row in rows)


def test_a_reverted_edit_pays_nothing():
    run(write_function())
    run(write_function("x.sum()"))
    assert run(write_function())[0] == 0


def test_fresh_uses_no_earlier_value():
    run(write_function())
    assert run(write_function(), "b", fresh=True)[0] == 12


def test_a_longer_evaluation_timeout_repeats_only_the_calls_that_timed_out():
    instance = write_function("time.sleep(float(x[0] == -1)) or x @ x") | {"x0": [-1, 0]}
    run(instance | {"evaluation_timeout": 0.5})
    assert run(instance | {"evaluation_timeout": 60})[0] == 1


def test_three_results_of_a_program_are_reproduced_before_any_is_shared():
    run(write_program())
    assert run(write_program(), "b", evaluations=13)[0] == 3 + 1


def test_a_program_with_undeclared_noise_resumes():
    instance = write_program("echo $$")
    run(instance)
    assert run(instance, evaluations=13)[0] == 2 + 1


def test_repeats_of_a_deterministic_problem_share_their_values():
    instance = write_function() | {"bounds": [0, 2], "integrality": True}
    assert run(instance, repeats=3)[0] == 9 + 3 + 3


@pytest.mark.parametrize("source", ["generator", "call seed", "declared"])
def test_noise_does_not_depend_on_earlier_runs(source):
    instance = write_function("np.random.rand()") if source == "generator" else write_program("echo $OPTBENCH_SEED")
    instance |= {"bounds": [[0, 7]], "dimension": 1, "integrality": True, "noisy": source == "declared"}
    run(instance, repeats=2, seed=5)
    run(instance, "b", repeats=2, evaluations=5)
    run(instance, "c", repeats=2)
    run(instance, "c", "alone", repeats=2)
    assert read_values("out/evaluations/c") == read_values("alone/evaluations/c")


@pytest.mark.parametrize(("offset", "expected_calls"), [(0, range(3, 5)), (1, range(15, 16))])
def test_a_journal_with_untracked_inputs_is_verified(offset, expected_calls):
    instance = write_program()
    run(instance)
    journal = Path("out/evaluations/a/p-1.csv")
    header, *rows = (line.split(",") for line in journal.read_text().splitlines())
    rows = [[x, repr(float(value) + offset), *rest] for x, value, *rest in rows]
    journal.write_text("".join(",".join(row) + "\n" for row in [header, *rows]))
    assert run(instance, evaluations=13)[0] in expected_calls


def test_retry_failed_repeats_only_the_failed_calls():
    instance = write_function("1 / 0 if count > 7 else x @ x") | {"on_error": "skip"}
    run(instance, evaluations=11)
    _, (trial,) = run(instance)
    assert "4 of 12 evaluations failed" in trial.message
    assert "--retry-failed" in trial.message
    call_count, (trial,) = run(instance, retry_failed=True)
    assert (call_count, trial.message) == (4, "")
    assert "nan" not in read_values("out/evaluations/a")[0]


def test_evaluations_that_are_running_at_seconds_are_counted():
    instance = write_program('sleep 0.6; echo "$1"') | {"workers": 3}
    call_count, (trial,) = run(instance, seconds=0.3)
    (values,) = read_values("out/evaluations/a")
    assert trial.evaluations == len(values) == call_count >= 3
    assert trial.best == min(map(float, values))


def test_seconds_holds_after_a_fast_replay():
    instance = write_function("time.sleep(0.2 * (count < 100 and os.path.getsize('delay') > 0)) or x @ x")
    Path("delay").write_text("")
    run(instance, evaluations=60)
    Path("delay").write_text("on")
    assert run(instance, evaluations=200, seconds=1)[0] <= 5
