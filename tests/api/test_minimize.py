import sys
from fractions import Fraction
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import TINY_CONFIG, compute_sphere, read_csv, run_python
from scipy.optimize import Bounds, OptimizeResult

import optbench


def test_minimize_returns_a_reproducible_scipy_result():
    result = optbench.minimize(compute_sphere, [(-5, 5), (0, 3)], "PSO", max_evaluations=3001, seed=1, particles=10)
    assert isinstance(result, OptimizeResult)
    assert result.success
    assert result.nfev == 3001
    assert result.fun == compute_sphere(result.x) < 1e-8
    same = optbench.minimize(compute_sphere, Bounds([-5, 0], [5, 3]), "pso", max_evaluations=3001, seed=1, particles=10)
    assert np.array_equal(result.x, same.x)
    assert not optbench.minimize(lambda x: np.nan, [(0, 1)], max_evaluations=50).success
    with pytest.raises(ZeroDivisionError):
        optbench.minimize(lambda x: 1 / 0, [(0, 1)])


@pytest.mark.parametrize(
    "changes",
    [{"bounds": [(1, 0)]}, {"bounds": [(0, np.inf)]}, {"algorithm": "hopfield"}, {"max_evaluations": 0}, {"nope": 1}],
)
def test_invalid_arguments_are_rejected(changes):
    with pytest.raises(optbench.InputError):
        optbench.minimize(compute_sphere, **{"bounds": [(0, 1)]} | changes)


@pytest.mark.integration
def test_run_and_load_with_callables():
    def create_config(shift):
        def evaluate_offset(problem, rng):
            problem(problem.lower + shift)

        instance = {"use": compute_sphere, "bounds": np.array([[0, 3]] * 2), "best_known": 0}
        return {"suite": "custom", "instances": [instance], "budget": 5, "algorithms": [evaluate_offset, "pso"]}

    assert optbench.run(create_config(0.0), out="out").trials[0].best == 2
    results = optbench.run(create_config(1.0), out="out")  # the same code, in another closure
    assert optbench.load("out").table() == results.table()
    trial = results.trials[0]
    assert (trial.algorithm, trial.trace.tolist(), results.solution(trial)) == ("evaluate_offset", [[1, 0]], [1, 1])


@pytest.mark.integration
def test_a_script_needs_no_main_guard_and_resumes():
    script = "import optbench\ndef mine(problem, rng):\n    problem(rng.random(2))\n"
    Path("script.py").write_text(script + f"optbench.run({TINY_CONFIG} | {{'algorithms': [mine]}})")
    run_python("script.py")
    first = read_csv("results/experiment/trials.csv")
    run_python("script.py")
    assert read_csv("results/experiment/trials.csv") == first
    assert first[0]["status"] == "ok"


@pytest.mark.parametrize("kind", [float, int, np.float64, np.float32, np.array, np.atleast_1d, Fraction])
def test_an_objective_may_return_any_kind_of_number_and_none_is_leaked(kind):
    value = kind(123456)
    before = sys.getrefcount(value)
    assert optbench.minimize(lambda x: value, [(0, 1)], "random-search", 1000).fun == 123456
    assert sys.getrefcount(value) == before


@pytest.mark.parametrize(
    "value",
    [False, np.False_, None, "0", [None], 1j, mock.NonCallableMock(spec=float), np.timedelta64(0, "s")],
    ids=lambda value: type(value).__name__,
)
def test_non_numeric_values_are_rejected(value):
    with pytest.raises(TypeError, match="must return one number"):
        optbench.minimize(lambda x: value, [(0, 1)], "random-search", 3)


@pytest.mark.parametrize("value", [np.ma.masked, np.ma.masked_all(1)])
def test_a_masked_value_is_undefined(value):
    assert optbench.minimize(lambda x: value if x[0] < 0.5 else 7, [(0, 1)], "random-search", 30, 1).fun == 7


@pytest.mark.parametrize("retain", [lambda x: x, lambda x: x[:1], memoryview])
def test_retained_arguments_are_never_modified(retain):
    retained = []
    first_coordinates = []

    def record_point(x):
        first_coordinates.append(x[0])
        retained.append(retain(x) if len(first_coordinates) > 5 else [x[0]])
        x[1] = np.nan  # modifying the argument must not affect the search
        return x[0]

    assert np.isfinite(optbench.minimize(record_point, [(0, 1)] * 2, "pso", 50).x).all()
    assert [x[0] for x in retained] == first_coordinates
