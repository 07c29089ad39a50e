"""Fast random number generation in compiled code, and control of the global generators."""

import contextlib
import random
from collections.abc import Iterator

import numpy as np

from optbench.compiled.arrays import Rng
from optbench.compiled.decorators import inlined, kernel

RANDOM_BITS = 53
BitRange = tuple[int, int]
"""A range within `RANDOM_BITS` random bits: the index of its lowest bit, and its width."""
HIGH_HALF = (26, 27)
LOW_HALF = (0, 26)
ALL_BITS = (0, RANDOM_BITS)


def create_rng(seed: int | None) -> Rng:
    """Return a generator on SFC64, numpy's fastest bit generator."""
    return np.random.Generator(np.random.SFC64(seed))


@inlined
def draw_index(n: int, rng: Rng) -> int:
    """Return a random integer in 0..n-1, several times faster than `rng.integers`."""
    return int(rng.random() * n)


@inlined
def draw_bits(rng: Rng) -> int:
    """Return an integer of `RANDOM_BITS` random bits."""
    return draw_index(1 << RANDOM_BITS, rng)


@inlined
def hash_counter(counter: int) -> int:
    """Return `RANDOM_BITS` pseudorandom bits for `counter` (SplitMix64). Unlike `rng`, it lets a loop use SIMD."""
    z = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ z >> np.uint64(31)) >> np.uint64(64 - RANDOM_BITS))  # type: ignore[return-value]


@inlined
def extract_index(bits: int, bit_range: BitRange, n: int) -> int:
    """Map a range of `bits` to an integer in 0..n-1. Disjoint ranges of one draw are independent."""
    offset, width = bit_range
    return ((bits >> offset & (1 << width) - 1) * n) >> width


@inlined
def extract_fraction(bits: int, bit_range: BitRange) -> float:
    """Map a range of `bits` to a float in [0, 1)."""
    offset, width = bit_range
    return (bits >> offset & (1 << width) - 1) * (1 / (1 << width))


@contextlib.contextmanager
def preserve_global_generators() -> Iterator[None]:
    """Restore the state of Python's and numpy's global generators at the end of the block."""
    python_state = random.getstate()
    numpy_state = np.random.get_state(legacy=False)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def seed_global_generators(seed: int) -> None:
    """Seed Python's and numpy's global generators, and numba's separate copies of both, for users' code."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    _seed_in_numba(seed % 2**32)


@kernel
def _seed_in_numba(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
