"""Recognising a design that a person or a spreadsheet has rounded."""

import math
from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from optbench.core.numbers import REAL
from optbench.objective.domains import Domain
from optbench.objective.journal import Row
from optbench.objective.variables import JournalField

_MAX_DISTANCE = 0.1  # of the box on each real axis, so that a value such as 0 or 100 does not match everything
_FLOAT_TOLERANCE = 1e-6  # of the box, within which any value matches, such as one that has passed through a float32


def find_unrounded_row(row: Row, candidates: Iterable[Row], domain: Domain) -> Row | None:
    """Return the candidate that equals `row`, or else the nearest one from which `row` rounds, or None."""
    candidates = list(candidates)
    if row in candidates:
        return row
    is_real = domain.variable_types == REAL
    if not candidates or not is_real.any():
        return None
    points, _ = domain.encode_rows([row, *candidates])
    distances = np.abs(points[1:] - points[0]) / (domain.upper - domain.lower)
    max_distances = np.where(is_real | (distances == 0), distances, math.inf).max(axis=1)
    for index in np.argsort(max_distances, kind="stable").tolist():
        if max_distances[index] > _MAX_DISTANCE:
            break
        if max_distances[index] <= _FLOAT_TOLERANCE or all(map(_is_rounded_from, row, candidates[index], strict=True)):
            return candidates[index]
    return None


def _is_rounded_from(rounded: JournalField, exact: JournalField) -> bool:
    """Return whether `exact` lies within one unit of the last significant digit of `rounded`.

    A full unit allows for truncation, and for instruments with steps such as 0.5.
    """
    if isinstance(rounded, str) or isinstance(exact, str):
        return rounded == exact
    last_digit_exponent = int(Decimal(repr(rounded)).normalize().as_tuple().exponent)
    return abs(rounded - exact) <= 10.0**last_digit_exponent
