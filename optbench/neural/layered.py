"""The perceptron and the three-layer network. Both are trained on one example at a time.

The notes give no learning rule. We use Rosenblatt's, w += rate * (target - y) * x, which for sigmoid neurons is the
gradient of the cross-entropy, and back-propagate the error to the hidden layer (Rumelhart, Hinton and Williams).
"""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import inlined, kernel
from optbench.compiled.numerics import compute_dot
from optbench.neural.learner import EpochEstimator
from optbench.neural.units import apply_activation, neuron


class Layer(NamedTuple):
    """One layer's parameters and training buffers."""

    weights: Array  # [neuron, input]
    thresholds: Array
    y: Array  # buffer: the outputs
    error: Array  # buffer: minus the gradient of the loss with respect to each potential


class _LayeredClassifier(ClassifierMixin, EpochEstimator):
    """A feed-forward classifier with one output neuron for each class, or a single one for two classes."""

    temperature: float

    @abstractmethod
    def _create_layers(self, input_count: int, output_count: int, rng: Rng) -> list[Layer]:
        """Create the layers with random weights, from input to output."""

    def training(self, X: Any, y: Any = None) -> Iterator[Self]:
        X, y = validate_data(self, X, y, dtype=np.float64, order="C", copy=True)
        check_classification_targets(y)
        self.classes_, class_indexes = np.unique(y, return_inverse=True)
        targets = np.eye(len(self.classes_))[class_indexes]  # one-hot
        if len(self.classes_) == 2:
            targets = targets[:, 1:].copy()
        rng = self._create_rng()
        layers = self._create_layers(X.shape[1], targets.shape[1], rng)
        self.weights_ = [layer.weights for layer in layers]
        self.thresholds_ = [layer.thresholds for layer in layers]
        for rate in self._iterate_learning_rates():
            _train_epoch(tuple(layers), X, targets, rng.permutation(len(X)), rate, float(self.temperature))
            yield self

    def decision_function(self, X: Any) -> Array:
        """Compute the potentials of the output neurons.

        Args:
            X: The inputs, with shape (samples, features).

        Returns:
            An array with shape (samples, classes), or (samples,) for two classes.
        """
        x = self._validate_input(X)
        for weights, thresholds in zip(self.weights_[:-1], self.thresholds_[:-1], strict=True):
            x = neuron(x, weights.T, thresholds, self.temperature)
        potentials = x @ self.weights_[-1].T - self.thresholds_[-1]
        return potentials.ravel() if len(self.classes_) == 2 else potentials

    def predict(self, X: Any) -> Array:
        """Predict the classes.

        Args:
            X: The inputs, with shape (samples, features).

        Returns:
            The class label of each row.
        """
        potentials = self.decision_function(X)
        return self.classes_[(potentials > 0).astype(int) if potentials.ndim == 1 else potentials.argmax(axis=1)]


class Perceptron(_LayeredClassifier):
    """A linear classifier with one layer of neurons.

    Args:
        temperature: T of the sigmoid, or 0 for the step function.
        learning_rate: The step size in the first half of the epochs. It then decreases linearly to 0.
        epochs: The number of passes over the data.
        random_state: The seed, as in scikit-learn.
    """

    def __init__(
        self, temperature: float = 0.0, learning_rate: float = 0.1, epochs: int = 50, random_state: Any = None
    ):
        self.temperature = temperature
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.random_state = random_state

    def _create_layers(self, input_count: int, output_count: int, rng: Rng) -> list[Layer]:
        return [_create_layer(input_count, output_count, 0.1, rng)]


class ThreeLayerNetwork(_LayeredClassifier):
    """A classifier with sigmoid hidden and output layers. Scale its inputs to about 1.

    Args:
        hidden: The number of hidden neurons.
        temperature: T of the sigmoid, which must be positive.
        learning_rate: The step size in the first half of the epochs. It then decreases linearly to 0.
        epochs: The number of passes over the data.
        random_state: The seed, as in scikit-learn.
    """

    def __init__(
        self,
        hidden: int = 100,
        temperature: float = 1.0,
        learning_rate: float = 0.3,
        epochs: int = 40,
        random_state: Any = None,
    ):
        self.hidden = hidden
        self.temperature = temperature
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.random_state = random_state

    def _create_layers(self, input_count: int, output_count: int, rng: Rng) -> list[Layer]:
        self._validate_integers("hidden")
        if not self.temperature > 0:
            raise ValueError(
                f"temperature must be positive, but got {self.temperature}: back-propagation needs a gradient."
            )
        return [_create_layer(input_count, self.hidden, 4.0, rng), _create_layer(self.hidden, output_count, 0.5, rng)]


def _create_layer(input_count: int, neuron_count: int, scale: float, rng: Rng) -> Layer:
    """Create a layer whose parameters are normal with standard deviation `scale / sqrt(input_count + 1)`."""
    parameters = rng.normal(0, scale / np.sqrt(input_count + 1), (neuron_count, input_count + 1))
    return Layer(
        weights=parameters[:, 1:].copy(),
        thresholds=parameters[:, 0].copy(),
        y=np.zeros(neuron_count),
        error=np.zeros(neuron_count),
    )


@kernel
def _train_epoch(
    layers: tuple[Layer, ...], X: Array, targets: Array, order: Array, rate: float, temperature: float
) -> None:
    """Take one gradient step for each row of `X`, in `order`."""
    for row in order:
        x = X[row]
        for layer in layers:  # forward pass
            for i in range(len(layer.y)):
                layer.y[i] = apply_activation(compute_dot(layer.weights[i], x) - layer.thresholds[i], temperature)
            x = layer.y
        for i in range(len(x)):
            layers[-1].error[i] = targets[row, i] - x[i]
        for depth in range(len(layers) - 1, 0, -1):  # backward pass
            _backpropagate_error(layers[depth], layers[depth - 1], temperature)
            _update_weights(layers[depth], layers[depth - 1].y, rate)
        _update_weights(layers[0], X[row], rate)


@inlined
def _backpropagate_error(upper_layer: Layer, lower_layer: Layer, temperature: float) -> None:
    """Compute the error of `lower_layer` from that of `upper_layer`."""
    for j, y in enumerate(lower_layer.y):
        lower_layer.error[j] = compute_dot(upper_layer.error, upper_layer.weights[:, j]) * y * (1 - y) / temperature


@inlined
def _update_weights(layer: Layer, x: Array, rate: float) -> None:
    """Apply the learning rule to `layer` for its input `x`."""
    for i in range(len(layer.y)):
        step = rate * layer.error[i]
        weights = layer.weights[i]
        if step != 0:
            layer.thresholds[i] -= step
            for j in range(len(x)):
                weights[j] += step * x[j]
