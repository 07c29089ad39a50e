import os
import threading
import time

import numpy as np
import pytest
from helpers import read_csv

import optbench

PARALLEL_ALGORITHMS = ["opt-ia-plus", "opt-ia", "pso", "ga", "random-search", "cma-es", "scipy:differential-evolution"]


@pytest.mark.parametrize("algorithm", PARALLEL_ALGORITHMS)
def test_population_methods_keep_four_workers_busy(algorithm):
    search, rounds = optbench.Search([(-5, 5)] * 6, algorithm, 400, seed=1, workers=4), 0
    while batch := search.pending[:4]:
        rounds += 1
        for x in batch:
            search.tell(x, (x - 1) @ (x - 1) + np.sin(x.prod()))
    assert search.result.nfev == 400
    assert rounds <= 110


@pytest.mark.integration
def test_a_trial_with_workers_is_deterministic_even_with_noise():
    def compute_noisy_value(x):
        time.sleep(int.from_bytes(os.urandom(1)) / 1e5)
        return x @ x + np.random.normal()

    instance = {"use": compute_noisy_value, "bounds": [(-5, 5)] * 2, "workers": 3}
    config = {"suite": "custom", "instances": [instance], "evaluations": 90, "algorithms": "pso"}
    first, second = (optbench.run(config, fresh=True).trials[0].trace.tolist() for _ in range(2))
    assert first == second


@pytest.mark.parametrize("algorithm", ["opt-ia-plus", "simulated-annealing"])
@pytest.mark.parametrize("constraints", [None, lambda x: [1 - x[0]]], ids=["unconstrained", "constrained"])
def test_other_workers_continue_while_one_evaluation_is_slow(algorithm, constraints, monkeypatch):
    """The first evaluation ends only once all the others have, which needs every worker to be refilled."""
    monkeypatch.setattr(os, "process_cpu_count", lambda: 4)
    calls = []
    all_started = threading.Event()

    def compute_cost(x):
        calls.append(x)
        if len(calls) == 20:
            all_started.set()
        assert x is not calls[0] or all_started.wait(60)
        return x @ x

    result = optbench.minimize(compute_cost, [(-5, 4)] * 3, algorithm, 20, 1, constraints=constraints, workers=map)
    assert result.nfev == len({tuple(x) for x in calls}) == 20


def test_evaluations_that_are_running_at_the_deadline_count(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 3)
    values = []

    def compute_cost(x):
        time.sleep(0.3)
        values.append(x[0])
        return x[0]

    result = optbench.minimize(compute_cost, [(0, 1)], "random-search", seconds=0.2, workers=map)
    assert (result.nfev, result.fun) == (len(values), min(values))


@pytest.mark.integration
def test_a_hang_a_crash_and_an_exception_can_be_skipped():
    def compute_or_fail(n):
        if n == 1:
            time.sleep(600)
        return os._exit(1) if n == 2 else 1 / (n - 3)

    variables = {"n": {"integer": [1, 5]}}
    result = optbench.minimize(
        compute_or_fail, variables, "pso", evaluation_timeout=1, on_error="skip", journal="j.csv"
    )
    assert (result.x, result.message) == ({"n": 5}, "The best of 5 evaluations, of which 3 failed.")
    assert len(read_csv("j.csv")) == 5
    with pytest.raises(ZeroDivisionError) as caught:
        optbench.minimize(compute_or_fail, {"n": {"integer": [3, 5]}}, "pso", workers=2)
    assert "in compute_or_fail" in caught.value.__notes__[0]
