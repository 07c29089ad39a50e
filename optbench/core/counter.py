"""The evaluation counter. A space counts each evaluation itself, so no algorithm can exceed its budget.

The controller is the `TrialController` that owns the counter (`controller.py`). The trace is the history of the best
value. Close improvements share a row of it, but it is exact at milestones and round budgets (`find_next_round_budget`).
"""

import math
from typing import Annotated, NamedTuple, Protocol

from optbench.compiled.arrays import Array
from optbench.compiled.calls import call_python, read_time
from optbench.compiled.decorators import interface, outlined
from optbench.compiled.state import State

MAX_EVALUATIONS = 10**15
_CLOCK_INTERVAL_SECONDS = 2e-5  # between two reads of the clock, each of which takes 25 ns
_MAX_CLOCK_STRIDE = 4096  # evaluations between two reads of the clock
_INITIAL_ESTIMATE = 100  # evaluations to plan for under a time budget, before any has been timed
_TRACE_RESOLUTION = 1000  # improvements within 1/1000 of the evaluations so far share a row of the trace
_MAX_TRACE_ROWS = 65536  # enough for MAX_EVALUATIONS at that resolution, with the round budgets
_MAX_MILESTONES = 63


class CounterState(State):
    """The mutable fields of an `EvaluationCounter`."""

    evaluations: int
    limit: int
    """The evaluation budget. Setting it and `checkpoint` to `evaluations` ends the search."""
    checkpoint: int
    """The evaluation count at which the clock is read next."""
    stride: int
    """The number of evaluations between two reads of the clock."""
    last_check_time: float
    start_time: float
    """Shifted by time that does not count, such as compilation."""
    seconds: float
    """The time budget. Infinite if only evaluations count."""
    next_poll_time: float
    """The time by which the controller is polled next."""
    next_callback_at: int
    """The evaluation count at which the controller's callback is due."""
    poll_id: int
    """The `id` of the controller's poll method."""
    best: float
    stop_value: float
    """The search ends when `best` is at most this value."""
    dimension: int
    unlogged: int
    """The number of non-finite points before the first valid one, which count here but are missing from COCO's logs."""
    cache_hits: int
    """The number of calls that were not counted, because their results were cached."""
    outside_count: int
    """The number of points outside the bounds that an external optimiser passed."""
    restart_count: int
    """The number of times that a user's optimiser was called again after it returned."""
    first_return: int
    """The evaluation count at which a user's optimiser first returned by itself, or 0 if it has not."""
    budget_was_read: bool
    """Whether an optimiser has read `BlackBox.budget` or `BlackBox.progress`, so that its search may depend on them."""
    row_count: int
    """The number of rows of `history` and `times` in use."""
    next_row_at: int
    """The evaluation count from which an improvement starts a new row."""
    milestone_index: int
    """The index of the first milestone that is not reached yet."""
    milestones: Annotated[Array, _MAX_MILESTONES + 1]
    """Decreasing target values whose first hits the trace records exactly, followed by a NaN sentinel."""
    history: Annotated[Array, (_MAX_TRACE_ROWS, 2)]
    """The trace: rows of (evaluation count, best value so far)."""
    times: Annotated[Array, _MAX_TRACE_ROWS]
    """The elapsed seconds at the first improvement in each row of `history`."""


@interface
class CounterMethods(Protocol):
    """The methods of `EvaluationCounter` that compiled code calls."""

    def is_running(self) -> bool: ...
    def get_remaining(self) -> int: ...
    def get_progress(self) -> float: ...
    def is_timed(self) -> bool: ...
    def check_interrupts(self) -> None: ...
    def count_evaluation(self) -> bool: ...
    def count_evaluations(self, count: int) -> bool: ...
    def update_best(self, value: float) -> bool: ...


