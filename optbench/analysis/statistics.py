"""Provide the statistics that rankings and regression checks use."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr, stdtrit

from optbench.core.reference import Floats

_MAX_EXACT_SIZE = 20  # Up to 2^20 sign patterns are counted by meet-in-the-middle.
_TIE_TOLERANCE = 1e-12  # relative to the sum of the absolute differences
_MAX_NEWTON_ITERATIONS = 100
_MIN_VARIANCE = 1e-200


def compute_sign_flip_p_value(differences: Floats) -> float:
    """Return the one-sided p-value of Fisher's randomisation test that paired `differences` have a positive mean.

    It is deterministic: small samples are enumerated, and larger ones use a saddlepoint approximation.
    """
    differences = differences[differences != 0]
    if not len(differences):
        return 1.0
    differences = differences / np.abs(differences).max()
    magnitudes = np.abs(differences)
    total = float(differences.sum())
    if len(magnitudes) <= _MAX_EXACT_SIZE:
        first_half = _enumerate_signed_sums(magnitudes[::2])
        second_half = np.sort(_enumerate_signed_sums(magnitudes[1::2]))
        lower_count = np.searchsorted(second_half, total - _TIE_TOLERANCE * magnitudes.sum() - first_half).sum()
        return 1 - lower_count / 2 ** len(magnitudes)
    # Continuity correction: subtract half of the smallest step between sums.
    tail = _approximate_upper_tail(magnitudes, abs(total) - magnitudes.min())
    # The exact p-value is at least 2^-n, the probability of the observed signs. The cap of 1000 prevents underflow.
    return max(tail, 2.0 ** -min(len(magnitudes), 1000)) if total > 0 else 1 - tail


def _enumerate_signed_sums(magnitudes: Floats) -> Floats:
    """Return the sum of `magnitudes` for every assignment of signs."""
    sums = np.zeros(1)
    for magnitude in magnitudes:
        sums = np.concatenate([sums - magnitude, sums + magnitude])
    return sums


def _approximate_upper_tail(magnitudes: Floats, total: float) -> float:
    """Return the probability that `magnitudes` with random signs sum to at least `total`.

    It uses Barndorff-Nielsen's formula, and the normal approximation near the mean.
    """
    std = math.sqrt(magnitudes @ magnitudes)
    if total < 0.1 * std:
        return float(ndtr(-total / std))
    saddlepoint = 0.0
    for _ in range(_MAX_NEWTON_ITERATIONS):  # Solve for a tilted mean equal to `total`.
        tilt = np.tanh(saddlepoint * magnitudes)
        variance = float(magnitudes**2 @ (1 - tilt**2))
        residual = total - float(magnitudes @ tilt)
        if residual <= 1e-7 * math.sqrt(variance) or variance < _MIN_VARIANCE:
            break
        saddlepoint += residual / variance
    cumulant = float((np.logaddexp(saddlepoint * magnitudes, -saddlepoint * magnitudes) - math.log(2)).sum())
    # The tail is Phi(-r*) with r* = w + log(u / w) / w: w is the signed likelihood root, u the scaled saddlepoint.
    w = math.sqrt(2 * (saddlepoint * total - cumulant))
    u = saddlepoint * math.sqrt(max(variance, _MIN_VARIANCE))
    chernoff_bound = math.exp(-(w**2) / 2)
    return min(chernoff_bound, float(ndtr(-(w + math.log(u / w) / w))))


def compute_exact_mean(values: Floats) -> float:
    """Return a mean that is independent of the order of `values`, so that equal results tie."""
    return math.fsum(values.tolist()) / len(values)


def apply_holm_correction(p_values: Floats) -> Floats:
    """Return `p_values` corrected for multiple comparisons by Holm's method."""
    order = np.argsort(p_values)
    corrected = np.empty(len(p_values))
    corrected[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1)))
    return corrected


def compute_confidence_margin(values: Floats, strata: Sequence[Hashable]) -> float:
    """Return the half-width of the 95% confidence interval of the mean of `values`.

    `strata` gives each value's stratum (problem and dimension). Strata are fixed, and the values within one are a
    sample. If some stratum has a single value, all values are treated as one sample, which gives a wider interval.
    """
    if len(values) < 2:
        return math.inf
    groups = [values[indexes] for indexes in group_indexes(strata).values()]
    if min(map(len, groups)) == 1:
        groups = [values]
    variance = sum(len(group) * group.var(ddof=1) for group in groups) / len(values) ** 2
    return float(stdtrit(len(values) - len(groups), 0.975) * math.sqrt(variance))


def group_indexes(keys: Sequence[Any]) -> dict[Any, list[int]]:
    """Return the indexes of each distinct key, in order of first occurrence."""
    indexes: dict[Any, list[int]] = {}
    for index, key in enumerate(keys):
        indexes.setdefault(key, []).append(index)
    return indexes
