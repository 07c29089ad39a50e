import numpy as np
import pytest
from helpers import compute_sphere, search_box
from hypothesis import given
from hypothesis import strategies as st
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from optbench.algorithms.opt_ia import OptIA, gaussian_process, loop
from optbench.algorithms.opt_ia.evaluators import Cells
from optbench.algorithms.opt_ia.gaussian_process import LANES, GaussianProcess
from optbench.algorithms.opt_ia.loop import OptIaParameters
from optbench.compiled.decorators import kernel
from optbench.compiled.rng import create_rng

predict_mean = kernel(gaussian_process.predict_mean)
are_stds_below = kernel(gaussian_process.are_stds_below)
is_std_bound_below = kernel(gaussian_process.is_std_bound_below)
select_survivors = kernel(loop.select_survivors)


@pytest.mark.integration
@pytest.mark.parametrize(("dimension", "length", "amplitude"), [(2, 1.0, 1.0), (3, 1.0, 1.0), (10, 4.0, 2.5)])
def test_posterior_matches_scikit_learn(dimension, length, amplitude):
    rng = np.random.default_rng(dimension)
    x = rng.uniform(-5, 5, (500, dimension))
    probes = rng.uniform(-6, 6, (200, dimension))
    y = np.array([compute_sphere(row) for row in x])
    reference = GaussianProcessRegressor(amplitude * RBF(length), optimizer=None).fit(x, y)
    process = GaussianProcess(dimension, 600, length, amplitude, 1e-10)
    process.fit_posterior(x, y)
    tolerance = 1e-12 * np.abs(reference.alpha_).sum()  # the weights are huge, and cancel
    for index, (mean, std) in enumerate(zip(*reference.predict(probes, return_std=True), strict=True)):
        lane = index % LANES
        assert predict_mean(process.posterior, probes[index], lane) == pytest.approx(mean, abs=tolerance)
        assert are_stds_below(process.posterior, lane + 1, std + 1e-4)[lane]
        if std > 1e-4:
            assert not are_stds_below(process.posterior, lane + 1, std - 1e-4)[lane]
            assert not is_std_bound_below(process.posterior, lane, std - 1e-4)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 5)), min_size=12, max_size=12), st.booleans())
def test_selection_retains_best_cells_within_max_age(population, reset_age):
    values = np.array(population, float)[:, 0].copy()
    ages = np.array(population)[:, 1].copy()
    alive = [i for i in range(12) if ages[i] + 1 <= 2 or (reset_age and i == values.argmin())]
    cells = Cells(np.zeros((12, 1)), values, ages, np.arange(12))
    parameters = OptIaParameters(mu=4, dup=2, max_age=2, death_rate=1.0, reset_age=reset_age)
    survivor_count = select_survivors(cells, parameters, create_rng(1))
    assert cells.order[:survivor_count].tolist() == sorted(alive, key=values.__getitem__)[:4]
    assert sorted(cells.order) == list(range(12))


def test_sobol_population_has_one_cell_per_stratum():
    points, _, _ = search_box(OptIA(init="sobol", population=16), compute_sphere, 16, lower=(0, 0), upper=(4, 4))
    assert len({tuple(point) for point in points.astype(int)}) == 16


@pytest.mark.integration
@pytest.mark.parametrize("dimension", [2, 3, 40])
def test_search_variant_samples_unexplored_regions(dimension):
    def measure_min_density(algorithm):
        points, _, _ = search_box(
            algorithm, lambda x: max(compute_sphere(x[:2]), 0.1), 40_000, [-5] * dimension, [5] * dimension
        )
        counts = np.histogram2d(*points[:, :2].T, bins=5, range=[[-5, 5]] * 2)[0]
        return counts.min() / counts.mean()

    assert measure_min_density(OptIA()) < 0.3
    assert measure_min_density(OptIA(search=True)) > 0.6


def test_surrogate_improves_true_best_value_at_equal_budget():
    def measure_median_best(algorithm):
        runs = [search_box(algorithm, compute_sphere, 200, seed=seed) for seed in range(5)]
        assert all(controller.best == compute_sphere(best) for _, controller, best in runs)
        return np.median([controller.best for _, controller, _ in runs])

    with_surrogate = OptIA(init="sobol", surrogate=True, last_generation=2000)
    assert measure_median_best(with_surrogate) < measure_median_best(OptIA()) / 10
