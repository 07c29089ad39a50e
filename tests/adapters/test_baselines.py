"""Library baselines keep their options' meaning, and tolerate extreme objective values."""

import importlib.util
import sys

import numpy as np
import pytest
from helpers import SLOW_ALGORITHMS, run_cli, write_config
from scipy import optimize

import optbench
from optbench.adapters import library as baseline
from optbench.registry import ALGORITHMS

BASELINES = [name for name in ALGORITHMS if issubclass(ALGORITHMS.load_entry(name), baseline.LibraryMethod)]
BOUNDS = [(0, 25), (0, 25)]


def record_points(algorithm, limit=600, **options):
    points = []
    result = optbench.minimize(
        lambda x: points.append(x) or (x - 1.3) @ (x - 1.3), BOUNDS, algorithm, limit, 1, options=options
    )
    return np.array(points), result


@pytest.mark.parametrize("algorithm", ["scipy:differential-evolution", "scipy:dual-annealing"])
def test_x0_is_in_the_users_coordinates(algorithm):
    assert record_points(algorithm, x0=[3, 3])[0][0] == pytest.approx([3, 3])


def test_constraints_are_in_the_users_coordinates_and_hold():
    _, result = record_points(
        "scipy:differential-evolution", 3000, constraints=optimize.LinearConstraint([1, 1], 10), tol=0.01
    )
    assert result.x.sum() >= 10
    assert result.x == pytest.approx([5, 5], abs=0.2)


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [("scipy:differential-evolution", {"integrality": [True, False]}), ("cma-es", {"integer_variables": [0]})],
)
def test_integers_are_in_the_users_coordinates(algorithm, options):
    points, result = record_points(algorithm, **options)
    assert not (points[:, 0] % 1).any()
    assert result.x == pytest.approx([1, 1.3], abs=0.01)


@pytest.mark.parametrize(
    ("use", "options"),
    [
        ("scipy:dual-annealing", {"maxiter": 0}),
        ("scipy:dual-annealing", {"visit": 1}),
        ("scipy:differential-evolution", {"workers": 2}),
        ("scipy:differential-evolution", {"vectorized": True}),
        ("scipy:differential-evolution", {"x0": [9, 9]}),
    ],
)
@pytest.mark.integration
def test_invalid_options_are_rejected(use, options, monkeypatch):
    monkeypatch.setattr(baseline, "_MAX_IDLE_SECONDS", 1)
    message = run_cli(
        "run", write_config(algorithms={"a": {"use": use, "options": options}}), "--dry-run", code=2
    ).stderr
    assert len(message.splitlines()) == 1


@pytest.mark.parametrize("algorithm", [name for name in BASELINES if name not in SLOW_ALGORITHMS])
def test_a_huge_penalty_is_treated_as_infinity(algorithm):
    if ALGORITHMS.load_entry(algorithm).library == "minionpy" and not importlib.util.find_spec("minionpy"):
        pytest.skip("minionpy is not installed")

    def find_best_value(penalty):
        return optbench.minimize(
            lambda x: penalty if x[0] < 0.5 else (x - 2) @ (x - 2), [(-5, 5)] * 2, algorithm, 300, 1
        ).fun

    assert find_best_value(sys.float_info.max) == find_best_value(1e300) == find_best_value(np.inf) < 1


@pytest.mark.parametrize("algorithm", ["scipy:bfgs", "scipy:slsqp"])
@pytest.mark.parametrize(
    "f", [lambda x: np.float32((x - 1.3) @ (x - 1.3)), lambda x: ((x.astype("f4") - 1.3) ** 2).sum()]
)
def test_single_precision_does_not_stall_finite_differences(algorithm, f):
    assert optbench.minimize(f, [(-5, 5)] * 4, algorithm, 300, 1).fun < 1e-5


def test_direct_is_not_locally_biased():
    expected_points = []
    optimize.direct(lambda x: expected_points.append(x) or (x - 1.3) @ (x - 1.3), BOUNDS, locally_biased=False)
    assert record_points("scipy:direct", 150)[0] == pytest.approx(np.array(expected_points[:150]))
