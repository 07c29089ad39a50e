"""Bayesian optimisation of a noisy problem, in which the incumbent is the minimum of the posterior mean.

Points are chosen by the knowledge gradient (Frazier, Powell and Dayanik 2009), and under constraints also by a lower
confidence bound. The last evaluations are at the incumbent, which makes it the runner's leading candidate.
"""

import numpy as np

from optbench.algorithms.opt_ia_plus.acquisition import BayesianProposer, Candidates
from optbench.algorithms.opt_ia_plus.archive import EvaluationArchive, evaluate_batch, round_points
from optbench.algorithms.opt_ia_plus.bayesian_phase import sample_hypercube
from optbench.algorithms.opt_ia_plus.external_rows import copy_archived_rows
from optbench.algorithms.opt_ia_plus.matern import compute_matern_matrix
from optbench.algorithms.opt_ia_plus.noisy_regression import NoisyRegression
from optbench.algorithms.opt_ia_plus.restarts import LineageRunner
from optbench.compiled.arrays import Array, Rng

MAX_MODEL_BUDGET = 3000  # evaluations
_LINEAGE_MIN_BUDGET = 200  # evaluations per variable
_INITIAL_POINTS_PER_VARIABLE = 4
_INITIAL_WIDTH = 0.8
_MIN_FINAL_COUNT = 2
_FINAL_FRACTION = 0.08  # of the budget, spent at the incumbent
# A point is evaluated once more for each of this many evaluations so far, so the number of fits grows logarithmically.
_EVALUATIONS_PER_REPLICATE = 70
_MAX_RECENT_POINTS = 170
_MAX_OLDER_POINTS = 80
_MAX_FITS_PER_BATCH = 6
_MAX_CONSTRAINT_MODELS = 8
_CONSTRAINT_MARGIN = 1.0  # posterior standard deviations by which the incumbent must be feasible
_VIOLATION_PENALTY = 30.0
_BOUNDARY_RATE = 0.5  # of proposals by the confidence bound, which tend to lie on the active constraints
_LOCAL_CANDIDATES = 80
_GLOBAL_CANDIDATES = 40
_NORMAL_NODES = np.array([-2.5, -1.2, 1.2, 2.5])
_NORMAL_WEIGHTS = np.array([0.03, 0.24, 0.24, 0.03])  # the remainder is at 0, where the minimum does not change


