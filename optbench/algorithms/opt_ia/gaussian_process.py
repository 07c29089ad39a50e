"""The paper's Gaussian process, with a fixed RBF kernel: scikit-learn fits it, and compiled code predicts from it.

The posterior variance is amplitude - |L^-1 k|^2, where L is the Cholesky factor of the kernel matrix.
"""

import math
from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array
from optbench.compiled.decorators import inlined, kernel, vectorised
from optbench.compiled.numerics import compute_dot, compute_exp2
from optbench.compiled.state import State

LANES = 4
"""The number of variances that are computed in one pass, since reading L^-1 from memory is most of the cost."""
_SIMD_BLOCK = 16  # rows are padded with zeros to a multiple of this length
_CACHE_LINE_BYTES = 64
_FLOAT_BYTES = 8


class FitState(State):
    count: int
    """Of training points."""


class Posterior(NamedTuple):
    """A fitted process, with inputs scaled so that its correlation is 2^-(squared distance)."""

    input_scale: float
    amplitude: float  # the prior variance
    alpha: float  # the noise variance, as in scikit-learn
    points: Array  # [axis, point], scaled
    weights: Array  # amplitude * K^-1 y
    inverse_factor: Array  # amplitude * L^-1
    correlations: Array  # [lane, point]: with the point last predicted in that lane
    fitted: FitState


class GaussianProcess:
    """Fits a scikit-learn regressor, and copies the result into `posterior`."""

    def __init__(self, dimension: int, capacity: int, length_scale: float, amplitude: float, alpha: float) -> None:
        from sklearn.gaussian_process import GaussianProcessRegressor, kernels  # takes a second to import

        prior = kernels.ConstantKernel(amplitude, "fixed") * kernels.RBF(length_scale, "fixed")
        capacity += -capacity % _SIMD_BLOCK
        self._regressor = GaussianProcessRegressor(prior, alpha=alpha, optimizer=None, copy_X_train=False)
        self._regressor.log_marginal_likelihood = lambda *_, **__: math.nan  # unused, and half the cost of a fit
        _order_farthest_first(np.zeros((1, dimension)))  # compiles it before the clock starts
        self.posterior = Posterior(
            input_scale=math.sqrt(math.log2(math.e) / 2) / length_scale,
            amplitude=amplitude,
            alpha=alpha,
            points=_allocate_aligned(dimension, capacity),
            weights=_allocate_aligned(capacity),
            inverse_factor=_allocate_aligned(capacity, capacity),
            correlations=_allocate_aligned(LANES, capacity),
            fitted=FitState.create(),
        )

    def fit_posterior(self, x: Array, y: Array) -> None:
        """Fit the process to the rows of `x` and the values `y`, and update `posterior` in place."""
        from scipy.linalg.lapack import dtrtri

        posterior = self.posterior
        count = len(y)
        order = _order_farthest_first(x)
        self._regressor.fit(x[order], y[order])
        posterior.points[:, :count] = posterior.input_scale * x[order].T
        posterior.weights[:count] = posterior.amplitude * self._regressor.alpha_
        posterior.inverse_factor[:count, :count] = posterior.amplitude * dtrtri(self._regressor.L_, lower=True)[0]
        posterior.fitted.count = count


@vectorised
def predict_mean(posterior: Posterior, x: Array, lane: int) -> float:
    """Return the posterior mean at `x`, and store its correlations in `lane`."""
    row = posterior.correlations[lane]
    count = posterior.fitted.count
    for i in range(count):
        row[i] = 0.0
    for axis in range(len(x)):
        coordinate = posterior.input_scale * x[axis]
        points = posterior.points[axis]
        for i in range(count):
            row[i] -= (coordinate - points[i]) ** 2
    for i in range(count):
        row[i] = compute_exp2(row[i])
    return compute_dot(posterior.weights[:count], row)


@inlined
def is_std_bound_below(posterior: Posterior, lane: int, threshold: float) -> bool:
    """Return whether the prior, or one training point alone, bounds the standard deviation in `lane` by `threshold`."""
    amplitude = posterior.amplitude
    row = posterior.correlations[lane, : posterior.fitted.count]
    excess = amplitude - threshold**2
    return excess < 0 or _is_any_above(row, math.sqrt(excess * (amplitude + posterior.alpha)) / amplitude)


@vectorised
def are_stds_below(posterior: Posterior, lane_count: int, threshold: float) -> tuple[bool, bool, bool, bool]:
    """Return, for the first `lane_count` lanes, whether the posterior standard deviation is below `threshold`.

    Each row of L^-1 can only lower a variance, so the loop stops once all are low enough. It is unrolled over two rows,
    p and q, and the four lanes. e0 to e3 are the lanes' variances minus threshold^2.
    """
    k = posterior.correlations
    e0 = posterior.amplitude - threshold**2
    e1 = e0 if lane_count > 1 else -1.0
    e2 = e0 if lane_count > 2 else -1.0
    e3 = e0 if lane_count > 3 else -1.0
    for i in range(0, posterior.fitted.count, 2):
        p, q = posterior.inverse_factor[i], posterior.inverse_factor[i + 1]
        p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = 0.0
        for j in range((i | (_SIMD_BLOCK - 1)) + 1):  # past the diagonal, to the end of the SIMD block
            k0, k1, k2, k3 = k[0, j], k[1, j], k[2, j], k[3, j]
            p0, p1, p2, p3 = p0 + p[j] * k0, p1 + p[j] * k1, p2 + p[j] * k2, p3 + p[j] * k3
            q0, q1, q2, q3 = q0 + q[j] * k0, q1 + q[j] * k1, q2 + q[j] * k2, q3 + q[j] * k3
        e0, e1, e2, e3 = e0 - p0**2 - q0**2, e1 - p1**2 - q1**2, e2 - p2**2 - q2**2, e3 - p3**2 - q3**2
        if max(e0, e1, e2, e3) < 0:
            break
    return e0 < 0, e1 < 0, e2 < 0, e3 < 0


@vectorised
def _is_any_above(values: Array, threshold: float) -> bool:
    count = 0
    for i in range(len(values)):
        count += values[i] > threshold
    return count > 0


def _allocate_aligned(*shape: int) -> Array:
    """Return an array of zeros that starts on a cache line, so that no SIMD load spans two."""
    size = math.prod(shape)
    buffer = np.zeros(size + _CACHE_LINE_BYTES // _FLOAT_BYTES)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // _FLOAT_BYTES
    return buffer[start : start + size].reshape(shape)


def _order_farthest_first(x: Array) -> Array:
    """Return a farthest-first traversal of the rows of `x`, in which the first points lower variances the most."""
    order = np.zeros(len(x), np.int64)
    _fill_farthest_first(x, np.full(len(x), math.inf), order)
    return order


@kernel
def _fill_farthest_first(x: Array, min_squared_distances: Array, order: Array) -> None:
    for k in range(1, len(x)):
        last = farthest = order[k - 1]
        min_squared_distances[last] = -1.0
        for i in range(len(x)):
            squared_distance = 0.0
            for axis in range(x.shape[1]):
                squared_distance += (x[i, axis] - x[last, axis]) ** 2
            min_squared_distances[i] = min(min_squared_distances[i], squared_distance)
            farthest = i if min_squared_distances[i] > min_squared_distances[farthest] else farthest
        order[k] = farthest
