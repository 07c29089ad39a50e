"""Scripts for scipy's differential_evolution, with only the function's name changed."""

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, differential_evolution, rosen

import optbench


def compute_shifted_sphere(x, a, b):
    return (x[0] - a) ** 2 + (x[1] - b) ** 2


SCRIPTS = {
    "args": lambda solve: solve(compute_shifted_sphere, [(-5, 5)] * 2, args=(1, 2), rng=1),
    "args third": lambda solve: solve(compute_shifted_sphere, [(-5, 5)] * 2, (1, 2), rng=np.random.default_rng(1)),
    "names": lambda solve: solve(func=rosen, bounds=Bounds([0] * 3, [2] * 3), x0=[0.5] * 3, seed=1, maxiter=300),
    "linear": lambda solve: solve(rosen, [(0, 2)] * 2, constraints=LinearConstraint([[1, 1]], -np.inf, 1.9), rng=1),
    "several": lambda solve: solve(
        compute_shifted_sphere,
        [(-5, 5)] * 2,
        args=(3, 3),
        constraints=[
            NonlinearConstraint(lambda x: [x @ x, x[0]], [1, -np.inf], [4, 1]),
            LinearConstraint([[0, 1]], 0, 9),
        ],
        rng=1,
    ),
    "integrality": lambda solve: solve(
        compute_shifted_sphere, [(-5.5, 5.5)] * 2, args=(1.3, 2.3), integrality=[True, False], rng=1
    ),
    "workers": lambda solve: solve(rosen, [(0, 2)] * 2, workers=2, updating="deferred", rng=1),
    "map": lambda solve: solve(rosen, [(0, 2)] * 2, workers=map, updating="deferred", rng=1),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
@pytest.mark.integration
def test_results_agree_with_scipy(script):
    expected = script(differential_evolution)
    result = script(optbench.minimize)
    assert result.success
    assert result.nit > 0
    assert result.fun <= expected.fun + 1e-8
    assert result.x == pytest.approx(expected.x, abs=5e-3)


def test_callbacks_in_both_forms_can_stop_it():
    values = []
    points = []

    def record_result(intermediate_result):
        values.append(intermediate_result.fun)
        if len(values) == 3:
            raise StopIteration

    def record_point(xk, convergence):
        points.append(xk)
        return rosen(xk) < 1e-3

    result = optbench.minimize(rosen, [(-2, 3)] * 2, callback=record_result, rng=1)
    assert values == sorted(values, reverse=True)
    assert (result.fun, result.nit, result.success) == (values[-1], 3, False)
    assert optbench.minimize(rosen, [(-2, 3)] * 2, callback=record_point, rng=1).x.tolist() == points[-1].tolist()


def test_progress_is_printed(capsys):
    optbench.minimize(rosen, [(-2, 3)] * 2, max_evaluations=50, progress=True)
    assert "50 of 50 evaluations, best" in capsys.readouterr().err


def test_invalid_scipy_keywords_are_rejected():
    with pytest.raises(optbench.InputError, match="scipy:differential-evolution"):
        optbench.minimize(rosen, [(-2, 3)] * 2, strategy="best1bin")
    with pytest.raises(optbench.InputError, match="x0: variable 2 is 4, outside"):
        optbench.minimize(rosen, [(-2, 3)] * 2, x0=[0, 4])