def run_noisy_search(archive: EvaluationArchive, lineages: LineageRunner, rng: Rng) -> None:
    """Spend the budget on Bayesian optimisation. If it is large, first let large populations find the best basin."""
    counter = archive.box.counter
    remaining = counter.estimate_remaining()
    if remaining > _LINEAGE_MIN_BUDGET * len(archive.best):
        archive.state.lineage_budget = archive.state.evaluations + remaining - min(remaining // 2, MAX_MODEL_BUDGET)
        restarts = lineages.iterate_restarts("wide")
        while counter.is_running() and archive.state.evaluations < archive.state.lineage_budget:
            next(restarts)
    if counter.is_running():
        _run_model_phase(archive, rng)


def _run_model_phase(archive: EvaluationArchive, rng: Rng) -> None:
    """Evaluate a Latin hypercube if the archive has few rows, and then proposals until the budget is exhausted."""
    counter = archive.box.counter
    previous_evaluations = int(archive.state.evaluations)
    workers = int(archive.box.count_workers())
    initial_count = min(_INITIAL_POINTS_PER_VARIABLE * len(archive.best) + 2, counter.estimate_remaining() // 3)
    if (missing_count := initial_count - previous_evaluations) > 0:
        evaluate_batch(archive, sample_hypercube(archive, archive.best, _INITIAL_WIDTH, missing_count, rng))
    proposer = NoisyProposer(archive, rng)
    while counter.is_running():
        evaluations = int(archive.state.evaluations) - previous_evaluations
        remaining = counter.estimate_remaining()
        search_count = remaining - _count_final_evaluations(evaluations + remaining)
        replicate_count = 1 + evaluations // _EVALUATIONS_PER_REPLICATE
        if search_count <= 0:
            points = np.tile(proposer.update_incumbent(), (max(remaining, 1), 1))
        else:
            points = proposer.propose_points(-(-workers // replicate_count), replicate_count)
            points = points.repeat(replicate_count, axis=0)
            points = points[: min(len(points) // workers * workers, search_count)]
        evaluate_batch(archive, points)


def _count_final_evaluations(budget: int) -> int:
    return max(_MIN_FINAL_COUNT, int(_FINAL_FRACTION * budget))


class NoisyProposer(BayesianProposer):
    """Regressions of the objective and of the constraints on the archive's rows. A point may be proposed again."""

    def __init__(self, archive: EvaluationArchive, rng: Rng) -> None:
        super().__init__(archive, rng)
        self._archive = archive
        self._objective = NoisyRegression(len(self._feature_axes), is_constraint=False)
        self._process = self._objective.process
        self._constraints: dict[int, NoisyRegression] = {}
        self._incumbent = archive.best.copy()
        self._origin = self._encode_features(self._incumbent[None])
        self._margin = 0.0
        self._final_count = _count_final_evaluations(min(archive.box.counter.estimate_remaining(), MAX_MODEL_BUDGET))

    def update_incumbent(self) -> Array:
        """Refit the regressions, and return the point with the lowest posterior mean that is probably feasible."""
        points = self._fit_regressions()
        self._margin = _CONSTRAINT_MARGIN
        points = np.vstack([self._incumbent, points])
        start = points[self._predict_candidates(points, self._incumbent).means.argmin()]
        self._incumbent, _ = self._descend_acquisition(start, kappa=0)
        self._margin = 0.0
        return self._incumbent

    def propose_points(self, count: int, replicate_count: int) -> Array:
        """Refit the regressions, and return `count` points, each to be evaluated `replicate_count` times."""
        for _ in range(min(count, _MAX_FITS_PER_BATCH) - 1):  # each fit adapts the hyperparameters a little
            self._fit_regressions()
        incumbent = self.update_incumbent()
        if self._constraints and self._rng.random() < _BOUNDARY_RATE:
            return self._minimize_acquisition(incumbent, count)
        return self._maximize_knowledge_gradient(incumbent, count, replicate_count)

    def _fit_process(self) -> Array:
        return self.update_incumbent()

    def _fit_regressions(self) -> Array:
        """Fit to the mean outputs at recent distinct points and at a sample of older ones, and return those points."""
        rows = copy_archived_rows(self._archive)
        outputs = np.where(np.isfinite(rows.outputs), rows.outputs, np.nan).clip(-1e100, 1e100)
        outputs = np.nan_to_num(np.where(np.isnan(outputs), np.fmax.reduce(outputs), outputs))
        points, groups, counts = np.unique(rows.points, axis=0, return_inverse=True, return_counts=True)
        means = np.zeros((len(points), outputs.shape[1]))
        np.add.at(means, groups, outputs / counts[groups, None])
        self._origin = self._encode_features(self._incumbent[None])
        offsets = self._encode_features(points) - self._origin
        ages = np.zeros(len(points))
        ages[groups] = (self._archive.state.evaluations - 1 - np.arange(len(groups))) % len(self._archive.values)
        nearest = _select_training_points(np.square(offsets @ self._process.metric).sum(axis=1), ages)
        offsets, means, counts = offsets[nearest], means[nearest], counts[nearest]
        self._objective.fit_means(offsets, means[:, 0], counts)

        # Model the constraints that are violated most often, with more weight on violations near the incumbent.
        scores = 1 / np.arange(1, len(means) + 1) @ (means[:, 1:] > 0)
        self._constraints = {
            index: self._constraints.get(index) or NoisyRegression(offsets.shape[1], is_constraint=True)
            for index in np.argsort(-scores)[:_MAX_CONSTRAINT_MODELS].tolist()
            if scores[index] > 0
        }
        for index, regression in self._constraints.items():
            regression.fit_means(offsets, means[:, 1 + index], counts)
        return points[nearest]

    def _predict_candidates(self, clones: Array, best: Array) -> Candidates:
        offsets = self._encode_features(clones) - self._origin
        inputs = self._process.transform_inputs(offsets)
        means, v = self._process.predict_posterior(inputs)
        for regression in self._constraints.values():
            means += _VIOLATION_PENALTY * np.maximum(
                regression.predict_upper_bound(offsets, self._margin, self._final_count), 0
            )
        return Candidates(clones, inputs, means, 1 - np.einsum("ij,ij->i", v, v), v)

    def _maximize_knowledge_gradient(self, incumbent: Array, count: int, replicate_count: int) -> Array:
        """Return the `count` candidates whose evaluation is expected to lower the minimum of the posterior mean most.

        The covariances are conditioned on each in turn, as if it had been evaluated `replicate_count` times.
        """
        rng = self._rng
        sampling_matrix = self._compute_sampling_matrix()
        steps = rng.standard_normal((_LOCAL_CANDIDATES, len(sampling_matrix))) @ sampling_matrix
        steps *= 0.3 * 0.003 ** rng.random((_LOCAL_CANDIDATES, 1))
        optimistic_point, _ = self._descend_acquisition(incumbent, kappa=2)
        clones = np.vstack(
            [
                optimistic_point,
                incumbent,
                self._mutate_parent(incumbent, steps, integer_rate=0.2),
                round_points(self._archive.box, rng.random((_GLOBAL_CANDIDATES, self._n))),
            ]
        )
        _, inputs, means, _, v = self._predict_candidates(clones, incumbent)
        covariances = compute_matern_matrix(inputs, inputs)[0] - v @ v.T
        indexes = []
        for _ in range(count):
            slopes = covariances / np.sqrt(np.abs(covariances.diagonal()) + self._process.noise / replicate_count)
            shifts = np.sqrt(self._process.signal_variance) * _NORMAL_NODES[:, None, None] * slopes
            indexes.append((_NORMAL_WEIGHTS @ (means[:, None] + shifts).min(axis=1)).argmin())
            covariances -= np.outer(slopes[:, indexes[-1]], slopes[:, indexes[-1]])
        return clones[indexes]


def _select_training_points(distances: Array, ages: Array) -> Array:
    """Return the indexes of the newest points and of older ones at all `distances`, the nearest first."""
    recent, older = np.split(ages.argsort(), [_MAX_RECENT_POINTS])
    if len(older) > _MAX_OLDER_POINTS:
        # Consecutive ranks at first, and then increasingly sparse ones.
        offsets = np.geomspace(1, len(older) - _MAX_OLDER_POINTS + 1, _MAX_OLDER_POINTS).astype(int) - 1
        older = older[distances[older].argsort()[np.arange(_MAX_OLDER_POINTS) + offsets]]
    indexes = np.concatenate([recent, older])
    return indexes[distances[indexes].argsort()]
