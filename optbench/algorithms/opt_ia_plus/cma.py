"""Adaptive hypermutation: the sampling and the updates of active CMA-ES.

Symbols and equation numbers are those of Hansen, The CMA Evolution Strategy: A Tutorial (2016). Departures:

- Clones are sampled in mirrored pairs, and a Cholesky factor A replaces the eigendecomposition B D.
- The denominator of c_sigma is n + mu_eff + 3, and c_mu has an extra 1/4, as in pycma. c_mu is at most 0.9 - c_1.
- A selected step that is improbably long is shortened, as in Hansen, Injecting External Solutions into CMA-ES (2011).
- C is not compensated when h_sigma is 0, sigma grows by at most a factor of e per generation, and no standard deviation
  exceeds half the cube.
- A clone outside the cube is evaluated on its surface. The mean may lie `bound_slack` standard deviations outside, so
  that most samples lie on an active bound.
- On an integer axis, the standard deviation has a lower bound, so that neighbouring integers are still sampled.

Whitened coordinates are z = A^-1 (x - mean) / sigma, in which the clones are standard normal.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import inlined, outlined
from optbench.compiled.numerics import compute_dot, factor_cholesky, solve_lower, sort_indices
from optbench.compiled.pointers import by_reference
from optbench.compiled.state import State

INITIAL_SIGMA = 0.2
"""The step size of a search that knows nothing of the objective."""
# Root mean squares of a point's whitened coordinates
_MIN_MOVE_DISTANCE = 1.5
_MAX_MOVE_DISTANCE = 10.0


class CmaParameters(NamedTuple):
    """The strategy parameters of the tutorial's table 1."""

    weights: Array
    mu_eff: float
    c_sigma: float
    d_sigma: float
    c_c: float
    c_1: float
    c_mu: float


class CmaScalars(State):
    sigma: float
    generation: int
    bound_slack: float
    """Standard deviations by which the mean may leave the cube. If it is 0, samples are clipped too."""
    is_singular: bool
    """Whether the Cholesky factorisation of C has failed."""


@by_reference
class CmaState(NamedTuple):
    """The search distribution of one lineage, and its current clones."""

    parameters: CmaParameters
    mean: Array
    covariance: Array  # the lower triangle of C
    factor: Array  # A, with A A^T = C
    p_sigma: Array
    p_c: Array
    min_std: Array  # for each axis
    clones: Array
    values: Array  # by which the clones are ranked: true or predicted
    order: Array  # clone indexes, best first
    z: Array  # scratch: a whitened step
    y: Array  # scratch: A z
    z_w: Array  # scratch: the weighted mean of z
    y_w: Array  # scratch: the weighted mean of y
    state: CmaScalars


def create_cma_state(
    mean: Array, sigma: float, clone_count: int, min_std: Array, covariance: Array | None = None
) -> CmaState:
    n = len(mean)
    p_sigma, p_c, z, y, z_w, y_w = np.zeros((6, n))
    return CmaState(
        parameters=_compute_parameters(n, clone_count),
        mean=mean.copy(),
        covariance=np.eye(n) if covariance is None else np.tril(covariance),
        factor=np.eye(n) if covariance is None else np.linalg.cholesky(covariance),
        p_sigma=p_sigma,
        p_c=p_c,
        min_std=min_std,
        clones=np.zeros((clone_count, n)),
        values=np.zeros(clone_count),
        order=np.arange(clone_count),
        z=z,
        y=y,
        z_w=z_w,
        y_w=y_w,
        state=CmaScalars.create(sigma=sigma),
    )


@functools.cache
def _compute_parameters(n: int, clone_count: int) -> CmaParameters:
    raw_weights = math.log((clone_count + 1) / 2) - np.log(np.arange(1, clone_count + 1))  # (49)
    positive = raw_weights[raw_weights > 0]
    negative = raw_weights[raw_weights <= 0]
    mu_eff = float(positive.sum() ** 2 / (positive**2).sum())
    mu_eff_minus = float(negative.sum() ** 2 / (negative**2).sum())
    c_sigma = (mu_eff + 2) / (n + mu_eff + 3)  # (55)
    d_sigma = 1 + 2 * max(0, math.sqrt((mu_eff - 1) / (n + 1)) - 1) + c_sigma
    c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)  # (56)
    c_1 = 2 / ((n + 1.3) ** 2 + mu_eff)  # (57)
    c_mu = min(0.9 - c_1, 2 * (0.25 + mu_eff - 2 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff))  # (58)
    alpha_mu = 1 + c_1 / c_mu  # (50)
    alpha_mu_eff = 1 + 2 * mu_eff_minus / (mu_eff + 2)  # (51)
    alpha_posdef = (1 - c_1 - c_mu) / (n * c_mu)  # (52)
    alpha = min(alpha_mu, alpha_mu_eff, alpha_posdef)
    weights = np.r_[positive / positive.sum(), -alpha * negative / negative.sum()]  # (53)
    return CmaParameters(weights, mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu)


@outlined
def sample_clones(cma: CmaState, rng: Rng) -> None:
    """Sample `cma.clones` in mirrored pairs: (38) to (40)."""
    z = cma.z
    for k in range(len(cma.clones)):
        for i in range(len(z)):
            z[i] = -z[i] if k % 2 else rng.standard_normal()
        unwhiten_point(cma, z, cma.clones[k])


