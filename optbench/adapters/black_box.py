"""The problem that an optimiser written in Python receives."""

import contextlib
import functools
import importlib
import mmap
import os
import sys
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from optbench.adapters.entry_points import CompiledProblem, bind_evaluators, call_compiled, prefetch_batch
from optbench.compiled.arrays import Array, Rng
from optbench.compiled.callables import register_callable_class
from optbench.core.alarm import set_alarm
from optbench.core.metrics import get_metrics_logger
from optbench.core.numbers import CHOICE, REAL
from optbench.operators.sampling import sample_starts
from optbench.spaces.tours.cities import compute_distance_table

_MAX_REJECTED_CALLS = 100  # before an alarm interrupts an optimiser that keeps catching TrialOver
_ALARM_INTERVAL = 1e-4  # seconds
_PACKAGE_DIRECTORY = str(Path(__file__).parents[1]) + os.sep
_OTHER_PROCESS_MESSAGE = (
    "problem was used in another process, where its evaluations cannot be counted. Call it in the optimiser's process"
)


class TrialOver(BaseException):
    """Ends an optimiser at the limit or the final target. `except Exception` does not catch it."""


class BlackBox:
    """A problem to minimise. Call it with one solution or with a batch of rows; each solution counts as an evaluation.

    Attributes:
        kind: One of box, pareto, tours, spins, bits and orders.
        dimension: The length of a solution.
        lower: The lower bound of each variable.
        upper: The upper bound of each variable.
        objectives: The number of objectives. If there are several, each solution gets an array of values.
        integrality: Whether each variable is rounded to an integer.
        integers: The number of leading variables that are.
        is_choice: Whether each variable's integers encode choices, which have no order.
        x0: The problem's initial solution, or None.
        is_constrained: Whether `constraints` may return values.
        workers: The number of rows of a batch that are evaluated in parallel.
    """

    def __init__(self, space: Any) -> None:
        spec = space.get_spec()
        variable_types = np.full(spec.dimension, REAL) if spec.variable_types is None else spec.variable_types
        self.kind: str = spec.kind
        self.dimension: int = spec.dimension
        self.lower: Array = spec.bounds[0].copy()
        self.upper: Array = spec.bounds[1].copy()
        self.objectives: int = spec.objectives
        self.integrality: Array = variable_types != REAL
        self.integers = int(np.append(self.integrality, False).argmin())
        self.is_choice: Array = variable_types == CHOICE
        self.x0: Array | None = spec.x0
        self.is_constrained: bool = spec.is_constrained
        self.workers: int = spec.workers

        self._space = space
        self._shape = space.best.shape
        self._budget = int(space.counter.state.limit)
        self._values = np.zeros(self.objectives)
        self._evaluate_point, self._evaluate_batch = bind_evaluators(space, self._values)
        self._lock = threading.Lock()  # threads share the space's buffers
        self._metrics_logger = get_metrics_logger()
        self._rejected_call_count = 0
        self._may_set_alarm = True
        self._stop_callback = self._raise_trial_over  # compiled code holds only its id
        self._alarms = contextlib.ExitStack()
        self._fork_flag: mmap.mmap | None = None  # a byte that a forked process sets if it evaluates
        _live_problems.add(self)

    def __call__(self, x: ArrayLike) -> Any:
        """Evaluate one solution, or each row of a batch.

        Args:
            x: `dimension` numbers, or rows of that many.

        Returns:
            The value, or an array of values. With several objectives, there is a last axis of that length.

        Raises:
            ValueError: If `x` has another shape.
            TrialOver: If the budget is consumed or the final target is reached.
        """
        x = np.ascontiguousarray(x, float)
        if x.shape == self._shape:
            with self._lock:
                if (value := self._evaluate_point(x)) is not None:
                    return value if self.objectives == 1 else self._values.copy()
        elif x.shape[1:] == self._shape:
            with self._lock:
                self.prefetch_points(x)
                values = np.empty((len(x), self.objectives))
                if self._evaluate_batch(x, values):
                    return values.ravel() if self.objectives == 1 else values
        else:
            raise self._create_shape_error(x)
        self._raise_trial_over()

    def constraints(self, x: ArrayLike) -> Array:
        """Return values that are all <= 0 if `x` is feasible: for a batch, a row of them for each solution."""
        return np.empty((*np.shape(x)[:-1], 0))

    def start(self, rng: Rng) -> Array:
        """Return an initial solution: `x0` at first, then a random one or a greedy tour. This is no evaluation."""
        solutions = self._space.best[None].copy()
        sample_starts(self._space, solutions, rng)
        return solutions[0].astype(self.lower.dtype)

    def log(self, **values: float) -> None:
        """Record the optimiser's quantities, such as sigma=0.3, for states.csv and the report."""
        self._metrics_logger.write(self.evaluations, values)

    @property
    def budget(self) -> int:
        """The number of evaluations in the trial. Under `seconds` it is an estimate from the rate so far."""
        counter = self._space.counter
        counter.state.budget_was_read = True
        return self.evaluations + counter.estimate_remaining() if counter.is_timed() else self._budget

    @property
    def progress(self) -> float:
        """The consumed fraction of the evaluations or seconds, for a schedule to follow."""
        self._space.counter.state.budget_was_read = True
        return float(self._space.counter.get_progress())

    @property
    def evaluations(self) -> int:
        """The number of evaluations so far."""
        return int(self._space.counter.state.evaluations)

    @functools.cached_property
    def distances(self) -> Array:
        """Tours: the N x N table of distances."""
        return compute_distance_table(self._space.cities).astype(np.int64)

    @functools.cached_property
    def couplings(self) -> Any:
        """Spins: J, as a sparse symmetric matrix. The value is a constant - x @ J @ x / 2 - field @ x."""
        from scipy.sparse import csr_array

        row_starts, columns, strengths, *_ = self._space.couplings
        shape = self.dimension, self.dimension
        return csr_array((strengths, columns.astype(int), row_starts.astype(int)), shape, copy=True)

    @functools.cached_property
    def field(self) -> Array:
        """Spins: the external field h."""
        return self._space.couplings.h.copy()

    def prefetch_points(self, points: ArrayLike) -> None:
        """Declare that `points` will be evaluated soon, so that idle `workers` can start. A batch does this itself."""
        if self.workers > 1:
            prefetch_batch(self._space, np.array(points, float).reshape(-1, self.dimension))

    def warm_up(self, rng: Rng) -> None:
        """Compile and import what an optimiser may use later."""
        self.start(rng)
        self.prefetch_points([])
        if self.kind == "tours":
            compute_distance_table(self._space.cities, 0)
        elif self.kind == "spins":
            importlib.import_module("scipy.sparse")

    def to_compiled_problem(self) -> CompiledProblem:
        """Return what a user's `@njit` function receives in place of this object."""
        if self.objectives > 1:
            raise TypeError(f"compiled code can call a problem with one objective, but this one has {self.objectives}")
        return CompiledProblem(
            self.dimension, self.lower, self.upper, self.budget, self._values, self._space, id(self._stop_callback)
        )

    def run_optimiser(self, optimiser: Callable[[BlackBox], object], counts_restarts: bool = False) -> None:
        """Call `optimiser` with this problem repeatedly, until the trial is over.

        With `counts_restarts`, the counter records the first return and the number of calls after it.
        """
        counter = self._space.counter
        while counter.is_running():
            call_count = self._count_calls()
            try:
                with self._alarms:
                    optimiser(self)
            except BaseException as error:
                is_over = self._rejected_call_count > 0  # some libraries wrap TrialOver in an exception of their own
                if not is_over or isinstance(error, KeyboardInterrupt):
                    self._evaluate_point = lambda x: None  # the optimiser's threads may still be running
                    self._evaluate_batch = lambda points, values: False
                    raise
            if self._fork_flag and self._fork_flag[0]:
                raise RuntimeError(_OTHER_PROCESS_MESSAGE)
            if self._count_calls() == call_count and counter.is_running():
                raise RuntimeError("the optimiser returned without calling problem(x)")
            if counts_restarts and not self._rejected_call_count:
                counter.state.first_return = counter.state.first_return or self.evaluations
                counter.state.restart_count += counter.is_running()

    def _count_calls(self) -> int:
        return self.evaluations + int(self._space.counter.state.cache_hits)

    def _create_shape_error(self, x: Array) -> ValueError:
        return ValueError(f"expected {self.dimension} numbers or rows of that many, got the shape {x.shape}")

    def _raise_trial_over(self) -> NoReturn:
        """Raise TrialOver. If a bare `except:` keeps catching it, raise it from an alarm too, outside that `try`."""
        self._rejected_call_count += 1
        if self._rejected_call_count == _MAX_REJECTED_CALLS and self._may_set_alarm:
            self._alarms.enter_context(set_alarm(_ALARM_INTERVAL, _ALARM_INTERVAL, _interrupt_optimiser))
        raise TrialOver

    def _reject_forked_call(self, *_: object) -> NoReturn:
        assert self._fork_flag
        self._fork_flag[0] = True
        raise RuntimeError(_OTHER_PROCESS_MESSAGE)

    def __copy__(self) -> BlackBox:
        return self  # libraries copy their problems, but there is only one budget

    def __deepcopy__(self, memo: object) -> BlackBox:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(_OTHER_PROCESS_MESSAGE)


def _interrupt_optimiser(frame: FrameType | None) -> None:
    """Raise TrialOver unless `frame` is optbench's or the clean-up of the alarm."""
    while frame and frame.f_globals.get("__name__") in ("contextlib", "signal", "enum"):
        frame = frame.f_back
    if frame and not frame.f_code.co_filename.startswith(_PACKAGE_DIRECTORY):
        raise TrialOver


register_callable_class(BlackBox, BlackBox.to_compiled_problem, call_compiled)

_live_problems: weakref.WeakSet[BlackBox] = weakref.WeakSet()


def disable_trial_over_alarms() -> None:
    """Stop the existing problems from raising TrialOver from an alarm, which cannot interrupt native code."""
    for problem in _live_problems:
        problem._may_set_alarm = False


def _create_fork_flags() -> None:
    for problem in _live_problems:
        problem._fork_flag = problem._fork_flag or mmap.mmap(-1, 1)


def _disable_problems_after_fork() -> None:
    for problem in _live_problems:
        problem._evaluate_point = problem._evaluate_batch = problem._reject_forked_call
        problem._lock = threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(before=_create_fork_flags, after_in_child=_disable_problems_after_fork)
