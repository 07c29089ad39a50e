"""Constraint handling: a feasible point beats any infeasible one, and infeasible points compare by total violation.

That order is encoded in a single float, so every algorithm that compares values follows it without special code.
"""

import math

from optbench.compiled.arrays import Array, copy_array
from optbench.compiled.calls import call_address, call_python
from optbench.compiled.decorators import inlined, outlined
from optbench.core.counter import EvaluationCounter
from optbench.core.reference import INFEASIBLE
from optbench.spaces.objective import Objective, call_objective

_MAX_FEASIBLE_VALUE = INFEASIBLE / 2


@inlined
def encode_feasibility(value: float, violation: float) -> float:
    """Encode an objective value and a total violation as one float. `value` is ignored if `violation` is positive."""
    if violation > 0:
        return INFEASIBLE * (1 + math.log1p(violation))
    if violation == 0 and math.isfinite(value):
        return min(value, _MAX_FEASIBLE_VALUE)
    return math.inf


@inlined
def sum_violations(constraint_values: Array) -> float:
    """Return the sum of the positive `constraint_values`, or NaN if any is NaN."""
    total = 0.0
    for value in constraint_values:
        total += 0.0 if value <= 0 else value
    return total


@inlined
def evaluate_objective(objective: Objective, counter: EvaluationCounter, x: Array) -> float:
    """Return the first objective's value at `x`, encoded with its feasibility, or infinity if it is undefined.

    The caller must already have counted one evaluation.
    """
    if objective.state.is_constrained:
        return _evaluate_constrained(objective, counter, x)
    call_objective(objective, x)
    return objective.values[0] if math.isfinite(objective.values[0]) else math.inf


@outlined
def _evaluate_constrained(objective: Objective, counter: EvaluationCounter, x: Array) -> float:
    """Store the objective and constraint values at `x`, and return their encoding.

    If the objective and the constraints are separate calls, this counts the second one.
    """
    state = objective.state
    if state.calls_constraints:
        if state.constraints_address:
            call_address(state.constraints_address, state.handle, x.ctypes.data, state.constraint_values.ctypes.data)
        else:
            copy_array(x, objective.point)
            call_python(state.constraints_id)
        if state.calls_objective and not counter.count_evaluation():
            return math.inf
    if state.calls_objective:
        call_objective(objective, x)
    constraint_values = state.constraint_values[: state.constraint_count]
    value = encode_feasibility(objective.values[0], sum_violations(constraint_values))
    if value < counter.state.best:
        copy_array(constraint_values, state.best_constraint_values)
    return value
