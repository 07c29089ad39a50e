"""Minimise the surrogate inside the unit cube, by Newton steps with Levenberg-Marquardt damping.

The surrogate is defined in `local_model.py`, and whitened coordinates in `cma.py`. A clone is a sample of CMA-ES.
"""

import math
from typing import NamedTuple

import numpy as np

from optbench.algorithms.opt_ia_plus.cma import CmaState, unwhiten_point
from optbench.algorithms.opt_ia_plus.local_model import (
    LocalModel,
    compute_derivatives,
    predict_whitened,
    solve_cholesky,
)
from optbench.algorithms.opt_ia_plus.projection import LinearInequalities, create_inequalities, project_point
from optbench.compiled.arrays import Array, copy_array
from optbench.compiled.decorators import inlined, outlined
from optbench.compiled.numerics import compute_dot, factor_cholesky
from optbench.compiled.pointers import by_reference

_TRUST_RADIUS = 3.0  # in multiples of sqrt(n), the typical norm of a whitened clone
_MAX_STEPS = 3
_MAX_DAMPING_ATTEMPTS = 12
_START_CANDIDATES = 15  # the last training points, of which the best is the start


@by_reference
class NewtonSolver(NamedTuple):
    """An iterate and its quadratic subproblem, in whitened coordinates."""

    z: Array
    trial: Array  # the solution of the subproblem
    gradient: Array
    hessian: Array
    factor: Array  # the Cholesky factor of the damped Hessian
    inequalities: LinearInequalities  # normals @ z <= bounds: the cube's 2 n bounds, then those that `sqp.py` adds
    is_enabled: bool  # the algorithm's parameter `model_minimum`: whether `preselection.py` calls `minimize_model`


def create_newton_solver(n: int, extra_inequalities: int = 0, is_enabled: bool = True) -> NewtonSolver:
    z, trial, gradient = np.zeros((3, n))
    hessian, factor = np.zeros((2, n, n))
    inequalities = create_inequalities(2 * n + extra_inequalities, n)
    return NewtonSolver(z, trial, gradient, hessian, factor, inequalities, is_enabled)


@outlined
def minimize_model(newton: NewtonSolver, model: LocalModel, cma: CmaState, point: Array) -> None:
    """Set `point` to an approximate minimum of the posterior mean, within the cube and the trust region."""
    z, trial = newton.z, newton.trial
    gradient, hessian = newton.gradient, newton.hessian
    n = len(z)
    last = model.state.count - 1
    start = last
    for i in range(last, max(-1, last - _START_CANDIDATES), -1):
        start = i if model.values[i] < model.values[start] else start
    for axis in range(n):
        z[axis] = model.points[axis, start] * model.state.radius
    max_squared_norm = max(_TRUST_RADIUS**2 * n, compute_dot(z, z))

    set_cube_bounds(newton, cma)
    value = predict_whitened(model, z)
    for _ in range(_MAX_STEPS):
        compute_derivatives(model, model.alpha, z, gradient, hessian)
        damping = 0.0
        has_improved = False
        for _ in range(_MAX_DAMPING_ATTEMPTS):
            if factor_cholesky(hessian, damping, newton.factor) and solve_subproblem(newton):
                trial_value = predict_whitened(model, trial) if compute_dot(trial, trial) <= max_squared_norm else value
                if trial_value < value:
                    value = trial_value
                    has_improved = True
                    break
            damping = 3 * damping if damping else math.sqrt(compute_dot(gradient, gradient) / max_squared_norm) / 2
        if not has_improved:
            break
        copy_array(trial, z)
    unwhiten_point(cma, z, point)


@inlined
def solve_subproblem(newton: NewtonSolver) -> bool:
    """Set `trial` to the minimum of the quadratic at `z` under the inequalities. Return whether they are feasible."""
    z, trial = newton.z, newton.trial
    copy_array(newton.gradient, trial)
    solve_cholesky(newton.factor, trial)
    for axis in range(len(z)):
        trial[axis] = z[axis] - trial[axis]
    # The constrained minimum is the projection of the unconstrained one, in the metric of the damped Hessian.
    return project_point(newton.inequalities, newton.factor, trial)


@inlined
def set_cube_bounds(newton: NewtonSolver, cma: CmaState) -> None:
    """Write the upper and lower bound of axis i, in whitened coordinates, into inequalities 2 i and 2 i + 1."""
    normals, bounds = newton.inequalities.normals, newton.inequalities.bounds
    for i in range(len(cma.mean)):
        row_norm = math.sqrt(cma.covariance[i, i])
        for j in range(i + 1):
            normals[2 * i, j] = cma.factor[i, j] / row_norm
            normals[2 * i + 1, j] = -normals[2 * i, j]
        bounds[2 * i] = (1 - cma.mean[i]) / (cma.state.sigma * row_norm)
        bounds[2 * i + 1] = cma.mean[i] / (cma.state.sigma * row_norm)
