import numpy as np
import pytest
from helpers import search_box
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn.gaussian_process.kernels import Matern

import optbench
from optbench.algorithms.opt_ia_plus import OptIAPlus, projection
from optbench.algorithms.opt_ia_plus.matern import compute_matern_matrix
from optbench.compiled import numerics
from optbench.compiled.decorators import kernel

cholesky, argsort, kendall_tau = map(
    kernel, (numerics.factor_cholesky, numerics.sort_indices, numerics.compute_kendall_tau)
)
project_point = kernel(projection.project_point)


def compute_rastrigin(x):
    return np.sum((x - 1.3) ** 2 + 10 - 10 * np.cos(2 * np.pi * (x - 1.3)))


@given(st.integers(2, 60), st.integers(0, 99))
def test_cholesky_matches_numpy(n, seed):
    a = np.random.default_rng(seed).normal(size=(n, n))
    factor = np.zeros((n, n))
    assert cholesky(a @ a.T, 0.5, factor)
    assert np.allclose(factor, np.linalg.cholesky(a @ a.T + 0.5 * np.eye(n)))
    assert not cholesky(-a @ a.T, 0.0, factor)


@given(st.integers(2, 60), st.integers(0, 99))
def test_argsort_matches_numpy(n, seed):
    values = np.random.default_rng(seed).normal(size=n)
    order = np.arange(n)
    argsort(values, order)
    assert np.array_equal(order, np.argsort(values))


@given(st.integers(2, 60), st.integers(0, 99))
def test_kendall_tau_matches_scipy(n, seed):
    a, b = np.random.default_rng(seed).normal(size=(2, n))
    assert kendall_tau(a, b) == pytest.approx(stats.kendalltau(a, b).statistic)


def test_matern_kernel_matches_scikit_learn():
    a, b = np.random.default_rng(1).normal(size=(2, 20, 3))
    covariances, _ = compute_matern_matrix(a, b)
    assert np.allclose(covariances, Matern(nu=2.5)(a, b), rtol=1e-12, atol=0)


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12])
def test_rosenbrock_is_solved_at_any_scale(scale):
    units = np.array([1e-3, 1.0, 1e4])
    bounds = np.outer(units, [-2, 3]) + 7
    result = optbench.minimize(lambda x: scale * optimize.rosen((x - 7) / units), bounds, max_evaluations=500, seed=1)
    assert result.fun < 1e-9 * scale


def test_surrogate_reduces_evaluations_on_rotated_ellipsoid():
    transform = stats.ortho_group.rvs(5, random_state=1) * 10.0 ** np.arange(5)[:, None] ** 0.5

    def count_evaluations(algorithm):
        points, _, _ = search_box(algorithm, lambda x: np.sum((transform @ (x - 1)) ** 2), 4000, [-5] * 5, [5] * 5)
        return np.flatnonzero(np.sum(((points - 1) @ transform.T) ** 2, axis=1) < 1e-8)[0]

    assert 5 * count_evaluations(OptIAPlus()) < count_evaluations(OptIAPlus(surrogate_budget=0))


@pytest.mark.parametrize("dimension", [1, 8])
def test_separable_function_is_solved_globally(dimension):
    result = optbench.minimize(compute_rastrigin, [(-5, 5)] * dimension, max_evaluations=150 * dimension, seed=1)
    assert result.fun < 1e-8


@pytest.mark.parametrize(
    "function",
    [
        lambda x: 0.0,
        lambda x: np.floor(x[0]),
        lambda x: x[0] * x[1],
        lambda x: 1e307 * np.sin(9 * x.prod()),
        lambda x: 1e-320 * x.prod(),
    ],
    ids=["flat", "steps", "best in a corner", "huge", "subnormal"],
)
def test_degenerate_function_consumes_budget_within_bounds(function):
    points, controller, _ = search_box(OptIAPlus(), function, 3000, [-5] * 3, [5] * 3)
    assert len(points) == 3000
    assert (np.abs(points) <= 5).all()
    assert controller.best == min(map(function, points))


