"""Evaluations that an algorithm did not make itself, from which it starts or which arrive while it runs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from optbench.compiled.arrays import Array


class Evaluations(NamedTuple):
    """Evaluated points, with a row in each array for each of them."""

    points: Array
    """In the coordinates of the space."""
    values: Array
    """The objective, with the sign that is minimised. NaN where it is undefined."""
    constraint_values: Array
    """All <= 0 at a feasible point, and NaN where they are unknown. It has no columns on an unconstrained problem."""


@dataclass
class History:
    """What is known of a problem before an algorithm starts. The space's `x0` is the best of `evaluations`."""

    evaluations: Evaluations
    pending_points: Array
    """Points that are being evaluated elsewhere, and should not be proposed again."""
    is_single_batch: bool = False
    """Whether only the first batch that the algorithm prefetches will be evaluated, after which it is discarded."""
    listeners: list[Callable[[Evaluations], None]] = field(default_factory=list)
    """An algorithm appends a function here to receive later evaluations from elsewhere. It is called from another
    thread, while the algorithm is suspended inside one of its own evaluations."""
