"""Testing whether stored results still hold, by evaluating a few of their designs again."""

import math
from collections.abc import Callable, Iterable
from decimal import Decimal

from optbench.objective.functions import EvaluationResult
from optbench.objective.journal import Row

_RELATIVE_TOLERANCE = 1e-12
_FULL_PRECISION_DIGITS = 16  # a spreadsheet keeps at most 15 significant digits
_MAX_SENSITIVITY = 100  # the assumed ratio of a value's relative change to that of its design


def verify_rows(
    rows_and_results: Iterable[tuple[Row, EvaluationResult]], evaluate: Callable[[Row], EvaluationResult]
) -> str | None:
    """Evaluate the best, the worst and the latest of the stored rows again, and compare their results.

    A stored number may have been rounded: it matches any number that rounds to it. If a design has real fields and
    all of them are short, it may have been rounded too, and the tolerance grows with that rounding error.

    Args:
        rows_and_results: The stored evaluations, oldest first. Those without finite values are skipped.
        evaluate: Returns the current result at a row. It is called at most three times.

    Returns:
        A description of the first mismatch, or None if there is none.
    """
    defined = [(row, result) for row, result in rows_and_results if all(map(math.isfinite, result.values))]
    if not defined:
        return None
    by_value = sorted(defined, key=lambda pair: pair[1].values[0])
    for row, result in dict([by_value[0], by_value[-1], defined[-1]]).items():
        stored, current = _list_numbers(result), _list_numbers(evaluate(row))
        design_error = _estimate_design_error(row)
        if len(stored) != len(current) or not all(
            _is_match(old, new, design_error) for old, new in zip(stored, current, strict=True)
        ):
            stored_text, current_text = (", ".join(map(str, numbers)) for numbers in (stored, current))
            return f"at {list(row)} the stored result is {stored_text}, and the objective now gives {current_text}"
    return None


def _list_numbers(result: EvaluationResult) -> list[float]:
    return [float(number) for number in (*result.values, *(result.constraint_values or ()))]


def _get_rounding_error(number: float) -> float:
    """Return half a unit in the last decimal place of the finite `number`. An integer is taken as exact."""
    return 0.0 if number.is_integer() else 0.5 * 10.0 ** int(Decimal(repr(float(number))).as_tuple().exponent)


def _estimate_design_error(row: Row) -> float:
    """Return the relative rounding error of the real field of `row` that has the most digits, or 0 if there is none."""
    errors = [
        _get_rounding_error(field) / abs(field) for field in row if isinstance(field, float) and not field.is_integer()
    ]
    error = min(errors, default=0.0)
    return error if error > 10.0**-_FULL_PRECISION_DIGITS * 5 else 0.0


def _is_match(stored: float, current: float, design_error: float) -> bool:
    if not (math.isfinite(stored) and math.isfinite(current)):
        return str(stored) == str(current)
    # The cap keeps a design such as 0.5, which is more often exact than rounded, from matching any value.
    design_tolerance = min(_MAX_SENSITIVITY * design_error, 0.05)
    tolerance = _get_rounding_error(stored) + (_RELATIVE_TOLERANCE + design_tolerance) * abs(stored)
    return abs(stored - current) <= tolerance
