"""The single-flip neighbourhood of a spin configuration."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from optbench.compiled.arrays import Array, Rng, copy_array
from optbench.compiled.decorators import inlined, outlined
from optbench.compiled.state import State
from optbench.core.metrics import register_metrics
from optbench.core.space import Space
from optbench.spaces.spins.couplings import Couplings, compute_coupling_field

_SPINS_PER_LOG_ENTRY = 32  # after more than N / 32 flips, all N spins are copied


class SpinSpace(Space, Protocol):
    """What the neighbourhood needs of `Spins`."""

    @property
    def couplings(self) -> Couplings: ...


class SpinNeighbourhoodState(State):
    next_spin: int
    flip_count: int
    """The number of flips since `space.best` was last updated."""


class SpinNeighbourhood(NamedTuple):
    """Flips one spin at a time, and evaluates a flip in O(1). A move is the index of the spin."""

    space: SpinSpace
    x: Array
    field: Array  # the local field on each spin, from its neighbours and h
    flip_log: Array  # the spins flipped since `space.best` was last updated, as many as fit
    state: SpinNeighbourhoodState

    def restart(self, rng: Rng) -> float:
        self.space.start(self.x, rng)
        recompute_fields(self)
        return self.space.evaluate(self.x)

    def propose_move(self, bits: int) -> int:
        """Return the spins in cyclic order, which is faster than random order and samples the same distribution."""
        i = self.state.next_spin
        self.state.next_spin = i + 1 if i + 1 < len(self.x) else 0
        return i

    def count_moves(self) -> int:
        return len(self.x)

    def get_move(self, index: int) -> tuple[bool, int]:
        return True, index

    def evaluate_move(self, move: int, current: float) -> float:
        if not self.space.counter.count_evaluation():
            return math.inf
        value = current + 2 * self.x[np.uint64(move)] * self.field[np.uint64(move)]
        if self.space.counter.update_best(value):
            _save_best(self.x, self.space.best, self.flip_log, self.state, move)
        return value

    def apply_move(self, move: int) -> None:
        couplings = self.space.couplings
        self.x[move] *= -1
        change = 2.0 * self.x[move]
        for k in range(couplings.row_starts[move], couplings.row_starts[move + 1]):
            self.field[couplings.neighbours[k]] += change * couplings.strengths[k]
        self.flip_log[min(self.state.flip_count, len(self.flip_log) - 1)] = move
        self.state.flip_count += 1

    def refine_moves(self) -> bool:
        return False

    def forbid_reversal(self, move: int, expiry: Array, until: int) -> None:
        expiry[move] = until

    def get_tabu_expiry(self, move: int, expiry: Array) -> int:
        return expiry[move]


def create_spin_neighbourhood(spins: SpinSpace) -> SpinNeighbourhood:
    """Return a neighbourhood at `spins.best`. Its fields are valid only after a restart or `recompute_fields`."""
    x = spins.best.copy()
    register_metrics(x)
    flip_log = np.zeros(len(x) // _SPINS_PER_LOG_ENTRY + 2, np.int32)
    return SpinNeighbourhood(spins, x, np.zeros(len(x)), flip_log, SpinNeighbourhoodState.create())


@inlined
def recompute_fields(neighbourhood: SpinNeighbourhood) -> None:
    """Recompute the local fields after `x` was overwritten."""
    for i in range(len(neighbourhood.x)):
        neighbourhood.field[i] = (
            compute_coupling_field(neighbourhood.space.couplings, neighbourhood.x, i)
            + neighbourhood.space.couplings.h[i]
        )
    invalidate_flip_log(neighbourhood)


@inlined
def invalidate_flip_log(neighbourhood: SpinNeighbourhood) -> None:
    """Invalidate the flip log after `x` or `space.best` was changed other than by a move."""
    neighbourhood.state.flip_count = len(neighbourhood.flip_log)


@outlined
def _save_best(x: Array, best: Array, flip_log: Array, state: SpinNeighbourhoodState, move: int) -> None:
    """Set `best` to `x` after `move`. Without `flip_log`, a descent would copy N spins in each of N steps."""
    if state.flip_count < len(flip_log):
        for i in flip_log[: state.flip_count]:
            best[i] = x[i]
    else:
        copy_array(x, best)
    best[move] = -x[move]
    flip_log[0] = move
    state.flip_count = 1
