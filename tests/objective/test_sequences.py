"""Objectives of bit strings and of permutations."""

import itertools

import numpy as np
import pytest
from helpers import run_cli
from hypothesis import given
from hypothesis import strategies as st

import optbench
from optbench.compiled.decorators import kernel
from optbench.compiled.rng import create_rng
from optbench.operators.crossover import cross_linear_order

ALGORITHMS = ["hill-climbing", "simulated-annealing", "tabu-search", "ga", "opt-ia"]
PROFITS, WEIGHTS = np.random.default_rng(0).integers(1, 30, (2, 10))
DURATIONS, DUE_DATES, PENALTIES = np.random.default_rng(1).integers(1, 20, (3, 6))
cross_orders = kernel(cross_linear_order)


def compute_tardiness(order):
    return float(PENALTIES[order] @ np.maximum(0, DURATIONS[order].cumsum() - 2 * DUE_DATES[order]))


@pytest.mark.integration
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_knapsack_and_schedule_optima_match_brute_force(algorithm):
    evaluated = []
    states = np.array(list(itertools.product((0, 1), repeat=10)))
    knapsack = optbench.minimize(
        lambda x: evaluated.append(tuple(x)) or PROFITS @ x,
        bits=10,
        algorithm=algorithm,
        seed=1,
        maximize=True,
        constraints=lambda x: WEIGHTS @ x - 60,
    )
    assert knapsack.fun == PROFITS @ knapsack.x == (states @ PROFITS)[states @ WEIGHTS <= 60].max()
    assert len(evaluated) == len(set(evaluated)) == knapsack.nfev

    schedule = optbench.minimize(compute_tardiness, permutation=6, algorithm=algorithm, seed=1, x0=[5, 4, 3, 2, 1, 0])
    assert (
        schedule.fun
        == compute_tardiness(schedule.x)
        == min(compute_tardiness(list(p)) for p in itertools.permutations(range(6)))
    )
    assert schedule.history[0, 1] == compute_tardiness([5, 4, 3, 2, 1, 0])


@pytest.mark.integration
def test_permutation_experiment_accepts_a_user_defined_optimiser():
    def sample_permutation(problem, rng):
        problem(rng.permutation(problem.dimension))

    config = {"suite": "custom", "instances": {"use": compute_tardiness, "permutation": 6}, "budget": 30}
    results = optbench.run(config | {"algorithms": {"mine": sample_permutation, "ga": "ga"}})
    assert all(trial.best == compute_tardiness(results.solution(trial)) for trial in results.trials)
    run_cli("report", results.directory)
    with pytest.raises(optbench.InputError, match="pso does not run on permutations"):
        optbench.run(config | {"algorithms": ["pso"]})


@given(st.permutations(range(7)), st.permutations(range(7)), st.integers(0, 99))
def test_order_crossover_returns_a_permutation(a, b, seed):
    cross_orders(np.array(a), np.array(b), child := np.zeros(7, int), np.zeros(7, bool), create_rng(seed))
    moved = [item for item, parent_item in zip(child, a, strict=True) if item != parent_item]
    assert sorted(child) == list(range(7))
    assert moved == [item for item in b if item in moved]
