"""The elementary moves on bit strings and permutations."""

from typing import NamedTuple

from optbench.compiled.arrays import Array
from optbench.compiled.decorators import inlined
from optbench.compiled.rng import extract_index
from optbench.spaces.tours.space import reverse_array

INSERT, EXCHANGE, REVERSE, FLIP = range(4)
PERMUTATION_MOVE_KINDS = 3

# The ranges of random bits that choose the fields of a move.
_I_BITS = (32, 21)
_J_BITS = (11, 21)
_KIND_BITS = (0, 11)


class DiscreteMove(NamedTuple):
    """INSERT moves the item at i to j, EXCHANGE swaps those two, REVERSE reverses i..j, and FLIP inverts bit i."""

    kind: int
    i: int
    j: int


@inlined
def decode_move(n: int, is_permutation: bool, bits: int) -> DiscreteMove:
    """Return the move that the random `bits` select, for a solution of length `n`."""
    i = extract_index(bits, _I_BITS, n)
    if not is_permutation:
        return DiscreteMove(FLIP, i, i)
    j = (i + 1 + extract_index(bits, _J_BITS, n - 1)) % n  # any position but i
    return DiscreteMove(extract_index(bits, _KIND_BITS, PERMUTATION_MOVE_KINDS), i, j)


@inlined
def apply_discrete_move(x: Array, move: DiscreteMove) -> None:
    """Apply `move` to `x` in place."""
    kind, i, j = move
    if kind == FLIP:
        x[i] = 1 - x[i]
    elif kind == EXCHANGE:
        x[i], x[j] = x[j], x[i]
    elif kind == REVERSE:
        reverse_array(x[min(i, j) : max(i, j) + 1])
    else:
        step = 1 if i < j else -1
        for k in range(i, j, step):
            x[k], x[k + step] = x[k + step], x[k]
