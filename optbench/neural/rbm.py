"""The restricted Boltzmann machine (RBM), and stacks of RBMs.

There are no connections within a layer, so all its units are updated at once. The notes give no training method. We
estimate P- with one Gibbs step from the data (Hinton's contrastive divergence), and use momentum.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import validate_data

from optbench.compiled.arrays import Array
from optbench.neural.density import DensityModel
from optbench.neural.learner import EpochEstimator
from optbench.neural.units import neuron

_MOMENTUM = 0.9


class RBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, DensityModel):
    """An RBM that learns features of inputs between 0 and 1.

    Args:
        hidden: The number of hidden units.
        batch: The number of rows in a gradient step.
        learning_rate: The step size in the first half of the epochs. It then decreases linearly to 0.
        epochs: The number of passes over the data.
        random_state: The seed, as in scikit-learn.
    """

    def __init__(
        self,
        hidden: int = 100,
        batch: int = 64,
        learning_rate: float = 0.1,
        epochs: int = 100,
        random_state: Any = None,
    ):
        self.hidden = hidden
        self.batch = batch
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.random_state = random_state

    def training(self, X: Any, y: Any = None) -> Iterator[Self]:
        rows = validate_data(self, X, dtype=np.float32)
        rng = self._create_rng()
        self._validate_integers("hidden", "batch")
        # Each layer has a bias unit that is always 1. Its weights are minus the other layer's thresholds.
        rows = np.column_stack([rows, np.ones(len(rows), np.float32)])
        weights = rng.normal(0, 0.1, (rows.shape[1], self.hidden + 1)).astype(np.float32)
        velocity = np.zeros_like(weights)
        is_binary = np.isin(rows, (0, 1)).all()
        self._n_features_out = self.hidden

        def compute_probabilities(x: Array, weights: Array) -> Array:
            p = neuron(x, weights, np.float32(0), temperature=1)
            p[:, -1] = 1
            return p

        def sample_units(p: Array) -> Array:
            return (rng.random(p.shape, np.float32) < p).astype(np.float32)

        batch_count = math.ceil(len(rows) / self.batch)
        for rate in self._iterate_learning_rates():
            for v in np.array_split(rng.permutation(rows), batch_count):
                h = compute_probabilities(v, weights)
                reconstruction = compute_probabilities(sample_units(h), weights.T)
                if is_binary:  # real-valued data is compared with the probabilities instead
                    reconstruction = sample_units(reconstruction)
                p_plus = v.T @ h
                p_minus = reconstruction.T @ compute_probabilities(reconstruction, weights)
                velocity *= _MOMENTUM
                velocity += float(rate / len(v)) * (p_plus - p_minus)
                weights += velocity
            self.weights_ = weights[:-1, :-1].T.astype(float)
            self.visible_thresholds_ = -weights[:-1, -1].astype(float)
            self.thresholds_ = -weights[-1, :-1].astype(float)
            yield self

    def transform(self, X: Any) -> Array:
        """Compute the hidden features.

        Args:
            X: The inputs, with shape (samples, features).

        Returns:
            The probability that each hidden unit is 1, with shape (samples, hidden).
        """
        return neuron(self._validate_input(X), self.weights_.T, self.thresholds_, temperature=1)

    def _compute_free_energy(self, v: Array) -> Array:
        potentials = v @ self.weights_.T - self.thresholds_
        softplus = np.maximum(potentials, 0) + np.log1p(np.exp(-np.abs(potentials)))
        return v @ self.visible_thresholds_ - softplus.sum(axis=1)


class StackedRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, EpochEstimator):
    """RBMs that are trained in sequence, each for `epochs` on the hidden features of the previous one.

    Args:
        hidden: The number of hidden units in each layer.
        batch: The number of rows in a gradient step.
        learning_rate: The step size in the first half of the epochs. It then decreases linearly to 0.
        epochs: The number of passes over the data.
        random_state: The seed, as in scikit-learn.
    """

    def __init__(
        self,
        hidden: Sequence[int] = (100, 100),
        batch: int = 64,
        learning_rate: float = 0.1,
        epochs: int = 100,
        random_state: Any = None,
    ):
        self.hidden = hidden
        self.batch = batch
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.random_state = random_state

    def training(self, X: Any, y: Any = None) -> Iterator[Self]:
        rows = validate_data(self, X)
        rng = self._create_rng()
        self.layers_: list[RBM] = []
        for size in self.hidden:
            layer = RBM(size, self.batch, self.learning_rate, self.epochs, random_state=rng.integers(2**31))
            self.layers_.append(layer)
            self._n_features_out = size
            yield from (self for _ in layer.training(rows))
            rows = np.asarray(layer.transform(rows))

    def transform(self, X: Any) -> Array:
        """Compute the features of the last layer.

        Args:
            X: The inputs, with shape (samples, features).

        Returns:
            The probability that each unit of the last layer is 1.
        """
        rows = self._validate_input(X)
        for layer in self.layers_:
            rows = np.asarray(layer.transform(rows))
        return rows
