"""The Python side of an evaluation counter: it sets the limits, and runs the clock and the callback."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np

from optbench.compiled.arrays import Array
from optbench.compiled.calls import read_time
from optbench.compiled.kernels import compile_time_callbacks
from optbench.core.counter import MAX_EVALUATIONS, CounterState, EvaluationCounter

_POLL_SECONDS = 0.02
_CLOCK_SAMPLE_RATIO = 1.01  # between the times of two consecutive samples of the clock
_STATE_BYTES = CounterState.get_dtype().itemsize


def _view_integer(memory: Array, field: str) -> memoryview:
    """Return a view of the `CounterState`'s integer `field`, which is much faster to access than the attribute."""
    fields = CounterState.get_dtype().fields
    assert fields
    offset = fields[field][1]
    return memory[offset : offset + 8].data.cast("q")


def _read_counts(state: CounterState) -> dict[str, int]:
    counts = {"outside": state.outside_count, "restarts": state.restart_count, "first_return": state.first_return}
    return {name: int(count) for name, count in counts.items() if count}


class PartialResult(NamedTuple):
    """What a trial had reached when its process died."""

    evaluations: int
    trace: Array
    solution_bytes: Array
    """The best solution, followed by unused bytes."""
    counts: dict[str, int]
    """See `TrialController.get_counts`."""

    @classmethod
    def from_memory(cls, memory: Array) -> Self:
        """Read the result from the shared `memory` of a `TrialController`."""
        state = CounterState.from_buffer(memory)
        trace = state.history[: state.row_count].copy()
        return cls(int(state.evaluations), trace, memory[_STATE_BYTES:], _read_counts(state))

    def get_solution(self, like: Array) -> Array:
        """Return the best solution, with the size and type of `like`."""
        return self.solution_bytes[: like.nbytes].view(like.dtype)


