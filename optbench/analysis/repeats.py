"""Find the repeats that are copies of one run, so that statistics count only independent observations."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from optbench.analysis.statistics import group_indexes
from optbench.results.results import TrialResult

# Independent runs often share a shorter trace: they find no solution, or never improve on a fixed initial point.
_MIN_IDENTIFYING_ROWS = 2


class Repeats(NamedTuple):
    """Masks over one algorithm's trials. Each is False for the first of a group of equal traces."""

    is_copy: NDArray[np.bool_]
    """Whether an earlier repeat on the same instance made the same improvements."""
    is_constant: NDArray[np.bool_]
    """Whether all repeats on the instance have the same trace, however short."""

    def select_trials(self, indexes: list[int]) -> Self:
        """Return the masks of the trials at `indexes`."""
        return type(self)(self.is_copy[indexes], self.is_constant[indexes])


def classify_repeats(trials: Sequence[TrialResult]) -> Repeats:
    """Compare the traces of one algorithm's `trials` on each instance."""
    repeats = Repeats(np.zeros(len(trials), bool), np.zeros(len(trials), bool))
    for indexes in group_indexes([(trial.problem, trial.dimension, trial.instance) for trial in trials]).values():
        if len(indexes) == 1:
            continue
        traces = [_get_reproducible_trace(trials[index]) for index in indexes]
        groups = group_indexes([trace.tobytes() for trace in traces])
        repeats.is_constant[indexes[1:]] = len(groups) == 1
        for first, *others in groups.values():
            repeats.is_copy[[indexes[other] for other in others]] = len(traces[first]) >= _MIN_IDENTIFYING_ROWS
    return repeats


def select_independent_cases(first: Repeats, second: Repeats) -> NDArray[np.bool_]:
    """Return the mask of the cases on which the differences between two algorithms are independent.

    The other algorithm's repeats are dropped with the copies. Their mean would be less skewed than the single run,
    so the difference would not be symmetric under the null hypothesis, which the sign-flip test requires.
    """
    return ~(first.is_copy | second.is_copy | (first.is_constant & second.is_constant))


def _get_reproducible_trace(trial: TrialResult) -> Any:
    """Return the improvements within the trial's limit. On the time axis, return only their values."""
    rows = trial.values[trial.values[:, 0] <= trial.limit]
    return rows[:, 1] if trial.microseconds else rows
