"""The types of variable, and the conversion of what users' functions return to numbers."""

import math
import reprlib
from typing import Any

import numpy as np

from optbench.core.reference import Floats

REAL, INTEGER, CHOICE = range(3)
"""A choice is encoded as an integer too, but its values have no order."""


def convert_to_numbers(value: Any) -> Floats | None:
    """Return `value` as a flat array of floats, with NaN for masked elements.

    Return None for booleans, text and None, although numpy would convert them.
    """
    numbers = np.ravel(value)
    if numbers.dtype.kind == "O" and all(map(_is_real, numbers)):
        numbers = numbers.astype(float)
    if numbers.dtype.kind not in "iuf":
        return None
    floats = numbers.astype(float)
    return floats.filled(math.nan) if isinstance(floats, np.ma.MaskedArray) else floats


def convert_objective_values(value: Any, count: int) -> Floats:
    """Return an objective's return `value` as `count` floats, or raise TypeError."""
    numbers = convert_to_numbers(value)
    if numbers is None or len(numbers) != count:
        expected = "one number" if count == 1 else f"{count} numbers, as many as its `reference_point` has"
        message = f"the objective must return {expected}, but returned {reprlib.repr(value)}"
        if count == 1 < np.size(value):
            message += ". For several objectives, give the instance a `reference_point`"
        raise TypeError(message)
    return numbers


def _is_real(value: object) -> bool:
    return hasattr(type(value), "__float__") and not isinstance(value, bool | np.bool_ | str | bytes)
