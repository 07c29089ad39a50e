"""The kernels through which an optimiser outside optbench evaluates solutions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from optbench.compiled.arrays import Array
from optbench.compiled.binding import bind_argument, unpack_argument
from optbench.compiled.calls import call_python
from optbench.compiled.decorators import inlined, kernel
from optbench.core.space import Space


class CompiledProblem(NamedTuple):
    """What a user's `@njit` function receives in place of a `BlackBox`."""

    dimension: int
    lower: Array
    upper: Array
    budget: int
    values: Array
    space: Space
    stop_callback_id: int
    """The `id` of the function that raises at the end of the trial."""


def call_compiled(problem: CompiledProblem, x: Array) -> float:
    """Evaluate `x`. Compiled code calls this for `problem(x)`."""
    if len(x) != problem.dimension:
        raise ValueError("problem was called with an array of the wrong length")
    if not _try_evaluation(problem.space, x, problem.values):
        call_python(problem.stop_callback_id)
    return problem.values[0]


def bind_evaluators(
    space: Space, values: Array
) -> tuple[Callable[[Array], float | None], Callable[[Array, Array], bool]]:
    """Return `_evaluate_point` and `_evaluate_batch` for `space`. They need C-ordered floats of the right shape."""
    bound_arguments = space, values
    evaluate_point = bind_argument(_evaluate_point, bound_arguments, np.zeros(1))
    evaluate_batch = bind_argument(_evaluate_batch, bound_arguments, np.zeros((1, 1)), np.zeros((1, 1)))
    return evaluate_point, evaluate_batch


@kernel
def _evaluate_point(address: int, layout: Any, x: Array) -> float | None:
    """Write the objectives' values to the bound `values` and return the first, or None if the trial is over."""
    space, values = unpack_argument(address, layout)
    return values[0] if _try_evaluation(space, x, values) else None


@kernel
def _evaluate_batch(address: int, layout: Any, points: Array, values: Array) -> bool:
    """Write a row of `values` for each of `points`. Return False if the trial ended before the last one."""
    space, _ = unpack_argument(address, layout)
    for index in range(len(points)):  # noqa: SIM110  (compiled code has no generators)
        if not _try_evaluation(space, points[index], values[index]):
            return False
    return True


@kernel
def prefetch_batch(space: Space, points: Array) -> None:
    for index in range(len(points)):
        space.prefetch_point(points[index])


@inlined
def _try_evaluation(space: Space, x: Array, values: Array) -> bool:
    """Evaluate `x`, and return whether the counter allowed it."""
    state = space.counter.state
    call_count = state.evaluations + state.cache_hits
    space.evaluate_external(x, values)
    return state.evaluations + state.cache_hits > call_count
