"""The neuron of the lecture notes: y = f(w . x - theta)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optbench.compiled.arrays import Array
from optbench.compiled.decorators import inlined


def neuron(x: ArrayLike, weights: ArrayLike, threshold: ArrayLike = 0.0, temperature: float = 0.0) -> Array:
    """Compute a neuron's output, f(w . x - theta).

    Args:
        x: One input vector, or one in each row.
        weights: The weight of each input, or a column of weights for each of several neurons.
        threshold: theta.
        temperature: T of the sigmoid f, or 0 for the step function.

    Returns:
        The output for each input vector, between 0 and 1.
    """
    return apply_activation(np.asarray(x) @ np.asarray(weights) - np.asarray(threshold), temperature)


@inlined
def apply_activation(potential: Any, temperature: float) -> Any:
    """Return 1 / (1 + exp(-potential / T)) without overflow, or the step function if T is 0.

    The notes do not define the step function at a potential of 0. Here it is 0.
    """
    return 0.5 + 0.5 * np.tanh(potential * (0.5 / temperature)) if temperature > 0 else 1.0 * (potential > 0)


def enumerate_states(units: int) -> Array:
    """Return all binary vectors of length `units`, one in each row."""
    return (np.arange(2**units)[:, None] >> np.arange(units) & 1).astype(float)
