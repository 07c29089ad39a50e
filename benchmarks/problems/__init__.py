"""Problems other than BBOB's, for the benchmarks of opt-ia-plus."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Task(NamedTuple):
    """A minimisation problem, in the form that `optbench.minimize` accepts."""

    name: str
    function: Callable[..., float]
    bounds: Any
    """A list of (lower, upper) pairs, or a dict of named variables."""
    optimum: float | None = None
    constraints: Callable[..., Any] | None = None

    @property
    def dimension(self) -> int:
        return len(self.bounds)
