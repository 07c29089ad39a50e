"""Test that significance rests on independent observations, and on differences above rounding errors."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from helpers import build_results, build_trace
from hypothesis import given
from hypothesis import strategies as st

from optbench.analysis.comparison import compare_sources
from optbench.analysis.ranking import rank_algorithms
from optbench.core.reference import Reference
from optbench.core.targets import create_log_targets
from optbench.summaries.error_table import create_error_table_task
from optbench.summaries.summary import format_summary
from optbench.summaries.warnings import list_warnings

TARGETS = create_log_targets(2, -8)
ZERO_OPTIMUM = Reference()


def rank_traces(traces, reference=ZERO_OPTIMUM, repeat_count=None):
    """Rank trials that alternate between two problems, with `repeat_count` consecutive repeats on each instance."""
    source = build_results(traces, reference, TARGETS)
    if repeat_count:
        trials = [
            replace(trial, instance=(trial.repeat - 1) // repeat_count, repeat=(trial.repeat - 1) % repeat_count)
            for trial in source.trials
        ]
        source = replace(source, trials=trials)
    return rank_algorithms(compare_sources([source]))


def has_significant_difference(ranking):
    p_values = [p_value for tests in ranking.tests.values() for p_value in tests.p_values.values()]
    return min(p_values) <= 0.05 or bool(ranking.early_leaders)


def create_copies(rng, final_value, instance_count, repeat_count):
    instances = [[build_trace(rng, final_value * rng.uniform(1, 2)) for _ in "pq"] for _ in range(instance_count)]
    return [trace for traces in instances for trace in traces * repeat_count]


@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(2, 5))
def test_copies_change_neither_p_values_nor_margins(seed, instance_count, repeat_count):
    rankings = []
    for count in (1, repeat_count):
        rng = np.random.default_rng(seed)
        traces = {label: create_copies(rng, value, instance_count, count) for label, value in {"a": 1, "b": 2}.items()}
        rankings.append(rank_traces(traces, repeat_count=count))
    single, copied = rankings
    assert copied.tests == single.tests
    assert [(row.margin, row.final_margin) for row in copied.rows] == [
        (row.margin, row.final_margin) for row in single.rows
    ]


@pytest.fixture
def seed_ignoring_ranking():
    rng = np.random.default_rng(0)
    random_traces = [build_trace(rng, rng.uniform(5, 9)) for _ in range(30)]
    return rank_traces({"fixed": create_copies(rng, 1, 1, 15), "random": random_traces})


def test_summary_counts_the_copies_of_a_run_once(seed_ignoring_ranking):
    assert "leaves 2 observations, too few to test that: add problems" in format_summary(seed_ignoring_ranking)


def test_warning_names_the_algorithm_that_ignores_its_seed(seed_ignoring_ranking):
    [warning] = list_warnings(seed_ignoring_ranking.comparison)
    assert warning.startswith("Deterministic, or ignoring the seed: fixed.")


def test_error_table_counts_the_copies_of_a_run_once(seed_ignoring_ranking):
    assert create_error_table_task(seed_ignoring_ranking)().outcomes == [["", "="], ["", "="]]


def test_warning_counts_copies_among_distinct_repeats():
    rng = np.random.default_rng(0)
    traces = [build_trace(rng, 1) for _ in range(6)]
    [warning] = list_warnings(rank_traces({"a": traces + traces[:2]}).comparison)
    assert warning == "Identical to an earlier repeat, and so not counted in tests: 2 of a's 8 trials."


def test_deterministic_algorithms_are_tested_across_instances():
    rng = np.random.default_rng(0)
    ranking = rank_traces({"a": create_copies(rng, 1, 4, 3), "b": create_copies(rng, 10, 4, 3)}, repeat_count=3)
    assert format_summary(ranking).startswith("a ends best, significantly ahead of b.")


@pytest.mark.parametrize("trace", [np.empty((0, 2)), np.array([[1, 50.0]])], ids=["no solution", "initial point"])
def test_runs_without_an_improvement_are_independent(trace):
    rng = np.random.default_rng(0)
    ranking = rank_traces({"a": [build_trace(rng, 1) for _ in range(12)], "b": [trace] * 12})
    assert format_summary(ranking).startswith("a ends best, significantly ahead of b.")


@pytest.mark.parametrize(
    ("optimum", "error", "rounding_error"),
    [(0, 3.0, 1e-9), (0, 1e-7, 2e-13), (2300, 1e-3, 1e-12), (2300, 229.0, 1e-10)],
)
def test_difference_within_rounding_is_a_tie(optimum, error, rounding_error):
    rng = np.random.default_rng(0)
    traces = [build_trace(rng, optimum + 1.1 * error) for _ in range(30)]
    shifted = [trace + np.array([0, rounding_error]) for trace in traces]
    ranking = rank_traces({"a": traces, "b": shifted}, Reference(optimum))
    table = create_error_table_task(ranking)()
    assert format_summary(ranking).startswith("a and b end equally well.")
    assert not has_significant_difference(ranking)
    assert table.outcomes == [["", "="], ["", "="]]
    assert table.ranks.tolist() == [[1.5, 1.5], [1.5, 1.5]]


def draw_run(rng, is_noisy):
    """Draw a trace whose final value has a skewed distribution, optionally with heavy-tailed noise."""
    final_value = 1e-9 if rng.random() < 0.15 else rng.lognormal()
    return build_trace(rng, final_value + is_noisy * abs(rng.standard_t(2)))


@pytest.mark.integration
@pytest.mark.parametrize("kinds", [("identical", "identical"), ("identical", "random"), ("noisy", "noisy")], ids=str)
def test_false_positive_rate_is_at_most_5_percent(kinds):
    """Equivalent algorithms are equally likely to get either run of a pair, so enumeration gives the exact rate."""
    rng = np.random.default_rng(0)
    is_noisy = "noisy" in kinds
    repeat_count = 1 if is_noisy else 3
    pairs = [[draw_run(rng, is_noisy) for _ in kinds] for _ in range(8)]
    random_repeats = [[draw_run(rng, is_noisy) for _ in range(2 * (repeat_count - 1))] for _ in range(4)]
    claims = []
    for swaps in itertools.product([0], *[(0, 1)] * 7):
        traces = {"a": [], "b": []}
        for side, (label, kind) in enumerate(zip(traces, kinds, strict=True)):
            runs = [pair[side ^ swap] for pair, swap in zip(pairs, swaps, strict=True)]
            for first_runs, other_runs in zip(itertools.batched(runs, 2, strict=True), random_repeats, strict=True):
                traces[label] += first_runs * repeat_count if kind == "identical" else [*first_runs, *other_runs]
        claims.append(has_significant_difference(rank_traces(traces, repeat_count=repeat_count)))
    assert 0 < np.mean(claims) <= 0.05
