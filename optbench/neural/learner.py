"""The base class of the estimators."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.rng import create_rng


class EpochEstimator(BaseEstimator, ABC):
    """A scikit-learn estimator whose training can be observed after each epoch."""

    learning_rate: float
    epochs: int
    random_state: Any

    @abstractmethod
    def training(self, X: Any, y: Any = None) -> Iterator[Self]:
        """Train from new random weights, one epoch at a time.

        Args:
            X: The training data, with shape (samples, features).
            y: The class labels. Unsupervised models ignore them.

        Yields:
            This estimator, after each epoch.

        Raises:
            ValueError: If the data or the value of a parameter is invalid.
        """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train from new random weights, for all epochs.

        Args:
            X: The training data, with shape (samples, features).
            y: The class labels. Unsupervised models ignore them.

        Returns:
            This estimator.

        Raises:
            ValueError: If the data or the value of a parameter is invalid.
        """
        for _ in self.training(X, y):
            pass
        return self

    def _iterate_learning_rates(self) -> Iterator[float]:
        """Return the rate of each epoch: constant for the first half, then decreasing linearly to 0."""
        self._validate_integers("epochs")
        check_scalar(self.learning_rate, "learning_rate", (int, float, np.number), min_val=0)
        return (self.learning_rate * min(1.0, 2 - 2 * epoch / self.epochs) for epoch in range(self.epochs))

    def _validate_integers(self, *names: str, minimum: int = 1, maximum: int | None = None) -> None:
        """Raise unless each parameter in `names` is an integer from `minimum` to `maximum`."""
        for name in names:
            check_scalar(getattr(self, name), name, Integral, min_val=minimum, max_val=maximum)

    def _create_rng(self) -> Rng:
        return create_rng(check_random_state(self.random_state).randint(2**31))

    def _validate_input(self, X: Any) -> Array:
        """Check that the estimator is fitted, and return `X` as a float array with the fitted number of columns."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=np.float64)
