"""Evaluate a user's Python objective and constraints.

The field names and each `__digest_name__` of the dataclasses enter the digest in a journal of `minimize`.
"""

import math
import reprlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from optbench.core.numbers import convert_objective_values, convert_to_numbers
from optbench.errors import InputError
from optbench.objective.domains import Params
from optbench.objective.loading import format_user_traceback

Arguments = Sequence[Any] | Mapping[str, Any]
"""A function's additional positional or keyword arguments."""


class EvaluationResult(NamedTuple):
    """The result of one evaluation.

    Attributes:
        values: The objective values, with the user's sign.
        constraint_values: The constraint values, or None if they are unknown.
        seconds: The duration of the evaluation.
        failure: The reason why `values` are undefined, or "".
        is_final: Whether the result may be cached. That of a program which was terminated from outside may not.
    """

    values: list[float]
    constraint_values: list[float] | None
    seconds: float
    failure: str = ""
    is_final: bool = True


def create_failure(objective_count: int, seconds: float, reason: str, is_final: bool = True) -> EvaluationResult:
    """Return a result whose values are undefined."""
    return EvaluationResult([math.nan] * objective_count, None, seconds, reason, is_final)


@dataclass(frozen=True)
class BoundFunction:
    """A user's function with its additional arguments."""

    __digest_name__ = "Bound"

    function: Callable[..., Any]
    arguments: Arguments = ()

    def __call__(self, params: Params) -> Any:
        keywords = self.arguments if isinstance(self.arguments, Mapping) else {}
        positional = () if isinstance(self.arguments, Mapping) else self.arguments
        if isinstance(params, dict):
            return self.function(*positional, **params, **keywords)
        return self.function(params.copy(), *positional, **keywords)


@dataclass(frozen=True)
class Constraint:
    """The constraint lower <= function(params) <= upper."""

    __digest_name__ = "Constraint"

    function: BoundFunction
    lower: Any = -math.inf
    upper: Any = 0.0

    def compute_values(self, params: Params, tolerance: float) -> list[float]:
        """Return a value for each finite bound, which is at most 0 if it is satisfied. An equality has two."""
        returned = self.function(params)
        values = convert_to_numbers(returned)
        if values is None:
            raise TypeError(f"constraints must be numbers that are <= 0 when feasible, not {reprlib.repr(returned)}")
        if isinstance(self.lower, float) and (self.lower, self.upper) == (-math.inf, 0.0):
            return values.tolist()
        lower, upper, _ = np.broadcast_arrays(self.lower, self.upper, values)
        slack = np.where(lower == upper, tolerance, 0.0)
        upper_excess = (values - upper - slack)[upper < math.inf]
        lower_excess = (lower - values - slack)[lower > -math.inf]
        return [*upper_excess.tolist(), *lower_excess.tolist()]


def list_constraints(constraints: Any) -> Sequence[Any]:
    """Convert None, one constraint or a sequence of constraints to a sequence."""
    if constraints is None:
        return []
    return constraints if isinstance(constraints, list | tuple) else [constraints]


def parse_constraints(constraints: Any, arguments: Arguments) -> list[Constraint]:
    """Convert functions that are <= 0 when feasible, and scipy's objects and dicts, which receive no `arguments`."""
    return [_parse_constraint(constraint, arguments) for constraint in list_constraints(constraints)]


def _parse_constraint(constraint: Any, arguments: Arguments) -> Constraint:
    if isinstance(constraint, Mapping) and constraint.get("type") in ("eq", "ineq") and "fun" in constraint:
        upper = 0.0 if constraint["type"] == "eq" else math.inf
        return Constraint(BoundFunction(constraint["fun"], constraint.get("args", ())), 0.0, upper)
    if hasattr(constraint, "lb"):
        if hasattr(constraint, "fun"):  # NonlinearConstraint
            function = constraint.fun
        elif hasattr(constraint, "A"):  # LinearConstraint
            function = constraint.A.dot
        else:  # Bounds
            function = np.asarray
        return Constraint(BoundFunction(function), np.asarray(constraint.lb, float), np.asarray(constraint.ub, float))
    if callable(constraint):
        return Constraint(BoundFunction(constraint, arguments))
    raise InputError(f"a constraint must be a function or one of scipy's constraints, not {reprlib.repr(constraint)}.")


@dataclass(frozen=True)
class ObjectiveFunctions:
    """An objective and its constraints, which are evaluated in the calling process.

    Attributes:
        objective: The objective function.
        constraints: The inequality and equality constraints.
        tolerance: The tolerance of the equality constraints.
        objectives: The number of values that `objective` returns.
        skips_errors: Whether an exception gives an undefined result instead of propagating.
    """

    __digest_name__ = "Functions"

    objective: BoundFunction
    constraints: Sequence[Constraint] = ()
    tolerance: float = 0.0
    objectives: int = 1
    skips_errors: bool = False

    def __call__(self, params: Params) -> EvaluationResult:
        start = time.perf_counter()
        constraint_values = None
        try:
            constraint_values = self._evaluate_constraints(params)
            value = self.objective(params)
            is_scalar = isinstance(value, float) and self.objectives == 1
            values = [float(value)] if is_scalar else convert_objective_values(value, self.objectives).tolist()
        except Exception as error:
            # The objective may be undefined at an infeasible point, where scipy would not have called it.
            is_infeasible = any(excess > 0 for excess in constraint_values or ())
            if not (self.skips_errors or is_infeasible):
                raise
            failure = "" if is_infeasible else format_user_traceback(error)
            seconds = time.perf_counter() - start
            return EvaluationResult([math.nan] * self.objectives, constraint_values, seconds, failure)
        return EvaluationResult(values, constraint_values, time.perf_counter() - start)

    def _evaluate_constraints(self, params: Params) -> list[float]:
        return [value for constraint in self.constraints for value in constraint.compute_values(params, self.tolerance)]
