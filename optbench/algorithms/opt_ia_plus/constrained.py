"""The generation loop of one lineage under constraints.

Only a few clones are evaluated. They train the surrogates of `sqp.py`, whose constrained minimum is then evaluated
repeatedly while it improves. The merit function that compares points is an augmented Lagrangian, so a lineage can
follow the boundary of the feasible region from both sides.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optbench.algorithms.opt_ia_plus.archive import EvaluationArchive, evaluate_to_slot, prefetch_if_new, repair_point
from optbench.algorithms.opt_ia_plus.cma import (
    CmaState,
    clamp_and_factorize,
    compute_max_std,
    sample_clones,
    unwhiten_point,
    update_distribution,
    whiten_point,
)
from optbench.algorithms.opt_ia_plus.local_model import add_training_point, select_training_set
from optbench.algorithms.opt_ia_plus.sqp import (
    TINY,
    SqpSolver,
    create_sqp_solver,
    fit_outputs,
    predict_outputs,
    run_sqp,
)
from optbench.compiled.arrays import Array, Rng, copy_array
from optbench.compiled.decorators import inlined, kernel, outlined
from optbench.compiled.numerics import compute_dot, factor_cholesky, solve_lower
from optbench.compiled.pointers import by_reference
from optbench.core.numbers import REAL
from optbench.core.reference import INFEASIBLE

_EVALUATED_FRACTION = 0.3  # of the clones, after the first generation
_HESSIAN_WEIGHT = 0.25  # in the inverse covariance
_INITIAL_TRUST_RADIUS = 3.0
_TRUST_RADIUS_DECAY = 0.4  # after a rejected step
_MAX_SQP_EVALUATIONS = 10  # per generation
# Factors on the penalty coefficients
_ACCEPTANCE_PENALTY = 3  # when a point is compared with the incumbent
_RANKING_PENALTY = 1  # when the clones are ranked


@by_reference
class LagrangianState(NamedTuple):
    """The penalty coefficients of the augmented Lagrangian, and the outputs that it compares."""

    clone_outputs: Array  # [clone, output], true or predicted
    penalties: Array
    incumbent_z: Array  # in whitened coordinates
    incumbent_outputs: Array
    point: Array  # scratch
    fixed_coordinates: Array  # scratch, for `run_sqp`


def run_constrained_lineage(
    archive: EvaluationArchive, cma: CmaState, follow_best: Callable[[], bool], rng: Rng
) -> None:
    """Run generations until the lineage terminates or the budget is exhausted.

    `follow_best` is called between generations, and returns whether it has moved the mean.
    """
    clone_count, n = cma.clones.shape
    output_count = archive.outputs.shape[1]
    workers = int(archive.box.count_workers())
    sqp = create_sqp_solver(archive)
    lagrangian = LagrangianState(
        clone_outputs=np.zeros((clone_count, output_count)),
        penalties=np.ones(output_count),
        incumbent_z=np.zeros(n),
        incumbent_outputs=np.zeros(output_count),
        point=np.zeros(n),
        fixed_coordinates=np.zeros(n),
    )
    merits: list[float] = []
    evaluated_count = clone_count
    is_mean_evaluated = False
    while True:
        merit, is_mean_evaluated = _run_generation(
            archive, cma, sqp, lagrangian, evaluated_count, is_mean_evaluated, rng
        )
        evaluated_count = min(clone_count, max(2, workers, round(_EVALUATED_FRACTION * clone_count)))
        merits.append(merit)
        if not archive.box.counter.is_running() or _should_terminate(merits, cma, float(archive.state.best_value)):
            return
        if follow_best():
            is_mean_evaluated = False


@kernel
def _run_generation(
    archive: EvaluationArchive,
    cma: CmaState,
    sqp: SqpSolver,
    lagrangian: LagrangianState,
    evaluated_count: int,
    is_mean_evaluated: bool,
    rng: Rng,
) -> tuple[float, bool]:
    """Run one generation. Return its best merit, and whether the mean was moved to the incumbent."""
    clones, clone_outputs = cma.clones, lagrangian.clone_outputs
    z, incumbent_outputs = lagrangian.incumbent_z, lagrangian.incumbent_outputs
    n = len(z)

    # 1. Sample the clones, evaluate the first `evaluated_count`, and predict the others. The mirrored samples are
    # replaced by independent ones, which are more informative for the surrogates.
    sample_clones(cma, rng)
    for k in range(len(clones)):
        for i in range(n):
            z[i] = rng.standard_normal()
        unwhiten_point(cma, z, clones[k])
    for k in range(evaluated_count):
        prefetch_if_new(archive, clones[k])
    for k in range(evaluated_count):
        copy_array(archive.outputs[evaluate_to_slot(archive, clones[k])], clone_outputs[k])
    select_training_set(sqp.model, archive, cma)
    fit_outputs(sqp, archive)
    for k in range(evaluated_count, len(clones)):
        _predict_repaired(archive, cma, sqp, clones[k], z)
        copy_array(sqp.predictions, clone_outputs[k])
    _predict_repaired(archive, cma, sqp, cma.mean, z)  # the mean is the first incumbent
    if not is_mean_evaluated:
        copy_array(sqp.predictions, incumbent_outputs)

    # 2. Evaluate SQP steps from the incumbent, until two have been rejected.
    trust_radius = _INITIAL_TRUST_RADIUS
    has_accepted_step = False
    for _ in range(_MAX_SQP_EVALUATIONS):
        slot = _evaluate_sqp_step(archive, cma, sqp, lagrangian, trust_radius)
        _update_penalties(archive.outputs[slot], cma, sqp, lagrangian)
        step_merit = _compute_merit(archive.outputs[slot], sqp, lagrangian, _ACCEPTANCE_PENALTY)
        if step_merit < _compute_merit(incumbent_outputs, sqp, lagrangian, _ACCEPTANCE_PENALTY):
            whiten_point(cma, archive.points[slot], z)
            copy_array(archive.outputs[slot], incumbent_outputs)
            has_accepted_step = True
        else:
            trust_radius *= _TRUST_RADIUS_DECAY
        if trust_radius < 0.2 * _INITIAL_TRUST_RADIUS or not archive.box.counter.is_running():
            break
        add_training_point(sqp.model, cma, archive, slot)
        fit_outputs(sqp, archive)

    # 3. Update the distribution, with a new incumbent in place of the last clone.
    incumbent_merit = _compute_merit(incumbent_outputs, sqp, lagrangian, _ACCEPTANCE_PENALTY)
    best_clone_merit = math.inf
    for k in range(evaluated_count):
        best_clone_merit = min(best_clone_merit, _compute_merit(clone_outputs[k], sqp, lagrangian, _ACCEPTANCE_PENALTY))
    unwhiten_point(cma, z, lagrangian.point)
    if has_accepted_step:
        copy_array(lagrangian.point, clones[-1])
        copy_array(incumbent_outputs, clone_outputs[-1])
    for k in range(len(clones)):
        cma.values[k] = _compute_merit(clone_outputs[k], sqp, lagrangian, _RANKING_PENALTY)
    previous_sigma = cma.state.sigma
    update_distribution(cma)
    _blend_hessian(cma, sqp, _HESSIAN_WEIGHT)

    # 4. If the incumbent is the best point, move the mean to it, and scale sigma by the length of that move.
    is_incumbent_best = incumbent_merit < best_clone_merit
    if is_incumbent_best:
        copy_array(lagrangian.point, cma.mean)
        cma.state.sigma = previous_sigma * min(max(2 * math.sqrt(compute_dot(z, z) / n), 0.4), 1.5)
    clamp_and_factorize(cma)
    return min(incumbent_merit, best_clone_merit), is_incumbent_best


def _should_terminate(merits: list[float], cma: CmaState, global_best: float) -> bool:
    """Return whether the generations' best `merits` have converged, have stalled or cannot reach `global_best`."""
    latest = merits[-1]
    if cma.state.is_singular or not math.isfinite(latest) or not compute_max_std(cma) > 1e-13:
        return True
    cannot_reach_best = len(merits) > 1 and global_best < INFEASIBLE and abs(latest - merits[-2]) < latest - global_best
    has_converged = len(merits) > 3 and max(merits[-4:]) - min(merits[-4:]) <= 1e-11 * abs(latest)
    # The median of the last ten generations is no better than that of the ten before.
    has_stalled = len(merits) > 20 + 3 * len(cma.mean) and sorted(merits[-10:])[5] >= sorted(merits[-20:-10])[5]
    return cannot_reach_best or has_converged or has_stalled


