"""The adapters do not handicap their libraries, and have no side effects."""

import importlib.util
import warnings
from pathlib import Path

import numpy as np
import pytest
from helpers import read_csv, run_cli, write_config
from scipy import optimize

import optbench
from optbench.adapters.black_box import BlackBox
from optbench.adapters.scaled_problem import ScaledProblem
from optbench.core.controller import TrialController
from optbench.errors import InputError
from optbench.minionpy_loader import import_minionpy
from optbench.registry import ALGORITHMS
from optbench.spaces.box.space import create_box
from optbench.spaces.box.variables import create_variables
from optbench.spaces.objective import PythonObjective

CMA_VARIANTS = ["cma-es", "bipop-cma-es", "sep-cma-es", "lq-cma-es"]
needs_minionpy = pytest.mark.skipif(not importlib.util.find_spec("minionpy"), reason="minionpy is not installed")


def compute_sphere(x):
    return float(np.square(x - 1.2345).sum())


def record_points(algorithm, budget, objective=compute_sphere, dimension=2, **keywords):
    points = []

    def record_point(x):
        points.append(tuple(x))
        return objective(x)

    optbench.minimize(record_point, [(-5, 5)] * dimension, algorithm, budget, 1, **keywords)
    return points


@needs_minionpy
@pytest.mark.parametrize("algorithm", ["jso", "l-shade", "arrde"])
def test_minion_reaches_the_final_target_on_a_cone(algorithm):
    result = optbench.minimize(lambda x: np.abs(x - 12.345).sum(), [(-100, 100)] * 3, algorithm, 15_000, 1)
    assert result.fun < 1e-8


@needs_minionpy
@pytest.mark.parametrize(
    ("algorithm", "options", "message"),
    [
        ("jso", {"populaton_size": 20}, "Did you mean 'population_size'"),
        ("jso", {"population_size": 20.0}, "'population_size' should be a valid integer, got 20.0"),
        ("jso", {"memory_size": True}, "'memory_size' should be a valid integer, got True"),
        ("jso", {"memory_size": 0}, "'memory_size' should be greater than 0, got 0"),
        ("jso", {"mutation_strategy": "rand1bin"}, "unknown jSO option"),
        ("l-shade", {"x_tol": "1e-3"}, "'x_tol' should be a valid number"),
        ("l-shade", {"bound_strategy": "bounce"}, "'bound_strategy' should be 'random'"),
        ("arrde", {"x_tol": 1e-3}, "unknown ARRDE option"),
    ],
)
def test_minion_rejects_options_that_the_library_would_ignore(algorithm, options, message):
    with pytest.raises(InputError, match=message):
        record_points(algorithm, 100, options=options)


@needs_minionpy
def test_minion_converts_an_integer_for_a_float_option():
    first, second = (record_points("jso", 500, options={"archive_size_ratio": ratio}) for ratio in (0, 0.0))
    assert first == second != record_points("jso", 500)


@needs_minionpy
@pytest.mark.parametrize("algorithm", ["jso", "l-shade", "arrde"])
def test_minion_option_names_are_documented_by_the_library(algorithm):
    adapter = ALGORITHMS.load_entry(algorithm)
    optimiser_class = getattr(import_minionpy(), adapter.method)
    documentation = optimiser_class.__doc__ + optimiser_class.__init__.__doc__
    assert [name for name in adapter.options_model.model_fields if name not in documentation] == []


DIRECT_BFGS_CALL = """
import numpy as np
from scipy.optimize import minimize

def optimize(problem, rng):
    start = rng.uniform(-4, 4, problem.dimension) if problem.evaluations else np.zeros(problem.dimension)
    minimize(problem, start, method="BFGS", options={"gtol": 1e-11})
"""


def test_bfgs_equals_the_direct_call_on_bbob():
    Path("direct.py").write_text(DIRECT_BFGS_CALL, encoding="utf-8")
    algorithms = {"adapter": "scipy:bfgs", "direct": "./direct.py:optimize"}
    run_cli("run", write_config(functions=[2, 10], dimensions=5, budget=30, algorithms=algorithms), "-j", "1")
    errors, expected = ([float(row["error"]) for row in read_csv() if row["algorithm"] == name] for name in algorithms)
    assert errors == pytest.approx(expected)


