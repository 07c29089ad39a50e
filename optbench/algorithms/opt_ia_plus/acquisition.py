"""Proposals of local Bayesian optimisation.

A Gaussian process is fitted to the points nearest to the best one. The acquisition function, a lower confidence bound,
is minimised by hypermutating clones of the best point at all scales at once, so there is no step size to adapt.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optbench.algorithms.opt_ia_plus.archive import (
    EvaluationArchive,
    compress_violations,
    compute_integer_steps,
    compute_max_slacks,
)
from optbench.algorithms.opt_ia_plus.external_rows import Rows, copy_archived_rows
from optbench.algorithms.opt_ia_plus.gaussian_process import MetricGaussianProcess
from optbench.algorithms.opt_ia_plus.matern import compute_matern_matrix
from optbench.compiled.arrays import Array, Rng
from optbench.core.numbers import CHOICE

MAX_DIMENSION = 30
_MAX_OUTPUT = 1e100
_NO_POINTS = np.empty((0, 0))
# Fitting the hyperparameters to a history
_MAX_TRAINING_STEPS = 15
_TRAINING_STEPS_TIMES_DIMENSION = 150  # a step is slower with more variables
# Minimisation of the acquisition function
_ROUNDS = 6
_CLONES_PER_ROUND = 40
_INITIAL_RADIUS = 0.3  # halved in each round
_RADIUS_PER_SIGMA = 5.0
_SPREAD_CLONES_PER_POINT = 6
_MAX_PENDING = 48  # the nearest pending points, on which the variances are conditioned
_VIOLATION_PENALTY = 30.0
_KAPPA = 1.5  # standard deviations in the lower confidence bound
_WARM_KAPPA = 0.7  # for the first point of a batch, since the rows of a history have explored already
# One-hot encoding of categorical variables
_ONE_HOT_VALUE = 0.35
_MAX_ONE_HOT_OPTIONS = 12


class Candidates(NamedTuple):
    """Clones, and the posterior at each. See `MetricGaussianProcess.predict_posterior`."""

    clones: Array
    inputs: Array
    means: Array
    variances: Array  # relative to the signal variance
    v: Array


class BayesianProposer:
    """A Gaussian process, and the evaluated points on which it trains.

    Attributes:
        rows: The evaluated points, at first those of the archive.
        is_warm: Whether `train_on_rows` has been called.
    """

    def __init__(self, archive: EvaluationArchive, rng: Rng) -> None:
        self._rng = rng
        self._n = len(archive.best)
        variables = archive.box.variables
        self._is_choice = variables.variable_types == CHOICE
        self._integer_steps = compute_integer_steps(archive.box)
        self._integer_axes = np.flatnonzero(self._integer_steps)
        self._first_integers = ((np.ceil(variables.lower) - variables.lower) * self._integer_steps)[self._integer_axes]

        # A one-hot variable has a feature for each option. Any other variable has one feature, whose option is -1.
        counts = np.where(self._is_choice, np.rint(variables.upper - variables.lower), 0).astype(int)
        self._option_counts = np.where((counts > 2) & (counts <= _MAX_ONE_HOT_OPTIONS), counts, 0)
        self._feature_axes = np.repeat(np.arange(self._n), np.maximum(self._option_counts, 1))
        self._feature_options = np.concatenate([np.arange(count) if count else [-1] for count in self._option_counts])
        self._process = MetricGaussianProcess(len(self._feature_axes))

        self._constraint_model: Callable[[Array], Array] | None = None
        self._radius = _INITIAL_RADIUS
        self.is_warm = False
        self.rows = copy_archived_rows(archive)

    def add_rows(self, rows: Rows) -> None:
        """Add evaluated points to `rows`."""
        self.rows = Rows(*map(np.concatenate, zip(self.rows, rows, strict=True)))

    def train_on_rows(self, rows: Rows, sigma: float) -> None:
        """Replace `rows` by those of a history whose step size is `sigma`, and fit the hyperparameters to them."""
        self.rows = rows
        self.is_warm = True
        self._radius = min(_INITIAL_RADIUS, _RADIUS_PER_SIGMA * sigma)
        for _ in range(min(_MAX_TRAINING_STEPS, _TRAINING_STEPS_TIMES_DIMENSION // self._n)):
            self._fit_process()

    def propose_batch(self, batch_size: int, pending_points: Array = _NO_POINTS) -> Array:
        """Refit the process around the best point, and return the next points, away from `pending_points`."""
        best = self._fit_process()
        if best is None:
            return self._rng.random((batch_size, self._n))
        return self._minimize_acquisition(best, batch_size, pending_points)

    def _fit_process(self) -> Array | None:
        """Fit the process and return the best point, or None on a plateau. Infinity counts as the worst value."""
        points, values, outputs = self.rows
        best_index = len(values) - 1 - values[::-1].argmin()  # the newest of ties, to drift along plateaus
        best = points[best_index]
        offsets = self._encode_features(points) - self._encode_features(best[None])
        nearest = np.square(offsets @ self._process.metric).sum(axis=1).argsort()[: 20 + 6 * self._n]
        if outputs.shape[1] > 1:
            return best if self._fit_constrained(offsets[nearest], outputs[nearest]) else None
        is_defined = values < np.inf
        worst_value = values.max(initial=-np.inf, where=is_defined)
        half_values = np.where(is_defined, values, worst_value) / 2  # so that differences cannot overflow
        gaps = half_values[nearest] - half_values[best_index]
        positive_gaps = np.sort(gaps[gaps > 0])
        if not positive_gaps.size:
            return None
        with np.errstate(over="ignore"):
            gap_scale = 3 * positive_gaps[len(positive_gaps) // 2]
            self._process.fit_and_adapt(offsets[nearest], np.log1p(np.minimum(gaps / gap_scale, 1e300)))
        return best

    def _fit_constrained(self, offsets: Array, outputs: Array) -> bool:
        """Fit the objective, and the constraints with the same kernel. Return whether any of them varies."""
        constraint_values = compress_violations(outputs[:, 1:], compute_max_slacks(outputs[:, 1:]))
        outputs = np.column_stack([outputs[:, 0], constraint_values]).clip(-_MAX_OUTPUT, _MAX_OUTPUT)
        worst_outputs = np.fmax.reduce(outputs)
        outputs = np.nan_to_num(np.where(np.isnan(outputs), worst_outputs, outputs))
        outputs[:, 0] -= outputs[0, 0]
        if not np.ptp(outputs, axis=0).any():
            return False
        scales = np.median(np.abs(outputs - outputs[0]), axis=0)
        targets = np.arcsinh(outputs / (3 * np.where(scales > 0, scales, np.abs(outputs).max(axis=0)) + 1e-100))
        self._process.fit_and_adapt(offsets, targets[:, 0])
        self._constraint_model = self._process.create_predictor(targets[:, 1:])
        return True

    def _encode_features(self, points: Array) -> Array:
        """Return `points` with the categorical variables in one-hot encoding."""
        if len(self._feature_axes) == self._n:
            return points
        columns = points[:, self._feature_axes]
        is_selected = (columns * self._option_counts[self._feature_axes]).astype(int) == self._feature_options
        return np.where(self._feature_options < 0, columns, _ONE_HOT_VALUE * is_selected)

    def _compute_sampling_matrix(self) -> Array:
        """Return the process's sampling matrix, with a column for each variable."""
        return self._process.compute_sampling_matrix()[:, np.flatnonzero(self._feature_options <= 0)]

    def _descend_acquisition(self, best: Array, kappa: float) -> tuple[Array, list[Candidates]]:
        """Return the clone with the lowest confidence bound in a descent from `best`, and each round's candidates."""
        parent = best
        rounds = []
        for round_index, steps in enumerate(self._sample_steps(self._compute_sampling_matrix())):
            radius = self._radius / 2**round_index
            clones = self._mutate_parent(parent, steps * radius, integer_rate=0.2 / (1 + round_index))
            rounds.append(candidates := self._predict_candidates(clones, best))
            parent = clones[
                self._compute_lower_confidence_bound(candidates.means, candidates.variances, kappa).argmin()
            ]
        return parent, rounds

    def _minimize_acquisition(self, best: Array, batch_size: int, pending_points: Array = _NO_POINTS) -> Array:
        """Return `batch_size` clones with low confidence bounds."""
        parent, rounds = self._descend_acquisition(best, _WARM_KAPPA if self.is_warm else _KAPPA)
        if batch_size == 1 and not len(pending_points):
            return parent[None]
        if self.is_warm:  # more candidates at the scale of the rows, over which a large batch can spread
            sampling_matrix = self._compute_sampling_matrix()
            steps = self._rng.standard_normal((_SPREAD_CLONES_PER_POINT * batch_size, len(sampling_matrix)))
            steps = steps @ sampling_matrix * self._radius * 0.05 ** self._rng.random((len(steps), 1))
            rounds.append(self._predict_candidates(self._mutate_parent(parent, steps, integer_rate=0.2), best))
        believed_points = parent[None]
        if len(pending_points):
            believed_points = pending_points[np.square(pending_points - parent).sum(axis=1).argsort()[:_MAX_PENDING]]
            rounds.append(self._predict_candidates(believed_points, best))
        candidates = Candidates(*map(np.concatenate, zip(*rounds, strict=True)))
        total_count = batch_size + min(len(pending_points), _MAX_PENDING)
        return np.array(self._extend_batch(list(believed_points), candidates, total_count)[-batch_size:])

    def _predict_candidates(self, clones: Array, best: Array) -> Candidates:
        """Return the posterior at `clones`. The means include a penalty for the predicted constraint violations."""
        inputs = self._process.transform_inputs(self._encode_features(clones) - self._encode_features(best[None]))
        means, v = self._process.predict_posterior(inputs)
        if self._constraint_model:
            means += _VIOLATION_PENALTY * np.maximum(self._constraint_model(inputs), 0).sum(axis=1)
        means[self._find_duplicates(clones, best)] = np.inf
        return Candidates(clones, inputs, means, 1 - np.einsum("ij,ij->i", v, v), v)

    def _extend_batch(self, batch: list[Array], candidates: Candidates, batch_size: int) -> list[Array]:
        """Extend `batch`, whose points are among the `candidates`, to `batch_size` points.

        Kriging believer: the variances are conditioned on each point, as if it had been evaluated.
        """
        clones, inputs, means, variances, v = candidates
        for index in range(batch_size - 1):
            is_selected = (clones == batch[index]).all(axis=1)
            means[is_selected] = np.inf
            selected = is_selected.argmax()
            prior_covariances, _ = compute_matern_matrix(inputs, inputs[[selected]])
            new_column = prior_covariances[:, 0] - v @ v[selected]
            new_column /= np.sqrt(max(variances[selected], 0) + self._process.noise)
            variances = variances - new_column**2
            v = np.column_stack([v, new_column])
            if index == len(batch) - 1:
                batch.append(clones[self._compute_lower_confidence_bound(means, variances, _KAPPA).argmin()])
        return batch

    def _compute_lower_confidence_bound(self, means: Array, variances: Array, kappa: float) -> Array:
        return means - kappa * np.sqrt(self._process.signal_variance * np.abs(variances))

    def _sample_steps(self, sampling_matrix: Array) -> Array:
        """Return steps [round, clone, axis] whose lengths span two decades.

        In each round, the first half change about two variables, and the last is zero, which retains the parent.
        """
        rng = self._rng
        n = self._n
        sparse_count = _CLONES_PER_ROUND // 2
        directions = rng.standard_normal((_ROUNDS, _CLONES_PER_ROUND, len(sampling_matrix))) @ sampling_matrix
        steps = directions * 0.01 ** rng.random((_ROUNDS, _CLONES_PER_ROUND, 1))
        draws = rng.random((_ROUNDS, sparse_count, n))
        mask = (draws < 1 / n) | (draws == draws.max(axis=2, keepdims=True))
        steps[:, :sparse_count] *= mask * np.sqrt(n / mask.sum(axis=2, keepdims=True))
        steps[:, -1] = 0
        return steps

    def _mutate_parent(self, parent: Array, steps: Array, integer_rate: float) -> Array:
        """Return a clone for each step. With probability `integer_rate`, shift an integer by 1 or redraw a choice."""
        clones = np.minimum(np.maximum(parent + steps, 0), 1)
        axes = self._integer_axes.tolist()
        if axes:
            spacing = self._integer_steps[axes]
            is_choice = self._is_choice[axes]
            rate_draws, value_draws = self._rng.random((2, len(steps), len(axes)))
            rate_draws[-1] = 1  # the last clone is the parent
            mutated = np.where(is_choice, value_draws, clones[:, axes] + spacing * np.sign(value_draws - 0.5))
            unmutated = np.where(is_choice, parent[axes], clones[:, axes])
            coordinates = np.where(rate_draws < integer_rate, mutated, unmutated)
            max_indexes = np.floor((1 - self._first_integers) / spacing + 1e-9)
            indexes = np.rint((coordinates - self._first_integers) / spacing).clip(0, max_indexes)
            clones[:, axes] = self._first_integers + spacing * indexes
        return clones

    def _find_duplicates(self, clones: Array, best: Array) -> Array:
        """Return a mask of the clones that have been evaluated. Without integer variables, only `best` can recur."""
        if len(self._integer_axes):
            return (np.abs(clones[:, None] - self.rows.points).max(axis=2) < 1e-12).any(axis=1)
        return (clones == best).all(axis=1)
