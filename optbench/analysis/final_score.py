"""Compute a trial's final score: a number from 0 to 1 that increases as its final value improves."""

import math

import numpy as np

from optbench.core.reference import Floats, Reference, merge_rounding_errors

_RELATIVE_TOLERANCE = 2e-9  # COCO's logs round errors to 10 significant digits.
_CANCELLATION_TOLERANCE = 1e-12  # relative to the reference value, which is subtracted from the objective value
_TARGET_TOLERANCE = 1e-3  # relative to the smallest positive target
_MAX_ABSOLUTE_TOLERANCE = 1e-11


def compute_final_scores(final_values: Floats, reference: Reference, targets: Floats) -> Floats:
    """Return the final scores of the trials on one problem. NaN in `final_values` denotes a failed trial.

    With a best known value, the score is the fraction of `targets` reached, interpolated between targets.
    Without one, it is the fraction of these trials that end worse, which depends only on their order.
    """
    scores = np.zeros(final_values.shape)
    is_valid = ~np.isnan(final_values)
    if not is_valid.any():
        return scores
    if reference.is_known:
        errors = compute_merged_errors(final_values[is_valid], reference, targets)
        scores[is_valid] = _interpolate_target_fraction(errors, reference, targets)
    else:
        values = merge_rounding_errors(final_values[is_valid])
        sorted_values = np.sort(values)
        better_count = np.searchsorted(sorted_values, values, "left")
        better_or_equal_count = np.searchsorted(sorted_values, values, "right")
        scores[is_valid] = 1 - (better_count + better_or_equal_count) / (2 * final_values.size)
    return scores


def compute_merged_errors(values: Floats, reference: Reference, targets: Floats) -> Floats:
    """Return the errors of `values`, each replaced by the lowest that differs from it only by rounding."""
    # COCO's values are errors already, so the magnitude of their optimum is unknown.
    min_tolerance = (_TARGET_TOLERANCE * targets[targets > 0]).min(initial=_MAX_ABSOLUTE_TOLERANCE)
    tolerance = max(min_tolerance, _CANCELLATION_TOLERANCE * abs(reference.value or 0) / reference.unit)
    distinct, indexes = np.unique(reference.compute_errors(values), return_inverse=True)
    with np.errstate(invalid="ignore"):
        is_merged = np.diff(distinct) <= tolerance + _RELATIVE_TOLERANCE * np.abs(distinct[:-1])
    is_lowest = np.append(True, ~(is_merged & np.isfinite(distinct[:-1])))
    return distinct[is_lowest][is_lowest.cumsum() - 1][indexes]


def get_solved_threshold(reference: Reference, targets: Floats) -> float:
    """Return the largest error at which a problem counts as solved."""
    return 0.0 if reference.exact else float(targets[-1])


def _interpolate_target_fraction(errors: Floats, reference: Reference, targets: Floats) -> Floats:
    """Return the fraction of `targets` that each error reaches, interpolated linearly between targets."""
    thresholds = targets.tolist()
    if reference.exact:
        thresholds.append(0.0)
    if reference.origin == "best known" and errors.min() < -thresholds[-1]:
        # A trial improved on the best known value. An extra threshold rewards that.
        thresholds.append(errors.min() + thresholds[-1])
    reached_count = np.interp(-errors, np.negative(thresholds), np.arange(1, len(thresholds) + 1))
    # Errors above the first target get a count below 1 that preserves their order.
    misses_all = errors > thresholds[0]
    reached_count[misses_all] = 1 / (1 + np.log(errors[misses_all]) - math.log(thresholds[0]))
    return reached_count / len(thresholds)
