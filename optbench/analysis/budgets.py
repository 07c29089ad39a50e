"""Define the axis on which trials are compared, and the grid of budgets at which they are sampled."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from optbench.core.reference import Floats
from optbench.errors import InputError
from optbench.results.measures import TICKS_PER_SECOND
from optbench.results.results import TrialResult

_POINTS_PER_DECADE = 8
_TIME_DECADES = 4
_ROUNDING_TOLERANCE = 1e-6


class Axis(NamedTuple):
    """The unit of budgets: evaluations per dimension, or seconds. Traces count evaluations or clock ticks."""

    is_time: bool
    column: str
    """The column name in CSV files."""
    title: str
    unit: str
    """The text that follows a number."""

    def get_counts_per_unit(self, trials: Sequence[TrialResult]) -> Floats:
        """Return the evaluations or ticks in one unit of the axis, for each trial."""
        return np.array([TICKS_PER_SECOND if self.is_time else trial.dimension for trial in trials], float)

    def get_budgets(self, trials: Sequence[TrialResult]) -> Floats:
        """Return each trial's budget in the unit of the axis."""
        return np.array([trial.limit for trial in trials]) / self.get_counts_per_unit(trials)

    def create_grid(self, trials: Sequence[TrialResult]) -> Floats:
        """Return logarithmically spaced budgets that end at the largest budget of `trials`.

        They are rounded to two digits, where traces are exact.
        """
        budget = float(self.get_budgets(trials).max())
        stop = math.ceil(_POINTS_PER_DECADE * math.log10(budget))
        start = stop - _TIME_DECADES * _POINTS_PER_DECADE if self.is_time else 0
        points = [float(f"{10 ** (step / _POINTS_PER_DECADE):.2g}") for step in range(start, stop)]
        return np.array([*(point for point in points if point < budget), budget])

    def convert_to_counts(self, budgets: Floats, trials: Sequence[TrialResult]) -> Floats:
        """Return `budgets` in evaluations or ticks, indexed by trial and budget."""
        return np.floor(budgets * self.get_counts_per_unit(trials)[:, None] + _ROUNDING_TOLERANCE)


EVALUATIONS = Axis(
    is_time=False, column="evaluations_per_dimension", title="evaluations / dimension", unit="x dimension evaluations"
)
SECONDS = Axis(is_time=True, column="seconds", title="seconds", unit="s")


def choose_axis(name: str | None, budget: int | None, seconds: float | None) -> Axis | None:
    """Return the axis that a report's options select, or None if they select none."""
    if name not in (None, "evaluations", "seconds"):
        raise InputError(f"axis must be 'evaluations' or 'seconds', but got {name!r}.")
    selects_time = seconds or name == "seconds"
    selects_evaluations = budget or name == "evaluations"
    if selects_time and selects_evaluations:
        raise InputError(
            "a report compares by evaluations (--budget) or by time (--seconds), not by both,"
            f" but got axis={name!r}, budget={budget} and seconds={seconds}."
        )
    if selects_time:
        return SECONDS
    return EVALUATIONS if selects_evaluations else None
