"""The bounds and functions of CEC 2011 that minionpy defines differently from the competition."""

import math
from collections.abc import Callable

import numpy as np

from optbench.compiled.arrays import Array
from optbench.problems.libraries.stirred_tank import evaluate_stirred_tank

_ATOM_COUNT = 10
_FIRST_ATOMS, _SECOND_ATOMS = np.triu_indices(_ATOM_COUNT, 1)


@np.errstate(divide="ignore", over="ignore")
def evaluate_lennard_jones(x: Array) -> float:
    """Compute the potential energy of a cluster.

    Args:
        x: Three coordinates for each of ten atoms.

    Returns:
        The energy, which is infinite if two atoms coincide. minionpy omits such a pair, so its minimum is too low.
    """
    positions = x.reshape(_ATOM_COUNT, 3)
    attraction = np.square(positions[_FIRST_ATOMS] - positions[_SECOND_ATOMS]).sum(axis=1) ** -3
    return float(attraction @ (attraction - 2))


_HALF_WIDTHS = [4 + index // 3 / 4 for index in range(3 * _ATOM_COUNT - 3)]
_CLUSTER_BOUNDS = dict(enumerate([(0, 4), (0, 4), (0, math.pi), *((-width, width) for width in _HALF_WIDTHS)]))

CORRECTED_BOUNDS: dict[int, dict[int, tuple[float, float]]] = {
    2: _CLUSTER_BOUNDS,
    3: {0: (0.6, 0.9)},
    5: _CLUSTER_BOUNDS,
    6: _CLUSTER_BOUNDS,
    21: {0: (1900, 2300), 1: (2.5, 4.05)},
}
"""By problem number, then by the index of the variable."""

CORRECTED_FUNCTIONS: dict[int, Callable[[Array], float]] = {2: evaluate_lennard_jones, 4: evaluate_stirred_tank}
"""By problem number. minionpy's f4 is a lookup table, whose minimum is 17.40 where the competition's is 13.77."""
