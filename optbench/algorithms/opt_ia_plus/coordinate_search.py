"""Coordinate search for separable functions: Opt-IA's single-gene mutation of the best point, made systematic.

Each axis is searched by the Brent-STEP rule of Baudis and Posik (2015): sample the vertex of the parabola with the
lowest minimum, or else bisect the interval in which an improvement would need the least curvature. A sweep samples
every axis once.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from optbench.algorithms.opt_ia_plus.archive import (
    EvaluationArchive,
    compute_integer_steps,
    evaluate_batch,
    evaluate_point,
    evaluate_to_slot,
    prefetch_if_new,
)
from optbench.compiled.arrays import Array, Rng, copy_array
from optbench.compiled.decorators import inlined, kernel, outlined
from optbench.compiled.pointers import by_reference

_MAX_SAMPLES = 600  # per axis
_MAX_STALL_SWEEPS = 20
_MAX_STALL_SWEEPS_IF_SEPARABLE = 60
_MAX_STALL_SWEEPS_IF_DISPROVED = 4
_STALL_FRACTION = 0.01  # of the largest improvement in one sweep
# The minimum relative improvement that a parabola must predict
_DOUBLE_TOLERANCE = 1e-13  # on a separable function
_SINGLE_TOLERANCE = 1e-6  # in every third sweep, since it may be computed in single precision
_COARSE_TOLERANCE = 1e-4  # on any other function, where a lineage refines the result


@by_reference
class CoordinateSamples(NamedTuple):
    """The samples on each axis through `point`."""

    point: Array
    trials: Array  # scratch: a point for each worker
    positions: Array  # [axis, sample], ascending
    deltas: Array  # [axis, sample]: the value minus that of the axis's best sample
    counts: Array
    integer_steps: Array


def is_separable(archive: EvaluationArchive, rng: Rng) -> bool:
    """Test with three evaluations whether the effects of steps in two disjoint sets of variables add up."""
    start = archive.best.copy()
    start_value = float(archive.state.best_value)
    n = len(start)
    step = rng.uniform(0.1, 0.3, n) * rng.choice([-1, 1], n)
    mask = rng.permutation(n) % 2
    step = np.where(abs(start + step - 0.5) > 0.5, -step, step)  # stay inside the cube
    with np.errstate(all="ignore"):
        points = start + step * np.array([mask, 1 - mask, np.ones(n)])
        first, second, both = evaluate_batch(archive, points) - start_value
        return bool(n == 1 or abs(both - first - second) < 0.01 * min(abs(first), abs(second)))


def iterate_coordinate_search(
    archive: EvaluationArchive, assume_separable: bool, refine_best: Callable[[], None]
) -> Iterator[None]:
    """In each iteration, search from the best point until it stalls. Samples are reused if that point is unchanged."""
    n = len(archive.best)
    samples = CoordinateSamples(
        point=np.zeros(n),
        trials=np.zeros((min(n, int(archive.box.count_workers())), n)),
        positions=np.zeros((n, _MAX_SAMPLES)),
        deltas=np.zeros((n, _MAX_SAMPLES)),
        counts=np.zeros(n, np.int64),
        integer_steps=compute_integer_steps(archive.box),
    )
    while True:
        if not np.array_equal(samples.point, archive.best) or samples.counts.max() in (0, _MAX_SAMPLES):
            samples.point[:] = archive.best
            samples.positions[:, 0] = archive.best
            samples.deltas[:, 0] = 0
            samples.counts[:] = 1
        previous_best = float(archive.state.best_value)
        max_stall_sweeps = _MAX_STALL_SWEEPS_IF_SEPARABLE if assume_separable else _MAX_STALL_SWEEPS
        _run_sweeps(archive, samples, max_stall_sweeps, assume_separable)
        if not assume_separable and archive.state.best_value < previous_best - 1e-9 * abs(previous_best):
            refine_best()  # the variables may interact in the new basin
        assume_separable = False
        yield


@kernel
def _run_sweeps(
    archive: EvaluationArchive, samples: CoordinateSamples, max_stall_sweeps: int, assume_separable: bool
) -> None:
    """Sweep until `max_stall_sweeps` consecutive sweeps have stalled. A batch has one axis for each worker."""
    point, trials = samples.point, samples.trials
    positions, deltas, counts = samples.positions, samples.deltas, samples.counts
    value = archive.state.best_value
    max_improvement = 0.0
    stall_sweeps = 0
    sweep = 0
    while stall_sweeps < max_stall_sweeps and archive.box.counter.is_running():
        previous_value = value
        stall_sweeps += 1
        sweep += 1
        relative_tolerance = _COARSE_TOLERANCE
        if assume_separable:
            relative_tolerance = _DOUBLE_TOLERANCE if sweep % 3 else _SINGLE_TOLERANCE
        tolerance = relative_tolerance * abs(value) + 1e-300

        for first_axis in range(0, len(point), len(trials)):
            axes = range(first_axis, min(first_axis + len(trials), len(point)))
            for axis in axes:
                count = counts[axis]
                if count == _MAX_SAMPLES:
                    return
                trial = trials[axis - first_axis]
                copy_array(point, trial)
                trial[axis] = _choose_position(
                    positions[axis, :count], deltas[axis, :count], samples.integer_steps[axis], tolerance
                )
                prefetch_if_new(archive, trial)
            improved_count = 0
            for axis in axes:
                delta = min(evaluate_point(archive, trials[axis - first_axis]) - value, 1e300)
                position = archive.repaired[axis]
                count = counts[axis]
                if _is_new_position(positions[axis, :count], position):
                    _insert_sample(positions[axis, : count + 1], deltas[axis, : count + 1], position, delta)
                    counts[axis] = count + 1
                if delta < 0:
                    point[axis] = position
                    improved_count += 1
            if improved_count > 1:  # their combination has not been evaluated
                evaluate_to_slot(archive, point)
            copy_array(archive.best, point)
            value = archive.state.best_value

        improvement = previous_value - value
        max_improvement = max(max_improvement, improvement)
        if improvement > _STALL_FRACTION * max_improvement or (assume_separable and value < previous_value):
            stall_sweeps = 0
        is_test_due = sweep >= 4 and sweep & (sweep - 1) == 0  # at powers of two
        if assume_separable and is_test_due and not _verify_additivity(archive, samples, value, sweep):
            assume_separable = False
            max_stall_sweeps = _MAX_STALL_SWEEPS_IF_DISPROVED


@inlined
def _verify_additivity(archive: EvaluationArchive, samples: CoordinateSamples, value: float, sweep: int) -> bool:
    """Move every variable to a sampled position, and return whether the deltas add up.

    A function may be separable in one region only, as a maximum is.
    """
    trial = samples.trials[0]
    expected_delta = 0.0
    for axis in range(len(samples.point)):
        index = (sweep // 2 + 2 * axis) % samples.counts[axis]
        trial[axis] = samples.positions[axis, index]
        expected_delta += samples.deltas[axis, index]
    return abs(evaluate_point(archive, trial) - value - expected_delta) <= 0.05 * expected_delta + 1e-10 * abs(value)


@inlined
def _is_new_position(positions: Array, position: float) -> bool:
    for sampled in positions:  # noqa: SIM110  (compiled code has no generators)
        if sampled == position:
            return False
    return True


@inlined
def _insert_sample(positions: Array, deltas: Array, position: float, delta: float) -> None:
    """Insert a sample in order, into arrays whose last element is free, and shift `deltas` so that none is negative."""
    i = len(positions) - 1
    while i > 0 and positions[i - 1] > position:
        positions[i] = positions[i - 1]
        deltas[i] = deltas[i - 1]
        i -= 1
    positions[i] = position
    deltas[i] = delta
    for i in range(len(deltas)):
        deltas[i] -= min(delta, 0.0)


@outlined
def _choose_position(t: Array, y: Array, integer_step: float, tolerance: float) -> float:
    """Return the next position on an axis that has samples at the positions `t`, with the deltas `y`."""
    # The bounds are sampled first.
    if t[0] > 0.75 * integer_step:
        return 0.0
    if t[-1] < 1 - 0.75 * integer_step:
        return 1.0

    # Brent: interpolate a parabola through each triple that brackets a minimum.
    lowest_vertex = -tolerance
    position = math.nan
    for i in range(1, len(t) - 1):
        if y[i - 1] >= y[i] <= y[i + 1] and t[i - 1] < t[i] < t[i + 1]:
            left_width = t[i] - t[i - 1]
            right_width = t[i + 1] - t[i]
            left_slope = (y[i] - y[i - 1]) / left_width
            right_slope = (y[i + 1] - y[i]) / right_width
            curvature = (right_slope - left_slope) / (t[i + 1] - t[i - 1])
            offset = -(left_slope + curvature * left_width) / (2 * curvature)
            vertex = y[i] - curvature * offset**2
            if vertex < lowest_vertex and abs(offset) > integer_step / 2:
                lowest_vertex = vertex
                position = t[i] + offset
                # Interpolation converges slowly in an unbalanced bracket, so every other sample splits the wider side.
                if len(t) % 2 and max(left_width, right_width) > 5 * min(left_width, right_width):
                    position = t[i] + math.sqrt(left_width * right_width) * (1 if right_width > left_width else -1)
    if not math.isnan(position):
        return position

    # STEP: bisect the interval with the lowest difficulty.
    root_sum = 0.0
    for delta in y:
        root_sum += math.sqrt(delta)
    epsilon = 1e-3 * (root_sum / len(y)) ** 2 + tolerance
    min_difficulty = math.inf
    position = t[0]
    for i in range(len(t) - 1):
        difficulty = (math.sqrt(y[i] + epsilon) + math.sqrt(y[i + 1] + epsilon)) / (t[i + 1] - t[i])
        if difficulty < min_difficulty and t[i + 1] - t[i] > 1.5 * integer_step:
            min_difficulty = difficulty
            position = (t[i] + t[i + 1]) / 2
    return position