@inlined
def _predict_repaired(archive: EvaluationArchive, cma: CmaState, sqp: SqpSolver, point: Array, z: Array) -> None:
    """Set `z` to the repaired and whitened `point`, and `sqp.predictions` to the outputs predicted there."""
    repair_point(archive, point)
    whiten_point(cma, archive.repaired, z)
    predict_outputs(sqp, z)


@inlined
def _evaluate_sqp_step(
    archive: EvaluationArchive, cma: CmaState, sqp: SqpSolver, lagrangian: LagrangianState, trust_radius: float
) -> int:
    """Evaluate the surrogates' constrained minimum, and return its slot.

    Integer variables are rounded and fixed, and SQP is then repeated for the real ones.
    """
    variable_types = archive.box.variables.variable_types
    fixed_coordinates = lagrangian.fixed_coordinates
    for axis in range(len(fixed_coordinates)):
        fixed_coordinates[axis] = math.nan
    for _ in range(2):
        run_sqp(sqp, cma, lagrangian.incumbent_z, trust_radius, fixed_coordinates)
        unwhiten_point(cma, sqp.newton.z, lagrangian.point)
        repair_point(archive, lagrangian.point)
        has_integers = False
        for axis in range(len(fixed_coordinates)):
            if variable_types[axis] != REAL:
                fixed_coordinates[axis] = archive.repaired[axis]
                has_integers = True
        if not has_integers:
            break
    return evaluate_to_slot(archive, lagrangian.point)


