import math

import numpy as np
import pytest
from helpers import compute_sphere, search_box
from scipy import stats
from scipy.spatial.distance import cdist, pdist

import optbench
from optbench.adapters.bayesian import Tpe
from optbench.algorithms.opt_ia_plus import OptIAPlus
from optbench.algorithms.opt_ia_plus.external_rows import Rows, estimate_distribution
from optbench.core.controller import TrialController
from optbench.core.history import Evaluations, History
from optbench.core.search import run_search
from optbench.spaces.box.space import create_box
from optbench.spaces.box.variables import create_variables
from optbench.spaces.objective import PythonObjective


def evaluate_points(points, function=compute_sphere):
    return Evaluations(points, np.array([function(x) for x in points], float), np.empty((len(points), 0)))


def sample_points(count, n=3, seed=0):
    return np.random.default_rng(seed).uniform(-5, 5, (count, n))


def create_history(points, function=compute_sphere, pending_points=None, is_single_batch=False):
    pending_points = points[:0] if pending_points is None else pending_points
    return History(evaluate_points(points, function), pending_points, is_single_batch)


def resume_search(algorithm, history, limit, function=compute_sphere, workers=1):
    """Return the points that `algorithm` evaluates in [-5, 5] after the history's best one."""
    points = []

    def record_point(x):
        points.append(x)
        return function(x)

    known_points, values, _ = history.evaluations
    n = known_points.shape[1]
    x0 = known_points[np.nanargmin(values)].copy() if np.isfinite(values).any() else None
    controller = TrialController(limit + (x0 is not None))
    objective = PythonObjective(record_point, n)
    objective.compiled.state.workers = workers
    variables = create_variables(np.full(n, -5.0), np.full(n, 5.0), x0=x0)
    box = create_box(controller.counter, variables, objective.compiled)
    run_search(algorithm, box, controller, 1, x0=x0, history=history)
    return np.array(points[x0 is not None :])


def propose_batch(points, workers, function=compute_sphere, pending_points=None):
    history = create_history(points, function, pending_points, is_single_batch=True)
    return resume_search(OptIAPlus(), history, 1000, function, workers)


def get_best_value(points, function=compute_sphere):
    return min(map(function, points))


@pytest.mark.parametrize("limit", [40, 400])
def test_resume_with_empty_history_equals_run(limit):
    expected_points, _, _ = search_box(OptIAPlus(), compute_sphere, limit)
    assert np.array_equal(resume_search(OptIAPlus(), create_history(sample_points(0, 2)), limit), expected_points)


@pytest.mark.parametrize("opening", [False, True])
@pytest.mark.parametrize("row_count", [50, 100_000])
def test_rows_train_the_model(opening, row_count):
    points = sample_points(row_count)
    values = np.square(points - 1).sum(axis=1)
    history = History(Evaluations(points, values, np.empty((row_count, 0))), points[:0])
    assert get_best_value(resume_search(OptIAPlus(opening=opening), history, 6)) < values.min() / 10


def test_step_size_follows_converged_rows():
    points = 1 + 1e-6 * sample_points(60)
    assert np.abs(resume_search(OptIAPlus(), create_history(points), 5) - 1).max() < 1e-4


def test_covariance_follows_the_best_rows():
    rotation = stats.ortho_group.rvs(3, random_state=1)
    offsets = np.random.default_rng(1).normal(size=(200, 3))
    values = np.square(offsets).sum(axis=1)
    _, covariance = estimate_distribution(Rows(0.5 + offsets * [1e-2, 1e-4, 1e-4] @ rotation, values, values[:, None]))
    assert abs(np.linalg.eigh(covariance).eigenvectors[:, -1] @ rotation[0]) > 0.99


def test_variable_that_is_constant_in_the_rows_is_optimised():
    points = sample_points(100)
    points[:, 0] = -2
    assert get_best_value(resume_search(OptIAPlus(opening=False), create_history(points), 100)) < 1e-6


