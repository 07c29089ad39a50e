"""The surrogate of a lineage: a Gaussian process on the nearest archived points, in whitened coordinates (`cma.py`).

The kernel is k(u, v) = Matern52(_MATERN_RATE |u - v|) + (1 + u.v)^2, where u = z / radius: a long length scale plus a
quadratic. No hyperparameter is fitted; only the output warping is selected, by leave-one-out cross-validation. The
posterior mean is k(u)^T alpha with alpha = K^-1 y, and the Cholesky factor of K grows by one row per training point.

A lineage is one run of CMA-ES, and a clone is one of its samples.
"""

import math
from typing import NamedTuple

import numpy as np

from optbench.algorithms.opt_ia_plus.archive import EvaluationArchive
from optbench.algorithms.opt_ia_plus.cma import CmaState, whiten_point
from optbench.algorithms.opt_ia_plus.matern import compute_decay, compute_matern
from optbench.compiled.arrays import Array
from optbench.compiled.decorators import inlined, outlined, vectorised
from optbench.compiled.numerics import (
    compute_dot,
    compute_kendall_tau,
    extend_cholesky,
    solve_lower,
    solve_upper,
    sort_indices,
)
from optbench.compiled.pointers import by_reference
from optbench.compiled.state import State
from optbench.operators.selection import find_extremes

_MATERN_RATE = 0.5
_NUGGET = 1e-13  # added to each diagonal element of K, as a fraction of that element
_MAX_TRAINING_DISTANCE = 6.0  # in multiples of sqrt(n), the typical norm of a whitened clone
_VALIDATION_SIZE = 15  # the last training points, which are the nearest and the newest
_SCALE_SAMPLE_SIZE = 20  # the last training points, from which `value_scale` is computed
_EXTRA_CAPACITY = 48  # for the evaluations of the current generation
_IDENTITY, _SQUARE_ROOT, _LOGARITHM = range(3)  # output warpings


class LocalModelScalars(State):
    count: int
    """The number of training points."""
    radius: float
    """The largest norm of a whitened point selected from the archive, and at least sqrt(n)."""
    warping: int
    min_value: float
    max_value: float
    value_scale: float
    """The divisor of `value - min_value` before warping."""
    loo_tau: float
    """Kendall's tau between the validation points' targets and their leave-one-out predictions."""


@by_reference
class LocalModel(NamedTuple):
    """The training set, the factorisation of its kernel matrix K, and scratch arrays."""

    training_size: int  # the maximum number of points selected from the archive
    points: Array  # [axis, point]: u, farthest first, with norms of up to about 1
    values: Array
    targets: Array  # y: the warped values
    factor: Array  # the Cholesky factor of K
    alpha: Array
    slots: Array  # the index of each training point in the archive's ring buffers
    row: Array  # scratch, for each training point: the kernel with the last query point
    r: Array  # scratch, for each training point: the argument of the Matern term
    inner: Array  # scratch, for each training point: 1 + u.v
    scratch: Array
    z: Array  # scratch: a whitened point
    archive_z: Array  # scratch, for each slot of the archive: its whitened point
    squared_distances: Array  # scratch, for each slot of the archive: the squared norm of `archive_z`
    order: Array  # scratch: slots, nearest first
    state: LocalModelScalars


