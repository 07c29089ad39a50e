"""Rank algorithms by final score or anytime score, and test the differences for significance."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from optbench.analysis.comparison import Comparison
from optbench.analysis.final_score import get_solved_threshold
from optbench.analysis.leaders import LeadInterval, find_early_leaders
from optbench.analysis.repeats import Repeats, select_independent_cases
from optbench.analysis.statistics import (
    apply_holm_correction,
    compute_confidence_margin,
    compute_exact_mean,
    compute_sign_flip_p_value,
)
from optbench.core.reference import Floats
from optbench.results.results import TrialResult

Measure = Literal["final", "score"]

ALPHA = 0.05
_PAIRWISE_WEIGHT = 0.9  # The fraction of ALPHA for the pairwise tests. The tests of early leaders get the remainder.
_SCORE_TOLERANCE = 1e-14  # Smaller differences between two scores are rounding errors.
_MAX_PAIRWISE_ALGORITHMS = 100  # With more, only the best is tested against the others.


@dataclass(frozen=True)
class RankingRow:
    """One algorithm's statistics. The field names are the columns of ranking.csv."""

    algorithm: str
    final: float
    final_margin: float
    score: float
    margin: float
    """The confidence margin of `score`."""
    share: float
    """The fraction of (trial, target) pairs reached within the budget."""
    median_error: float
    solved: int
    solvable: int
    """The number of trials on problems with an optimum or a best known value."""
    found: int
    """The number of trials that found a solution. A neural network's trial may find none."""
    failed: int
    timed_out: int
    trials: int
    microseconds: float
    """The time per evaluation, including the objective function."""


class PairwiseTests(NamedTuple):
    """The significance tests of one measure. Indexes refer to `Ranking.rows`."""

    best_index: int
    p_values: dict[tuple[int, int], float]
    """Two-sided and Holm-corrected over both measures, by (index with the higher mean, index with the lower mean)."""

    def get_significantly_worse(self, index: int) -> list[int]:
        """Return the indexes of the algorithms that are significantly worse than the one at `index`."""
        return sorted(worse for (better, worse), p in self.p_values.items() if better == index and p <= ALPHA)


@dataclass(frozen=True)
class Ranking:
    """The algorithms of a comparison in order of `measure`."""

    comparison: Comparison
    measure: Measure
    rows: list[RankingRow]
    """Best first."""
    tests: dict[Measure, PairwiseTests]
    early_leaders: list[LeadInterval]
    """The intervals in which the algorithm with the best final score does not lead."""

    @property
    def min_trial_count(self) -> int:
        """The number of independent trials per algorithm below which no difference can be significant."""
        test_count = sum(len(tests.p_values) for tests in self.tests.values())
        return math.ceil(math.log2(2 * max(1, test_count) / (ALPHA * _PAIRWISE_WEIGHT)))

    @property
    def independent_trial_count(self) -> int:
        """The largest number of independent observations in a test of the first algorithm against another."""
        repeats = dict(zip(self.comparison.trials, self.comparison.repeats, strict=True))
        first, *others = (repeats[row.algorithm] for row in self.rows)
        return max(int(select_independent_cases(first, other).sum()) for other in others or [first])


def rank_algorithms(comparison: Comparison, by: Measure = "final") -> Ranking:
    """Rank the algorithms by the measure `by`, breaking ties with the other measure."""
    values: dict[Measure, Floats] = {"final": comparison.final_scores, "score": comparison.get_attribute_array("score")}
    rows = [
        _build_row(comparison, label, values["final"][index], values["score"][index], comparison.repeats[index])
        for index, label in enumerate(comparison.trials)
    ]
    orders: dict[Measure, list[int]] = {
        "final": sorted(range(len(rows)), key=lambda index: (-rows[index].final, -rows[index].score)),
        "score": sorted(range(len(rows)), key=lambda index: (-rows[index].score, -rows[index].final)),
    }
    ranks = {index: position for position, index in enumerate(orders[by])}
    winner = rows[orders["final"][0]].algorithm
    return Ranking(
        comparison=comparison,
        measure=by,
        rows=[rows[index] for index in orders[by]],
        tests=_run_pairwise_tests(values, comparison.repeats, orders, ranks),
        early_leaders=find_early_leaders(comparison, winner, ALPHA * (1 - _PAIRWISE_WEIGHT)) if len(rows) > 1 else [],
    )