@pytest.mark.parametrize("is_single_batch", [False, True])
@pytest.mark.parametrize("row_count", [1, 4, 30])
@pytest.mark.parametrize(
    "function",
    [lambda x: math.nan, lambda x: 1.0, lambda x: math.nan if x[0] > 0 else x[1], lambda x: 3e307 * x[0]],
    ids=["undefined", "constant", "partly undefined", "huge"],
)
def test_degenerate_rows_give_points_inside_the_box(function, row_count, is_single_batch):
    history = create_history(sample_points(row_count), function, is_single_batch=is_single_batch)
    points = resume_search(OptIAPlus(), history, 8, function, workers=8)
    assert (np.abs(points) <= 5).all(axis=1).sum() == 8


@pytest.mark.parametrize("algorithm", [OptIAPlus(opening=False, gene_search=False), OptIAPlus(opening=True)])
def test_search_moves_to_a_better_row_that_arrives(algorithm):
    history = create_history(sample_points(0))
    call_count = 0

    def compute_two_basins(x):
        return min(np.square(x - 1).sum() + x[0] * x[1] / 10, 30 * np.square(x + 4).sum() - 10)

    def evaluate_and_notify(x):
        nonlocal call_count
        call_count += 1
        if call_count == 15:
            history.listeners[0](evaluate_points(np.full((1, 3), -4.1), compute_two_basins))
        return compute_two_basins(x)

    points = resume_search(algorithm, history, 60, evaluate_and_notify)
    assert get_best_value(points, compute_two_basins) < -9.9


@pytest.mark.parametrize(("row_count", "n"), [(0, 3), (2, 3), (50, 3), (50, 40)])
@pytest.mark.parametrize("workers", [2, 100])
def test_single_batch_has_a_new_point_for_each_worker(row_count, n, workers):
    known_points = sample_points(row_count + 5, n)
    batch = propose_batch(known_points[5:], workers, pending_points=known_points[:5])
    assert len(np.unique(np.concatenate([known_points, batch]), axis=0)) == len(known_points) + workers


def test_single_batch_improves_on_the_rows():
    points = sample_points(50)
    assert get_best_value(propose_batch(points, 4)) < get_best_value(points) / 5


def test_single_batch_avoids_pending_points():
    first_batch = propose_batch(sample_points(20), 4)
    assert cdist(propose_batch(sample_points(20), 4, pending_points=first_batch), first_batch).min() > 0.01


def test_single_batch_without_rows_is_more_even_than_random_points():
    random_distances = [pdist(sample_points(24, seed=seed)).min() for seed in range(20)]
    assert pdist(propose_batch(sample_points(0), 24)).min() > np.quantile(random_distances, 0.9)


@pytest.mark.integration
def test_batches_of_a_search_train_on_constraints():
    search = optbench.Search([(-5, 5)] * 3, max_evaluations=96, seed=1, constraints=1)
    while not search.done:
        for x in [search.ask() for _ in range(24)]:
            search.tell(x, compute_sphere(x), [x.sum()])
    assert search.result.fun == pytest.approx(3, abs=0.05)


def test_batches_of_a_search_find_the_best_mixed_design():
    variables = {"rate": [0, 1], "count": {"integer": [0, 20]}, "kind": {"choice": ["a", "b", "c", "d"]}}
    search = optbench.Search(variables, max_evaluations=96, seed=1)
    while not search.done:
        for x in [search.ask() for _ in range(12)]:
            search.tell(x, (x["rate"] - 0.3) ** 2 + (x["count"] - 13) ** 2 / 50 + (x["kind"] != "c"))
    assert search.result.fun < 1e-3


@pytest.mark.integration
def test_tpe_trains_on_the_rows():
    pytest.importorskip("optuna")
    points = resume_search(Tpe(), create_history(sample_points(200)), 9)  # fewer than its random start-up trials
    assert np.median(evaluate_points(points).values) < 10  # random points have a median of 27
