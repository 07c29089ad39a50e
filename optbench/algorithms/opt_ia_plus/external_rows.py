"""Evaluations from elsewhere (a `History`): their storage in the archive, and the distribution that they imply."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optbench.algorithms.opt_ia_plus.archive import EvaluationArchive, store_evaluations
from optbench.algorithms.opt_ia_plus.cma import INITIAL_SIGMA
from optbench.compiled.arrays import Array
from optbench.core.history import Evaluations, History
from optbench.core.reference import INFEASIBLE
from optbench.spaces.box.space import Box

_MAX_ROWS = 1000  # of a history, that are used
_MIN_SIGMA = 1e-12
_SHAPE_ROWS_PER_VARIABLE = 8
_MIN_SHAPE_ROWS_PER_VARIABLE = 3
_MAX_SHAPE_DIMENSION = 40
_SHAPE_ITERATIONS = 12
_MIN_EIGENVALUE_RATIO = 1e-12


class Rows(NamedTuple):
    """Evaluated points in the unit cube."""

    points: Array
    values: Array  # as `Box.evaluate` returns them: encoded with feasibility, and infinite if undefined
    outputs: Array  # [row, output]: the objective, then the constraint values

    def select_rows(self, indexes: Array) -> Rows:
        return Rows(self.points[indexes], self.values[indexes], self.outputs[indexes])


class ExternalRows:
    """Receives the rows of `history`, and later ones, and passes them to the archive once that exists.

    Attributes:
        initial: The most useful of the rows that were known at the start, the most useful last.
        listener: If set, it also receives the rows that arrive.
        on_new_best: If set, it is called when a row that arrives is the best so far.
    """

    def __init__(self, box: Box, history: History) -> None:
        self._box = box
        self._archive: EvaluationArchive | None = None
        self._queue: list[Evaluations] = []
        self.initial = _select_useful_rows(self._convert_evaluations(history.evaluations))
        self.listener: Callable[[Rows], None] | None = None
        self.on_new_best: Callable[[], None] | None = None
        history.listeners.append(self._receive_evaluations)

    def has_defined_value(self) -> bool:
        """Return whether one of the `initial` rows has a defined value."""
        return bool((self.initial.values < math.inf).any())

    def attach_archive(self, archive: EvaluationArchive) -> None:
        """Store the rows so far in `archive`, and from now on each row that arrives."""
        self._archive = archive
        store_evaluations(archive, *self.initial)
        for evaluations in self._queue:
            self._receive_evaluations(evaluations)

    def _receive_evaluations(self, evaluations: Evaluations) -> None:
        if self._archive is None:
            self._queue.append(evaluations)
            return
        rows = self._convert_evaluations(evaluations)
        previous_best = float(self._archive.state.best_value)
        store_evaluations(self._archive, *rows)
        if self.on_new_best and self._archive.state.best_value < previous_best:
            self.on_new_best()
        if self.listener:
            self.listener(_select_useful_rows(rows) if len(rows.values) > _MAX_ROWS else rows)

    def _convert_evaluations(self, evaluations: Evaluations) -> Rows:
        points, objective_values, constraint_values = evaluations
        violations = np.maximum(constraint_values, 0).sum(axis=1)
        values = np.where((violations == 0) & np.isfinite(objective_values), objective_values, math.inf)
        if self._box.objective.state.is_constrained:  # `encode_feasibility`, for all rows at once
            values = np.where(values < math.inf, np.minimum(values, INFEASIBLE / 2), values)
            values = np.where(violations > 0, INFEASIBLE * (1 + np.log1p(violations)), values)
        return Rows(scale_to_cube(self._box, points), values, np.column_stack([objective_values, constraint_values]))


def copy_archived_rows(archive: EvaluationArchive) -> Rows:
    """Return the rows of `archive`, in the order of their slots."""
    rows = Rows(archive.points, archive.values, archive.outputs)
    return rows.select_rows(np.arange(min(int(archive.state.evaluations), len(archive.values))))


def scale_to_cube(box: Box, points: Array) -> Array:
    """Return the rows of `points` in the coordinates of the unit cube."""
    return (points - box.variables.lower) / (box.variables.upper - box.variables.lower)


def _select_useful_rows(rows: Rows) -> Rows:
    """Return at most `_MAX_ROWS` rows, ordered so that those nearest to the best one are last."""
    if not len(rows.values):
        return rows
    best_index = rows.values.argmin()
    offsets = rows.points - rows.points[best_index]
    squared_distances = np.einsum("ij,ij->i", offsets, offsets)
    squared_distances[best_index] = -1
    nearest = np.argpartition(squared_distances, min(_MAX_ROWS, len(offsets)) - 1)[:_MAX_ROWS]
    return rows.select_rows(nearest[np.argsort(-squared_distances[nearest], kind="stable")])


def estimate_distribution(rows: Rows) -> tuple[float, Array]:
    """Return a step size and a covariance matrix with a mean variance of 1, for a search from the best of `rows`.

    The step size is the distance on each axis to the best point's neighbours, and at most that of a cold start.
    """
    n = rows.points.shape[1]
    offsets = rows.points[rows.values.argsort(kind="stable")]
    offsets = offsets - offsets[0]
    offsets = offsets[np.abs(offsets).max(axis=1) > _MIN_SIGMA]
    neighbour_count = 2 * n + 2
    if len(offsets) < neighbour_count:
        return INITIAL_SIGMA, np.eye(n)
    sigma = math.sqrt(np.sort(np.square(offsets).mean(axis=1))[:neighbour_count].mean())
    elite_count = min(_SHAPE_ROWS_PER_VARIABLE * n, len(offsets) // 3)
    has_shape = elite_count >= _MIN_SHAPE_ROWS_PER_VARIABLE * n and n <= _MAX_SHAPE_DIMENSION
    return min(sigma, INITIAL_SIGMA), _estimate_shape(offsets[:elite_count]) if has_shape else np.eye(n)


def _estimate_shape(offsets: Array) -> Array:
    """Return the scatter of `offsets` by Tyler's M-estimator (1987), which ignores their lengths.

    The logarithms of its eigenvalues are shrunk for sampling error. A direction in which the offsets do not vary, such
    as that of a variable which was kept constant, gets the largest variance.
    """
    count, n = offsets.shape
    weights = 1 / np.square(offsets).sum(axis=1)
    for _ in range(_SHAPE_ITERATIONS):
        eigenvalues, eigenvectors = np.linalg.eigh(offsets.T * weights @ offsets)
        eigenvalues /= eigenvalues[-1]
        eigenvalues[eigenvalues < _MIN_EIGENVALUE_RATIO] = 1
        weights = 1 / (np.square(offsets @ eigenvectors) / eigenvalues).sum(axis=1)
    eigenvalues **= 1 - math.sqrt(n / count)
    return eigenvectors * (eigenvalues / eigenvalues.mean()) @ eigenvectors.T
