"""The journal ensures that each evaluation of a slow objective runs once."""

import random
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import are_terminated, read_csv, read_outputs, run_cli, start_cli, wait_until, write_config

import optbench

pytestmark = pytest.mark.integration

SLOW_MODULE = """
import os, random, time, numpy as np
def loss(x):
    with open("calls", "a") as calls:
        calls.write(".")
    if os.path.getsize("calls") == 40 and os.path.exists("crash"):
        CRASH
    time.sleep(SECONDS)
    return VALUE
"""


def write_experiment(crash="1 / 0", seconds=0.002, value="x @ x", instance=None, **changes):
    Path("f.py").write_text(
        SLOW_MODULE.replace("CRASH", crash).replace("SECONDS", str(seconds)).replace("VALUE", value)
    )
    instances = {"use": "./f.py:loss", "bounds": [-1, 2], "dimension": 2} | (instance or {})
    return write_config(base={"suite": "custom", "instances": instances, "budget": 25, "algorithms": "pso"} | changes)


def count_calls():
    return Path("calls").stat().st_size if Path("calls").exists() else 0


@pytest.mark.parametrize(
    ("crash", "value"),
    [
        ("1 / 0", "x @ x"),
        ("os.kill(os.getpid(), 9)", "x @ x"),
        ("1 / 0", "x @ x + np.random.randn() + random.random()"),
    ],
    ids=["an exception", "a kill", "with noise"],
)
def test_failed_trial_resumes_from_its_journal(crash, value):
    Path("crash").touch()
    run_cli("run", write_experiment(crash, value=value), code=1)
    (failed,) = read_csv()
    rows = read_csv("results/c/evaluations/pso/loss-1.csv")
    assert (failed["status"], failed["score"], len(rows)) == ("failed", "0.0", 39)
    best = min(rows, key=lambda row: float(row["value"]))
    results = optbench.load("results/c")
    assert failed["best"] == best["value"]
    assert results.solution(results.trials[0]) == [
        float(best["x1"]),
        float(best["x2"]),
    ]
    run_cli("run", "c.yaml")
    assert count_calls() == 51
    run_cli("run", "c.yaml", "--out", "undisturbed")
    assert read_outputs("results/c") == read_outputs("undisturbed")


@pytest.mark.parametrize("is_multiobjective", [False, True])
def test_larger_budget_evaluates_only_new_points(is_multiobjective):
    overrides = {"value": "x @ x, x[0]", "instance": {"reference_point": [9, 9]}} if is_multiobjective else {}
    run_cli("run", write_experiment(budget=20, **overrides))
    assert "budget went from 20 to 22" in run_cli("run", write_experiment(budget=22, **overrides)).stderr
    assert count_calls() == 44
    assert float(read_csv()[0]["seconds"]) > 44 * 0.002


def test_edited_objective_rotates_the_journal():
    run_cli("run", write_experiment())
    run_cli("run", write_experiment(value="x @ x + 1"))
    assert count_calls() == 100
    assert float(read_csv()[0]["best"]) >= 1
    assert len(read_csv("results/c/evaluations/pso/loss-1.earlier-1.csv")) == 50


def test_a_cheap_objective_has_no_journal_until_it_becomes_slow():
    Path("f.py").write_text(
        "import time\ncalls = 0\ndef loss(x):\n    global calls\n    calls += 1\n"
        "    if calls == 1 or calls > 300:\n        time.sleep(0.01 if calls == 1 else 0.2)\n    return x[0]"
    )
    config = {"suite": "custom", "instances": {"use": "./f.py:loss", "bounds": [0, 1]}, "algorithms": "random-search"}
    run_cli("run", write_config(base=config, budget=300))
    assert not list(Path().glob("results/c/evaluations/*/*"))
    run_cli("run", write_config(base=config, budget=303))
    assert float(read_csv("results/c/evaluations/random-search/loss-1.csv")[-2]["seconds"]) > 0.19


def test_kill_repeats_only_running_evaluations():
    instance = {"noisy": True}  # so that trials share no values, and each row is one call
    write_experiment(seconds=0.02, instance=instance, budget=10, repeats=40, algorithms=["pso", "opt-ia-plus"])
    rng = random.Random(1)
    journals = Path("killed/evaluations")
    for _ in range(20):
        initial_count = count_calls()
        started_at = time.time()
        with start_cli("run", "c.yaml", "-j", 2, "--out", "killed") as run:
            wait_until(lambda initial_count=initial_count: count_calls() > initial_count)
            time.sleep(rng.uniform(0, 1.3) ** 2)
            processes = psutil.Process(run.pid).children(recursive=True)
            killed_at = time.time()
            run.kill()
        wait_until(lambda processes=processes: are_terminated(processes))
        Path("copy").mkdir(exist_ok=True)
        shutil.copy("killed/results.sqlite", "copy")
        stored_journals = {f"{trial.algorithm}/loss-{trial.repeat}.csv" for trial in optbench.load("copy").trials}
        complete = [file for file in journals.glob("*/*.csv") if len(read_csv(file)) == 20]
        assert {
            str(file.relative_to(journals)) for file in complete if started_at < file.stat().st_mtime < killed_at - 1
        } <= stored_journals
    run_cli("run", "c.yaml", "--out", "killed")
    assert 1600 <= count_calls() <= 1600 + 20 * 2
    run_cli(
        "run",
        write_experiment(seconds=0, instance=instance, budget=10, repeats=40, algorithms=["pso", "opt-ia-plus"]),
        "--out",
        "undisturbed",
    )
    assert read_outputs("killed") == read_outputs("undisturbed")


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_run_resumes_without_repeating_evaluations(interruption):
    with start_cli("run", write_experiment(seconds=0.05)) as run:
        wait_until(lambda: count_calls() >= 33)
        run.send_signal(interruption)
        assert run.wait() == 130
        assert "resume" in run.stderr.read()
    run_cli("run", "c.yaml")
    assert count_calls() <= 51


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_minimize_resumes_from_its_journal_after_an_exception(error):
    values = []

    def compute_loss(x):
        if len(values) == 39 and not Path("crashed").exists():
            Path("crashed").touch()
            raise error
        values.append(float(x @ x))
        return values[-1]

    with pytest.raises(error) as caught:
        optbench.minimize(compute_loss, [(-1, 2)] * 2, "pso", 50, journal="log/j.csv")
    result = caught.value.result
    assert result.fun == min(values) == result.x @ result.x
    assert str(result.fun) in caught.value.__notes__[0]
    assert optbench.minimize(compute_loss, [(-1, 2)] * 2, "pso", 50, journal="log/j.csv").fun == min(values)
    assert [float(row["value"]) for row in read_csv("log/j.csv")] == values
    assert len(values) == 50


def test_minimize_rejects_a_file_that_is_not_the_journal_of_its_function():
    optbench.minimize(lambda x: x[0], [(0, 1)], "pso", 9, journal="j.csv")
    complete = Path("j.csv").read_bytes()
    Path("j.csv").write_bytes(complete + b"0.12,0.1")  # truncated by a kill
    assert optbench.minimize(lambda x: 0 + x[0], [(0, 1)], "pso", 9, journal="j.csv").nfev == 9
    Path("mine.csv").write_text("name,value\na,1")
    for objective, path, cause in ((np.negative, "j.csv", "another function"), (np.sum, "mine.csv", "not a journal")):
        with pytest.raises(optbench.InputError, match=cause):
            optbench.minimize(objective, [(0, 1)], "pso", 9, journal=path)
    assert Path("j.csv").read_bytes() == complete + b"0.12,0.1"
    assert Path("mine.csv").read_text() == "name,value\na,1"
