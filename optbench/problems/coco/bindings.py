"""Open an observed COCO problem as a search space, through its C functions or, if they are not exported, cocoex."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import cocoex
import numpy as np

from optbench.compiled.arrays import Array
from optbench.compiled.calls import call_address
from optbench.compiled.decorators import kernel
from optbench.core.controller import TrialController
from optbench.core.numbers import INTEGER, REAL
from optbench.spaces.box.space import Box, create_box
from optbench.spaces.box.validation import LOGGED
from optbench.spaces.box.variables import Variables, create_variables
from optbench.spaces.objective import Objective, ObjectiveState, PythonObjective, create_c_objective
from optbench.spaces.pareto.front import Front
from optbench.spaces.pareto.space import ParetoBox, create_pareto_box


class ProblemRequest(NamedTuple):
    """The arguments with which COCO creates a problem and its observer."""

    selection: tuple[str, str, str]
    """The suite name, instance string and options that select a single problem."""
    observer: str
    options: str
    noise_seed: int | None
    """Selects how far to advance COCO's two global noise counters, which creating a suite resets."""


_NOISE_SELECTION = (
    "bbob-noisy",
    "instances: 1",
    "dimensions: 2 function_indices: 3",
)  # a cheap function that advances both noise counters
_NOISE_STREAM_COUNT = 2**13


def open_problem(
    request: ProblemRequest, controller: TrialController, front: Front | None
) -> contextlib.AbstractContextManager[Box | ParetoBox]:
    """Return a context manager for the problem's space. `front` is given only for two objectives."""
    library = _load_library()
    return (
        _open_with_ctypes(library, request, controller, front)
        if library
        else _open_with_cocoex(request, controller, front)
    )


@contextlib.contextmanager
def _open_with_ctypes(
    library: ctypes.CDLL, request: ProblemRequest, controller: TrialController, front: Front | None
) -> Iterator[Box | ParetoBox]:
    """Open the problem so that compiled code calls COCO's C functions directly."""
    suite = library.coco_suite(*(text.encode() for text in request.selection))
    observer = library.coco_observer(request.observer.encode(), os.fsencode(request.options))
    try:
        handle = library.coco_suite_get_next_problem(suite, observer)
        if request.noise_seed is not None:
            noise_suite = library.coco_suite(*(text.encode() for text in _NOISE_SELECTION))
            noise_problem = library.coco_suite_get_next_problem(noise_suite, None)
            library.coco_reset_seeds()
            _evaluate_repeatedly(
                _get_address(library.coco_evaluate_function),
                noise_problem,
                np.zeros(3),
                request.noise_seed % _NOISE_STREAM_COUNT,
            )
            library.coco_suite_free(noise_suite)
        if not front:
            controller.set_stop_value(library.coco_problem_get_final_target_fvalue1(handle))
        dimension = library.coco_problem_get_dimension(handle)
        integer_count = library.coco_problem_get_number_of_integer_variables(handle)
        lower = np.array(library.coco_problem_get_smallest_values_of_interest(handle)[:dimension])
        upper = np.array(library.coco_problem_get_largest_values_of_interest(handle)[:dimension])
        objective = create_c_objective(
            _get_address(library.coco_evaluate_function), handle, dimension, front.objectives if front else 1
        )
        initial_point = None
        constraint_count = library.coco_problem_get_number_of_constraints(handle)
        if constraint_count:
            calls = _enable_constraints(objective, constraint_count)
            calls.constraints_address = _get_address(library.coco_evaluate_constraint)
            initial_point = np.zeros(dimension)
            library.coco_problem_get_initial_solution(handle, initial_point.ctypes.data)
        yield _create_space(controller, _create_variables(lower, upper, integer_count, initial_point), objective, front)
    finally:
        library.coco_suite_free(suite)  # frees the problem too, which closes its logs
        library.coco_observer_free(observer)


