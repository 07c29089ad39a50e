"""opt-ia-plus on noisy problems, judged by the true value at the returned design."""

import math

import numpy as np
import pytest

import optbench
from optbench.algorithms.opt_ia_plus.noisy_regression import NoisyRegression

BOUNDS = [(-5, 5)] * 3
OPTIMUM = np.array([1.5, -2.0, 0.5])


def compute_sphere(x):
    return np.square(x - OPTIMUM).sum()


def find_design(sample_value, bounds=BOUNDS, budget=120, **options):
    """Return the design that `minimize` finds for `sample_value(design, rng)`."""
    rng = np.random.default_rng(0)

    def evaluate_design(x=None, **design):
        return sample_value(design or x, rng)

    return optbench.minimize(evaluate_design, bounds, max_evaluations=budget, seed=1, noisy=True, **options).x


@pytest.mark.parametrize(
    "sample_value",
    [
        lambda x, rng: compute_sphere(x) + rng.standard_normal(),
        lambda x, rng: (3 + compute_sphere(x)) * rng.lognormal(0, 0.2),
        lambda x, rng: compute_sphere(x) + 0.5 * rng.standard_cauchy(),
        lambda x, rng: compute_sphere(x) + rng.standard_normal() if x[0] > -1 else math.nan,
    ],
    ids=["additive", "multiplicative", "heavy-tailed", "partly undefined"],
)
def test_error_is_well_below_the_noise(sample_value):
    assert compute_sphere(find_design(sample_value)) < 0.25


def test_design_satisfies_the_mean_of_a_noisy_constraint():
    rng = np.random.default_rng(2)

    x = find_design(
        lambda x, rng: compute_sphere(x) + 0.3 * rng.standard_normal(),
        constraints=lambda x: x[0] + 0.3 * rng.standard_normal(),
    )

    assert -0.6 < x[0] <= 0


def test_choice_with_the_lowest_mean_beats_one_with_the_lowest_samples():
    distributions = {"steady": (0, 0.3), "erratic": (1.5, 1.5), "poor": (2, 0.3)}

    design = find_design(
        lambda design, rng: rng.normal(*distributions[design["policy"]]) + (design["size"] - 7) ** 2,
        {"policy": {"choice": list(distributions)}, "size": {"integer": [0, 20]}},
    )

    assert design == {"policy": "steady", "size": 7}


@pytest.mark.parametrize("budget", [1, 2, 5, 20])
def test_constant_function_uses_a_tiny_budget(budget):
    assert optbench.minimize(lambda x: 1.0, BOUNDS, max_evaluations=budget, seed=1, noisy=True).nfev == budget


@pytest.mark.integration
def test_fit_count_is_bounded_at_a_large_budget(monkeypatch):
    row_counts = []
    fit_means = NoisyRegression.fit_means

    def record_fit(self, x, means, counts):
        row_counts.append(len(x))
        fit_means(self, x, means, counts)

    monkeypatch.setattr(NoisyRegression, "fit_means", record_fit)

    x = find_design(lambda x, rng: compute_sphere(x) + rng.standard_normal(), budget=1500)

    assert len(row_counts) < 200
    assert compute_sphere(x) < 0.05


def test_regression_ignores_an_outlier():
    x = np.linspace(-1, 1, 41)[:, None]
    values = np.square(x[:, 0]) + np.random.default_rng(0).normal(0, 0.05, len(x))
    values[35] = -1.5
    regression = NoisyRegression(1, is_constraint=False)

    for _ in range(20):
        regression.fit_means(x, values, np.ones(len(x)))

    assert abs(x[regression.predict_upper_bound(x, kappa=0, sample_count=math.inf).argmin(), 0]) < 0.2


def test_batches_of_a_search_reach_an_error_below_the_noise():
    rng = np.random.default_rng(0)
    search = optbench.Search(BOUNDS, max_evaluations=160, seed=1, noisy=True)

    for _ in range(20):
        for x in [search.ask() for _ in range(8)]:
            search.tell(x, compute_sphere(x) + rng.standard_normal())

    assert compute_sphere(search.result.x) < 0.5
