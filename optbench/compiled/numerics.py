"""Allocation-free linear algebra and sorting for compiled code."""

import math

import numpy as np

from optbench.compiled.arrays import Array
from optbench.compiled.decorators import outlined, vectorised

# The Taylor coefficients of 2^r, lowest power first. They give double precision on [-1/2, 1/2].
_EXP2_COEFFICIENTS = tuple(math.log(2) ** n / math.factorial(n) for n in range(13))
_MIN_EXPONENT = -500.0  # far above the subnormal numbers, on which arithmetic is slow
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023


@vectorised
def compute_exp2(t: float) -> float:
    """Return 2^t for t <= 0. Unlike the C library's function, it can be vectorised."""
    t = t if t > _MIN_EXPONENT else _MIN_EXPONENT
    exponent = np.rint(t)
    r = t - exponent
    c = _EXP2_COEFFICIENTS
    r2 = r * r  # Estrin's scheme: short dependency chains, which the processor runs in parallel
    r4 = r2 * r2
    low = (c[0] + c[1] * r) + (c[2] + c[3] * r) * r2
    middle = (c[4] + c[5] * r) + (c[6] + c[7] * r) * r2
    high = (c[8] + c[9] * r) + (c[10] + c[11] * r) * r2 + c[12] * r4
    power = low + (middle + high * r4) * r4
    # Adding 2^52 leaves the biased exponent in the low bits. Shifted into the exponent field, it gives 2^exponent.
    exponent_bits = np.float64(exponent + (2.0**_MANTISSA_BITS + _EXPONENT_BIAS)).view(np.int64) << _MANTISSA_BITS
    return power * np.int64(exponent_bits).view(np.float64)


@vectorised
def compute_dot(a: Array, b: Array) -> float:
    """Return the dot product of `a` and the first `len(a)` elements of `b`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@vectorised
def solve_lower(lower: Array, x: Array) -> None:
    """Replace `x` by L^-1 x. L is the leading `len(x)` rows and columns of the triangular matrix `lower`."""
    for i in range(len(x)):
        x[i] = (x[i] - compute_dot(lower[i, :i], x)) / lower[i, i]


@vectorised
def solve_upper(lower: Array, x: Array) -> None:
    """Replace `x` by L^-T x, with L as in `solve_lower`."""
    for i in range(len(x) - 1, -1, -1):
        x[i] /= lower[i, i]
        row = lower[i]
        x_i = x[i]
        for j in range(i):
            x[j] -= x_i * row[j]


@outlined
def extend_cholesky(lower: Array, i: int) -> bool:
    """Replace row `i` of a symmetric matrix by that of its Cholesky factor. Return whether the pivot is positive."""
    row = lower[i, :i]
    solve_lower(lower, row)
    pivot = lower[i, i] - compute_dot(row, row)
    lower[i, i] = math.sqrt(pivot) if pivot > 0 else 1.0
    return pivot > 0


@outlined
def factor_cholesky(matrix: Array, shift: float, lower: Array) -> bool:
    """Write the Cholesky factor of `matrix` + `shift` I to `lower`, and return whether it is positive definite.

    Only the lower triangle of `matrix` is read.
    """
    for i in range(len(matrix)):
        for j in range(i + 1):
            lower[i, j] = matrix[i, j]
        lower[i, i] += shift
        if not extend_cholesky(lower, i):
            return False
    return True


@outlined
def sort_indices(values: Array, order: Array) -> None:
    """Fill `order` with the indices that sort the first `len(order)` elements of `values` (Shell sort)."""
    gap = 1
    for i in range(len(order)):
        order[i] = i
    while 9 * gap < len(order):
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, len(order)):
            inserted = order[i]
            position = i
            while position >= gap and values[order[position - gap]] > values[inserted]:
                order[position] = order[position - gap]
                position -= gap
            order[position] = inserted
        gap //= 3


@outlined
def compute_kendall_tau(a: Array, b: Array) -> float:
    """Return Kendall's rank correlation tau-a: a tied pair is neither concordant nor discordant."""
    concordance = 0
    for i in range(len(a)):
        for j in range(i):
            concordance += (int(a[i] > a[j]) - int(a[i] < a[j])) * (int(b[i] > b[j]) - int(b[i] < b[j]))
    return concordance / max(1, len(a) * (len(a) - 1) // 2)
