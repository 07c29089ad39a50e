"""Test the properties of rankings on synthetic results for every kind of suite."""

import numpy as np
import pytest
from helpers import build_results, build_trace
from hypothesis import given
from hypothesis import strategies as st

from optbench.analysis.comparison import compare_sources
from optbench.analysis.ranking import rank_algorithms
from optbench.core.reference import Reference
from optbench.core.targets import GAP_TARGETS, LEVEL_TARGETS, create_log_targets
from optbench.problems.coco.metadata import COCO_SUITES
from optbench.regression.runs import pair_runs, summarize_trials
from optbench.regression.statistics import compare_runs
from optbench.summaries.summary import format_summary

NO_BEST_KNOWN = Reference(None, "best found", "order"), LEVEL_TARGETS
KINDS = {  # (reference, targets, minimum value)
    "bbob": (Reference(), COCO_SUITES["bbob"].targets, 0),
    "bbob-biobj": (Reference(), COCO_SUITES["bbob-biobj"].targets, -1e-4),
    "tsp": (Reference(7542, "optimum", "relative", exact=True), GAP_TARGETS, 7542),
    "tsp without an optimum": (Reference(None, "best found", "relative", exact=True), GAP_TARGETS, 500),
    "maxcut": (Reference(-11624, "best known", "relative", True, exact=True), GAP_TARGETS, -11624),
    "custom": (Reference(3, "best known"), create_log_targets(2, -8), 3),
    "custom with a poor best_known": (Reference(3, "best known"), create_log_targets(2, -8), -50),
    "custom without best_known": (*NO_BEST_KNOWN, -7),
    "hypervolume": (Reference(-1, "best known", "relative", True), create_log_targets(0, -5, 10), -1),
    "learning": (Reference(), create_log_targets(0, -3, 20), 0),
    "no-free-lunch": (Reference(), np.array([1.5, 0.5]), 0),
}
SEEDS = st.integers(0, 10**6)


def get_ranked_labels(traces, reference, targets, by="final"):
    return [
        row.algorithm for row in rank_algorithms(compare_sources([build_results(traces, reference, targets)]), by).rows
    ]


@pytest.mark.integration
@pytest.mark.parametrize("kind", KINDS)
@given(SEEDS, st.integers(0, 12))
def test_better_final_values_in_every_trial_rank_higher(kind, seed, decade):
    """This holds for slow convergence, for small improvements, and far from any target."""
    reference, targets, lowest = KINDS[kind]
    rng = np.random.default_rng(seed)
    gaps = 10.0 ** (decade + rng.random(12)) * (1 if kind == "no-free-lunch" else 0.01)
    traces = {
        "quick": [build_trace(rng, lowest + gap * (1 + 10 ** rng.uniform(-4, 1)), at=2) for gap in gaps],
        "third": [build_trace(rng, lowest + gap) for gap in rng.permutation(gaps)],
        "better": [build_trace(rng, lowest + gap, at=1000, start=1e15) for gap in gaps],
    }
    order = get_ranked_labels(traces, reference, targets)
    assert order.index("better") < order.index("quick")


@pytest.mark.integration
@pytest.mark.parametrize("kind", KINDS)
@given(SEEDS)
def test_shorter_runtimes_break_a_tie_at_the_last_target(kind, seed):
    reference, targets, lowest = KINDS[kind]
    rng = np.random.default_rng(seed)
    slack = 1e-9 if reference.scaling == "absolute" and lowest > -1e-9 else 0  # beyond the last target, all is equal
    sooner = [build_trace(rng, lowest + slack, int(rng.integers(20, 400))) for _ in range(12)]
    later = [(trace - [0, slack]) * [2, 1] for trace in sooner]
    assert get_ranked_labels({"later": later, "sooner": sooner}, reference, targets) == ["sooner", "later"]


def create_penalised_traces(rng, quality):
    """NaN denotes the penalty value. Some trials start with it, and some never improve on it."""
    traces = []
    for _ in range(30):
        rows = build_trace(rng, quality * rng.lognormal())
        penalised = rng.choice([0, 1, len(rows)], p=[0.4, 0.5, 0.1])
        traces.append(np.vstack([[1, np.nan], rows[penalised:]]) if penalised else rows)
    return traces