@pytest.mark.parametrize("seed", range(5))
def test_locally_separable_function_is_solved(seed):
    result = optbench.minimize(
        lambda x: np.abs(np.cumsum(x - 0.3)).max(), [(-1, 4)] * 5, max_evaluations=1000, seed=seed
    )
    assert result.fun < 1e-4


@pytest.mark.integration
@given(st.integers(1, 6), st.integers(1, 12), st.integers(0, 999))
def test_projection_satisfies_kkt_conditions(n, rows, seed):
    rng = np.random.default_rng(seed)
    system = projection.create_inequalities(rows, n)
    normals = rng.normal(size=(rows, n))
    metric = np.tril(rng.uniform(-1, 1, (n, n))) + 2 * np.eye(n)
    system.normals[:] = normals / np.linalg.norm(normals, axis=1)[:, None]
    system.bounds[:] = rng.normal(0.5, 1, rows)
    start = rng.normal(0, 3, n)
    projected = start.copy()
    is_feasible = optimize.linprog(np.zeros(n), system.normals, system.bounds, bounds=(None, None)).status == 0
    assert project_point(system, metric, projected) == is_feasible
    if is_feasible:
        slack = system.bounds - system.normals @ projected
        assert slack.min() > -1e-7
        assert system.multipliers.min() >= 0
        assert np.allclose(slack[system.multipliers > 0], 0, atol=1e-7)
        assert np.allclose(metric @ metric.T @ (start - projected), system.multipliers @ system.normals, atol=1e-6)


@pytest.mark.integration
@pytest.mark.parametrize(("n", "budget"), [(10, 400), (25, 10_000)])
def test_minimum_on_bounds_matches_lsq_linear(n, budget):
    rng = np.random.default_rng(n)
    matrix = rng.normal(size=(2 * n, n))
    centre = rng.normal(0, 2, n)
    exact = optimize.lsq_linear(matrix, matrix @ centre, (-1, 1), method="bvls")
    assert np.count_nonzero(exact.active_mask) >= n / 3
    result = optbench.minimize(
        lambda x: np.sum((matrix @ (x - centre)) ** 2) / 2, [(-1, 1)] * n, max_evaluations=budget, seed=1
    )
    assert result.fun == pytest.approx(exact.cost, abs=1e-7)


def test_clipped_points_are_rarely_reevaluated():
    points, _, _ = search_box(OptIAPlus(), lambda x: np.sum(x) + x[0] * x[1] / 9, 300, [0] * 4, [1] * 4)
    assert len(np.unique(points, axis=0)) > 0.97 * len(points)


@pytest.mark.integration
@pytest.mark.parametrize(("distort", "min_successes"), [(np.float32, 38), (np.sqrt, 15)], ids=["float32", "root"])
def test_approximately_separable_function_is_solved(distort, min_successes):
    def compute_value(x):
        return distort(compute_rastrigin(x))

    results = [optbench.minimize(compute_value, [(-5, 5)] * 6, seed=seed, target=1e-3) for seed in range(40)]
    assert sum(result.fun <= 1e-3 for result in results) >= min_successes


def test_defined_region_is_reached_as_fast_as_by_random_search():
    def compute_value(x):
        return np.sum(x**2) if x[0] > 0.8 and x[1] < 0.1 else np.inf

    results = [optbench.minimize(compute_value, [(0, 1)] * 4, seed=seed, target=9) for seed in range(20)]
    assert np.median([result.nfev for result in results]) < 100  # a fiftieth of the box is defined


@pytest.mark.integration
def test_constraint_with_poles_is_solved():
    loads = np.array([61, 37, 19, 7, 1])
    expected = np.sum(loads**0.25) ** (4 / 3)  # by Lagrange's method
    result = optbench.minimize(
        np.sum, [(0.01, 100)] * 5, max_evaluations=1500, seed=1, constraints=lambda x: [np.sum(loads / x**3) - 1]
    )
    assert result.success
    assert result.fun == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("opening", "budgets"), [(None, (160, 3000)), (None, (40, 150)), (True, (40, 400))])
def test_larger_budget_extends_same_point_sequence(opening, budgets):
    short, long = (search_box(OptIAPlus(opening=opening), optimize.rosen, n, [-2] * 3, [3] * 3)[0] for n in budgets)
    assert np.array_equal(short, long[: len(short)])
