"""The learning models compared with scikit-learn's on digits, as means over splits that were not used for tuning."""

import functools
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import BernoulliRBM, MLPClassifier

from benchmarks.harness import (
    measure_seconds,
    print_header,
    print_row,
)
from optbench.learning.data import load_dataset
from optbench.neural import RBM, Magnet, ThreeLayerNetwork

SPLITS = (0, 11, 12, 13, 14)


def measure_classifiers(split: int) -> list[tuple[float, float]]:
    """Return the training seconds and test accuracy of `ThreeLayerNetwork` and of `MLPClassifier`."""
    features, labels, *test_set = load_dataset("digits", split)
    models = ThreeLayerNetwork(random_state=split), MLPClassifier(random_state=split)
    return [
        (measure_seconds(functools.partial(model.fit, features, labels)), model.score(*test_set)) for model in models
    ]


def measure_rbms(split: int) -> list[tuple[float, float, float]]:
    """Return the training seconds, test pseudo-log-likelihood and test accuracy of `RBM` and of `BernoulliRBM`."""
    features, labels, test_features, test_labels = load_dataset("digits", split)
    bits = 1.0 * (features >= 0.5)
    test_bits = 1.0 * (test_features >= 0.5)
    builtin = RBM(random_state=split)
    reference = BernoulliRBM(100, learning_rate=0.02, n_iter=300, random_state=split)
    measures = []
    for model in (builtin, reference):
        seconds = measure_seconds(functools.partial(model.fit, bits))
        if model is reference:  # its score_samples is a noisy estimate, so `RBM` scores its weights exactly
            builtin.weights_ = reference.components_
            builtin.thresholds_ = -reference.intercept_hidden_
            builtin.visible_thresholds_ = -reference.intercept_visible_
        readout = LogisticRegression(alpha=0.1, max_iter=2000).fit(model.transform(bits), labels)
        measures.append((seconds, builtin.score(test_bits), readout.score(model.transform(test_bits), test_labels)))
    return measures


def main() -> None:
    warnings.simplefilter("ignore")
    ThreeLayerNetwork().fit([[0], [1]], [0, 1])  # compiles the training loop
    print_header("classifier", "seconds", "accuracy")
    means = np.mean([measure_classifiers(split) for split in SPLITS], axis=0)
    for index, name in enumerate(("ThreeLayerNetwork", "MLPClassifier")):
        print_row(name, *means[index])

    print_header("model", "split", "seconds", "pseudo-log-likelihood", "accuracy")
    measures = np.array([measure_rbms(split) for split in SPLITS])
    for index, name in enumerate(("RBM", "BernoulliRBM")):
        print_row(name, "0", *measures[0, index])
        print_row(name, "mean", *measures[:, index].mean(axis=0))

    magnet = Magnet(32, np.arange(2, 2.7, 0.025), random_state=1).run(30_000)
    print(f"\nThe susceptibility of the 32 x 32 ferromagnet peaks at T = {magnet.critical_temperature_:.3f}.")
