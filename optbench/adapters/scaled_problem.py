"""The problem that a library baseline receives: one box, start rule and treatment of undefined values for all."""

import functools
import math
from collections.abc import Iterable

import numpy as np

from optbench.adapters.black_box import BlackBox
from optbench.compiled.arrays import Array, Rng
from optbench.core.counter import EvaluationCounter
from optbench.core.history import Evaluations, History
from optbench.core.reference import INFEASIBLE
from optbench.spaces.feasibility import encode_feasibility, sum_violations

HALF_WIDTH = 5.0
"""A baseline searches [-5, 5] on each axis, as on bbob, unless its options contain the user's coordinates."""
PENALTY = 1e30
"""Replaces INFEASIBLE, whose square would overflow in a library's model."""

_MAX_DEFINED_VALUE = 1e100  # a larger value is a user's penalty, whose square would overflow too
_RESTART_HALF_WIDTH = 0.8 * HALF_WIDTH
_CONSTRAINT_MARGIN = 1e-9
_ROUNDING_ERROR = 1e-12


class ScaledProblem:
    """A function between `lower` and `upper` that always returns a finite number, in the order of feasibility.

    Args:
        problem: The problem in its original coordinates.
        counter: Its evaluation counter.
        is_scaled: Whether each axis is scaled to [-HALF_WIDTH, HALF_WIDTH].
        may_leave_bounds: Whether the suite evaluates points outside the bounds.

    Attributes:
        unit: On each axis, the length that is 1 in the scaled box.
        history: The evaluations from elsewhere, in the original coordinates, if the search resumes from any.
    """

    def __init__(self, problem: BlackBox, counter: EvaluationCounter, is_scaled: Array, may_leave_bounds: bool) -> None:
        self.black_box = problem
        self.dimension = problem.dimension
        self.lower = np.where(is_scaled, -HALF_WIDTH, problem.lower)
        self.upper = np.where(is_scaled, HALF_WIDTH, problem.upper)
        self.unit = (self.upper - self.lower) / (2 * HALF_WIDTH)
        self.integrality = problem.integrality & ~is_scaled
        self._origin = np.where(is_scaled, (problem.lower + problem.upper) / 2, 0.0)
        self._scale = np.where(is_scaled, (problem.upper - problem.lower) / (2 * HALF_WIDTH), 1.0)
        self._x0 = None
        if problem.x0 is not None:
            self._x0 = self.scale_points(problem.x0)
        self.history: History | None = None
        self._counter = counter
        self._may_leave_bounds = may_leave_bounds and not problem.is_constrained and not problem.integrality.any()
        self._best_value = math.inf
        self._worst_value = -math.inf
        self._max_constraint_value = 1.0
        self._fits_float32 = True
        self._start_count = 0
        self._get_constraints = functools.lru_cache(2 * self.dimension + 100)(self._call_constraints)

    def __call__(self, x: Array) -> float:
        point = self._unscale_point(x)
        if not self.black_box.is_constrained:
            return self._make_finite(self.black_box(point))
        violation = sum_violations(self._get_constraints(point.tobytes()))
        value = encode_feasibility(self.black_box(point), violation)
        return self._make_finite(value / INFEASIBLE * PENALTY if value >= INFEASIBLE else min(value, PENALTY / 2))

    def evaluate_population(self, population: Array) -> list[float]:
        """Return the value of each row, faster than separate calls."""
        if self.black_box.is_constrained:
            self.prefetch_points(population)
            return list(map(self, population))
        return list(map(self._make_finite, self.black_box(self._unscale_point(population)).tolist()))

    def evaluate_unbounded(self, x: Array) -> float:
        """Return the value at `x` for a method that takes no bounds.

        Outside the box, that is the objective itself if the suite permits it, until the first undefined value there.
        Otherwise it is the value at the clipped point plus a quadratic penalty, without which the gradient would be 0.
        """
        distances = (x - x.clip(self.lower, self.upper)) / self.unit
        squared_distance = float(distances @ distances)
        if not squared_distance > 0:
            return self(x)
        if self._may_leave_bounds:
            if math.isfinite(value := self.black_box(self._origin + self._scale * x)):
                return self._make_finite(value)
            self._may_leave_bounds = False
        value = self(x)
        return value + (1 + abs(value)) * squared_distance

    def compute_objective(self, x: Array) -> float:
        """Return the value at `x` regardless of feasibility, for a library that is given the constraints too."""
        return self._make_finite(self.black_box(self._unscale_point(x)))

    def compute_constraints(self, x: Array) -> Array:
        """Return finite values that are <= 0 if `x` is feasible. Libraries repeat points, which is no evaluation."""
        return self._make_constraints_finite(self._get_constraints(self._unscale_point(x).tobytes()))

    def convert_evaluations(self, evaluations: Evaluations) -> Evaluations:
        """Return `evaluations` in the scaled box, as `compute_objective` and `compute_constraints` would give them."""
        points, raw_values, constraint_values = evaluations
        values = np.empty(len(points))
        for index in raw_values.argsort():  # NaN is last, since its replacement depends on the other values
            values[index] = self._make_finite(raw_values[index])
        return Evaluations(self.scale_points(points), values, self._make_constraints_finite(constraint_values))

    def scale_points(self, points: Array) -> Array:
        """Map `points` from the original coordinates to the scaled box."""
        return ((points - self._origin) / self._scale).clip(self.lower, self.upper)

    def compute_tightened_constraints(self, x: Array) -> Array:
        """Return `compute_constraints(x)` plus a margin, for methods that converge to the boundary from either side.

        A feasible value that is 0 up to rounding error gets no margin, so it remains feasible. Integer optima and
        constraints of the form `max(0, g)` have such values.
        """
        values = self.compute_constraints(x)
        return np.where((values >= -_ROUNDING_ERROR) & (values <= 0), values, values + _CONSTRAINT_MARGIN)

    def has_constraints(self, rng: Rng) -> bool:
        """Return whether there are constraints. A program reveals their number with its first defined result."""
        if not self.black_box.is_constrained:
            return False
        x = self._get_first_start()
        while np.isnan(values := self._get_constraints(self._unscale_point(x).tobytes())).any():
            x = rng.uniform(self.lower, self.upper)
        return len(values) > 0

    def reject_point(self) -> float:
        """Count an evaluation for a point that must not become the result, and return a bad value."""
        self.black_box(np.full(self.dimension, math.nan))
        return self._compute_undefined_value()

    def prefetch_points(self, points: Iterable[Array]) -> None:
        """Declare that `points` will be evaluated soon."""
        if self.black_box.workers > 1:
            self.black_box.prefetch_points([self._unscale_point(x) for x in points])

    def estimate_remaining(self) -> int:
        """Return the number of remaining evaluations."""
        return self._counter.estimate_remaining()

    def draw_start(self, rng: Rng) -> Array:
        """Return `x0` or the centre at the first call, and a random point at later ones."""
        self._start_count += 1
        if self._start_count == 1:
            return self._get_first_start()
        offset = self.unit * rng.uniform(-_RESTART_HALF_WIDTH, _RESTART_HALF_WIDTH, self.dimension)
        return (self.lower + self.upper) / 2 + offset

    def pop_x0(self) -> Array | None:
        """Return `x0` at the first call and None at later ones, for a library that draws its own starts."""
        self._start_count += 1
        return self._x0 if self._start_count == 1 else None

    @property
    def bounds(self) -> list[tuple[float, float]]:
        return list(zip(self.lower, self.upper, strict=True))

    @property
    def is_single_precision(self) -> bool:
        """Whether there have been defined values, and all of them fit a float32."""
        return self._fits_float32 and self._best_value <= self._worst_value

    @property
    def is_restart(self) -> bool:
        """Whether more than one start point has been requested."""
        return self._start_count > 1

    def _get_first_start(self) -> Array:
        return (self.lower + self.upper) / 2 if self._x0 is None else self._x0.copy()

    def _unscale_point(self, x: Array) -> Array:
        return np.fmin(np.fmax(self._origin + self._scale * x, self.black_box.lower), self.black_box.upper)

    def _call_constraints(self, point_bytes: bytes) -> Array:
        return self.black_box.constraints(np.frombuffer(point_bytes).copy())

    def _make_finite(self, value: float) -> float:
        """Return `value` if it is defined, and update the range of the values so far."""
        if not -math.inf < value < _MAX_DEFINED_VALUE:
            return self._compute_undefined_value()
        self._best_value = min(self._best_value, value)
        self._worst_value = max(self._worst_value, value)
        self._fits_float32 = self._fits_float32 and float(np.float32(value)) == value
        return value

    def _make_constraints_finite(self, values: Array) -> Array:
        is_defined = np.isfinite(values)
        self._max_constraint_value = values.max(initial=self._max_constraint_value, where=is_defined)
        return np.where(is_defined, values, np.where(values < 0, -1, 2) * self._max_constraint_value)

    def _compute_undefined_value(self) -> float:
        """Return a value worse than any so far, since the libraries' models and line searches need a number."""
        if self._best_value > self._worst_value:
            return PENALTY
        return self._worst_value + (self._worst_value - self._best_value or 1.0)