def test_bfgs_gets_a_gradient_towards_the_box_outside_it():
    controller = TrialController(10)
    objective = PythonObjective(compute_sphere, 2)
    box = create_box(controller.counter, create_variables(np.full(2, -5.0), np.full(2, 5.0)), objective.compiled)
    view = ScaledProblem(BlackBox(box), controller.counter, np.ones(2, bool), may_leave_bounds=False)
    gradient = optimize.approx_fprime(np.array([7.0, -8.0]), view.evaluate_unbounded)
    assert np.sign(gradient).tolist() == [1, -1]


@pytest.mark.parametrize(("algorithm", "budget"), [("scipy:differential-evolution", 600), ("tpe", 60), ("cma-es", 300)])
def test_constraint_value_of_zero_is_feasible(algorithm, budget):
    result = optbench.minimize(
        lambda x: -x.sum(), [(0, 6)] * 2, algorithm, budget, 1, integrality=True, constraints=lambda x: x - [3, 4]
    )
    assert result.fun == -7


@pytest.mark.parametrize(("algorithm", "budget"), [("scipy:differential-evolution", 300), ("tpe", 30)])
def test_equal_feasible_sets_give_equal_points(algorithm, budget):
    first, second = (
        record_points(algorithm, budget, integrality=True, constraints=lambda x, slack=slack: [x[0] - slack])
        for slack in (0, 0.5)
    )
    assert first == second


@pytest.mark.parametrize("algorithm", ["scipy:slsqp", "cma-es"])
def test_constraint_that_is_zero_in_the_feasible_region_does_not_stall_the_search(algorithm):
    result = optbench.minimize(compute_sphere, [(-5, 5)] * 2, algorithm, 600, 1, constraints=lambda x: max(0, x[0] - 4))
    assert result.fun < 1e-8


@pytest.mark.parametrize(("objective_scale", "constraint_scale"), [(1e6, 1), (1, 1e6)])
def test_exact_penalty_finds_a_small_feasible_region_in_any_units(objective_scale, constraint_scale):
    result = optbench.minimize(
        lambda x: objective_scale * x.sum(),
        [(-5, 5)] * 2,
        "lq-cma-es",
        300,
        1,
        constraints=lambda x: constraint_scale * (np.square(x - 2).sum() - 0.5),
    )
    assert result.fun / objective_scale == pytest.approx(3, abs=0.01)


def test_bipop_restarts_are_reproducible():
    first, second = (record_points("bipop-cma-es", 600, options={"maxiter": 5}) for _ in range(2))
    assert first == second


@pytest.mark.parametrize(("budget", "options"), [(20_000, {}), (500, {"maxfun": 100})])
def test_direct_does_not_repeat_points(budget, options):
    assert len(set(record_points("scipy:direct", budget, options=options))) == budget


def test_nelder_mead_uses_the_initial_simplex_once():
    points = record_points(
        "scipy:nelder-mead", 100, options={"initial_simplex": [[4, 4], [3, 4], [4, 3]], "maxfev": 20}
    )
    assert points.count((4, 4)) == 1


@pytest.mark.parametrize("algorithm", CMA_VARIANTS)
@pytest.mark.parametrize(("objective", "expected"), [(compute_sphere, 1.2345), (np.sum, -5)])
def test_cma_minimises_one_variable(algorithm, objective, expected):
    assert optbench.minimize(objective, [(-5, 5)], algorithm, 200, 1).x == pytest.approx([expected], abs=1e-3)


@pytest.mark.parametrize("algorithm", CMA_VARIANTS)
def test_cma_writes_nothing_to_the_working_directory(algorithm, tmp_path, monkeypatch):
    (working_directory := tmp_path / "empty").mkdir()
    monkeypatch.chdir(working_directory)
    record_points(algorithm, 60, constraints=lambda x: [0.1 - x[0]])
    assert list(working_directory.iterdir()) == []


def test_tpe_uses_no_deprecated_argument(monkeypatch):
    categories = []
    monkeypatch.setattr(warnings, "warn", lambda message, category=None, **_: categories.append(category))
    record_points("tpe", 12, constraints=lambda x: [0.1 - x[0]])
    assert {FutureWarning, DeprecationWarning}.isdisjoint(categories)
