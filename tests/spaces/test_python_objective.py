import tracemalloc

import numpy as np
import pytest

from optbench.compiled.decorators import kernel
from optbench.core.controller import TrialController
from optbench.spaces.box.space import create_box
from optbench.spaces.box.variables import create_variables
from optbench.spaces.objective import PythonObjective, call_objective, create_c_objective


@kernel
def evaluate_points(objective, points):
    for i in range(len(points)):
        call_objective(objective, points[i])


@kernel
def count_space_workers(space):
    return space.count_workers()


def call_function(function, points, objective_count=1):
    """Call `function` for each point from compiled code, and return the last values."""
    objective = PythonObjective(function, points.shape[1], objective_count)
    evaluate_points(objective.compiled, points)
    return objective.compiled.values.tolist()


@pytest.mark.parametrize("dimension", [1, 10, 700, 3000])
def test_retained_arguments_are_not_overwritten(dimension):
    points = np.random.default_rng(1).random((200, dimension))
    retained = []
    call_function(lambda x: retained.append(x) or 0.0, points)
    assert np.array_equal(retained, points)


def test_modifying_argument_affects_no_other_array():
    points = np.arange(400.0).reshape(200, 2)
    received = []

    def overwrite_argument(x):
        received.append(x.copy())
        x[:] = -1
        return 0.0

    call_function(overwrite_argument, points)
    assert np.array_equal(received, points)
    assert points.min() == 0


def test_memory_is_proportional_to_retained_arguments():
    points = np.zeros((20_000, 100))  # 16 MB
    points[::2000, 0] = 1
    retained = []
    call_function(sum, points[:1])
    tracemalloc.start()
    try:
        call_function(lambda x: (x[0] and retained.append(x)) or 0.0, points)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(retained) == 10
    assert peak_bytes < 300_000


@pytest.mark.parametrize(("result", "expected"), [(1.5, [1.5]), (2, [2.0]), (np.ones(1), [1.0]), ((1, 2), [1.0, 2.0])])
def test_result_is_converted_to_floats(result, expected):
    assert call_function(lambda x: result, np.zeros((1, 2)), len(expected)) == expected


def test_single_float_is_rejected_for_two_objectives():
    with pytest.raises(TypeError, match="2 numbers"):
        call_function(lambda x: 1.0, np.zeros((1, 3)), objective_count=2)


def test_exception_propagates():
    with pytest.raises(ZeroDivisionError):
        call_function(lambda x: 1 / 0, np.zeros((1, 2)))


def test_evaluator_replaces_function_until_reset():
    objective = PythonObjective(lambda x: 1.0, 2)
    objective.set_evaluator(lambda: 2.0)
    evaluate_points(objective.compiled, np.zeros((1, 2)))
    assert objective.compiled.values[0] == 2
    objective.call_directly()
    evaluate_points(objective.compiled, np.zeros((1, 2)))
    assert objective.compiled.values[0] == 1


def test_worker_count_is_readable_in_compiled_code():
    objective = create_c_objective(0, 0, 1)
    objective.state.workers = 3
    box = create_box(TrialController(1).counter, create_variables(np.zeros(1), np.ones(1)), objective)
    assert count_space_workers(box) == 3
