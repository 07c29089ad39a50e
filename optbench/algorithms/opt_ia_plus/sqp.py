"""Sequential quadratic programming (SQP) on surrogates of the objective and of every constraint.

The surrogates share the training points and the Cholesky factor of one `LocalModel`. Coordinates are whitened.
The inequalities of a subproblem are 2 n bounds of the cube, 2 n of the trust region, and the linearised constraints.
"""

import math
from typing import NamedTuple

import numpy as np

from optbench.algorithms.opt_ia_plus.archive import EvaluationArchive
from optbench.algorithms.opt_ia_plus.cma import CmaState
from optbench.algorithms.opt_ia_plus.local_model import (
    LocalModel,
    compute_derivatives,
    compute_kernel_row,
    create_local_model,
    solve_cholesky,
)
from optbench.algorithms.opt_ia_plus.newton import (
    NewtonSolver,
    create_newton_solver,
    set_cube_bounds,
    solve_subproblem,
)
from optbench.compiled.arrays import Array, copy_array
from optbench.compiled.decorators import inlined, outlined
from optbench.compiled.numerics import compute_dot, factor_cholesky
from optbench.compiled.pointers import by_reference

TINY = 1e-100  # prevents division by zero
_SQP_ITERATIONS = 2
_RELAXATIONS = (0.0, 0.5, 0.9, 0.99, 1.0)  # fractions of each violation that may remain if a subproblem is infeasible


@by_reference
class SqpSolver(NamedTuple):
    """The surrogates and the SQP iterate. Output 0 is the objective, and the other outputs are the constraints."""

    model: LocalModel
    newton: NewtonSolver
    prior_means: Array  # for each output: its value at the last training point
    alphas: Array  # [output, training point]
    predictions: Array  # the result of `predict_outputs`
    jacobian: Array
    gradient_norms: Array  # of the Jacobian's rows
    multipliers: Array  # of the Lagrangian, with 1 for the objective
    margins: Array  # by which each constraint is tightened


def create_sqp_solver(archive: EvaluationArchive) -> SqpSolver:
    n = len(archive.best)
    output_count = archive.outputs.shape[1]
    training_size = min(int(0.6 * (n + 1) * (n + 2)) + 4, max(160, 4 * n))
    model = create_local_model(n, training_size, len(archive.values))
    prior_means, predictions, gradient_norms, multipliers, margins = np.zeros((5, output_count))
    multipliers[0] = 1
    return SqpSolver(
        model=model,
        newton=create_newton_solver(n, extra_inequalities=2 * n + output_count - 1),
        prior_means=prior_means,
        alphas=np.zeros((output_count, len(model.values))),
        predictions=predictions,
        jacobian=np.zeros((output_count, n)),
        gradient_norms=gradient_norms,
        multipliers=multipliers,
        margins=margins,
    )


@outlined
def fit_outputs(sqp: SqpSolver, archive: EvaluationArchive) -> None:
    """Compute `prior_means` and `alphas`. A value that is not finite counts as the worst finite one."""
    model = sqp.model
    count = model.state.count
    for j in range(len(sqp.prior_means)):
        y = sqp.alphas[j, :count]
        worst = -math.inf
        for i in range(count):
            y[i] = archive.outputs[model.slots[i], j]
            if math.isfinite(y[i]):
                worst = max(worst, y[i])
        for i in range(count):
            if not math.isfinite(y[i]):
                y[i] = worst if worst > -math.inf else 1.0
        sqp.prior_means[j] = y[count - 1]
        for i in range(count):
            y[i] -= sqp.prior_means[j]
        solve_cholesky(model.factor, y)


@outlined
def predict_outputs(sqp: SqpSolver, z: Array) -> None:
    """Fill `sqp.predictions` with the posterior means at `z`."""
    row = sqp.model.row[: sqp.model.state.count]
    compute_kernel_row(sqp.model, z, row)
    for j in range(len(sqp.prior_means)):
        sqp.predictions[j] = sqp.prior_means[j] + compute_dot(row, sqp.alphas[j])


