"""A current solution and its neighbours: the view that a local search has of a space."""

from collections.abc import Iterable
from typing import Any, Protocol

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import interface
from optbench.core.counter import EvaluationCounter
from optbench.core.space import Space

Move = Any
"""A few numbers whose meaning depends on the neighbourhood."""

TABU_SLOTS = 1 << 16


@interface
class MoveMethods(Protocol):
    """The methods of a neighbourhood that compiled code calls."""

    def restart(self, rng: Rng) -> float:
        """Move to a new initial solution and return its value. Counts one evaluation."""

    def propose_move(self, bits: int) -> Move:
        """Return the move that 53 random `bits` select."""

    def count_moves(self) -> int:
        """Return the number of moves that `move_at` enumerates."""

    def get_move(self, index: int) -> tuple[bool, Move]:
        """Return whether the move at `index` changes the solution, and that move."""

    def evaluate_move(self, move: Move, current: float) -> float:
        """Count one evaluation and return the value after `move`, or infinity once the search is over."""

    def apply_move(self, move: Move) -> None:
        """Change the current solution by `move`."""

    def refine_moves(self) -> bool:
        """Reduce the step size, and return whether that was possible."""


@interface
class TabuMethods(Protocol):
    """The tabu list, `expiry`, has `TABU_SLOTS` entries or one for each move, whichever is more."""

    def forbid_reversal(self, move: Move, expiry: Array, until: int) -> None:
        """Make the reversal of `move` tabu up to iteration `until`. Call it before `apply_move`."""

    def get_tabu_expiry(self, move: Move, expiry: Array) -> int:
        """Return the iteration up to which `move` is tabu."""


class CountedSpace(Protocol):
    @property
    def counter(self) -> EvaluationCounter: ...


class Neighbourhood(MoveMethods, Protocol):
    @property
    def space(self) -> CountedSpace: ...


class TabuNeighbourhood(Neighbourhood, TabuMethods, Protocol):
    pass


class LocalSearchSpace(Space, Protocol):
    def create_neighbourhood(self, moves: Iterable[str]) -> TabuNeighbourhood:
        """Return a neighbourhood of the families of `moves`, where the space has several."""
