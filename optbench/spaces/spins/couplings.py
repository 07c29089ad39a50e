"""The coefficients of an Ising energy."""

from typing import NamedTuple

from optbench.compiled.arrays import Array
from optbench.compiled.decorators import inlined


class Couplings(NamedTuple):
    """The coefficients of E = offset - sum J_ij s_i s_j - sum h_i s_i.

    The symmetric matrix J is in compressed sparse row format: row pointers, column indices and values.
    """

    row_starts: Array
    neighbours: Array
    strengths: Array
    h: Array
    offset: float


@inlined
def compute_coupling_field(couplings: Couplings, x: Array, i: int) -> float:
    """Return sum_j J_ij x_j: the local field on spin `i` without the external field."""
    total = 0.0
    for k in range(couplings.row_starts[i], couplings.row_starts[i + 1]):
        total += couplings.strengths[k] * x[couplings.neighbours[k]]
    return total