def rescale_traces(traces, a, b, penalty):
    filled = [np.column_stack([t[:, 0], np.nan_to_num(a * t[:, 1] + b, nan=penalty, posinf=np.inf)]) for t in traces]
    return [trace[trace[:, 1] < np.inf] for trace in filled]


TRANSFORMS = [(1, 0, 1e6), (1, 0, 1e300), (1, 0, np.inf), (1e-9, 0, 1e6), (250, -1e4, 1e12), (0.5, 77, np.inf)]


@pytest.mark.integration
@given(SEEDS, st.sampled_from(["final", "score"]))
def test_ranking_without_best_known_is_invariant_to_units_and_penalties(seed, by):
    rng = np.random.default_rng(seed)
    traces = {label: create_penalised_traces(rng, rng.uniform(1, 3)) for label in "abcd"}
    rankings = [
        rank_algorithms(
            compare_sources(
                [
                    build_results(
                        {label: rescale_traces(group, *transform) for label, group in traces.items()}, *NO_BEST_KNOWN
                    )
                ]
            ),
            by,
        )
        for transform in TRANSFORMS
    ]
    assert len({tuple((s.algorithm, s.final, s.score) for s in ranking.rows) for ranking in rankings}) == 1
    assert len({format_summary(ranking) for ranking in rankings}) == 1


@pytest.mark.integration
@given(SEEDS, st.sampled_from([1, 2, 10]))
def test_regression_check_without_best_known_is_invariant_to_units_and_penalties(seed, worse):
    rng = np.random.default_rng(seed)
    outcomes = set()
    sides = [create_penalised_traces(rng, quality) for quality in (1, 1, worse, worse)]
    for transform in TRANSFORMS:
        main, confirmation, after, repeated = (
            build_results({"a": rescale_traces(side, *transform)}, *NO_BEST_KNOWN) for side in sides
        )
        runs = [
            summarize_trials(side.trials, other.references, LEVEL_TARGETS)
            for side, other in ((main, confirmation), (after, confirmation), (confirmation, main), (repeated, main))
        ]
        first, noise, second = (pair_runs(runs[i], runs[j], LEVEL_TARGETS) for i, j in ((0, 1), (0, 2), (2, 3)))
        result = compare_runs(first, noise, lambda second=second: second, 1)
        outcomes.add((tuple(result.alarms), tuple(result.confirmed)))
    assert len(outcomes) == 1


def test_values_that_differ_by_rounding_error_tie():
    rng = np.random.default_rng(1)
    ends = {"late": (3.0, 900), "soon": (np.nextafter(3.0, 4), 50)}
    traces = {label: [build_trace(rng, *end) for _ in range(12)] for label, end in ends.items()}
    assert format_summary(rank_algorithms(compare_sources([build_results(traces, *NO_BEST_KNOWN)]))).startswith(
        "soon and late end equally well. soon makes"
    )


def test_value_one_below_best_known_is_not_solved():
    traces = {"near": [np.array([[1, -11623.0]])] * 12, "there": [np.array([[900, -11624.0]])] * 12}
    rows = rank_algorithms(compare_sources([build_results(traces, *KINDS["maxcut"][:2])])).rows
    assert [(row.algorithm, row.solved) for row in rows] == [("there", 12), ("near", 0)]


def test_summary_lists_lead_intervals():
    rows = {"early": [[1, 1e-2]], "middle": [[1, 1], [20, 1e-4]], "late": [[1, 10], [400, 1e-7]]}
    traces = {label: [np.multiply(group, [1, 1 - k / 1000]) for k in range(20)] for label, group in rows.items()}
    results = build_results(traces, *KINDS["bbob"][:2])
    text = format_summary(rank_algorithms(compare_sources([results])))
    assert text.startswith("late ends best, significantly ahead of all the others. middle makes the fastest")
    assert "early leads until 18 and middle leads from 24 until 320 x dimension" in text
