"""The Matern 5/2 kernel, which both Gaussian processes of opt-ia-plus use.

k(r) = (1 + r + r^2 / 3) exp(-r), where r is sqrt(5) times the distance in length scales (Rasmussen and Williams 2006,
equation 4.17).
"""

import math

import numpy as np

from optbench.compiled.arrays import Array
from optbench.compiled.decorators import kernel, vectorised
from optbench.compiled.numerics import compute_exp2


@vectorised
def compute_decay(r: float) -> float:
    """Return exp(-r), in a form that loops can vectorise."""
    return compute_exp2(-r / math.log(2))


@vectorised
def compute_matern(r: float, decay: float) -> float:
    """Return k(r), where `decay` is exp(-r)."""
    return (1 + r + r * r / 3) * decay


def compute_matern_matrix(a: Array, b: Array) -> tuple[Array, Array]:
    """Return the kernel between the rows of `a` and `b`, and -2 times its derivative by the squared distance."""
    covariances = a @ b.T
    derivatives = np.empty((len(a), len(b)))
    _fill_matrix(np.einsum("ij,ij->i", a, a), np.einsum("ij,ij->i", b, b), covariances, derivatives)
    return covariances, derivatives


@kernel
def _fill_matrix(squared_norms_a: Array, squared_norms_b: Array, products: Array, derivatives: Array) -> None:
    """Replace the inner `products` by covariances, and fill `derivatives`."""
    for i in range(len(squared_norms_a)):
        _fill_row(squared_norms_a[i], squared_norms_b, products[i], derivatives[i])


@vectorised
def _fill_row(squared_norm: float, squared_norms: Array, row: Array, derivatives: Array) -> None:
    for j in range(len(row)):
        r = math.sqrt(5 * abs(squared_norm + squared_norms[j] - 2 * row[j]))
        decay = compute_decay(r)
        row[j], derivatives[j] = compute_matern(r, decay), 5 / 3 * (1 + r) * decay
