"""Compute the performance measures of a trial from its rows of (evaluation, value) or (evaluation, error)."""

import math
from typing import Any

import numpy as np

from optbench.core.reference import Floats, Reference

TICKS_PER_SECOND = 10**6
"""On the time axis, runtimes and limits are in microseconds."""

_NOT_REACHED = np.array([math.inf])
_IDENTITY_REFERENCE = Reference()  # the recorded values are already errors


def compute_evaluation_limit(budget: int | None, evaluations: int | None, dimension: int) -> int:
    """Return the maximum number of evaluations of a trial, or 0 if it has only a time limit."""
    return evaluations or (budget or 0) * dimension


def compute_runtimes(trace: Floats, targets: Floats) -> Floats:
    """Return the first evaluation whose error is at most each target, or infinity if there is none."""
    row_indexes = (-trace[:, 1]).searchsorted(-targets)
    return np.concatenate([trace[:, 0], _NOT_REACHED])[row_indexes]


def compute_score(target_runtimes: Floats, limit: int) -> float:
    """Return the area under the ECDF of `target_runtimes`, on a logarithmic axis that ends at `limit`."""
    reached = target_runtimes[target_runtimes <= limit]
    return (len(reached) - float(np.log(reached).sum()) / math.log(limit + 1)) / len(target_runtimes)


def get_final_value(values: Floats) -> float:
    """Return the value in the last row of `values`, or infinity if there are no rows."""
    return float(values[-1, 1]) if len(values) else math.inf


def compute_measures(
    values: Floats, reference: Reference, targets: Floats, limit: int, failed: bool = False
) -> dict[str, Any]:
    """Return the fields of a `TrialResult` that derive from the rows of `values` up to evaluation `limit`."""
    if failed:
        values = values[:0]
    elif len(values) and values[-1, 0] > limit:
        values = values[values[:, 0] <= limit]
    final_value = get_final_value(values)
    if reference.constrained:
        values = values[reference.is_feasible(values[:, 1])]
    trace = values
    if reference != _IDENTITY_REFERENCE:
        trace = np.column_stack([values[:, 0], reference.compute_errors(values[:, 1])])
    target_runtimes = (
        compute_runtimes(values, np.array(reference.levels)) if reference.levels else compute_runtimes(trace, targets)
    )
    return {
        "limit": limit,
        "end": final_value,
        "trace": trace,
        "runtimes": target_runtimes,
        "error": get_final_value(trace),
        "score": compute_score(target_runtimes, limit),
    }
