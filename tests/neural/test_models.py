"""The models of `optbench.neural`, against exact results and scikit-learn."""

import itertools

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from optbench.learning.data import load_dataset
from optbench.learning.magnet import compute_exact_energy
from optbench.neural import (
    RBM,
    AssociativeMemory,
    BoltzmannMachine,
    Magnet,
    Perceptron,
    StackedRBM,
    ThreeLayerNetwork,
    neuron,
)


def enumerate_states(n):
    return np.array(list(itertools.product([0.0, 1.0], repeat=n)))


def test_neuron_computes_step_and_sigmoid_outputs():
    assert neuron(enumerate_states(2), [1, 1], threshold=1.5).tolist() == [0, 0, 0, 1]
    assert neuron([2, 1], [1, -1], 0.5, temperature=2) == pytest.approx(1 / (1 + np.exp(-0.25)))


@pytest.mark.parametrize("seed", range(5))
def test_xor_requires_a_hidden_layer(seed):
    def compute_accuracy(model, gate):
        return model.fit(enumerate_states(2), gate).score(enumerate_states(2), gate)

    for temperature in (0, 1):
        perceptron = Perceptron(temperature, epochs=500, random_state=seed)
        assert compute_accuracy(perceptron, [0, 0, 0, 1]) == compute_accuracy(perceptron, [0, 1, 1, 1]) == 1
        assert compute_accuracy(perceptron, [0, 1, 1, 0]) <= 0.75
    assert compute_accuracy(ThreeLayerNetwork(8, epochs=2000, random_state=seed), [0, 1, 1, 0]) == 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.integration
def test_digits_accuracy_matches_scikit_learn():
    rows, labels, *test_set = load_dataset("digits", 0)
    builtin_accuracy, reference_accuracy = (
        kind(random_state=0).fit(rows, labels).score(*test_set) for kind in (ThreeLayerNetwork, MLPClassifier)
    )
    assert builtin_accuracy > reference_accuracy - 0.01


def test_recall_succeeds_only_below_the_capacity():
    def compute_overlap(load):
        rng = np.random.default_rng(0)
        patterns = rng.choice([-1, 1], (round(1000 * load), 1000))
        memory = AssociativeMemory(1).fit(patterns)
        recalled = memory.recall(patterns[:20] * rng.choice([1, -1], (20, 1000), p=[0.9, 0.1]))
        assert (recalled * (recalled @ memory.weights_) >= 0).all()  # no neuron would flip
        return np.mean(recalled * patterns[:20])

    assert compute_overlap(0.05) > 0.999
    assert compute_overlap(0.12) > 0.97
    assert compute_overlap(0.2) < 0.5


def test_learning_step_equals_the_log_likelihood_gradient():
    rows = np.array([[0, 0, 1], [1, 1, 0], [1, 1, 0], [1, 0, 1.0]])
    x = enumerate_states(5)

    def compute_log_likelihood(w, theta):
        p = np.exp(np.einsum("si,ij,sj->s", x, w, x) / 2 - x @ theta)
        return np.mean([np.log(p[(x[:, :3] == row).all(axis=1)].sum() / p.sum()) for row in rows])

    epochs = BoltzmannMachine(hidden=2, learning_rate=0.1, random_state=0).training(rows)
    machine = next(epochs)
    w = machine.weights_.copy()
    theta = machine.thresholds_.copy()
    assert machine.log_likelihood(rows).mean() == pytest.approx(compute_log_likelihood(w, theta))
    next(epochs)
    for i, j in itertools.combinations_with_replacement(range(5), 2):
        dw = np.zeros((5, 5))
        dtheta = 1e-6 * (np.arange(5) == i) * (i == j)
        dw[i, j] = dw[j, i] = 1e-6 * (i != j)
        step = machine.thresholds_[i] - theta[i] if i == j else machine.weights_[i, j] - w[i, j]
        slope = (compute_log_likelihood(w + dw, theta + dtheta) - compute_log_likelihood(w - dw, theta - dtheta)) / 2e-6
        assert step / 0.1 == pytest.approx(slope, abs=1e-7)