@outlined
def update_distribution(cma: CmaState) -> None:
    """Update the mean, the evolution paths, C and sigma from the ranking of `cma.values`."""
    weights, mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu = cma.parameters
    mean, covariance, state = cma.mean, cma.covariance, cma.state
    p_sigma, p_c = cma.p_sigma, cma.p_c
    z, y, z_w, y_w = cma.z, cma.y, cma.z_w, cma.y_w
    n = len(mean)
    sort_indices(cma.values, cma.order)

    # Recombination (41), and the rank-mu update in (47)
    decay = 1 - c_1
    for weight in weights:
        decay -= c_mu * weight
    for i in range(n):
        z_w[i] = y_w[i] = 0.0
        for j in range(i + 1):
            covariance[i, j] *= decay
    for rank, weight in enumerate(weights):
        clone = cma.clones[cma.order[rank]]
        whiten_point(cma, clone, z)
        z_norm = math.sqrt(compute_dot(z, z)) + 1e-100
        max_norm = math.sqrt(n) + 2 * n / (n + 2)
        scale = min(1.0, max_norm / z_norm) if weight > 0 else math.sqrt(n) / z_norm  # (46)
        for i in range(n):
            y[i] = scale * (clone[i] - mean[i]) / state.sigma
            y_w[i] += max(weight, 0.0) * y[i]
            z_w[i] += max(weight, 0.0) * scale * z[i]
        _add_outer_product(covariance, c_mu * weight, y)

    # The mean, the evolution paths, the rank-one update in (47), and the step size
    state.generation += 1
    for i in range(n):
        mean[i] += state.sigma * y_w[i]  # (42)
        p_sigma[i] += math.sqrt(c_sigma * (2 - c_sigma) * mu_eff) * z_w[i] - c_sigma * p_sigma[i]  # (43)
    path_ratio = math.sqrt(compute_dot(p_sigma, p_sigma) / n) / (
        1 - 1 / (4 * n) + 1 / (21 * n * n)
    )  # |p_sigma| / E|N(0, I)|
    max_path_ratio = (1.4 + 2 / (n + 1)) * math.sqrt(1 - (1 - c_sigma) ** (2.0 * state.generation))
    h_sigma = 1.0 if path_ratio < max_path_ratio else 0.0
    for i in range(n):
        p_c[i] += h_sigma * math.sqrt(c_c * (2 - c_c) * mu_eff) * y_w[i] - c_c * p_c[i]  # (45)
    _add_outer_product(covariance, c_1, p_c)
    state.sigma *= math.exp(min(1.0, c_sigma / d_sigma * (path_ratio - 1)))  # (44)
    clamp_and_factorize(cma)


@outlined
def clamp_and_factorize(cma: CmaState) -> None:
    """Clamp sigma, the variances and the mean to their bounds, and recompute the Cholesky factor."""
    covariance, state = cma.covariance, cma.state
    state.sigma /= max(1.0, 2 * compute_max_std(cma))
    for i in range(len(cma.mean)):
        covariance[i, i] = max(covariance[i, i], (cma.min_std[i] / state.sigma) ** 2)
        slack = state.bound_slack * state.sigma * math.sqrt(covariance[i, i])
        cma.mean[i] = min(max(cma.mean[i], -slack), 1 + slack)
    state.is_singular = not factor_cholesky(covariance, 0.0, cma.factor)


def move_mean(cma: CmaState, point: Array) -> bool:
    """Move the mean to `point` if that is an improbable sample, and return whether it is. Sigma grows if it is far."""
    z = np.linalg.solve(np.tril(cma.factor), (point - cma.mean) / cma.state.sigma)
    distance = math.sqrt(z @ z / len(z))  # about 1 for a sample
    if distance > _MIN_MOVE_DISTANCE:
        cma.mean[:] = point
        max_factor = max(1.0, INITIAL_SIGMA / compute_max_std(cma))
        cma.state.sigma *= min(max(1.0, distance / _MAX_MOVE_DISTANCE), max_factor)
    return distance > _MIN_MOVE_DISTANCE


@inlined
def whiten_point(cma: CmaState, point: Array, z: Array) -> None:
    """Set `z` to A^-1 (point - mean) / sigma."""
    for i in range(len(z)):
        z[i] = (point[i] - cma.mean[i]) / cma.state.sigma
    solve_lower(cma.factor, z)


@inlined
def unwhiten_point(cma: CmaState, z: Array, point: Array) -> None:
    """Set `point` to mean + sigma A z, clipped to the unit cube if `bound_slack` is 0."""
    for i in range(len(z)):
        point[i] = cma.mean[i] + cma.state.sigma * compute_dot(cma.factor[i, : i + 1], z)
        if not cma.state.bound_slack:
            point[i] = min(max(point[i], 0.0), 1.0)


@inlined
def compute_max_std(cma: CmaState) -> float:
    """Return the largest standard deviation along an axis."""
    variance = 0.0
    for i in range(len(cma.mean)):
        variance = max(variance, cma.covariance[i, i])
    return cma.state.sigma * math.sqrt(variance)


@inlined
def _add_outer_product(matrix: Array, coefficient: float, y: Array) -> None:
    """Add coefficient * y y^T to the lower triangle of `matrix`."""
    for i in range(len(y)):
        row = matrix[i]
        scaled = coefficient * y[i]
        for j in range(i + 1):
            row[j] += scaled * y[j]
