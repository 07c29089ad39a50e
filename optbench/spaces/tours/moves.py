"""Moves on a tour that is stored as an array: the edges that each exchanges, and how it is applied."""

from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array
from optbench.compiled.decorators import inlined, outlined

REVERSE, SHIFT, FLIP, SWAP = range(4)


class TourMove(NamedTuple):
    """A move at the positions `i` and `j` of a tour. Its `kind` is one of:

    REVERSE   reverse the cities after i, up to j (2-opt)
    SHIFT     move the `segment_length` cities that start at i to after j (Or-opt)
    FLIP      the same, and reverse them
    SWAP      exchange the cities at i and j
    """

    kind: int
    i: int
    j: int
    segment_length: int


Edge = tuple[int, int]


@inlined
def wrap_position(x: Array, i: int) -> int:
    """Return `i` modulo N, for `i` in -N..2N-1. The masks avoid an unpredictable branch."""
    negative_mask = i >> 63  # all ones or all zeros
    overflow_mask = (len(x) - 1 - i) >> 63
    return i + (len(x) & negative_mask) - (len(x) & overflow_mask)


@inlined
def get_city(x: Array, i: int) -> int:
    """Return the city at position `i` modulo N."""
    return x[np.uint64(wrap_position(x, i))]  # unsigned, so that numba does not test for a negative index


@inlined
def get_exchanged_edges(x: Array, move: TourMove) -> tuple[tuple[Edge, ...], tuple[Edge, ...]]:
    """Return the edges that `move` removes and those that it adds, both padded to four with self-loops."""
    a = get_city(x, move.i)
    c, after_c = get_city(x, move.j), get_city(x, move.j + 1)
    loop = (a, a)
    if move.kind == REVERSE:
        after_a = get_city(x, move.i + 1)
        return ((a, after_a), (c, after_c), loop, loop), ((a, c), (after_a, after_c), loop, loop)
    before_a = get_city(x, move.i - 1)
    if move.kind == SWAP:
        after_a, before_c = get_city(x, move.i + 1), get_city(x, move.j - 1)
        removed = (before_a, a), (a, after_a), (before_c, c), (c, after_c)
        return removed, ((before_a, c), (c, after_a), (before_c, a), (a, after_c))
    b, after_b = (
        get_city(x, move.i + move.segment_length - 1),
        get_city(x, move.i + move.segment_length),
    )  # the segment is a..b
    first, last = (a, b) if move.kind == SHIFT else (b, a)
    return ((before_a, a), (b, after_b), (c, after_c), loop), ((before_a, after_b), (c, first), (last, after_c), loop)


@outlined
def apply_tour_move(x: Array, positions: Array, move: TourMove, symmetric: bool) -> None:
    """Apply `move` to `x`, and update `positions`, the inverse permutation of `x`."""
    if move.kind == SWAP:
        _swap_cities(x, positions, move.i, move.j)
    elif move.kind == REVERSE:
        reverse_segment(x, positions, move.i, move.j, symmetric)
    else:
        _relocate_segment(x, positions, move)


@inlined
def reverse_segment(x: Array, positions: Array, i: int, j: int, symmetric: bool) -> None:
    """Reverse the cities after position `i`, up to position `j`, and update `positions`."""
    count = wrap_position(x, j - i)
    if symmetric and 2 * count > len(x):  # reversing the complement gives the same tour
        i, j, count = j, i, len(x) - count
    for k in range(count // 2):
        _swap_cities(x, positions, wrap_position(x, i + 1 + k), wrap_position(x, j - k))


@inlined
def _relocate_segment(x: Array, positions: Array, move: TourMove) -> None:
    """Apply a SHIFT or FLIP move by shifting the cities on the shorter side between `i` and `j`."""
    kind, i, j, count = move
    segment = get_city(x, i), get_city(x, i + 1), get_city(x, i + 2)
    gap = wrap_position(x, j - i)
    if 2 * gap < len(x):
        for k in range(gap - count + 1):
            _set_city(x, positions, wrap_position(x, i + k), get_city(x, i + k + count))
        first = j - count + 1
    else:
        for k in range(1, len(x) - gap):
            _set_city(x, positions, wrap_position(x, i + count - k), get_city(x, i - k))
        first = j + 1
    for k in range(count):
        _set_city(x, positions, wrap_position(x, first + k), segment[k if kind == SHIFT else count - 1 - k])


@inlined
def _swap_cities(x: Array, positions: Array, i: int, j: int) -> None:
    a, b = x[np.uint64(i)], x[np.uint64(j)]
    _set_city(x, positions, i, b)
    _set_city(x, positions, j, a)


@inlined
def _set_city(x: Array, positions: Array, i: int, city: int) -> None:
    x[np.uint64(i)] = city
    positions[np.uint64(city)] = i