@contextlib.contextmanager
def _open_with_cocoex(
    request: ProblemRequest, controller: TrialController, front: Front | None
) -> Iterator[Box | ParetoBox]:
    """Open the problem through cocoex's Python interface, which is slower."""
    suite = cocoex.Suite(*request.selection)
    if request.noise_seed is not None:
        noise_suite = cocoex.Suite(*_NOISE_SELECTION)
        origin = np.zeros(2)
        with noise_suite.get_problem(0) as noise_problem:
            for _ in range(request.noise_seed % _NOISE_STREAM_COUNT):
                noise_problem(origin)
    observer = cocoex.Observer(request.observer, request.options)
    with suite.get_problem(0, observer) as function:

        def evaluate_objective(x: Array) -> float:
            value = function(x)
            if function.final_target_hit and function.number_of_constraints:
                # Do not stop yet: the counter has not seen that this point is feasible.
                controller.set_stop_value(function.best_observed_fvalue1)
            elif function.final_target_hit:
                controller.stop_search()
            return value

        bounds = function.lower_bounds.copy(), function.upper_bounds.copy()
        objective = PythonObjective(evaluate_objective, function.dimension, function.number_of_objectives)
        calls = objective.compiled.state
        initial_point = None

        def evaluate_constraints() -> None:
            calls.constraint_values[: calls.constraint_count] = function.constraint(objective.compiled.point)

        if function.number_of_constraints:
            _enable_constraints(objective.compiled, function.number_of_constraints)
            calls.constraints_id = id(evaluate_constraints)
            initial_point = function.initial_solution
        variables = _create_variables(*bounds, function.number_of_integer_variables, initial_point)
        yield _create_space(controller, variables, objective.compiled, front)


def _enable_constraints(objective: Objective, constraint_count: int) -> ObjectiveState:
    """Mark `objective` as having separately evaluated constraints, and return its call state."""
    calls = objective.state
    calls.is_constrained = True
    calls.calls_constraints = True
    calls.constraint_count = constraint_count
    return calls


def _create_variables(lower: Array, upper: Array, integer_count: int, initial_point: Array | None) -> Variables:
    """Create the variables, of which the first `integer_count` are integers."""
    return create_variables(lower, upper, np.where(np.arange(len(lower)) < integer_count, INTEGER, REAL), initial_point)


def _create_space(
    controller: TrialController, variables: Variables, objective: Objective, front: Front | None
) -> Box | ParetoBox:
    if front:
        return create_pareto_box(controller.counter, variables, objective, front, LOGGED)
    return create_box(controller.counter, variables, objective, LOGGED)


@kernel
def _evaluate_repeatedly(address: int, handle: int, buffer: Array, count: int) -> None:
    """Evaluate a problem of two variables `count` times. `buffer` contains the point, then the result."""
    for _ in range(count):
        call_address(address, handle, buffer.ctypes.data, buffer[2:].ctypes.data)


def _get_address(function: Any) -> int:
    return ctypes.c_void_p.from_buffer(function).value or 0


@functools.cache
def _load_library() -> ctypes.CDLL | None:
    """Load COCO's C library and declare its signatures. Return None if it exports no symbols."""
    cocoex.log_level("warning")
    library = ctypes.CDLL(cocoex.interface.__file__)
    if not hasattr(library, "coco_evaluate_function"):
        return None
    pointer = ctypes.c_void_p
    text = ctypes.c_char_p
    doubles = ctypes.POINTER(ctypes.c_double)
    signatures = {
        "coco_suite": (pointer, [text, text, text]),
        "coco_observer": (pointer, [text, text]),
        "coco_suite_get_next_problem": (pointer, [pointer, pointer]),
        "coco_problem_get_dimension": (ctypes.c_size_t, [pointer]),
        "coco_problem_get_number_of_integer_variables": (ctypes.c_size_t, [pointer]),
        "coco_problem_get_number_of_constraints": (ctypes.c_size_t, [pointer]),
        "coco_problem_get_initial_solution": (None, [pointer, pointer]),
        "coco_problem_get_final_target_fvalue1": (ctypes.c_double, [pointer]),
        "coco_problem_get_smallest_values_of_interest": (doubles, [pointer]),
        "coco_problem_get_largest_values_of_interest": (doubles, [pointer]),
        "coco_suite_free": (None, [pointer]),
        "coco_observer_free": (None, [pointer]),
    }
    for name, (result, arguments) in signatures.items():
        function = getattr(library, name)
        function.restype = result
        function.argtypes = arguments
    return library
