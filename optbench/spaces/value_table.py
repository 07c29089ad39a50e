"""A hash table from points to objective values, with which compiled code recognises a repeated point.

It stores a 64-bit digest of each point. The entries form a ring, so a new one replaces the oldest, and those of one
bucket form a chain from the newest to the oldest. An entry's number counts from 1, and 0 ends a chain.
"""

import numpy as np

from optbench.compiled.arrays import Array
from optbench.compiled.decorators import inlined

MAX_CACHED_POINTS = 2**16
"""The number of most recent points whose values a search retains."""

_HEAD, _DIGEST, _PREVIOUS, _VALUES = range(4)  # the columns: a bucket's newest entry, and then an entry
_COORDINATE_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_DIGEST_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)
_SHIFT = np.uint64(32)


def create_value_table(point_count: int, objective_count: int) -> Array:
    """Return an empty table for `point_count` points, or for `MAX_CACHED_POINTS` if that is fewer."""
    row_count = min(1 << point_count.bit_length(), MAX_CACHED_POINTS)
    return np.zeros((row_count, _VALUES + objective_count), np.int64)


@inlined
def hash_point(x: Array) -> int:
    """Return the digest of `x`, in which -0.0 equals 0.0."""
    digest = _DIGEST_MULTIPLIER
    for axis in range(len(x)):
        bits = np.float64(x[axis] + 0.0).view(np.uint64)
        bits = (bits ^ (bits >> _SHIFT)) * _COORDINATE_MULTIPLIER
        digest = (digest ^ bits ^ (bits >> _SHIFT)) * _DIGEST_MULTIPLIER
        digest ^= digest >> _SHIFT
    return np.int64(digest)  # type: ignore[return-value]


@inlined
def load_values(table: Array, entry_count: int, digest: int, values: Array) -> bool:
    """Copy the values stored for `digest` to `values`, and return whether there are any."""
    mask = len(table) - 1
    entry = table[digest & mask, _HEAD]
    while entry > max(0, entry_count - len(table)):
        if table[entry & mask, _DIGEST] == digest:
            for index in range(len(values)):
                values[index] = np.int64(table[entry & mask, _VALUES + index]).view(np.float64)
            return True
        entry = table[entry & mask, _PREVIOUS]
    return False


@inlined
def store_values(table: Array, entry: int, digest: int, values: Array) -> None:
    """Store `values` for `digest`, as the entry with the number `entry`."""
    mask = len(table) - 1
    table[entry & mask, _DIGEST] = digest
    table[entry & mask, _PREVIOUS] = table[digest & mask, _HEAD]
    table[digest & mask, _HEAD] = entry
    for index in range(len(values)):
        table[entry & mask, _VALUES + index] = np.float64(values[index]).view(np.int64)
