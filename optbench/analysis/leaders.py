"""Find the leading algorithm at each budget."""

import itertools
from typing import NamedTuple

import numpy as np

from optbench.analysis.comparison import Comparison
from optbench.analysis.repeats import select_independent_cases
from optbench.analysis.statistics import compute_sign_flip_p_value
from optbench.core.reference import Floats
from optbench.core.traces import get_value_at

_MAX_TRIALS = 20_000  # Larger comparisons are sampled.
_MIN_SAMPLED_CASES = 100


class LeadInterval(NamedTuple):
    """An interval of budgets in which `algorithm` has the best mean final score."""

    algorithm: str
    start: float | None
    """None if it leads from the first budget."""
    end: float


def find_early_leaders(comparison: Comparison, winner: str, alpha: float) -> list[LeadInterval]:
    """Return the intervals in which another algorithm leads, and is significantly ahead of `winner` at some budget."""
    comparison = comparison.sample_cases(max(_MIN_SAMPLED_CASES, _MAX_TRIALS // len(comparison.trials)))
    labels = list(comparison.trials)
    grid = comparison.axis.create_grid(comparison.cases)[:-1]
    values = _get_values_on_grid(comparison, grid)

    winner_index = labels.index(winner)
    # The data select both the leader and the winner, so the Bonferroni correction counts all ordered pairs.
    test_count = len(grid) * len(labels) * (len(labels) - 1)
    leaders = []
    is_significant = []
    for step in range(len(grid)):
        scores = comparison.score_final_values(values[:, :, step])
        totals = scores.sum(axis=1)
        leader = int(totals.argmax()) if totals.max() > totals[winner_index] else winner_index
        leaders.append(leader)
        is_independent = select_independent_cases(comparison.repeats[leader], comparison.repeats[winner_index])
        differences = (scores[leader] - scores[winner_index])[is_independent]
        is_significant.append(compute_sign_flip_p_value(differences) <= alpha / test_count)

    intervals: list[LeadInterval] = []
    for leader, group in itertools.groupby(range(len(grid)), leaders.__getitem__):
        steps = list(group)
        if any(is_significant[step] for step in steps):
            start = float(grid[steps[0]]) if steps[0] else None
            if intervals and intervals[-1].algorithm == labels[leader]:
                start = intervals.pop().start
            intervals.append(LeadInterval(labels[leader], start, float(grid[steps[-1]])))
    return intervals


def _get_values_on_grid(comparison: Comparison, grid: Floats) -> Floats:
    """Return the best values so far, indexed by algorithm, case and budget."""
    counts = comparison.axis.convert_to_counts(grid, comparison.cases)
    counts = np.minimum(counts, [[case.limit] for case in comparison.cases])
    return np.array(
        [
            [get_value_at(trial.values, trial_counts) for trial, trial_counts in zip(trials, counts, strict=True)]
            for trials in comparison.trials.values()
        ]
    )
