"""Trials with a time budget, and reports on the time axis."""

import os
import time

import numpy as np
import pytest
from helpers import compute_sphere, read_csv, run_cli, write_config

import optbench
from optbench.execution import local

pytestmark = pytest.mark.integration

TOURS = {"suite": "tsp", "instances": {"random": 300}, "seconds": 0.2, "repeats": 2}
SUITES = {
    "bbob": {"functions": 24, "dimensions": 10, "instances": 1, "algorithms": ["opt-ia-plus", "jso"]},
    "bbob-biobj": {"functions": 1, "dimensions": 2, "instances": 1, "algorithms": ["nsga2"]},
    "ising": {"instances": {"lattice": [30, 30], "couplings": "glass"}, "algorithms": ["quantum-annealing"]},
    "classification": {"instances": "iris", "algorithms": ["three-layer"]},
}


@pytest.mark.parametrize(("suite", "settings"), SUITES.items(), ids=SUITES)
def test_reaching_the_time_budget_gives_status_ok(suite, settings):
    for trial in optbench.run({"suite": suite, "seconds": 0.2} | settings).trials:
        assert trial.status == "ok"
        assert trial.seconds >= 0.2
        assert trial.evaluations > 1
        assert len(trial.times) == len(trial.trace)
        assert (np.diff(trial.times) >= 0).all()
        assert 0 < trial.times[0] <= trial.times[-1] <= trial.seconds
        assert len(trial.times) < 10 or trial.times[0] < trial.times[-1]


def test_the_evaluation_budget_applies_with_a_time_budget():
    (trial,) = optbench.run(TOURS | {"repeats": 1, "seconds": 100, "budget": 7, "algorithms": ["ga"]}).trials
    assert trial.evaluations == 2100


def test_the_annealing_schedule_follows_the_time_budget():
    timed = optbench.run(TOURS | {"algorithms": ["simulated-annealing"]}).trials
    counted = TOURS | {"seconds": None, "evaluations": min(trial.evaluations for trial in timed)}
    ends = [trial.best for trial in optbench.run(counted | {"algorithms": ["simulated-annealing"]}).trials]
    assert np.mean([trial.best for trial in timed]) < 1.03 * np.mean(ends)


def search_with_delay(problem, rng, delay):
    """Converge in fewer evaluations if `delay` is not zero."""
    for step in range(1, 10**6):
        problem(np.full(problem.dimension, 1 + 0.8 ** (step * (3 if delay else 1))))
        time.sleep(delay)


def test_an_untimed_run_can_be_ranked_by_time():
    algorithms = {label: {"use": search_with_delay, "delay": delay} for label, delay in (("slow", 0.03), ("quick", 0))}
    problem = {"use": compute_sphere, "bounds": [[-5, 5]] * 2, "best_known": 0}
    optbench.run({"suite": "custom", "instances": problem, "budget": 8, "algorithms": algorithms}, "r")
    assert "slow ends best" in run_cli("report", "r").stdout
    by_time = run_cli("report", "r", "--seconds", 0.05).stdout
    assert "quick ends best" in by_time
    assert "cut at 0.05 s." in by_time
    assert max(float(row["seconds"]) for row in read_csv("r/report-seconds-0.05/ecdf.csv")) == 0.05
    assert "not by both" in run_cli("report", "r", "--seconds", 1, "--budget", 2, code=2).stderr


def test_a_timed_run_is_reported_by_time_and_never_checked(monkeypatch):
    config = write_config(base=TOURS, algorithms=["ga", "simulated-annealing"])
    job_counts = []
    run_trials = local.run_trials
    monkeypatch.setattr(local, "run_trials", lambda trials, jobs: job_counts.append(jobs) or run_trials(trials, jobs))
    assert "over time" in run_cli("run", config, "--jobs", 999).output
    assert job_counts == [os.process_cpu_count()]
    assert "0 to run" in run_cli("run", config).output
    run_cli("report")
    assert "seconds" in read_csv("results/c/report/convergence.csv")[0]
    assert "machines differ" in run_cli("check", config, "--baseline", "b.json", "--update", code=2).stderr


def test_minimize_and_a_user_optimiser_follow_the_time_budget():
    progress_values = []

    def record_progress(problem, rng):
        while problem.evaluations < problem.budget:
            progress_values.append(problem.progress)
            problem(problem.start(rng))

    result = optbench.minimize(lambda x: time.sleep(0.002) or compute_sphere(x), [(0, 2)], record_progress, seconds=0.2)
    assert 3 < result.nfev <= 101
    assert progress_values == sorted(progress_values)
    assert progress_values[0] < 0.5 < progress_values[-1]