@inlined
def _update_penalties(step_outputs: Array, cma: CmaState, sqp: SqpSolver, lagrangian: LagrangianState) -> None:
    """Scale the penalties by the Lagrangian's spread over the clones, and tighten the violated constraints."""
    clone_count = len(lagrangian.clone_outputs)
    total = 0.0
    total_squares = 0.0
    for k in range(clone_count):
        value = compute_dot(sqp.multipliers, lagrangian.clone_outputs[k]) - compute_dot(
            sqp.multipliers, sqp.prior_means
        )
        if math.isfinite(value):
            total += value
            total_squares += value**2
    std = math.sqrt(abs(total_squares / clone_count - (total / clone_count) ** 2))
    for j in range(1, len(sqp.prior_means)):
        gradient_norm = sqp.gradient_norms[j]
        violation = min(step_outputs[j], gradient_norm) if step_outputs[j] > 0 else 0.0
        lagrangian.penalties[j] = (std + TINY) / gradient_norm**2
        sqp.margins[j] = violation + 1e-14 * gradient_norm / compute_max_std(cma)


@outlined
def _compute_merit(outputs: Array, sqp: SqpSolver, lagrangian: LagrangianState, penalty_factor: float) -> float:
    """Return the augmented Lagrangian f + sum(c (lambda + rho c / 2)), where c = max(g, -lambda / rho)."""
    merit = outputs[0]
    for j in range(1, len(outputs)):
        multiplier = sqp.multipliers[j]
        rho = penalty_factor * lagrangian.penalties[j]
        c = -multiplier / rho if outputs[j] < -multiplier / rho else outputs[j]
        merit += c * (multiplier + rho * c / 2)
    return merit if math.isfinite(merit) else math.inf


@inlined
def _blend_hessian(cma: CmaState, sqp: SqpSolver, weight: float) -> None:
    """Set C to A B^-1 A^T at constant determinant, where B = weight H + (1 - weight) I.

    H is the Hessian of the last SQP subproblem, scaled to a mean eigenvalue of 1. Its arrays are overwritten.
    """
    factor, blend = sqp.newton.factor, sqp.newton.hessian
    n = len(cma.mean)
    mean_eigenvalue = TINY
    for a in range(n):
        mean_eigenvalue += compute_dot(factor[a, : a + 1], factor[a, : a + 1]) / n
    for a in range(n):
        for b in range(a + 1):
            blend[a, b] = weight * compute_dot(factor[a, : b + 1], factor[b, : b + 1]) / mean_eigenvalue
    if cma.state.is_singular or not factor_cholesky(blend, 1 - weight, factor):
        return
    log_scale = 0.0  # log det(B) / n
    for a in range(n):
        log_scale += 2 * math.log(factor[a, a]) / n
        copy_array(cma.factor[a], blend[a])
        solve_lower(factor, blend[a])
    for a in range(n):
        for b in range(a + 1):
            cma.covariance[a, b] = math.exp(log_scale) * compute_dot(blend[a], blend[b])
