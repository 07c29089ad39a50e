"""An exact penalty for the surrogate-based baselines, whose models cannot fit the feasibility order."""

import numpy as np

from optbench.adapters.scaled_problem import PENALTY, ScaledProblem
from optbench.compiled.arrays import Array, Rng

_WEIGHT_GROWTH = 4.0
_MAX_INCREASE_COUNT = 15


class ExactPenalty:
    """The objective plus the weighted sum of the constraint violations.

    A constraint's initial weight is the range of the objective divided by the range of that constraint, over
    `dimension + 2` random points, so it does not depend on units. All weights grow after `4 * (dimension + 1)`
    consecutive infeasible points, unless the violation halved between the first and the second half of them.
    """

    def __init__(self, problem: ScaledProblem, rng: Rng) -> None:
        self._problem = problem
        self._points: list[Array] = []
        self._outputs: list[Array] = []
        self._consecutive_penalties: list[float] = []
        self.increase_count = 0
        """How many times the weights have grown. Values returned before an increase are outdated."""
        problem.prefetch_points(
            sample := rng.uniform(problem.lower, problem.upper, (problem.dimension + 2, problem.dimension))
        )
        outputs = np.ma.masked_greater_equal([self._evaluate_outputs(x) for x in sample], PENALTY)
        ranges = np.ma.masked_equal(np.ma.ptp(outputs, axis=0), 0).filled(1.0)
        self._weights: Array = ranges[0] / ranges[1:]

    def __call__(self, x: Array) -> float:
        """Evaluate `x` and return its penalised value."""
        outputs = self._evaluate_outputs(x)
        penalty = float(self._weights @ outputs[1:].clip(0))
        self._update_weights(penalty)
        return float(outputs[0]) + penalty

    def find_best_point(self) -> Array:
        """Return the evaluated point with the lowest penalised value under the current weights."""
        outputs = np.array(self._outputs)
        return self._points[np.argmin(outputs[:, 0] + outputs[:, 1:].clip(0) @ self._weights)].copy()

    def _evaluate_outputs(self, x: Array) -> Array:
        """Record and return the objective value at `x`, followed by the constraint values."""
        constraints = self._problem.compute_tightened_constraints(x)
        self._outputs.append(np.append(self._problem.compute_objective(x), constraints))
        self._points.append(x.copy())
        return self._outputs[-1]

    def _update_weights(self, penalty: float) -> None:
        penalties = self._consecutive_penalties
        half_count = 2 * (self._problem.dimension + 1)
        if not penalty:
            penalties.clear()
            return
        penalties.append(penalty)
        if len(penalties) < 2 * half_count:
            return
        is_converging = min(penalties[half_count:]) < min(penalties[:half_count]) / 2
        penalties.clear()
        if not is_converging and self.increase_count < _MAX_INCREASE_COUNT:
            self._weights *= _WEIGHT_GROWTH
            self.increase_count += 1
