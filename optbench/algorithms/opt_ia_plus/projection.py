"""Projection onto linear inequalities: a quadratic program, by the dual method of Goldfarb and Idnani (1983).

The most violated inequality enters the active set. An active one leaves it when its multiplier reaches 0.
"""

import math
from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, copy_array
from optbench.compiled.decorators import inlined, outlined
from optbench.compiled.numerics import compute_dot, extend_cholesky, solve_lower, solve_upper
from optbench.compiled.pointers import by_reference

_FEASIBILITY_TOLERANCE = 1e-11
_DEPENDENCE_TOLERANCE = 1e-13  # the squared sine below which a normal lies in the span of the active normals


@by_reference
class LinearInequalities(NamedTuple):
    """The system normals @ x <= bounds, whose normals have length 1, and the solver's scratch arrays."""

    normals: Array
    bounds: Array
    multipliers: Array  # the Lagrange multipliers of the last projection
    active: Array  # the row of each active inequality
    whitened_normals: Array  # L^-1 times each active normal, where L is the factor of the metric
    gram_factor: Array  # the Cholesky factor of their Gram matrix
    dual_direction: Array  # r in the paper
    primal_direction: Array  # z in the paper


def create_inequalities(row_count: int, n: int) -> LinearInequalities:
    return LinearInequalities(
        normals=np.zeros((row_count, n)),
        bounds=np.zeros(row_count),
        multipliers=np.zeros(row_count),
        active=np.zeros(n + 1, np.int64),
        whitened_normals=np.zeros((n + 1, n)),
        gram_factor=np.zeros((n + 1, n + 1)),
        dual_direction=np.zeros(n + 1),
        primal_direction=np.zeros(n),
    )


@outlined
def project_point(system: LinearInequalities, metric_factor: Array, x: Array) -> bool:
    """Move `x` into the feasible set by the step d that minimises |metric_factor^T d|. Return False if it is empty."""
    normals, bounds, multipliers = system.normals, system.bounds, system.multipliers
    active, whitened = system.active, system.whitened_normals
    r, z = system.dual_direction, system.primal_direction
    n = len(x)
    for row in range(len(bounds)):
        multipliers[row] = 0.0
    active_count = 0
    entering = -1
    for _ in range(5 * n + 20):
        # Step 1: choose a violated inequality.
        if entering < 0:
            entering = _find_max_violation(system, x)
        if entering < 0:
            return True

        # Step 2a: split its normal into a combination r of the active normals and a remainder z orthogonal to them.
        active[active_count] = entering
        _factorize_active_row(system, metric_factor, active_count)
        copy_array(system.gram_factor[active_count, :active_count], r)
        solve_upper(system.gram_factor, r[:active_count])
        copy_array(whitened[active_count], z)
        for k in range(active_count):
            for axis in range(n):
                z[axis] -= r[k] * whitened[k, axis]

        # Step 2b: the partial step keeps the multipliers non-negative, and the full step satisfies the inequality.
        leaving = -1
        partial_step = math.inf
        for k in range(active_count):
            if r[k] > 0 and multipliers[active[k]] < partial_step * r[k]:
                leaving = k
                partial_step = multipliers[active[k]] / r[k]
        squared_norm = compute_dot(z, z)
        min_squared_norm = _DEPENDENCE_TOLERANCE * compute_dot(whitened[active_count], whitened[active_count])
        is_independent = active_count < n and squared_norm > min_squared_norm
        full_step = (
            (compute_dot(normals[entering], x) - bounds[entering]) / squared_norm if is_independent else math.inf
        )
        step = min(full_step, partial_step)
        if not step < math.inf:
            return False

        # Step 2c: take the step, and add or drop an inequality.
        solve_upper(metric_factor, z)
        for axis in range(n):
            x[axis] -= step * z[axis] if is_independent else 0.0
        for k in range(active_count):
            multipliers[active[k]] -= step * r[k]
        multipliers[entering] += step
        if full_step <= partial_step:
            system.gram_factor[active_count, active_count] = math.sqrt(squared_norm)
            active_count += 1
            entering = -1
        else:
            multipliers[active[leaving]] = 0.0
            active_count -= 1
            for k in range(leaving, active_count):
                active[k] = active[k + 1]
                _factorize_active_row(system, metric_factor, k)
    return False


@inlined
def _find_max_violation(system: LinearInequalities, x: Array) -> int:
    """Return the row of the most violated inactive inequality, or -1 if there is none."""
    max_violation = _FEASIBILITY_TOLERANCE
    worst_row = -1
    for row in range(len(system.bounds)):
        violation = compute_dot(system.normals[row], x) - system.bounds[row]
        if violation > max_violation and system.multipliers[row] == 0:
            max_violation = violation
            worst_row = row
    return worst_row


@outlined
def _factorize_active_row(system: LinearInequalities, metric_factor: Array, k: int) -> None:
    """Compute row `k` of `whitened_normals` and of `gram_factor`."""
    whitened = system.whitened_normals
    copy_array(system.normals[system.active[k]], whitened[k])
    solve_lower(metric_factor, whitened[k])
    for j in range(k + 1):
        system.gram_factor[k, j] = compute_dot(whitened[k], whitened[j])
    extend_cholesky(system.gram_factor, k)