class TrialController:
    """Owns the `counter` of one search.

    Args:
        limit: The maximum number of evaluations.
        dimension: The problem's dimension. The trace is exact at round multiples of it.
        memory: Zeroed bytes that are shared with a parent process, which can then read a `PartialResult`.
    """

    def __init__(self, limit: int, dimension: int = 1, memory: Array | None = None) -> None:
        self._memory = np.zeros(_STATE_BYTES, np.uint8) if memory is None else memory
        self._poll_method = self._poll_clock  # compiled code holds only its id
        self._state = state = CounterState.from_buffer(self._memory)
        self._evaluations = _view_integer(self._memory, "evaluations")
        self._cache_hits = _view_integer(self._memory, "cache_hits")
        state.limit = limit
        state.dimension = dimension
        state.poll_id = id(self._poll_method)
        state.best = math.inf
        state.stop_value = -math.inf
        state.milestones[:] = math.nan
        state.start_time = read_time()
        state.seconds = math.inf
        state.next_callback_at = MAX_EVALUATIONS
        self.counter = EvaluationCounter(state)
        self.timed_out = False
        self._timeout = math.inf
        self._previous_seconds = 0.0
        self._search_time_fraction = 1.0
        self._clock_samples = [(0, 0.0)]
        self._callback: Callable[[], int] = lambda: MAX_EVALUATIONS
        self._retained_objects: list[object] = []

    @property
    def evaluations(self) -> int:
        return self._evaluations[0]

    @property
    def best(self) -> float:
        return float(self._state.best)

    @property
    def unlogged(self) -> int:
        """The number of initial evaluations that never reached the objective."""
        return int(self._state.unlogged)

    @property
    def budget_was_read(self) -> bool:
        """Whether an optimiser written in Python has read the budget, so that its search may depend on it."""
        return bool(self._state.budget_was_read)

    def get_counts(self) -> dict[str, int]:
        """Return those of `outside`, `restarts` and `first_return` that are not 0. `TrialResult` defines them."""
        return _read_counts(self._state)

    def get_trace(self) -> Array:
        """Return rows of (evaluation, best value so far). The trace is exact at round budgets, and always small."""
        return self._state.history[: self._state.row_count].copy()

    def get_clock(self) -> Array:
        """Return increasing rows of (evaluation, seconds): at each improvement, at intervals, and at present."""
        row_count = self._state.row_count
        evaluations = self._state.history[:row_count, 0].tolist()
        improvements = zip(evaluations, self._state.times[:row_count].tolist(), strict=True)
        first_times = dict(reversed([*improvements, *self._clock_samples, (self.evaluations, self.get_elapsed())]))
        return np.maximum.accumulate(np.array(sorted(first_times.items()), float))

    def get_elapsed(self) -> float:
        """Return the seconds on the search's clock."""
        return read_time() - float(self._state.start_time)

    def keep_alive(self, owner: object) -> None:
        """Retain an object to which compiled code refers only by its id."""
        self._retained_objects.append(owner)

    def share_solution(self, best: Array) -> Array:
        """Return a copy of `best` in the shared memory, where it outlives the process, or `best` if it does not fit."""
        buffer = self._memory[_STATE_BYTES:][: best.nbytes]
        if buffer.nbytes < best.nbytes:
            return best
        shared = buffer.view(best.dtype)
        shared[:] = best
        return shared

    def set_milestones(self, milestones: Array) -> None:
        """Set the decreasing values whose first hits the trace records exactly."""
        self._state.milestones[: len(milestones)] = milestones

    def set_callback(self, callback: Callable[[], int]) -> None:
        """Call `callback` before the first evaluation, and again at the evaluation count that it returns."""
        self._callback = callback
        self._state.next_callback_at = 0

    def set_stop_value(self, stop_value: float) -> None:
        """End the search at a value of at most `stop_value`."""
        self._state.stop_value = stop_value

    def reserve_budget(self, search_limit: int, time_fraction: float) -> None:
        """End the search at `search_limit` evaluations, or with `time_fraction` of its time budget left."""
        self._state.limit = search_limit
        self._state.budget_was_read = True
        self._search_time_fraction = 1 - time_fraction

    def get_time_fraction(self) -> float:
        """Return the consumed fraction of the whole time budget, which is 0 if there is none."""
        return self.get_elapsed() * self._search_time_fraction / float(self._state.seconds)

    @contextlib.contextmanager
    def run_clock(self, seconds: float | None, timeout: float | None = None) -> Iterator[None]:
        """Run the clock, which pauses during compilation.

        Args:
            seconds: The time budget, at which the search ends normally.
            timeout: The time at which the search ends with `timed_out` set.
        """
        self._state.start_time = read_time() - self._previous_seconds
        self._state.seconds = (seconds or math.inf) * self._search_time_fraction
        self._timeout = timeout or math.inf
        thread_id = threading.get_ident()
        outer_listener = compile_time_callbacks.get(thread_id)
        compile_time_callbacks[thread_id] = self._exclude_seconds
        try:
            yield
        finally:
            del compile_time_callbacks[thread_id]
            if outer_listener:
                compile_time_callbacks[thread_id] = outer_listener

    def add_previous_seconds(self, seconds: float) -> None:
        """Count `seconds`, the total time of the evaluations replayed so far from a previous run, on the clock."""
        self._exclude_seconds(self._previous_seconds - seconds)
        self._previous_seconds = seconds
        self._state.next_poll_time = 0
        self.schedule_clock_check()

    def schedule_clock_check(self) -> None:
        """Read the clock before the next evaluation, which may be slow however fast the previous ones were."""
        self._state.checkpoint = self._state.stride = 0

    def is_out_of_seconds(self) -> bool:
        """Return whether the time budget is used up, and neither the timeout nor the stop value was reached."""
        return bool(
            self.get_elapsed() >= self._state.seconds and not self.timed_out and self.best > self._state.stop_value
        )

    def get_seconds_to_timeout(self) -> float | None:
        """Return the time until the timeout, or None if there is none."""
        return None if self._timeout == math.inf else max(0.0, self._timeout - self.get_elapsed())

    def allow_evaluation(self) -> None:
        """Allow one more evaluation after the search has ended, whatever the time."""
        self._state.limit = self._state.checkpoint = self._state.evaluations + 1

    def count_reserved_evaluation(self) -> None:
        """Count an evaluation after the search has ended."""
        self._state.evaluations += 1
        self.stop_search()

    def consume_evaluations(self, count: int) -> bool:
        """Count `count` evaluations. If fewer remain, end the search and return False."""
        granted_count = min(count, self.counter.get_remaining())
        self._state.evaluations += granted_count
        self._poll_clock()
        return bool(granted_count == count)

    def uncount_evaluation(self) -> None:
        """Revert the count of the current evaluation, whose result was cached."""
        self._evaluations[0] -= 1
        self._cache_hits[0] += 1

    def stop_search(self) -> None:
        """Allow no further evaluations."""
        self._state.limit = self._state.checkpoint = self._state.evaluations

    def _exclude_seconds(self, seconds: float) -> None:
        self._state.start_time += seconds

    def _poll_clock(self) -> None:
        """Stop the search if its time is up, and otherwise call the callback if that is due."""
        state = self._state
        elapsed = self.get_elapsed()
        evaluations = self.evaluations
        if elapsed > _CLOCK_SAMPLE_RATIO * self._clock_samples[-1][1]:
            self._clock_samples.append((evaluations, elapsed))
        time_limit = min(self._timeout, state.seconds)
        state.next_poll_time = state.start_time + min(elapsed + _POLL_SECONDS, time_limit)
        is_timeout = self._timeout < state.seconds
        may_stop = evaluations or is_timeout  # a time budget always allows one evaluation
        if elapsed >= time_limit and self.counter.is_running() and may_stop:
            self.timed_out = is_timeout
            self.stop_search()
        elif evaluations >= state.next_callback_at:
            state.next_callback_at = self._callback()
