"""On a noisy problem, each interface selects a design by its mean and reports fresh values alone."""

import math
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optbench
from optbench.objective.race import count_fresh_evaluations, count_reserved_evaluations

BOUNDS = [(-2, 2)] * 3


def compute_mean(x):
    return float(((np.asarray(x) - 0.4) ** 2).sum())


def create_objective(seed, calls=None, deviation=0.5):
    rng = np.random.default_rng(seed)

    def sample_value(x):
        value = compute_mean(x) + rng.normal(0, deviation)
        if calls is not None:
            calls.append((tuple(x), value))
        return value

    return sample_value


def run_search(objective, batch_size=1, **keywords):
    search = optbench.Search(BOUNDS, noisy=True, **keywords)
    told_count = 0
    while not search.done:
        for design in [search.ask() for _ in range(min(batch_size, keywords["max_evaluations"] - told_count))]:
            search.tell(design, objective(design))
            told_count += 1
    return search.result


INTERFACES = {
    "minimize": lambda f, **keywords: optbench.minimize(f, BOUNDS, noisy=True, **keywords),
    "journal": lambda f, **keywords: optbench.minimize(f, BOUNDS, noisy=True, journal="rows.csv", **keywords),
    "map": lambda f, **keywords: optbench.minimize(f, BOUNDS, noisy=True, workers=map, **keywords),
    "search": run_search,
    "batches": lambda f, **keywords: run_search(f, 7, **keywords),
}


@given(st.integers(1, 10**9))
def test_budget_leaves_evaluations_for_the_algorithm_and_the_winner(limit):
    assert min(1, limit - 1) <= count_fresh_evaluations(limit) <= count_reserved_evaluations(limit) < limit


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("algorithm", ["opt-ia-plus", "random-search"])
def test_result_is_the_mean_of_the_last_values_at_x(interface, algorithm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    calls = []
    result = INTERFACES[interface](create_objective(1, calls), algorithm=algorithm, max_evaluations=100, seed=1)
    assert len(calls) == result.nfev == 100
    assert result.fun_count >= 12
    fresh_values = [value for x, value in calls if x == tuple(result.x)][-result.fun_count :]
    assert result.fun == pytest.approx(np.mean(fresh_values))
    assert result.fun_stderr == pytest.approx(np.std(fresh_values, ddof=1) / math.sqrt(result.fun_count))
    assert result.history.tolist() == [[100, result.fun]]


def test_value_is_unbiased_and_its_interval_covers_the_true_mean():
    results = [optbench.minimize(create_objective(seed), BOUNDS, "pso", 150, seed, noisy=True) for seed in range(150)]
    errors = np.array([result.fun - compute_mean(result.x) for result in results])
    assert abs(errors.mean()) < 3 * errors.std() / math.sqrt(len(errors))
    assert (
        np.mean([result.fun_interval[0] <= compute_mean(result.x) <= result.fun_interval[1] for result in results])
        >= 0.9
    )


def test_success_under_a_noisy_constraint_is_feasible():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        result = optbench.minimize(
            lambda x: x @ x,
            BOUNDS,
            "cma-es",
            200,
            seed,
            constraints=lambda x, rng=rng: [1 - x.sum() + rng.normal(0, 0.1)],
            noisy=True,
        )
        assert result.success
        assert result.x.sum() >= 1


def test_policy_is_selected_by_its_mean():
    means, deviations = np.linspace(10, 13, 12), np.linspace(0.5, 4, 12)
    ranks = Counter()
    for seed in range(10):
        rng = np.random.default_rng(seed)
        order = rng.permutation(12)
        result = optbench.minimize(
            lambda policy, rng=rng, order=order: rng.normal(means[order[policy]], deviations[order[policy]]),
            {"policy": {"choice": list(range(12))}},
            "random-search",
            600,
            seed,
            noisy=True,
        )
        ranks[order[result.x["policy"]]] += 1
    assert ranks[0] + ranks[1] >= 9


def test_lucky_sample_does_not_reach_the_target():
    result = optbench.minimize(create_objective(1), BOUNDS, "pso", 300, 1, noisy=True, target=-0.3)
    assert result.nfev == 300
    assert "target" not in result.message


def test_maximized_bits_are_raced():
    rng = np.random.default_rng(1)
    result = optbench.minimize(
        lambda bits: bits.sum() + rng.normal(), bits=8, maximize=True, noisy=True, max_evaluations=600, seed=1
    )
    assert result.x.sum() >= 7
    assert abs(result.fun - result.x.sum()) < 4 * result.fun_stderr


@pytest.mark.parametrize("journal", [None, "rows.csv"])
def test_time_budget_includes_fresh_values(journal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    objective = create_objective(1)
    result = optbench.minimize(
        lambda x: time.sleep(0.002) or objective(x), BOUNDS, "random-search", seconds=2, noisy=True, journal=journal
    )
    assert result.fun_count >= 1


def test_journal_alone_restores_the_result_and_a_larger_budget_races_again(tmp_path):
    keywords = {"algorithm": "random-search", "seed": 1, "journal": tmp_path / "rows.csv"}
    objective = create_objective(1)
    first = run_search(objective, max_evaluations=100, **keywords)
    keywords["journal"] = keywords["journal"].copy(tmp_path / "copy.csv")
    restored = run_search(objective, max_evaluations=100, **keywords)
    assert (restored.fun, restored.fun_count) == (first.fun, first.fun_count)
    calls = []
    extended = run_search(create_objective(2, calls), max_evaluations=160, **keywords)
    assert extended.fun == pytest.approx(np.mean([value for _, value in calls[-12:]]))


def test_result_without_fresh_values_says_so():
    search = optbench.Search(BOUNDS, noisy=True, max_evaluations=40)
    objective = create_objective(1)
    for x in np.random.default_rng(1).uniform(-2, 2, (40, 3)):
        search.tell(x, objective(x))
    assert search.result.fun_count == 0
    assert math.isnan(search.result.fun_stderr)
    assert "without fresh values" in search.result.message


MODEL = """
import numpy as np

def simulate(x):
    mean = ((x - 0.4) ** 2).sum()
    return mean + np.random.normal(0, 0.05 + 0.6 * mean)
"""


@pytest.mark.parametrize("workers", [1, 2])
def test_trials_are_ranked_by_their_true_means(workers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.py").write_text(MODEL)
    instance = {"use": "./model.py:simulate", "bounds": [-2, 2], "dimension": 3, "noisy": True, "best_known": 0}
    config = {"suite": "custom", "instances": [instance | {"workers": workers}], "evaluations": 300, "repeats": 8}
    results = optbench.run(config | {"algorithms": ["cma-es", "random-search"]}, "out")
    table = pd.DataFrame(results.table())
    table["true_mean"] = [compute_mean(results.solution(trial)) for trial in results.trials]
    assert (table.evaluations == 300).all()
    assert (abs(table.best - table.true_mean) < 0.05 + 0.6 * table.true_mean).all()
    assert (table.error > 0).all()
    medians = table.groupby("algorithm")[["best", "true_mean"]].median()
    assert medians.best.idxmin() == medians.true_mean.idxmin()


def test_callback_can_stop_the_race():
    result = optbench.minimize(
        create_objective(1), BOUNDS, "pso", 300, 1, noisy=True, callback=lambda result: result.nfev > 270
    )
    assert 270 < result.nfev < 300
