"""The archive of recent evaluations (the immune memory) and the best point.

Every component evaluates through it, in unit-cube coordinates. It repairs each point, maps it to the box, and caches
the result. A slot is an index into its ring buffers.
"""

import math
from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, are_equal, copy_array
from optbench.compiled.decorators import inlined, kernel, outlined
from optbench.compiled.pointers import by_reference
from optbench.compiled.state import State
from optbench.core.numbers import REAL
from optbench.spaces.box.space import Box
from optbench.spaces.box.variables import get_width, interpolate_bounds

_COMPRESSION_THRESHOLD = 3.0  # in multiples of a constraint's largest slack


class ArchiveScalars(State):
    evaluations: int
    """Recorded so far, including those that were overwritten."""
    best_value: float
    is_noisy: bool
    lineage_budget: float
    """The value of `evaluations` at which a lineage ends."""


@by_reference
class EvaluationArchive(NamedTuple):
    """Ring buffers with a row for each recent evaluation."""

    box: Box
    points: Array
    values: Array
    outputs: Array  # [slot, output]: the objective, then the compressed constraint values
    constraint_values: Array  # [slot, constraint], uncompressed
    max_slacks: Array  # for each constraint, the largest margin by which it has been satisfied
    best: Array
    repaired: Array  # the result of `repair_point`, in the unit cube
    x: Array  # the same point, in the box
    state: ArchiveScalars


def create_archive(box: Box, capacity: int) -> EvaluationArchive:
    n = len(box.best)
    constraint_count = int(box.objective.state.constraint_count)
    return EvaluationArchive(
        box=box,
        points=np.zeros((capacity, n)),
        values=np.zeros(capacity),
        outputs=np.zeros((capacity, 1 + constraint_count)),
        constraint_values=np.zeros((capacity, constraint_count)),
        max_slacks=np.zeros(constraint_count),
        best=np.full(n, 0.5),
        repaired=np.full(n, 0.5),
        x=np.full(n, 0.5),
        state=ArchiveScalars.create(best_value=math.inf, lineage_budget=math.inf),
    )


def is_constrained(archive: EvaluationArchive) -> bool:
    return len(archive.max_slacks) > 0


def compute_integer_steps(box: Box) -> Array:
    """Return the distance between consecutive integers on each axis of the unit cube, or 0 on a real axis."""
    return (box.variables.variable_types != REAL) / (box.variables.upper - box.variables.lower)


@outlined
def repair_point(archive: EvaluationArchive, point: Array) -> bool:
    """Clip and round `point` into `archive.repaired` and `archive.x`. Return whether it changed or is on a bound."""
    variables = archive.box.variables
    is_repaired = False
    for axis in range(len(point)):
        coordinate = min(max(point[axis], 0.0), 1.0)
        archive.x[axis] = interpolate_bounds(variables, axis, coordinate)
        if variables.variable_types[axis] != REAL:
            rounded = min(np.floor(archive.x[axis] + 0.5), np.floor(variables.upper[axis]))
            archive.x[axis] = rounded
            coordinate = (rounded - variables.lower[axis]) / get_width(variables, axis)
        archive.repaired[axis] = coordinate
        is_repaired |= coordinate != point[axis] or coordinate == 0 or coordinate == 1
    return is_repaired


def round_points(box: Box, points: Array) -> Array:
    """Return the rows of `points`, clipped and rounded as by `repair_point`."""
    lower, upper, variable_types, _ = box.variables
    clipped = points.clip(0, 1)
    integers = np.minimum(np.floor(lower + clipped * (upper - lower) + 0.5), np.floor(upper))
    return np.where(variable_types == REAL, clipped, (integers - lower) / (upper - lower))


@outlined
def _find_slot(archive: EvaluationArchive, point: Array) -> int:
    """Repair `point`, and return its slot or -1. Only clipping and rounding produce duplicates."""
    repaired = archive.repaired
    if repair_point(archive, point) and not archive.state.is_noisy:
        for slot in range(min(archive.state.evaluations, len(archive.values))):
            if archive.points[slot, 0] == repaired[0] and are_equal(archive.points[slot], repaired):
                return slot
    return -1


@inlined
def prefetch_if_new(archive: EvaluationArchive, point: Array) -> None:
    """Queue `point` for parallel evaluation, unless it is in the archive."""
    if archive.box.count_workers() > 1 and _find_slot(archive, point) < 0:
        archive.box.prefetch_point(archive.x)


