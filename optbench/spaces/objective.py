"""An objective that is either a C function or a Python function. Both are called by the same compiled code."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, copy_array
from optbench.compiled.calls import COARSE_CLOCK, call_address, call_for_float, call_python, call_with_copy, read_clock
from optbench.compiled.decorators import inlined, outlined
from optbench.compiled.state import State
from optbench.core.numbers import convert_objective_values
from optbench.spaces.value_table import create_value_table, hash_point, load_values, store_values

MAX_CONSTRAINTS = 2000
_SLOW_CALL_SECONDS = 5e-4
_MAX_BLOCK_ROWS = 64
_MAX_BLOCK_ELEMENTS = 2048  # 16 KiB


class ObjectiveState(State):
    """How an objective is called. A field that ends in `_id` contains the `id` of a Python object, or 0 for none."""

    address: int
    """The address of the C function `void f(handle, x, y)`, or 0 for a Python function."""
    handle: int
    function_id: int
    """The Python function, which receives a copy of `point`."""
    arrays_id: int
    """An iterator over the arrays for those copies."""
    evaluator_id: int
    """A callable that evaluates `point` in place of the Python function."""
    converter_id: int
    """A callable that stores a result in `values`, and returns the first value as a float."""
    slow_call_callback_id: int
    last_call_seconds: float
    """The duration of the last Python call, on the coarse clock."""
    prefetch_callback_id: int
    """A callable that starts to evaluate `point` asynchronously."""
    workers: int
    """The number of evaluations that can run in parallel."""
    repeat_callback_id: int
    """A callable that is called when `value_table` answers in place of the function. Without one, it is not used."""
    table_entry_count: int
    allows_repeats: bool
    """Whether a cached point with a real variable is evaluated again. An algorithm sets it to test for noise."""

    is_constrained: bool
    constraint_values: Annotated[Array, MAX_CONSTRAINTS]
    """The constraint values at the last point, which is feasible if none is positive."""
    best_constraint_values: Annotated[Array, MAX_CONSTRAINTS]
    constraint_count: int
    """The number of constraints. For a user's function, its first defined result determines it."""
    calls_objective: bool
    """Whether an evaluation calls the objective."""
    calls_constraints: bool
    """Whether it calls a separate constraint function, which is counted too. If not, the objective sets the values."""
    constraints_address: int
    """The address of the C constraint function, or 0."""
    constraints_id: int
    """A callable that stores the constraint values at `point`, if there is no C constraint function."""


class Objective(NamedTuple):
    """The compiled representation of an objective."""

    state: ObjectiveState
    point: Array  # the last point, for Python callables to read
    values: Array  # the objective values at the last point
    value_table: Array  # the values at previous points


@inlined
def call_objective(objective: Objective, x: Array) -> None:
    """Evaluate `x` into `objective.values`, without counting the evaluation."""
    if objective.state.address:
        call_address(objective.state.address, objective.state.handle, x.ctypes.data, objective.values.ctypes.data)
    else:
        _call_python_objective(objective, x)


@outlined
def _call_python_objective(objective: Objective, x: Array) -> None:
    """Take the values at `x` from the table, or call Python for them."""
    state = objective.state
    uses_table = state.repeat_callback_id != 0 and not state.allows_repeats
    digest = hash_point(x) if uses_table else 0
    if uses_table and load_values(objective.value_table, state.table_entry_count, digest, objective.values):
        call_python(state.repeat_callback_id)
        return
    _time_python_call(objective, x)
    if uses_table:
        state.table_entry_count += 1
        store_values(objective.value_table, state.table_entry_count, digest, objective.values)


