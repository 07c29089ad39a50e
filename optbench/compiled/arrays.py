"""Array type aliases, and allocation-free replacements for small numpy operations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from optbench.compiled.decorators import inlined

Array = NDArray[Any]
Rng = np.random.Generator


@inlined
def copy_array(source: Array, target: Array) -> None:
    """Copy `source` into the first `len(source)` elements of `target`."""
    for i in range(len(source)):
        target[i] = source[i]


@inlined
def are_equal(a: Array, b: Array) -> bool:
    """Return whether two vectors of the same length are equal element by element."""
    difference_count = 0
    for i in range(len(a)):
        difference_count += a[i] != b[i]
    return difference_count == 0