def compute_microseconds_per_evaluation(trials: Sequence[TrialResult]) -> float:
    """Return the total time of `trials` divided by their total evaluations."""
    return 1e6 * sum(trial.seconds for trial in trials) / max(1, sum(trial.evaluations for trial in trials))


def _run_pairwise_tests(
    values: dict[Measure, Floats], repeats: list[Repeats], orders: dict[Measure, list[int]], ranks: dict[int, int]
) -> dict[Measure, PairwiseTests]:
    """Test pairs of rows of `values`. `orders` lists the rows best first, and `ranks` maps them into the ranking.

    The tests of both measures are one family, so `ALPHA` bounds the probability of any false positive among them.
    """
    hypotheses = [(measure, *pair) for measure, order in orders.items() for pair in _list_pairs(order)]
    p_values = []
    for measure, better, worse in hypotheses:
        is_independent = select_independent_cases(repeats[better], repeats[worse])
        differences = (values[measure][better] - values[measure][worse])[is_independent]
        p_values.append(2 * compute_sign_flip_p_value(differences[np.abs(differences) > _SCORE_TOLERANCE]))
    tests = {measure: PairwiseTests(ranks[order[0]], {}) for measure, order in orders.items()}
    corrected = apply_holm_correction(np.array(p_values) / _PAIRWISE_WEIGHT).tolist()
    for (measure, better, worse), p_value in zip(hypotheses, corrected, strict=True):
        tests[measure].p_values[ranks[better], ranks[worse]] = p_value
    return tests


def _list_pairs(order: list[int]) -> list[tuple[int, int]]:
    """Return the (better, worse) pairs to test, from the indexes in `order`, which is best first."""
    if len(order) > _MAX_PAIRWISE_ALGORITHMS:
        return [(order[0], other) for other in order[1:]]
    return list(itertools.combinations(order, 2))


def _clip_margin(half_width: float) -> float:
    """Limit a finite margin to 1, since both measures lie in [0, 1]."""
    return min(half_width, 1.0) if math.isfinite(half_width) else half_width


def _build_row(
    comparison: Comparison, label: str, final_scores: Floats, scores: Floats, repeats: Repeats
) -> RankingRow:
    trials = comparison.trials[label]
    is_original = ~repeats.is_copy
    strata = [(trial.problem, trial.dimension) for trial in itertools.compress(trials, is_original)]
    thresholds = {
        problem: get_solved_threshold(reference, comparison.targets)
        for problem, reference in comparison.references.items()
        if reference.is_known
    }
    solvable = [trial for trial in trials if trial.problem in thresholds]
    return RankingRow(
        algorithm=label,
        final=compute_exact_mean(final_scores),
        final_margin=_clip_margin(compute_confidence_margin(final_scores[is_original], strata)),
        score=compute_exact_mean(scores),
        margin=_clip_margin(compute_confidence_margin(scores[is_original], strata)),
        share=float(np.isfinite([trial.runtimes for trial in trials]).mean()),
        median_error=float(np.median([trial.error for trial in trials])),
        solved=sum(trial.error <= thresholds[trial.problem] for trial in solvable),
        solvable=len(solvable),
        found=sum(len(trial.trace) > 0 for trial in trials),
        failed=sum(trial.status == "failed" for trial in trials),
        timed_out=sum(trial.status == "timeout" for trial in trials),
        trials=len(trials),
        microseconds=compute_microseconds_per_evaluation(trials),
    )