class EvaluationCounter(NamedTuple):
    """Counts evaluations and time, and records the best value.

    An algorithm reads `is_running`, `get_progress` and `estimate_remaining`. Code that evaluates a solution calls
    `count_evaluation` before it and `update_best` after it.
    """

    state: CounterState

    def is_running(self) -> bool:
        return self.state.evaluations < self.state.limit

    def get_remaining(self) -> int:
        return self.state.limit - self.state.evaluations

    def is_timed(self) -> bool:
        return self.state.seconds < math.inf

    def get_progress(self) -> float:
        """Return the consumed fraction of the evaluations or of the seconds, whichever is larger."""
        evaluation_fraction = self.state.evaluations / max(self.state.limit, 1)
        time_fraction = (read_time() - self.state.start_time) / self.state.seconds
        return min(1.0, max(evaluation_fraction, time_fraction))

    def estimate_remaining(self) -> int:
        """Return the number of remaining evaluations, or the number that the time allows at the rate so far."""
        remaining = int(self.get_remaining())
        if not self.is_timed():
            return remaining
        evaluations = int(self.state.evaluations)
        if not evaluations:
            return min(remaining, _INITIAL_ESTIMATE)
        time_fraction = (read_time() - self.state.start_time) / self.state.seconds
        return int(min(remaining, max(1, evaluations / max(time_fraction, 1e-12) - evaluations)))

    def check_interrupts(self) -> None:
        """Let Python handle Ctrl-C and check the time. Only a loop that runs long without evaluating needs this."""
        call_python(self.state.poll_id)

    def count_evaluation(self) -> bool:
        """Count one evaluation, or return False if the search is over."""
        if self.state.evaluations >= self.state.checkpoint:
            if self.is_running():
                _check_clock(self.state)
            if not self.is_running():
                return False
        self.state.evaluations += 1
        return True

    def count_evaluations(self, count: int) -> bool:
        """Count `count` evaluations. If fewer remain, end the search and return False."""
        if not self.count_evaluation():
            return False
        is_within_budget = count - 1 <= self.get_remaining()
        self.state.evaluations += min(count - 1, self.get_remaining())
        return is_within_budget

    def update_best(self, value: float) -> bool:
        """Record the `value` of the evaluation just counted. Return whether it is the best so far; NaN never is."""
        if not value < self.state.best:
            return False
        _record_improvement(self.state, value)
        return True


@outlined
def _check_clock(state: CounterState) -> None:
    """Poll the controller if that is due, and adapt the stride to the speed of the evaluations."""
    time = read_time()
    is_too_frequent = time - state.last_check_time < _CLOCK_INTERVAL_SECONDS
    state.stride = min(2 * state.stride + 1, _MAX_CLOCK_STRIDE) if is_too_frequent else state.stride // 2
    state.last_check_time = time
    if time >= state.next_poll_time or state.evaluations >= state.next_callback_at:
        call_python(state.poll_id)
    state.checkpoint = min(state.limit, state.evaluations + 1 + state.stride, state.next_callback_at)


@outlined
def _record_improvement(state: CounterState, value: float) -> None:
    """Write a new best `value` to the trace, in a new row or over the last one."""
    state.best = value
    if state.evaluations >= state.next_row_at:
        state.times[state.row_count] = read_time() - state.start_time
        state.row_count += 1
        resolution_end = state.evaluations + state.evaluations // _TRACE_RESOLUTION
        state.next_row_at = min(resolution_end, find_next_round_budget(state.evaluations, state.dimension, 3)) + 1
    state.history[state.row_count - 1, 0] = state.evaluations
    state.history[state.row_count - 1, 1] = value
    while value <= state.milestones[state.milestone_index]:
        state.milestone_index += 1
        state.next_row_at = 0  # this row is not overwritten, so the milestone's evaluation count stays exact
    if value <= state.stop_value:
        state.limit = state.checkpoint = state.evaluations


@outlined
def find_next_round_budget(evaluations: int, dimension: int, digits: int) -> int:
    """Return the smallest round budget that is at least `evaluations`.

    A round budget is k or k * `dimension`, where the integer k has at most `digits` significant digits.
    """
    nearest = MAX_EVALUATIONS
    for step in (1, dimension):
        while evaluations > step * 10**digits:
            step *= 10
        nearest = min(nearest, -(-evaluations // step) * step)
    return nearest
