"""The ranges of positions in which the current tour may differ from the best tour.

Without them, a descent would copy N cities in each of N steps.
"""

from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, copy_array
from optbench.compiled.decorators import inlined, outlined
from optbench.compiled.state import State
from optbench.spaces.tours.moves import REVERSE, SWAP, TourMove, wrap_position

_MAX_RANGES = 256


class DirtyRangesState(State):
    range_count: int
    """The number of ranges. `_MAX_RANGES` means that the whole tour is dirty."""
    total_length: int


class DirtyRanges(NamedTuple):
    ranges: Array  # rows of (first position, length), which may wrap around
    state: DirtyRangesState


def create_dirty_ranges() -> DirtyRanges:
    return DirtyRanges(np.zeros((_MAX_RANGES + 1, 2), np.int64), DirtyRangesState.create())


@inlined
def mark_all_dirty(dirty: DirtyRanges) -> None:
    """Record that the tours may differ at any position."""
    dirty.state.range_count = _MAX_RANGES


@inlined
def _mark_range_dirty(dirty: DirtyRanges, first: int, length: int) -> None:
    row = dirty.state.range_count
    dirty.ranges[row, 0], dirty.ranges[row, 1] = first, length
    dirty.state.range_count = min(row + 1, _MAX_RANGES)
    dirty.state.total_length += length


@inlined
def mark_move_dirty(dirty: DirtyRanges, x: Array, move: TourMove, symmetric: bool) -> None:
    """Record the positions that `move` changes: those between `i` and `j`, on the shorter side if either works."""
    if dirty.state.range_count < _MAX_RANGES:
        gap = wrap_position(x, move.j - move.i)
        if move.kind == SWAP:
            _mark_range_dirty(dirty, move.i, 1)
            _mark_range_dirty(dirty, move.j, 1)
        elif 2 * gap <= len(x) or (move.kind == REVERSE and not symmetric):
            _mark_range_dirty(dirty, move.i, gap + 1 if 2 * gap != len(x) else len(x))
        else:
            _mark_range_dirty(dirty, move.j, len(x) - gap + move.segment_length + 1)


@outlined
def copy_dirty_ranges(dirty: DirtyRanges, x: Array, best: Array) -> None:
    """Make `best` equal to `x`, and clear the ranges."""
    if dirty.state.range_count == _MAX_RANGES or dirty.state.total_length >= len(x):
        copy_array(x, best)
    else:
        for row in range(dirty.state.range_count):
            first = dirty.ranges[row, 0]
            end = first + dirty.ranges[row, 1]
            copy_array(x[first:end], best[first:end])
            copy_array(x[: max(0, end - len(x))], best)
    dirty.state.range_count = dirty.state.total_length = 0
