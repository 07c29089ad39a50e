"""Estimating the means of a noisy problem from its samples, most of which are the only one at their point.

The samples at a point's neighbours give a prior for its mean, which its own samples update. Where the neighbours vary
more than the noise explains, the prior is weak. The objective and each constraint are estimated separately.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from optbench.core.reference import Floats
from optbench.objective.domains import Domain
from optbench.objective.journal import Row

_NEIGHBOUR_COUNT = 16
_MAX_ROWS = 2000
_MIN_ROWS = 100
_MAX_FIELDS = 10**6  # rows times variables
_MARGIN = 2.0  # standard errors
_CHALLENGER_MARGIN = 3.0  # standard errors. The best of many rows is often that lucky.


class _Posterior(NamedTuple):
    """Arrays with a row for each point, and a column for the objective and for each constraint."""

    means: Floats
    variances: Floats
    """Of the means."""
    noise_variances: Floats
    """Of one sample."""


class Samples:
    """The samples at the best and the latest points of `domain`.

    A sample is the minimised value, followed by the constraint values.
    """

    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self._capacity = min(_MAX_ROWS, max(_MIN_ROWS, _MAX_FIELDS // len(domain.lower)))
        self._samples: dict[Row, list[Sequence[float]]] = {}  # in the order of their last evaluation
        self._neighbours: Floats | None = None
        self._rows: list[Row] = []
        self._last_proposal: Row | None = None
        self._is_proposal_repeated = False

    def __bool__(self) -> bool:
        return bool(self._samples)

    def add_sample(self, row: Row, sample: Sequence[float], is_proposal: bool) -> None:
        """Add a finite `sample` at `row`. `is_proposal` says that the algorithm chose the row."""
        samples = self._samples.pop(row, [])
        if not samples:
            self._neighbours = None
        samples.append(sample)
        self._samples[row] = samples
        if is_proposal:
            self._is_proposal_repeated = row == self._last_proposal
            self._last_proposal = row
        if len(self._samples) > self._capacity:
            self._prune_rows()

    def select_contender(self, pending_rows: Sequence[Row], excluded_rows: Collection[Row]) -> Row | None:
        """Return the row with the lowest confidence bound, which narrows with each of `pending_rows`."""
        means, variances, noise_variances = self._compute_posterior()
        for row in filter(self._samples.__contains__, pending_rows):
            index = self._rows.index(row)
            variances[index] = _combine_variances(variances[index], noise_variances[index])
        errors = np.sqrt(variances)
        scores = means[:, 0] - _MARGIN * errors[:, 0]
        return self._select_row(scores, means[:, 1:] + _MARGIN * errors[:, 1:], excluded_rows)

    def select_winner(self, fresh_count: int, excluded_rows: Collection[Row]) -> tuple[Row, Floats] | None:
        """Return the best row that `fresh_count` further samples would show to be feasible, and its estimated means.

        The algorithm's last proposal wins a tie, since an algorithm that converges knows more than the neighbours do.
        If the algorithm repeated that proposal, another row must be significantly better.
        """
        means, variances, noise_variances = self._compute_posterior()
        scores = means[:, 0] + np.sqrt(variances[:, 0])
        if self._last_proposal in self._samples:
            index = self._rows.index(self._last_proposal)
            if self._is_proposal_repeated:
                is_challenger = np.arange(len(scores)) != index
                scores += (_CHALLENGER_MARGIN - 1) * np.sqrt(variances[:, 0]) * is_challenger
            sample_count = _NEIGHBOUR_COUNT + len(self._samples[self._last_proposal])
            scores[index] -= _MARGIN * math.sqrt(noise_variances[index, 0] / sample_count)
        margins = _MARGIN * np.sqrt(variances + noise_variances / max(fresh_count, 1))
        row = self._select_row(scores, (means + margins)[:, 1:], excluded_rows)
        return None if row is None else (row, means[self._rows.index(row)])

    def _select_row(self, scores: Floats, constraint_bounds: Floats, excluded_rows: Collection[Row]) -> Row | None:
        """Return the row with the lowest score among those whose upper `constraint_bounds` violate the least."""
        violations = np.maximum(constraint_bounds, 0).sum(axis=1)
        ranked_rows = (self._rows[index] for index in np.lexsort((scores, violations)))
        return next((row for row in ranked_rows if row not in excluded_rows), None)

    def _prune_rows(self) -> None:
        """Keep the latest rows and the best ones, a quarter of the capacity each."""
        rows = list(self._samples)
        count = self._capacity // 4
        means = _compute_moments(list(self._samples.values()))[1]
        best_indexes = np.lexsort((means[:, 0], np.maximum(means[:, 1:], 0).sum(axis=1)))[:count]
        kept_indexes = sorted({*best_indexes.tolist(), *range(len(rows) - count, len(rows))})
        self._samples = {rows[index]: self._samples[rows[index]] for index in kept_indexes}

    def _find_neighbours(self) -> Floats:
        """Return the indexes in `_rows` of each row's nearest other rows."""
        if self._neighbours is None:
            self._rows = list(self._samples)
            widths = self._domain.upper - self._domain.lower
            points = self._domain.encode_rows(self._rows)[0] / np.where(widths > 0, widths, 1)
            ranks = list(range(2, min(_NEIGHBOUR_COUNT + 1, len(points)) + 1)) or [1]
            self._neighbours = KDTree(points).query(points, ranks)[1]
        return self._neighbours

    @np.errstate(over="ignore", invalid="ignore")  # a penalty such as 1e300 has an infinite variance
    def _compute_posterior(self) -> _Posterior:
        neighbours = self._find_neighbours().astype(int)
        counts, means, squares = _compute_moments([self._samples[row] for row in self._rows])
        prior_means = means[neighbours].mean(axis=1)
        spreads = ((means[neighbours] - prior_means[:, None]) ** 2).mean(axis=1)

        # The noise may vary over the domain, so it is pooled over the better half of the rows that were repeated.
        is_pooled = counts[:, 0] > 1
        if is_pooled.any():
            is_pooled &= means[:, 0] <= np.median(means[is_pooled, 0])
            pooled_variances = squares[is_pooled].sum(axis=0) / (counts[is_pooled] - 1).sum()
        else:
            pooled_variances = spreads.min(axis=0)
        noise_variances = (squares + 4 * pooled_variances) / (counts + 3)

        neighbour_variances = (noise_variances / counts)[neighbours].mean(axis=1)
        prior_variances = np.maximum(spreads - neighbour_variances, 0) + spreads / neighbours.shape[1]
        own_variances = noise_variances / counts
        prior_weights = np.nan_to_num(own_variances / (own_variances + prior_variances))
        means = np.where(prior_weights > 0, means + prior_weights * (prior_means - means), means)
        return _Posterior(means, own_variances * (1 - prior_weights), noise_variances)


def _compute_moments(groups: list[list[Sequence[float]]]) -> tuple[Floats, Floats, Floats]:
    """Return each group's size (as a column), its means, and its sums of squared deviations."""
    counts = np.array([len(group) for group in groups])
    starts = np.cumsum(counts) - counts
    samples = np.array([sample for group in groups for sample in group], float)
    offsets = samples - samples[starts].repeat(counts, axis=0)  # so that equal samples have exactly no deviation
    mean_offsets = np.add.reduceat(offsets, starts) / counts[:, None]
    squares = np.add.reduceat((offsets - mean_offsets.repeat(counts, axis=0)) ** 2, starts)
    return counts[:, None].astype(float), samples[starts] + mean_offsets, squares


def _combine_variances(first: Floats, second: Floats) -> Floats:
    """Return the variance of the best estimate from two independent ones."""
    return first * second / np.maximum(first + second, np.finfo(float).tiny)