@outlined
def evaluate_to_slot(archive: EvaluationArchive, point: Array) -> int:
    """Evaluate `point` unless it is in the archive, and return its slot."""
    slot = _find_slot(archive, point)
    return slot if slot >= 0 else record_evaluation(archive, archive.box.evaluate(archive.x))


@inlined
def evaluate_point(archive: EvaluationArchive, point: Array) -> float:
    """Evaluate `point` unless it is in the archive, and return its value."""
    return archive.values[evaluate_to_slot(archive, point)]


@inlined
def record_evaluation(archive: EvaluationArchive, value: float) -> int:
    """Store `archive.repaired`, which must be the point last evaluated, and return its slot."""
    objective = archive.box.objective
    slot = archive.state.evaluations % len(archive.values)
    copy_array(archive.repaired, archive.points[slot])
    archive.values[slot] = value
    archive.outputs[slot, 0] = objective.values[0]
    for j in range(len(archive.max_slacks)):
        constraint_value = objective.state.constraint_values[j]
        archive.constraint_values[slot, j] = constraint_value
        outdated_slots = range(slot, slot + 1)
        if archive.max_slacks[j] < -constraint_value < math.inf:
            archive.max_slacks[j] = -constraint_value
            outdated_slots = range(len(archive.values))
        threshold = _COMPRESSION_THRESHOLD * archive.max_slacks[j]
        for i in outdated_slots:
            archive.outputs[i, j + 1] = _compress_violation(archive.constraint_values[i, j], threshold)
    archive.state.evaluations += 1
    if value < archive.state.best_value:
        copy_array(archive.repaired, archive.best)
        archive.state.best_value = value
    return slot


def store_evaluations(archive: EvaluationArchive, points: Array, values: Array, outputs: Array) -> None:
    """Store rows from elsewhere, as `record_evaluation` would one by one. An evaluation may be in progress."""
    if not len(values):
        return
    capacity = len(archive.values)
    if outputs.shape[1] != archive.outputs.shape[1]:  # no row is defined, so the number of constraints was unknown
        outputs = np.full((len(values), archive.outputs.shape[1]), math.nan)
    slots = (archive.state.evaluations + np.arange(len(values))[-capacity:]) % capacity
    archive.points[slots] = points[-capacity:]
    archive.values[slots] = values[-capacity:]
    archive.outputs[slots, 0] = outputs[-capacity:, 0]
    if is_constrained(archive):
        archive.constraint_values[slots] = outputs[-capacity:, 1:]
        archive.max_slacks[:] = np.maximum(archive.max_slacks, compute_max_slacks(outputs[:, 1:]))
        archive.outputs[:, 1:] = compress_violations(archive.constraint_values, archive.max_slacks)
    archive.state.evaluations += len(values)
    if values.min() < archive.state.best_value:
        archive.best[:] = points[values.argmin()]
        archive.state.best_value = values.min()


def compute_max_slacks(constraint_values: Array) -> Array:
    """Return the largest margin by which each column of `constraint_values` is satisfied, or 0."""
    return (-constraint_values).max(axis=0, initial=0, where=np.isfinite(constraint_values))


def compress_violations(constraint_values: Array, max_slacks: Array) -> Array:
    """Apply `_compress_violation` to each row of `constraint_values`."""
    thresholds = _COMPRESSION_THRESHOLD * max_slacks
    with np.errstate(all="ignore"):
        compressed = thresholds * (1 + np.log(constraint_values / thresholds))
    return np.where((constraint_values > thresholds) & (thresholds > 0), compressed, constraint_values)


@inlined
def _compress_violation(value: float, threshold: float) -> float:
    """Grow logarithmically above `threshold`, because a pole such as 1 / x would distort a model everywhere."""
    return threshold * (1 + math.log(value / threshold)) if value > threshold > 0 else value


def evaluate_batch(archive: EvaluationArchive, points: Array) -> Array:
    """Repair the rows of `points` in place, and return their values."""
    values = np.zeros(len(points))
    _evaluate_batch(archive, points, values)
    return values


@kernel
def _evaluate_batch(archive: EvaluationArchive, points: Array, values: Array) -> None:
    for k in range(len(points)):
        prefetch_if_new(archive, points[k])
    for k in range(len(points)):
        values[k] = evaluate_point(archive, points[k])
        copy_array(archive.repaired, points[k])
