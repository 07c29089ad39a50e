"""The neighbourhood of a bit string or a permutation."""

from typing import NamedTuple, Protocol

from optbench.compiled.arrays import Array, Rng, copy_array
from optbench.compiled.decorators import inlined
from optbench.core.space import Space
from optbench.spaces.discrete.moves import (
    FLIP,
    INSERT,
    PERMUTATION_MOVE_KINDS,
    DiscreteMove,
    apply_discrete_move,
    decode_move,
)

_SCAN_STRIDE = 1_000_003  # a prime larger than any dimension, which scatters the order in which moves are enumerated


class DiscreteSpace(Space, Protocol):
    """What the neighbourhood needs of a `Discrete`."""

    @property
    def is_permutation(self) -> bool: ...


class DiscreteNeighbourhood(NamedTuple):
    """Flips one bit, or inserts, exchanges or reverses items. Each move is evaluated by calling the objective."""

    space: DiscreteSpace
    x: Array
    candidate: Array  # scratch: `x` after the move that is being evaluated

    def restart(self, rng: Rng) -> float:
        self.space.start(self.x, rng)
        return self.space.evaluate(self.x)

    def propose_move(self, bits: int) -> DiscreteMove:
        return decode_move(len(self.x), self.space.is_permutation, bits)

    def count_moves(self) -> int:
        return PERMUTATION_MOVE_KINDS * len(self.x) ** 2 if self.space.is_permutation else len(self.x)

    def get_move(self, index: int) -> tuple[bool, DiscreteMove]:
        """Enumerate each neighbour once: a move of adjacent items is an insertion, and one over two an exchange."""
        if not self.space.is_permutation:
            return True, DiscreteMove(FLIP, index, index)
        pair, kind = divmod(index * _SCAN_STRIDE % self.count_moves(), PERMUTATION_MOVE_KINDS)
        i, j = divmod(pair, len(self.x))
        return j - i > kind or (kind == INSERT and i - j > 1), DiscreteMove(kind, i, j)

    def evaluate_move(self, move: DiscreteMove, current: float) -> float:
        copy_array(self.x, self.candidate)
        apply_discrete_move(self.candidate, move)
        return self.space.evaluate(self.candidate)

    def apply_move(self, move: DiscreteMove) -> None:
        apply_discrete_move(self.x, move)

    def refine_moves(self) -> bool:
        return False

    def forbid_reversal(self, move: DiscreteMove, expiry: Array, until: int) -> None:
        """Forbid changing the bit or the items that `move` changes."""
        expiry[_get_tabu_index(self, move.i)] = until
        if move.kind != INSERT:
            expiry[_get_tabu_index(self, move.j)] = until

    def get_tabu_expiry(self, move: DiscreteMove, expiry: Array) -> int:
        return max(expiry[_get_tabu_index(self, move.i)], expiry[_get_tabu_index(self, move.j)])


@inlined
def _get_tabu_index(neighbourhood: DiscreteNeighbourhood, position: int) -> int:
    """Return the index in `expiry` for `position`: the item there in a permutation, or else the position."""
    return neighbourhood.x[position] if neighbourhood.space.is_permutation else position
