"""The non-dominated set of the points that a trial evaluated, in memory that does not grow with the budget."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, copy_array
from optbench.compiled.calls import call_python
from optbench.compiled.decorators import outlined
from optbench.compiled.state import State

_MAX_REPORTED_POINTS = 1000
_MAX_BIOBJECTIVE_POINTS = 10_000
_MIN_CAPACITY = 100
_MAX_STORED_COORDINATES = 10**7
_MAX_EXACT_OBJECTIVES = 4
_HYPERVOLUME_DIRECTIONS = 4096


class ParetoArchiveState(State):
    row_count: int
    compactor_id: int
    """The id of the Python callable that removes dominated rows."""


class ParetoArchive(NamedTuple):
    """A buffer in which each row is the objective values of a point, followed by its coordinates."""

    rows: Array
    state: ParetoArchiveState


@outlined
def append_point(archive: ParetoArchive, values: Array, x: Array) -> None:
    """Append `x` and its objective `values`, compacting the archive first if it is full."""
    if archive.state.row_count == len(archive.rows):
        call_python(archive.state.compactor_id)
    row = archive.rows[archive.state.row_count]
    copy_array(values, row)
    copy_array(x, row[len(values) :])
    archive.state.row_count += 1


class Front:
    """The owner of a `ParetoArchive`. It must outlive every use of the archive."""

    def __init__(self, objectives: int, dimension: int) -> None:
        self.objectives = objectives
        max_points = _MAX_BIOBJECTIVE_POINTS if objectives == 2 else _MAX_REPORTED_POINTS
        self._capacity = max(_MIN_CAPACITY, min(max_points, _MAX_STORED_COORDINATES // dimension))
        self._compactor = self.compact_values  # keeps the bound method alive
        rows = np.empty((2 * self._capacity, objectives + dimension))
        self.archive = ParetoArchive(rows, ParetoArchiveState.create(compactor_id=id(self._compactor)))

    def compact_values(self) -> Array:
        """Remove the dominated rows from the archive, and return the objective values of the others."""
        import moocore

        rows = self.archive.rows[: self.archive.state.row_count]
        if len(rows):
            rows = self._thin_rows(rows[moocore.is_nondominated(rows[:, : self.objectives])], self._capacity)
        self.archive.rows[: len(rows)] = rows
        self.archive.state.row_count = len(rows)
        return rows[:, : self.objectives]

    def get_solution(self) -> tuple[list[list[float]], list[list[float]]]:
        """Return the non-dominated points and their objective values, in ascending order of the first objective."""
        rows = self._thin_rows(self.archive.rows[: len(self.compact_values())], _MAX_REPORTED_POINTS)
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        return rows[:, self.objectives :].tolist(), rows[:, : self.objectives].tolist()

    def _thin_rows(self, rows: Array, max_count: int) -> Array:
        """Return at most `max_count` evenly spread rows: the extremes, and one per cell of a coarse enough grid."""
        if len(rows) <= max_count:
            return rows
        halves = rows[:, : self.objectives] / 2  # halved so that differences cannot overflow
        normalised = (halves - halves.min(axis=0)) / np.maximum(np.ptp(halves, axis=0), 1e-300)
        cells_per_axis = float(max_count)
        cell_hash_weights = np.pi ** np.arange(self.objectives)
        retained = np.arange(len(rows))
        while len(retained) > max_count:
            _, one_per_cell = np.unique(np.floor(normalised * cells_per_axis) @ cell_hash_weights, return_index=True)
            retained = np.union1d(one_per_cell, normalised.argmin(axis=0))
            cells_per_axis *= min(0.9, (max_count / len(retained)) ** (1 / (self.objectives - 1)))
        return rows[retained]


def compute_hypervolume(values: Array, reference_point: Sequence[float]) -> float:
    """Return the volume that `values` dominate, up to `reference_point`.

    It is exact for up to four objectives. For more, it is estimated along a fixed set of directions.
    """
    import moocore

    inside = values[(values < reference_point).all(axis=1)]
    if not len(inside):
        return 0.0
    if len(reference_point) <= _MAX_EXACT_OBJECTIVES:
        return moocore.hypervolume(inside, ref=reference_point)
    return moocore.hv_approx(inside, ref=reference_point, nsamples=_HYPERVOLUME_DIRECTIONS, method="DZ2019-HW")
