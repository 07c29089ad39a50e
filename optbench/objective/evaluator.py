"""The layer between a search and a user's problem: cached results, the journal, workers and failures.

A fast function of a plain array needs none of that. Compiled code then calls it directly, until a call is slow.
"""

import concurrent.futures
import functools
import math
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple, Self

import numpy as np

from optbench.compiled.kernels import IS_JIT_ENABLED
from optbench.core.controller import TrialController
from optbench.core.reference import Floats
from optbench.core.space import Space, evaluate_once
from optbench.errors import InputError
from optbench.objective.definition import ProblemDefinition
from optbench.objective.evaluation_cache import EvaluationCache
from optbench.objective.executors import Executor, derive_call_seed
from optbench.objective.failures import FailureLog
from optbench.objective.functions import EvaluationResult, ObjectiveFunctions
from optbench.objective.journal import Row
from optbench.objective.race import RESERVED_FRACTION, Race, count_reserved_evaluations
from optbench.objective.recent_results import RecentResults, hash_row
from optbench.spaces.box.space import Box, create_box
from optbench.spaces.box.variables import create_variables
from optbench.spaces.discrete.space import Discrete, create_discrete
from optbench.spaces.objective import MAX_CONSTRAINTS, PythonObjective

_COARSE_CLOCK_RESOLUTION = 0.011  # seconds. The compiled loop's clock cannot time a shorter call.
_MAX_CONSECUTIVE_REPEATS = 5000  # repeats are not counted, so a search that is stuck would never end
_X0_TOLERANCE = 1e-14  # of the box


class _Submission(NamedTuple):
    """An evaluation that was given to the executor, or answered from stored results."""

    x: Floats
    future: Future[EvaluationResult]
    is_replayed: bool