@pytest.mark.integration
def test_exact_boltzmann_learning_decreases_the_divergence():
    rows = load_dataset("parity", 0).rows
    divergences = [
        machine.divergence(rows)
        for machine in BoltzmannMachine(learning_rate=0.5, epochs=4000, random_state=0).training(rows)
    ]
    assert (np.diff(divergences) < 1e-12).all()
    assert divergences[-1] < 0.3


@pytest.mark.integration
def test_boltzmann_machine_learns_parity_with_sampled_statistics():
    rows = load_dataset("parity", 0).rows
    machines = [BoltzmannMachine(chains=200, epochs=4000, random_state=seed).fit(rows) for seed in range(3)]
    assert np.median([machine.divergence(rows) for machine in machines]) < 0.3  # single runs range from 0.04 to 0.9


def test_boltzmann_machine_cannot_learn_parity_without_hidden_units():
    rows = load_dataset("parity", 0).rows
    assert BoltzmannMachine(hidden=0).fit(rows).divergence(rows) == pytest.approx(np.log(2))


def test_rbm_likelihoods_match_enumeration():
    rbm = RBM(3, epochs=200, random_state=0).fit(enumerate_states(4)[::3])
    v = enumerate_states(4)
    h = enumerate_states(3)
    p = np.exp(v @ rbm.weights_.T @ h.T - h @ rbm.thresholds_ - (v @ rbm.visible_thresholds_)[:, None])
    assert rbm.transform(v) == pytest.approx(p @ h / p.sum(axis=1, keepdims=True))
    p = p.sum(axis=1) / p.sum()
    assert rbm.log_likelihood(v) == pytest.approx(np.log(p))
    assert rbm.score_samples(v) == pytest.approx(sum(np.log(p / (p + p[np.arange(16) ^ 1 << i])) for i in range(4)))


@pytest.mark.integration
def test_rbm_features_classify_digits():
    rows, labels, test_rows, test_labels = load_dataset("digits", 0)
    pipeline = make_pipeline(RBM(random_state=0), LogisticRegression(alpha=0.1, max_iter=2000)).fit(rows >= 0.5, labels)
    assert pipeline[0].score(test_rows >= 0.5) > -13.2
    assert pipeline.score(test_rows >= 0.5, test_labels) > 0.93


def test_exact_energy_matches_enumeration():
    s = 2 * enumerate_states(16).reshape(-1, 4, 4) - 1
    energy = -(s * (np.roll(s, 1, 1) + np.roll(s, 1, 2))).sum(axis=(1, 2))
    for t in (1.0, 2.2, 2.269, 4.0):
        assert compute_exact_energy(4, t) == pytest.approx(
            np.average(energy, weights=np.exp(-energy / t)) / 16, abs=1e-6
        )


@pytest.mark.parametrize("rule", ["metropolis", "heat-bath"])
@pytest.mark.integration
def test_magnet_matches_the_exact_solution(rule):
    magnet = Magnet(32, np.arange(1.8, 2.9, 0.1), rule, random_state=1).run(4000)
    assert magnet.critical_temperature_ == pytest.approx(2.269, rel=0.05)
    assert magnet.energy_ == pytest.approx([compute_exact_energy(32, t) for t in magnet.temperatures], abs=0.04)
    assert magnet.magnetisation_[0] == pytest.approx((1 - np.sinh(2 / 1.8) ** -4) ** 0.125, abs=0.003)


@pytest.mark.parametrize(
    "estimator",
    [
        Perceptron(),
        Perceptron(1.0),
        ThreeLayerNetwork(),
        RBM(epochs=5),
        StackedRBM(epochs=5),
        BoltzmannMachine(epochs=5),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.integration
def test_estimator_passes_scikit_learn_checks(estimator):
    assert {check["status"] for check in check_estimator(estimator)} <= {"passed", "skipped"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((2, [1.0]), "side must be at least 3, but got 2"),
        ((4, [1.0, -1.0]), "temperatures must be positive, but got -1"),
        ((4, [1.0], "gibbs"), "rule must be .* but got 'gibbs'"),
    ],
)
def test_magnet_error_reports_the_invalid_parameter(arguments, message):
    with pytest.raises(ValueError, match=message):
        Magnet(*arguments)


def test_associative_memory_error_reports_the_invalid_value():
    with pytest.raises(ValueError, match=r"patterns must contain only \+1 and -1, but got 0"):
        AssociativeMemory().fit([[1, 0, -1]])
