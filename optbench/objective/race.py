"""The end of a search on a noisy problem, whose lowest sample is luck.

The algorithm does not get the last part of the budget. That is spent on a race among the best points, and then on
fresh evaluations of the winner. They take no part in its selection, so their mean is unbiased.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from optbench.objective.definition import ProblemDefinition
from optbench.objective.functions import EvaluationResult
from optbench.objective.journal import Row
from optbench.objective.samples import Samples
from optbench.spaces.feasibility import encode_feasibility, sum_violations

RESERVED_FRACTION = 0.1
_SMALL_BUDGET_FRACTION = 0.25  # a small budget reserves this fraction, up to _MIN_RESERVED_COUNT
_MIN_RESERVED_COUNT = 20
_MIN_FRESH_COUNT = 12
_MAX_ROUNDS = 100


class Estimate(NamedTuple):
    """The result of a search on a noisy problem."""

    row: Row
    value: float
    """The minimised mean, encoded with the feasibility of the constraints' means."""
    constraint_values: list[float]
    sample_count: int
    """The number of fresh samples. Without any, the means are estimated from the search's samples."""
    standard_error: float
    """NaN if there are fewer than two fresh samples."""

    def compute_margin(self) -> float:
        """Return half the width of the 95% confidence interval of the mean."""
        return float(stdtrit(self.sample_count - 1, 0.975)) * self.standard_error


def count_reserved_evaluations(limit: int) -> int:
    """Return how many of `limit` evaluations are kept from the algorithm."""
    return max(
        int(limit * RESERVED_FRACTION), min(math.ceil(limit * _SMALL_BUDGET_FRACTION), _MIN_RESERVED_COUNT, limit - 1)
    )


def count_fresh_evaluations(limit: int) -> int:
    """Return how many of the reserved evaluations go to the winner."""
    reserved_count = count_reserved_evaluations(limit)
    return max(reserved_count // 2, min(math.ceil(reserved_count * 2 / 3), _MIN_FRESH_COUNT))


class Race:
    """Receives each result of a search on `definition`, and chooses the last of its `limit` evaluations.

    Attributes:
        winner: The row whose further results are fresh, once it is selected.
    """

    def __init__(self, definition: ProblemDefinition, limit: int) -> None:
        self._definition = definition
        self._limit = limit
        self._samples = Samples(definition.domain)
        self._fresh_samples: list[list[float]] = []
        self._contender: Row | None = None
        self._round_end = 0
        self._result_count = 0
        self._has_started = False
        self.winner: Row | None = None

    def add_result(self, row: Row, result: EvaluationResult) -> None:
        """Record `result`, unless it is undefined."""
        self._result_count += 1
        if result.constraint_values is None:
            return
        sample = [-result.values[0] if self._definition.maximize else result.values[0], *result.constraint_values]
        if not all(map(math.isfinite, sample)):
            return
        if row == self.winner:
            self._fresh_samples.append(sample)
        elif self.winner is None:
            is_proposal = not self._has_started and self._result_count <= self.get_search_limit()
            self._samples.add_sample(row, sample, is_proposal)

    def get_search_limit(self) -> int:
        """Return the number of evaluations that the algorithm gets."""
        return self._limit - count_reserved_evaluations(self._limit)

    def estimate_limit(self, evaluations: int, time_fraction: float) -> int:
        """Return the limit, or the lower one that the time budget implies once most of that is consumed."""
        if time_fraction < 1 - _SMALL_BUDGET_FRACTION:
            return self._limit
        return min(self._limit, int(evaluations / time_fraction))

    def choose_row(
        self, evaluations: int, limit: int, pending_rows: Sequence[Row] = (), excluded_rows: Collection[Row] = ()
    ) -> Row | None:
        """Return the row to evaluate after `evaluations` of `limit` were started, or None if no result is defined."""
        if self.winner is None and self._samples:
            self._has_started = True
            if evaluations >= limit - count_fresh_evaluations(limit):
                self.winner = self.select_winner(limit, excluded_rows)
            else:
                if evaluations >= self._round_end or self._contender in excluded_rows:
                    self._contender = self._samples.select_contender(pending_rows, excluded_rows)
                    self._round_end = evaluations + count_reserved_evaluations(limit) // _MAX_ROUNDS
                return self._contender
        return self.winner

    def select_winner(self, limit: int, excluded_rows: Collection[Row] = ()) -> Row | None:
        """Return the best row by the samples so far, if there is one."""
        selection = self._samples and self._samples.select_winner(count_fresh_evaluations(limit), excluded_rows)
        return selection[0] if selection else None

    @np.errstate(over="ignore")  # a penalty such as 1e300 has an infinite variance
    def compute_estimate(self) -> Estimate | None:
        """Return the result so far, or None if no result is defined."""
        count = len(self._fresh_samples)
        standard_error = math.nan
        if self.winner is not None and count:
            samples = np.array(self._fresh_samples)
            offsets = samples - samples[0]  # so that the mean of equal samples is exact
            row, means = self.winner, samples[0] + offsets.mean(axis=0)
            if count > 1:
                standard_error = float(offsets[:, 0].std(ddof=1)) / math.sqrt(count)
        elif self._samples and (selection := self._samples.select_winner(count_fresh_evaluations(self._limit), ())):
            row, means = selection
        else:
            return None
        value = float(means[0])
        if self._definition.is_constrained:
            value = encode_feasibility(value, sum_violations(means[1:]))
        return Estimate(row, value, means[1:].tolist(), count, standard_error)