class Evaluator:
    """A context manager that owns the compiled `objective` of one search, and must outlive each use of it.

    Args:
        definition: The problem.
        controller: The search's controller.
        cache: The journal's cache, if there is a journal.
        executor: Evaluates the points. Without one, the functions are called in this thread.
        seed: The seed from which those of the executor's evaluations derive.
        counts_repeats: Whether a repeated point consumes budget, although it is answered from the cache.

    Attributes:
        race: Has the samples of a noisy problem with one objective, and is otherwise None.
    """

    def __init__(
        self,
        definition: ProblemDefinition,
        controller: TrialController,
        cache: EvaluationCache | None = None,
        executor: Executor | None = None,
        seed: int = 0,
        counts_repeats: bool = False,
    ) -> None:
        self._definition = definition
        self._domain = domain = definition.domain
        self._controller = controller
        self._cache = cache
        self._executor = executor
        self._seed = seed
        self._counts_repeats = counts_repeats
        self._point_count = math.inf if definition.noisy else domain.count_points()
        self._limit = controller.evaluations + int(controller.counter.get_remaining())
        self._results = RecentResults()
        self._prefetched: dict[Row, deque[_Submission]] = defaultdict(deque)
        self._prefetched_count = 0
        self._submitted_count = 0
        self._call_count = 0
        self._repeat_count = 0
        self._evaluations_at_repeat = 0
        self._replayed_seconds = 0.0
        self._constraint_count: int | None = None
        self.failures = FailureLog(cache, domain.names)
        self.variables = create_variables(domain.lower, domain.upper, domain.variable_types, definition.x0)

        self.race = Race(definition, self._limit) if definition.noisy and definition.objectives == 1 else None
        if self.race:
            controller.reserve_budget(self.race.get_search_limit(), RESERVED_FRACTION)

        plain_function = None if executor or self.race or not IS_JIT_ENABLED else _get_plain_function(definition)
        self._is_plain = plain_function is not None
        self._python_objective = PythonObjective(plain_function or float, len(domain.lower), definition.objectives)
        self._uses_value_table = self._is_plain and not definition.noisy
        if self._uses_value_table:
            self._python_objective.cache_values(self._limit + 1, self._count_table_hit)
        self.objective = self._python_objective.compiled
        self.objective.state.is_constrained = definition.is_constrained
        self.objective.state.workers = definition.workers
        self.objective.state.allows_repeats = definition.noisy
        if definition.workers > 1:
            self._python_objective.set_prefetch_callback(self._prefetch_point)
        if not self._is_plain or cache or definition.x0 is not None:
            self._python_objective.set_evaluator(self._evaluate_point)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._executor:
            self._executor.close()
        if self._cache:
            self._cache.close(self._controller.evaluations)
        if not error_type:
            self.failures.raise_if_all_failed()

    def create_space(self) -> Box | Discrete:
        """Return the space of a problem with one objective."""
        if self._domain.kind == "box":
            return create_box(self._controller.counter, self.variables, self.objective)
        return create_discrete(self._controller.counter, self.variables, self.objective, self._domain.kind == "orders")

    def get_best_constraint_values(self) -> list[float]:
        """Return the constraints' values at the best point so far."""
        return self.objective.state.best_constraint_values[: self.objective.state.constraint_count].tolist()

    def count_started_evaluations(self, space: Space) -> None:
        """If the search ended at its time budget, wait for the evaluations that had started, and count them."""
        controller = self._controller
        if not self._prefetched or not controller.is_out_of_seconds():
            return
        submissions = [submission for queue in self._prefetched.values() for submission in queue]
        started = [item for item in submissions if not item.is_replayed and not item.future.cancel()]
        started += [item for item in submissions if item.is_replayed][: self._definition.workers]
        concurrent.futures.wait([item.future for item in started], controller.get_seconds_to_timeout())
        for item in started:
            if item.future.done() and controller.evaluations < self._limit:
                self._prefetched[self._get_row(item.x)] = deque([item])
                controller.allow_evaluation()
                evaluate_once(space, item.x.astype(space.best.dtype))
        controller.stop_search()

    def run_race(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        """After the search on a noisy problem, spend the reserved part of the budget, or less if `should_stop`."""
        controller = self._controller
        if not self.race or not controller.evaluations:
            return
        limit = self._limit
        if controller.evaluations < self.race.get_search_limit() and not controller.is_out_of_seconds():
            limit = controller.evaluations + count_reserved_evaluations(controller.evaluations)  # it has ended early
        self._prefetched.clear()
        while controller.get_time_fraction() < 1 and not controller.timed_out and not should_stop():
            if controller.get_seconds_to_timeout() == 0:
                controller.timed_out = True
                return
            estimated_limit = min(
                limit, self.race.estimate_limit(controller.evaluations, controller.get_time_fraction())
            )
            rows: list[Row] = []
            for evaluations in range(controller.evaluations, limit)[: self._definition.workers]:
                if (row := self.race.choose_row(evaluations, estimated_limit, rows)) is not None:
                    rows.append(row)
            if not rows:
                return
            self._evaluate_rows(rows)

    def _evaluate_rows(self, rows: list[Row]) -> None:
        """Evaluate and count `rows` of the race, in parallel if there is an executor."""
        assert self.race
        points = self._domain.encode_rows(rows)[0]
        if self._executor:
            for x, row in zip(points, rows, strict=True):
                self._prefetched[row].append(self._submit_point(x, row))
        for x, row in zip(points, rows, strict=True):
            self._controller.count_reserved_evaluation()
            self._record_result(row, self._compute_result(x, row))

    def _record_result(self, row: Row, result: EvaluationResult) -> None:
        self.failures.record_result(row, result)
        if self.race:
            self.race.add_result(row, result)

    def _is_caching(self) -> bool:
        """Return whether a repeated point is answered with its previous result."""
        if self._definition.noisy:
            return False
        return self._point_count < math.inf or not self.objective.state.allows_repeats

    def _hash_point(self, x: Floats, row: Row) -> bytes:
        return hash_row(row if self._domain.kind == "box" else (x.astype(np.int32).tobytes(),))

    def _count_table_hit(self) -> None:
        self._call_count += 1
        self._count_repeat()

    def _count_repeat(self) -> None:
        """Make the current evaluation free, and end a search that only repeats itself."""
        if self._counts_repeats:
            return
        self._controller.uncount_evaluation()
        evaluations = self._controller.evaluations
        self._repeat_count = self._repeat_count + 1 if evaluations == self._evaluations_at_repeat else 1
        self._evaluations_at_repeat = evaluations
        if self._repeat_count >= _MAX_CONSECUTIVE_REPEATS:
            self._controller.stop_search()

    def _prefetch_point(self) -> None:
        """Start evaluating `objective.point`, unless that would be wasted."""
        point = self.objective.point
        if self._prefetched_count >= self._controller.counter.get_remaining() or not np.isfinite(point).all():
            return
        x = np.clip(point, self._domain.lower, self._domain.upper)
        row = self._get_row(x)
        if not self._is_caching() or not (
            row in self._prefetched or self._results.get_result(self._hash_point(x, row))
        ):
            self._prefetched[row].append(self._submit_point(x, row))
            self._prefetched_count += 1

    def _evaluate_point(self) -> float:
        """Write the result at `objective.point` to `objective`, and return the first objective's value."""
        x = self.objective.point
        row = self._get_row(x)
        # Compiled code has already searched its table, which lacks only a point that rounding has moved from x0.
        is_caching = self._is_caching() and not (self._uses_value_table and self._call_count > 1)
        digest = self._hash_point(x, row) if is_caching else b""
        if is_caching and (result := self._results.get_result(digest)):
            self._count_repeat()
            if self._call_count == 1:
                self._results.add_result(self._hash_point(x, self._domain.decode_fields(x)), result)
        else:
            result = self._compute_result(x, row)
            self._record_result(row, result)
            if is_caching:
                self._results.add_result(digest, result)
            if len(self._results) == self._point_count:
                self._controller.stop_search()
        self._call_count += 1
        if self._is_plain and self._call_count > (self._definition.x0 is not None):
            self._bypass_if_fast()
        return self._write_result(result)

    def _get_row(self, x: Floats) -> Row:
        """Return the journal's row for `x`. A method that rescales x0 returns to it only up to rounding error."""
        x0 = self._definition.x0
        if x0 is not None and self._call_count == 1:
            tolerance = _X0_TOLERANCE * (self._domain.upper - self._domain.lower)
            if (abs(x - x0) <= tolerance).all():
                return self._domain.decode_fields(x0)
        return self._domain.decode_fields(x)

    def _compute_result(self, x: Floats, row: Row) -> EvaluationResult:
        """Return the result at `x` from a prefetch, the journal or a new evaluation."""
        if submissions := self._prefetched.get(row):
            submission = submissions.popleft()
            self._prefetched_count -= 1
            if not submissions:
                del self._prefetched[row]
            return self._await_result(submission)
        if self._executor:
            return self._await_result(self._submit_point(x, row))
        call_number = self._controller.evaluations
        if result := self._replay_result(row, call_number):
            self._count_replayed_seconds(result)
            return result
        assert isinstance(self._definition.source, ObjectiveFunctions)
        evaluate = functools.partial(self._definition.source, self._decode_params(x, row))
        result = self._cache.call_objective(evaluate, self._controller.evaluations) if self._cache else evaluate()
        self._store_result(row, call_number, result)
        return result

    def _submit_point(self, x: Floats, row: Row) -> _Submission:
        """Start an evaluation. Each has its own seed, so that its result does not depend on the worker."""
        assert self._executor
        self._submitted_count += 1
        call_number = self._submitted_count
        if result := self._replay_result(row, call_number):
            future: Future[EvaluationResult] = Future()
            future.set_result(result)
            return _Submission(x, future, is_replayed=True)
        seed = derive_call_seed(self._seed, call_number)
        on_result = functools.partial(self._store_result, row, call_number)
        future = self._executor.submit_point(self._decode_params(x, row), seed, on_result)
        return _Submission(x, future, is_replayed=False)

    def _decode_params(self, x: Floats, row: Row) -> Any:
        """Return the objective's argument. A race repeats rows, which may not survive a round trip through the box."""
        return self._domain.parse_fields(row) if self.race else self._domain.decode_params(x)

    def _await_result(self, submission: _Submission) -> EvaluationResult:
        result = submission.future.result()
        if submission.is_replayed:
            self._count_replayed_seconds(result)
        self._controller.schedule_clock_check()
        return result

    def _replay_result(self, row: Row, call_number: int) -> EvaluationResult | None:
        if not self._cache:
            return None
        is_deliberate_repeat = not self._is_caching() and not self._definition.noisy
        return self._cache.replay_result(row, call_number, self._controller.evaluations, not is_deliberate_repeat)

    def _count_replayed_seconds(self, result: EvaluationResult) -> None:
        self._replayed_seconds += result.seconds / self._definition.workers
        self._controller.add_previous_seconds(self._replayed_seconds)

    def _store_result(self, row: Row, call_number: int, result: EvaluationResult) -> None:
        if self._cache:
            self._cache.store_result(row, result, call_number, self._controller.evaluations)

    def _write_result(self, result: EvaluationResult) -> float:
        """Pass `result` to compiled code, with the sign that is minimised."""
        calls = self.objective.state
        values = self.objective.values
        values[:] = result.values
        if self._definition.is_constrained:
            constraint_values = result.constraint_values
            if constraint_values is not None and len(constraint_values) != self._constraint_count:
                self._set_constraint_count(len(constraint_values))
            calls.constraint_values[: calls.constraint_count] = (
                math.nan if constraint_values is None else constraint_values
            )
        if self._definition.maximize:
            values[0] = 0 - values[0]
        return values[0]

    def _set_constraint_count(self, count: int) -> None:
        if self._constraint_count is not None:
            raise InputError(
                f"the number of constraints changed from {self._constraint_count} to {count}."
                " Return the same constraints, in the same order, at every point."
            )
        if count > MAX_CONSTRAINTS:
            raise InputError(f"there are {count:,} constraints, and the limit is {MAX_CONSTRAINTS:,}. Merge some.")
        self._constraint_count = self.objective.state.constraint_count = count

    def _bypass_if_fast(self) -> None:
        """Let compiled code call the plain function directly, unless its evaluations are being journalled."""
        if not self._cache:
            self._python_objective.call_directly()
        elif not self._cache.is_needed(self._controller.evaluations + 1):
            self._python_objective.call_directly(self._handle_slow_call)

    def _handle_slow_call(self) -> None:
        """Journal a direct call that was slow, and route the next ones through this evaluator."""
        if (seconds := float(self.objective.state.last_call_seconds)) > _COARSE_CLOCK_RESOLUTION:
            result = EvaluationResult(self.objective.values.tolist(), [], seconds)
            self._store_result(self._domain.decode_fields(self.objective.point), self._controller.evaluations, result)
        self._python_objective.set_evaluator(self._evaluate_point)


def _get_plain_function(definition: ProblemDefinition) -> Callable[[Floats], Any] | None:
    """Return the objective if compiled code can call it on a point of the box without any conversion."""
    source = definition.source
    if not isinstance(source, ObjectiveFunctions) or not definition.domain.is_identity:
        return None
    if source.constraints or source.skips_errors or definition.maximize:
        return None
    return source.objective if source.objective.arguments else source.objective.function
