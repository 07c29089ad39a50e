"""Associative memory: a Hopfield network of +1 and -1 whose Hebbian weights make each pattern an energy minimum."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import kernel
from optbench.compiled.rng import create_rng
from optbench.core.controller import TrialController
from optbench.core.counter import MAX_EVALUATIONS
from optbench.operators.dynamics import descend_to_minimum
from optbench.spaces.spins.couplings import Couplings
from optbench.spaces.spins.neighbourhood import SpinNeighbourhood, create_spin_neighbourhood, recompute_fields
from optbench.spaces.spins.space import create_spins


class AssociativeMemory:
    """A Hopfield network that stores patterns. The capacity of N neurons is about 0.14 N random patterns.

    Args:
        random_state: The seed of the order in which neurons are updated.
    """

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, patterns: ArrayLike) -> Self:
        """Store patterns by Hebb's rule: w_ij is the sum of x_i x_j over the patterns, and w_ii is 0.

        Args:
            patterns: One pattern of +1 and -1, or one in each row.

        Returns:
            This object.

        Raises:
            ValueError: If `patterns` contains another value.
        """
        rows = _validate_signs(patterns, "patterns")
        self.weights_ = rows.T @ rows - len(rows) * np.eye(rows.shape[1])
        return self

    def recall(self, cues: ArrayLike) -> Array:
        """Update the neurons from each cue until the state is stable.

        Args:
            cues: One initial state of +1 and -1, or one in each row.

        Returns:
            The stable states, in the shape of `cues`.

        Raises:
            ValueError: If `cues` contains another value, or its length differs from that of the patterns.
        """
        return np.reshape([state for _, state in self.iterate_recalls(cues)], np.shape(cues))

    def iterate_recalls(self, cues: ArrayLike) -> Iterator[tuple[int, Array]]:
        """Yield the number of neuron updates and the stable state, for each cue."""
        n = len(self.weights_)
        rows = _validate_signs(cues, "cues")
        rng = create_rng(self.random_state)
        controller = TrialController(MAX_EVALUATIONS)
        if rows.shape[1] != n:
            raise ValueError(f"cues must have {n} columns, as the patterns do, but got {rows.shape[1]}.")
        # The dense weight matrix, in the CSR format of `Couplings`.
        index = np.arange(n + 1, dtype=np.uint32)
        couplings = Couplings(index * np.uint32(n), np.tile(index[:n], n), self.weights_.ravel(), np.zeros(n), 0.0)
        network = create_spin_neighbourhood(create_spins(controller.counter, couplings))
        for cue in rows:
            network.x[:] = cue
            previous_evaluations = controller.evaluations
            _run_to_stable_state(network, rng)
            yield controller.evaluations - previous_evaluations, network.x.copy()


def _validate_signs(values: ArrayLike, name: str) -> Array:
    """Return `values` as a matrix of +1 and -1, or raise a `ValueError` about the parameter `name`."""
    rows = np.atleast_2d(np.asarray(values, float))
    if rows.ndim != 2:
        raise ValueError(f"{name} must have 1 or 2 dimensions, but got {rows.ndim}.")
    invalid_values = rows[np.abs(rows) != 1]
    if len(invalid_values):
        raise ValueError(f"{name} must contain only +1 and -1, but got {invalid_values[0]:g}.")
    return rows


@kernel
def _run_to_stable_state(network: SpinNeighbourhood, rng: Rng) -> None:
    """Compute the local fields of `network.x`, then update neurons until none changes."""
    recompute_fields(network)
    descend_to_minimum(network, 0.0, rng)
