"""Likelihood measures for energy-based models of binary vectors."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.special import logsumexp

from optbench.compiled.arrays import Array
from optbench.neural.learner import EpochEstimator
from optbench.neural.units import enumerate_states

MAX_ENUMERATED_UNITS = 16


class DensityModel(EpochEstimator):
    """Base class of the models in which the probability of a row is proportional to exp(-free energy)."""

    @abstractmethod
    def _compute_free_energy(self, v: Array) -> Array:
        """Return the free energy of each row of visible states."""

    def score_samples(self, X: Any) -> Array:
        """Compute the exact pseudo-log-likelihood.

        Args:
            X: Rows of 0 and 1, with shape (samples, features).

        Returns:
            For each row, the sum over its bits of log P(bit | the other bits).
        """
        v = self._validate_input(X).copy()
        free_energy = self._compute_free_energy(v)
        total = np.zeros(len(v))
        for i in range(v.shape[1]):
            original_bits = v[:, i].copy()
            v[:, i] = 1 - original_bits
            total -= np.logaddexp(0, free_energy - self._compute_free_energy(v))
            v[:, i] = original_bits
        return total

    def score(self, X: Any, y: Any = None) -> float:
        """Compute the mean pseudo-log-likelihood.

        Args:
            X: Rows of 0 and 1, with shape (samples, features).
            y: Ignored.

        Returns:
            The mean of `score_samples(X)`.
        """
        return float(self.score_samples(X).mean())

    def log_likelihood(self, X: Any) -> Array:
        """Compute the exact log-likelihood, by enumerating all visible states.

        Args:
            X: Rows of 0 and 1, with shape (samples, features).

        Returns:
            The log-probability of each row.

        Raises:
            ValueError: If `X` has more than 16 columns.
        """
        v = self._validate_input(X)
        if v.shape[1] > MAX_ENUMERATED_UNITS:
            raise ValueError(
                f"X must have at most {MAX_ENUMERATED_UNITS} columns for the exact likelihood, but got {v.shape[1]}."
                " Use score_samples."
            )
        return -self._compute_free_energy(v) - logsumexp(-self._compute_free_energy(enumerate_states(v.shape[1])))

    def divergence(self, X: Any) -> float:
        """Compute the Kullback-Leibler divergence KL(empirical distribution of `X` || model).

        Args:
            X: Rows of 0 and 1, with shape (samples, features).

        Returns:
            The divergence, in nats.

        Raises:
            ValueError: If `X` has more than 16 columns.
        """
        rows, counts = np.unique(X, axis=0, return_counts=True)
        return float(counts @ (np.log(counts / counts.sum()) - self.log_likelihood(rows)) / counts.sum())