@outlined
def run_sqp(sqp: SqpSolver, cma: CmaState, start: Array, trust_radius: float, fixed_coordinates: Array) -> None:
    """Iterate from `start`, within `trust_radius` of it on each axis, and leave the result in `sqp.newton.z`.

    Each axis of the cube is fixed at its entry in `fixed_coordinates`, unless that is NaN.
    """
    newton = sqp.newton
    n = len(start)
    normals, bounds = newton.inequalities.normals, newton.inequalities.bounds
    set_cube_bounds(newton, cma)
    for i in range(n):
        normals[2 * n + i, i] = 1.0
        bounds[2 * n + i] = trust_radius + start[i]
        normals[3 * n + i, i] = -1.0
        bounds[3 * n + i] = trust_radius - start[i]
        if not math.isnan(fixed_coordinates[i]):
            bounds[2 * i] = (fixed_coordinates[i] - cma.mean[i]) / (cma.state.sigma * math.sqrt(cma.covariance[i, i]))
            bounds[2 * i + 1] = 1e-9 - bounds[2 * i]

    offset = 4 * n - 1  # output j is inequality offset + j
    copy_array(start, newton.z)
    for _ in range(_SQP_ITERATIONS):
        _build_subproblem(sqp, trust_radius)
        for relaxation in _RELAXATIONS:
            for j in range(1, len(sqp.prior_means)):
                slack = -(sqp.predictions[j] + sqp.margins[j]) / sqp.gradient_norms[j]
                bounds[offset + j] = slack - relaxation * min(slack, 0.0) + compute_dot(normals[offset + j], newton.z)
            if solve_subproblem(newton):
                copy_array(newton.trial, newton.z)
                for j in range(1, len(sqp.prior_means)):
                    sqp.multipliers[j] = newton.inequalities.multipliers[offset + j] / sqp.gradient_norms[j]
                break


@inlined
def _build_subproblem(sqp: SqpSolver, trust_radius: float) -> None:
    """Linearise the constraints at `newton.z`, and factorise a positive definite Hessian of the Lagrangian."""
    model, newton = sqp.model, sqp.newton
    z, hessian = newton.z, newton.hessian
    n = len(z)
    normals = newton.inequalities.normals[4 * n - 1 :]  # indexed by output

    # The Jacobian, and the Hessian of the Lagrangian, whose coefficients are accumulated in `model.alpha`
    predict_outputs(sqp, z)
    for i in range(model.state.count):
        model.alpha[i] = 0.0
    for j in range(len(sqp.prior_means)):
        compute_derivatives(model, sqp.alphas[j], z, sqp.jacobian[j], hessian[:0])
        sqp.gradient_norms[j] = math.sqrt(compute_dot(sqp.jacobian[j], sqp.jacobian[j])) + TINY
        for i in range(model.state.count):
            model.alpha[i] += sqp.multipliers[j] * sqp.alphas[j, i]
    compute_derivatives(model, model.alpha, z, newton.gradient, hessian)

    # Add curvature along the normals of the active constraints.
    squared_norm = 0.0
    for a in range(n):
        squared_norm += 2 * compute_dot(hessian[a, :a], hessian[a, :a]) + hessian[a, a] ** 2
    frobenius_norm = math.sqrt(squared_norm)
    for j in range(1, len(sqp.prior_means)):
        for a in range(n):
            normals[j, a] = sqp.jacobian[j, a] / sqp.gradient_norms[j]
            if sqp.multipliers[j] > 0:
                for b in range(a + 1):
                    hessian[a, b] += frobenius_norm * normals[j, a] * normals[j, b]
    copy_array(sqp.jacobian[0], newton.gradient)

    # Shift the diagonal until the Hessian is positive definite, with a margin.
    shift = 1e-6 * (sqp.gradient_norms[0] / trust_radius + 1e-3 * frobenius_norm)
    while not factor_cholesky(hessian, shift / 2, newton.factor) and shift < 1 / TINY:
        shift *= 4
    factor_cholesky(hessian, shift, newton.factor)