def compute_training_size(n: int) -> int:
    """Return about three times the number of coefficients of a quadratic, capped because a fit takes cubic time."""
    return min(3 * (n + 1) * (n + 2) // 2 + 6, 160)


def create_local_model(n: int, training_size: int, archive_capacity: int) -> LocalModel:
    capacity = training_size + _EXTRA_CAPACITY
    row, r, inner, scratch = np.zeros((4, capacity))
    return LocalModel(
        training_size=training_size,
        points=np.zeros((n, capacity)),
        values=np.zeros(capacity),
        targets=np.zeros(capacity),
        factor=np.zeros((capacity, capacity)),
        alpha=np.zeros(capacity),
        slots=np.zeros(capacity, np.int64),
        row=row,
        r=r,
        inner=inner,
        scratch=scratch,
        z=np.zeros(n),
        archive_z=np.zeros((archive_capacity, n)),
        squared_distances=np.zeros(archive_capacity),
        order=np.arange(archive_capacity),
        state=LocalModelScalars.create(),
    )


@outlined
def select_training_set(model: LocalModel, archive: EvaluationArchive, cma: CmaState) -> None:
    """Replace the training set by the archived points that are nearest to the mean, in Mahalanobis distance."""
    n = len(model.z)
    squared_distances = model.squared_distances
    order = model.order[: min(archive.state.evaluations, len(archive.values))]
    for slot in range(len(order)):
        whiten_point(cma, archive.points[slot], model.archive_z[slot])
        squared_distances[slot] = compute_dot(model.archive_z[slot], model.archive_z[slot])
    sort_indices(squared_distances, order)
    count = min(model.training_size, len(order))
    while count > n + 2 and squared_distances[order[count - 1]] > _MAX_TRAINING_DISTANCE**2 * n:
        count -= 1
    model.state.count = 0
    model.state.radius = math.sqrt(max(squared_distances[order[count - 1]], n))
    for rank in range(count - 1, -1, -1):
        _append_point(model, model.archive_z[order[rank]], archive, order[rank])


@outlined
def add_training_point(model: LocalModel, cma: CmaState, archive: EvaluationArchive, slot: int) -> None:
    """Add the archived point in `slot`. `update_posterior` must be called before the next prediction."""
    whiten_point(cma, archive.points[slot], model.z)
    _append_point(model, model.z, archive, slot)


@outlined
def fit_model(model: LocalModel) -> None:
    """Compute the posterior, with the warping that has the highest `loo_tau`."""
    state = model.state
    best_tau = -2.0
    best_warping = 0
    for warping in range(_LOGARITHM + 1):
        state.warping = warping
        update_posterior(model)
        if state.loo_tau > best_tau:
            best_tau = state.loo_tau
            best_warping = warping
    if best_warping != state.warping:
        state.warping = best_warping
        update_posterior(model)


@outlined
def update_posterior(model: LocalModel) -> None:
    """Compute `alpha` and `loo_tau` for the current training set and warping."""
    count = model.state.count
    _update_value_scale(model)
    for i in range(count):
        model.alpha[i] = model.targets[i] = warp_value(model, model.values[i])
    solve_cholesky(model.factor, model.alpha[:count])

    # The leave-one-out prediction is y_i - alpha_i / (K^-1)_ii (Rasmussen and Williams 2006, equation 5.12).
    first = max(0, count - _VALIDATION_SIZE)
    loo_predictions = model.row[first:count]
    column = model.scratch  # column i of the factor's inverse, whose squared norm is (K^-1)_ii
    for i in range(first, count):
        column[i] = 1 / model.factor[i, i]
        for j in range(i + 1, count):
            column[j] = -compute_dot(model.factor[j, i:j], column[i:j]) / model.factor[j, j]
        loo_predictions[i - first] = model.targets[i] - model.alpha[i] / compute_dot(column[i:count], column[i:count])
    model.state.loo_tau = compute_kendall_tau(loo_predictions, model.targets[first:count])


@outlined
def predict_point(model: LocalModel, cma: CmaState, point: Array) -> float:
    """Return the posterior mean, a warped value, at a `point` of the unit cube."""
    whiten_point(cma, point, model.z)
    return predict_whitened(model, model.z)


@outlined
def predict_whitened(model: LocalModel, z: Array) -> float:
    """Return the posterior mean, a warped value, at the whitened point `z`."""
    row = model.row[: model.state.count]
    compute_kernel_row(model, z, row)
    return compute_dot(row, model.alpha)


@inlined
def solve_cholesky(factor: Array, x: Array) -> None:
    """Replace `x` by (L L^T)^-1 x, where L is `factor`."""
    solve_lower(factor, x)
    solve_upper(factor, x)


@inlined
def warp_value(model: LocalModel, value: float) -> float:
    """Return the target for `value`, which is invariant to the objective's scale. Infinity counts as the worst."""
    state = model.state
    excess = (min(value, state.max_value) - state.min_value) / state.value_scale
    if state.warping == _IDENTITY:
        return excess
    return math.sqrt(excess + 0.01) if state.warping == _SQUARE_ROOT else math.log(excess + 0.3)


@inlined
def _update_value_scale(model: LocalModel) -> None:
    """Set the value range, and `value_scale` to the geometric mean of the last values' excess over the minimum."""
    state = model.state
    values = model.values[: state.count]
    state.min_value, state.max_value = find_extremes(values, range(len(values)))
    if state.min_value == math.inf:
        state.min_value = state.max_value = 0.0
    log_sum = 0.0
    count = 0
    for value in values[max(0, len(values) - _SCALE_SAMPLE_SIZE) :]:
        if state.min_value < value < math.inf:
            log_sum += math.log(value - state.min_value)
            count += 1
    state.value_scale = math.exp(log_sum / count) if count else 1.0


@outlined
def _append_point(model: LocalModel, z: Array, archive: EvaluationArchive, slot: int) -> None:
    """Extend the training set and the factor, unless the point is a duplicate, does not fit or makes K singular."""
    count = model.state.count
    for i in range(count):
        if model.slots[i] == slot and model.values[i] == archive.values[slot]:
            return
    if count < len(model.values):
        for axis in range(len(z)):
            model.points[axis, count] = z[axis] / model.state.radius
        compute_kernel_row(model, z, model.factor[count, : count + 1])
        model.factor[count, count] *= 1 + _NUGGET
        model.values[count] = archive.values[slot]
        model.slots[count] = slot
        if extend_cholesky(model.factor, count):
            model.state.count += 1


@vectorised
def compute_kernel_row(model: LocalModel, z: Array, row: Array) -> None:
    """Fill `row` with the kernel between `z` and the first training points. Also fill `model.r` and `model.inner`."""
    r, inner = model.r, model.inner
    for i in range(len(row)):
        r[i] = 0.0
        inner[i] = 1.0
    for axis in range(len(z)):
        coordinate = z[axis] / model.state.radius
        points = model.points[axis]
        for i in range(len(row)):
            r[i] += (coordinate - points[i]) ** 2
            inner[i] += coordinate * points[i]
    for i in range(len(row)):
        r[i] = _MATERN_RATE * math.sqrt(r[i])
    for i in range(len(row)):
        row[i] = compute_matern(r[i], compute_decay(r[i])) + inner[i] ** 2


@vectorised
def compute_derivatives(model: LocalModel, alpha: Array, z: Array, gradient: Array, hessian: Array) -> None:
    """Fill `gradient` and the lower triangle of `hessian`, which may be empty, for the function k(z)^T `alpha`.

    `z` must be the argument of the last call of `compute_kernel_row`.
    """
    count = model.state.count
    radius = model.state.radius
    r, inner = model.r, model.inner
    # With d = u - v, a Matern term has the gradient first * d and the Hessian first * I + second * d d^T.
    first, second = model.row, model.scratch
    diagonal = 0.0
    for i in range(count):
        decay = alpha[i] * _MATERN_RATE**2 / 3 * compute_decay(r[i])
        first[i], second[i] = -(1 + r[i]) * decay, _MATERN_RATE**2 * decay
        diagonal += first[i]
    for a in range(len(z)):
        u_a = z[a] / radius
        v_a = model.points[a]
        total = 0.0
        for i in range(count):
            total += first[i] * (u_a - v_a[i]) + 2 * alpha[i] * inner[i] * v_a[i]
        gradient[a] = total / radius
        for b in range(min(a + 1, len(hessian))):
            u_b = z[b] / radius
            v_b = model.points[b]
            total = diagonal if a == b else 0.0
            for i in range(count):
                total += second[i] * (u_a - v_a[i]) * (u_b - v_b[i]) + 2 * alpha[i] * v_a[i] * v_b[i]
            hessian[a, b] = total / radius**2