@inlined
def _time_python_call(objective: Objective, x: Array) -> None:
    """Evaluate `x` with the evaluator if one is set, or else with the function, and time the call."""
    state = objective.state
    start_time = read_clock(COARSE_CLOCK)
    copy_array(x, objective.point)
    if state.evaluator_id:
        objective.values[0] = call_for_float(state.evaluator_id, state.converter_id)
    else:
        is_multi_objective = len(objective.values) > 1
        objective.values[0] = call_with_copy(
            state.function_id, objective.point, state.arrays_id, state.converter_id, is_multi_objective
        )
    state.last_call_seconds = read_clock(COARSE_CLOCK) - start_time
    if state.slow_call_callback_id and state.last_call_seconds > _SLOW_CALL_SECONDS:
        call_python(state.slow_call_callback_id)


@inlined
def request_prefetch(objective: Objective, x: Array) -> None:
    """Pass `x` to the prefetch callback, if there is one."""
    if objective.state.prefetch_callback_id:
        copy_array(x, objective.point)
        call_python(objective.state.prefetch_callback_id)


def create_c_objective(address: int, handle: int, dimension: int, objective_count: int = 1) -> Objective:
    """Return an objective that calls the C function `void f(handle, x, y)` at `address`."""
    state = ObjectiveState.create(address=address, handle=handle, workers=1, calls_objective=True)
    return Objective(
        state, np.full(dimension, math.nan), np.zeros(objective_count), create_value_table(0, objective_count)
    )


class PythonObjective:
    """Adapts a Python function to an `Objective`, which is the attribute `compiled`.

    The function receives a new array in each call, which it may retain or modify. `compiled` refers to Python objects
    only by `id`, so this instance must outlive every use of it.
    """

    def __init__(self, function: Callable[[Array], Any], dimension: int, objective_count: int = 1) -> None:
        self.compiled = create_c_objective(0, 0, dimension, objective_count)
        values = self.compiled.values

        def convert_result(result: Any) -> float:
            values[:] = convert_objective_values(result, objective_count)
            return values[0]

        self._referenced_objects: dict[str, object] = {}
        self._store_id("function_id", function)
        self._store_id("arrays_id", _generate_arrays(dimension))
        self._store_id("converter_id", convert_result)

    def call_directly(self, after_slow_call: Callable[[], None] | None = None) -> None:
        """Call the function without an evaluator, and call `after_slow_call` after each call that is slow."""
        self._store_id("evaluator_id", None)
        self._store_id("slow_call_callback_id", after_slow_call)

    def set_evaluator(self, evaluator: Callable[[], float]) -> None:
        """Call `evaluator` instead of the function. It must evaluate `point`, fill `values` and return the first."""
        self._store_id("evaluator_id", evaluator)
        self._store_id("slow_call_callback_id", None)

    def cache_values(self, point_count: int, on_repeat: Callable[[], None]) -> None:
        """Replace `compiled` with an objective that caches `point_count` points, and calls `on_repeat` at each hit."""
        self.compiled = self.compiled._replace(value_table=create_value_table(point_count, len(self.compiled.values)))
        self._store_id("repeat_callback_id", on_repeat)

    def set_prefetch_callback(self, callback: Callable[[], None]) -> None:
        """Call `callback` for each prefetched point, which it reads from `compiled.point`."""
        self._store_id("prefetch_callback_id", callback)

    def _store_id(self, field: str, target: object) -> None:
        """Set `field` of the state to the `id` of `target` and keep `target` alive, or set it to 0 for None."""
        if target is None:  # the previous target remains referenced, because it may be the caller
            setattr(self.compiled.state, field, 0)
        else:
            self._referenced_objects[field] = target
            setattr(self.compiled.state, field, id(target))


def _generate_arrays(dimension: int) -> Iterator[Array]:
    """Return an endless iterator over uninitialised vectors, no two of which share memory.

    The vectors are the rows of small blocks, because a view is cheaper to create than an array. A retained vector
    keeps only its block alive. The iterator runs no Python code.
    """
    row_count = min(_MAX_BLOCK_ROWS, _MAX_BLOCK_ELEMENTS // dimension)
    if row_count <= 1:
        return map(np.empty, itertools.repeat(dimension))
    return itertools.chain.from_iterable(map(np.empty, itertools.repeat((row_count, dimension))))
