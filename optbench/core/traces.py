"""A trace has rows of (evaluation, lowest value so far), one for each improvement that was recorded."""

import math

import numpy as np

from optbench.core.reference import Floats


def merge_traces(rows: Floats, other_rows: Floats) -> Floats:
    """Return the trace of two logs of one trial. Where both have an evaluation, the value in `rows` is used."""
    merged = np.concatenate([rows, other_rows])
    merged = merged[merged[:, 0].argsort(kind="stable")]
    merged = merged[np.append(True, merged[1:, 0] > merged[:-1, 0])[: len(merged)]]
    lowest_before = np.fmin.accumulate(np.append(math.inf, merged[:-1, 1]))
    return merged[merged[:, 1] < lowest_before]


def get_value_at(trace: Floats, evaluations: Floats) -> Floats:
    """Return the best value after each of `evaluations`: infinity before the first row of `trace`."""
    return np.append(math.inf, trace[:, 1])[np.searchsorted(trace[:, 0], evaluations, "right")]
