"""Boltzmann machine learning, from the lecture notes: w_ij increases by rate * (P+ - P-).

Units are 0 or 1, E = -x W x / 2 + theta . x, and kT = 1. The notes omit the thresholds and the hidden units. With this
sign convention, theta changes by -rate * (P+ - P-). Hidden units are marginalised exactly in the positive phase.
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp, softmax
from sklearn.utils.validation import validate_data

from optbench.compiled.arrays import Array, Rng
from optbench.neural.density import MAX_ENUMERATED_UNITS, DensityModel
from optbench.neural.units import enumerate_states, neuron

MAX_HIDDEN_UNITS = 10
_DEFAULT_CHAINS = 200


class BoltzmannMachine(DensityModel):
    """A fully connected Boltzmann machine. An epoch is one gradient step on all rows.

    Args:
        hidden: The number of hidden units, from 0 to 10.
        chains: The number of Gibbs chains that estimate P-. If None, P- is exact for up to 16 units in total, and is
            estimated with 200 chains for more.
        learning_rate: The step size in the first half of the epochs. It then decreases linearly to 0.
        epochs: The number of passes over the data.
        random_state: The seed, as in scikit-learn.
    """

    def __init__(
        self,
        hidden: int = 4,
        chains: int | None = None,
        learning_rate: float = 1.0,
        epochs: int = 2000,
        random_state: Any = None,
    ):
        self.hidden = hidden
        self.chains = chains
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.random_state = random_state

    def training(self, X: Any, y: Any = None) -> Iterator[Self]:
        v = validate_data(self, X, dtype=np.float64)
        rng = self._create_rng()
        self._validate_integers("hidden", minimum=0, maximum=MAX_HIDDEN_UNITS)
        n = v.shape[1] + self.hidden
        upper = np.triu(rng.normal(0, 2 / np.sqrt(n), (n, n)), 1)
        self.weights_ = upper + upper.T
        self.thresholds_ = self.weights_.sum(axis=1) / 2  # each unit is 1 with probability near 0.5
        is_exact = not self.chains and n <= MAX_ENUMERATED_UNITS
        chain_count = self.chains or _DEFAULT_CHAINS
        free_states = enumerate_states(n) if is_exact else rng.integers(2, size=(chain_count, n)).astype(float)
        for rate in self._iterate_learning_rates():
            if is_exact:
                probabilities = softmax(-self._compute_energy(free_states, slice(None)))
            else:
                self._run_gibbs_sweep(free_states, rng)
                probabilities = np.full(len(free_states), 1 / len(free_states))
            p_plus = self._compute_clamped_statistics(v)
            p_minus = (free_states.T * probabilities) @ free_states
            step = rate * min(1, 8 / n) * (p_plus - p_minus)
            self.thresholds_ -= step.diagonal()  # the diagonal is the mean of x_i, as x_i x_i = x_i
            self.weights_ += step - np.diag(step.diagonal())
            yield self

    def _compute_clamped_statistics(self, v: Array) -> Array:
        """Return P+: the mean of x_i x_j with the visible units clamped to the rows of `v`."""
        h = enumerate_states(self.hidden)
        probabilities = softmax(-self._compute_joint_energy(v), axis=1)
        visible_hidden = v.T @ probabilities @ h
        return np.block([[v.T @ v, visible_hidden], [visible_hidden.T, (h.T * probabilities.sum(axis=0)) @ h]]) / len(v)

    def _run_gibbs_sweep(self, chains: Array, rng: Rng) -> None:
        """Update each unit of each chain once, in place."""
        for i, random_values in enumerate(rng.random(chains.T.shape)):
            chains[:, i] = random_values < neuron(chains, self.weights_[i], self.thresholds_[i], temperature=1)

    def _compute_energy(self, x: Array, units: slice) -> Array:
        """Return the energy of each row of `x`, a state of the subnetwork `units`."""
        return x @ self.thresholds_[units] - np.einsum("ij,ij->i", x @ self.weights_[units, units], x) / 2

    def _compute_joint_energy(self, v: Array) -> Array:
        """Return the energy of each visible row of `v` combined with each hidden state."""
        h = enumerate_states(self.hidden)
        visible = slice(v.shape[1])
        hidden = slice(v.shape[1], None)
        interaction = v @ self.weights_[visible, hidden] @ h.T
        return self._compute_energy(v, visible)[:, None] + self._compute_energy(h, hidden) - interaction

    def _compute_free_energy(self, v: Array) -> Array:
        return -logsumexp(-self._compute_joint_energy(v), axis=1)
