"""The reference value from which a problem's errors are measured. Reports use it, so it imports no compiled code."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

INFEASIBLE = 1e300
"""Under constraints, values from here up stand for infeasible points, and rise with their summed violation."""

_ROUNDING = 1e-12  # values with a smaller relative difference are equal


@dataclass(frozen=True)
class Reference:
    """error = (value - reference) / unit. The field names are stored in records.

    The default suits COCO's problems, whose traces contain errors already.
    """

    value: float | None = 0.0
    """With the sign that is minimised. If it is the best found, it is None until `resolve_best_found`."""
    origin: Literal["optimum", "best known", "target", "best found"] = "optimum"
    scaling: Literal["absolute", "relative", "spread", "order"] = "absolute"
    """The unit is 1, the reference's magnitude, or `spread`. Under `order` it is 1, and the targets are `levels`."""
    maximised: bool = False
    """Whether the user's objective has the opposite sign."""
    spread: float = 1.0
    exact: bool = False
    """Whether the solutions are discrete, so that only the reference itself counts as solved."""
    levels: tuple[float, ...] = ()
    """Under `order`, the value that corresponds to each target."""
    constrained: bool = False

    @property
    def is_known(self) -> bool:
        """Whether the value is independent of the trials."""
        return self.origin != "best found"

    def resolve_best_found(self, final_values: Sequence[float], targets: Floats) -> Self:
        """Return a copy whose best found value is computed from the trials' `final_values`."""
        if self.is_known or not any(map(self.is_feasible, final_values)):
            return self
        final_values = [final_value if self.is_feasible(final_value) else math.inf for final_value in final_values]
        levels = _compute_levels(np.array(final_values), targets) if self.scaling == "order" else ()
        return replace(self, value=float(min(final_values)), levels=levels)

    def is_feasible(self, value: Any) -> Any:
        """Return whether `value`, a number or an array, is defined and feasible."""
        return value < (INFEASIBLE if self.constrained else math.inf)

    @property
    def unit(self) -> float:
        return {"relative": abs(self.value or 0), "spread": self.spread}.get(self.scaling) or 1.0

    def compute_errors(self, values: Floats) -> Floats:
        """Return the error of each of `values`."""
        errors = (values - (self.value or 0)) / self.unit
        if self.origin == "target":  # the distance by which a trial overshoots it is random
            return np.maximum(errors, 0.0)
        return np.where(np.abs(errors) < 1e-10, 0.0, errors) if self.scaling == "relative" else errors  # rounding

    def get_milestones(self, targets: Floats) -> Floats:
        """Return the values at which `targets` are hit, or none if those are unknown before the run."""
        return targets[:0] if self.value is None else self.value + targets * self.unit

    def to_user_sign(self, value: float) -> float:
        """Return a minimised `value` with the sign of the user's objective."""
        return 0 - value if self.maximised else value

    def format_value(self, value: float, digits: int) -> str:
        """Format a minimised `value` for the user, with `digits` significant digits."""
        if self.is_feasible(value):
            return f"{self.to_user_sign(value):.{digits}g}"
        return f"infeasible by {decode_violation(value):.2g}" if math.isfinite(value) else "none"


def decode_violation(value: float) -> float:
    """Return the summed constraint violation that `value` encodes."""
    return math.expm1(min(value / INFEASIBLE - 1, 709)) if value > INFEASIBLE else 0.0


def merge_rounding_errors(values: Floats) -> Floats:
    """Replace each value by the highest of those that differ from it only by rounding errors."""
    distinct, indexes = np.unique(values, return_inverse=True)
    is_highest = np.append(distinct[1:] > distinct[:-1] + _ROUNDING * np.abs(distinct[:-1]), True)
    highest = np.flatnonzero(is_highest)
    return distinct[highest[np.searchsorted(highest, indexes)]]


def _compute_levels(final_values: Floats, quantiles: Floats) -> tuple[float, ...]:
    """Return quantiles of `final_values` without the worst, which may be a penalty that any first point reaches."""
    final_values = np.sort(merge_rounding_errors(final_values))
    if final_values[0] < final_values[-1]:
        final_values = final_values[final_values < final_values[-1]]
    return tuple(final_values[np.rint(quantiles * (len(final_values) - 1)).astype(int)].tolist())
