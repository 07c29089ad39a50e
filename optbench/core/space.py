"""The view that an algorithm has of a problem."""

from dataclasses import dataclass
from typing import Protocol

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import interface, kernel
from optbench.core.counter import EvaluationCounter

Kind = str
"""The kind of a space, such as box, pareto, tours or spins. An algorithm runs on the suites of the kinds it lists."""


@dataclass(frozen=True)
class ProblemSpec:
    """What an algorithm may know of a problem without evaluating it."""

    kind: Kind
    dimension: int
    bounds: tuple[Array, Array] | None = None
    """The lower and upper bounds. Before a run, they are set only for a user's problem."""
    objectives: int = 1
    variable_types: Array | None = None
    """REAL, INTEGER or CHOICE for each variable of a box."""
    x0: Array | None = None
    is_constrained: bool = False
    workers: int = 1
    """The number of prefetched solutions that can be evaluated in parallel."""


@interface
class CompiledSpace(Protocol):
    """The methods of a space that compiled code calls."""

    def evaluate(self, x: Array) -> float:
        """Count one evaluation and return the value of `x`: infinity if it is undefined or the search is over."""

    def sample(self, x: Array, rng: Rng) -> None:
        """Fill `x` with a uniformly random solution."""

    def start(self, x: Array, rng: Rng) -> None:
        """Fill `x` with an initial solution, which is random unless the config says otherwise."""

    def perturb_point(self, x: Array, rng: Rng) -> None:
        """Make one random elementary change to `x`."""

    def count_workers(self) -> int:
        """Return the number of prefetched points that can be evaluated in parallel."""

    def prefetch_point(self, x: Array) -> None:
        """Declare that `x` will be evaluated soon, so that an idle worker can start on it."""

    def evaluate_external(self, x: Array, values: Array) -> None:
        """Validate and evaluate floats from outside optbench, and write each objective's value to `values`."""


class Space(CompiledSpace, Protocol):
    """A set of solutions, each a row of numbers, with an objective whose evaluations are counted."""

    @property
    def counter(self) -> EvaluationCounter: ...

    @property
    def best(self) -> Array:
        """The best solution evaluated so far."""

    def get_spec(self) -> ProblemSpec: ...


@kernel
def evaluate_once(space: Space, x: Array) -> float:
    """Evaluate `x` from Python."""
    return space.evaluate(x)


def allocate_solutions(space: Space, count: int) -> Array:
    """Return an array for `count` solutions of `space`."""
    return space.best[None].repeat(count, axis=0)
