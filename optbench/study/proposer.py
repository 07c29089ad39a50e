"""An algorithm as a source of proposals.

The algorithm's own loop runs on a thread, and is suspended whenever it needs a value that is not there yet. Only one of
the two threads runs at a time.
"""

import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from optbench.core.controller import TrialController
from optbench.core.history import History
from optbench.objective.domains import Params
from optbench.objective.evaluator import Evaluator
from optbench.objective.functions import EvaluationResult
from optbench.objective.journal import Row
from optbench.study.task import SearchTask

_CLOSE_TIMEOUT = 2.0  # seconds


class _ProposerClosed(BaseException):
    """Ends the algorithm's thread. `except Exception` does not catch it."""


class _Request(Future[EvaluationResult]):
    """A future that calls `suspend` instead of blocking."""

    def __init__(self, suspend: Callable[[_Request], None]) -> None:
        super().__init__()
        self._suspend = suspend

    def result(self, timeout: float | None = None) -> EvaluationResult:
        if not self.done():
            self._suspend(self)
        return super().result()


class Proposer:
    """Runs the algorithm of `task` up to its first unknown value, and further with each `answer_request`.

    Args:
        task: The problem, the algorithm and its limits.
        seed: The algorithm's seed.
        history: The evaluations from which it resumes.
        find_result: Returns the result at a row if it is known, and otherwise None.

    Attributes:
        requests: The futures of the rows that the algorithm has proposed and that have no result yet, in its order.
        is_finished: Whether the algorithm has returned.
    """

    def __init__(
        self, task: SearchTask, seed: int, history: History, find_result: Callable[[Row], EvaluationResult | None]
    ) -> None:
        self.history = history
        self.requests: dict[Row, list[_Request]] = {}
        self.is_finished = False
        self._domain = task.definition.domain
        self._find_result = find_result
        self._controller = TrialController(task.limit)
        self._start_time = time.monotonic()
        self._awaited_request: _Request | None = None
        self._error: BaseException | None = None
        self._is_closed = False
        self._is_algorithm_running = True
        self._condition = threading.Condition()
        self._thread = threading.Thread(
            target=self._run_algorithm, args=(task, seed), daemon=True, context=contextvars.Context()
        )
        self._thread.start()
        self._wait_for_algorithm()

    def answer_request(self, row: Row, result: EvaluationResult) -> None:
        """Give `result` to the first request for `row`, and run the algorithm if it was waiting for that."""
        request = self.requests[row].pop(0)
        if not self.requests[row]:
            del self.requests[row]
        request.set_result(result._replace(failure=""))
        if request is self._awaited_request:
            self._resume_algorithm()
            self._wait_for_algorithm()

    def get_compilation_seconds(self) -> float:
        """Return the time for which the algorithm's clock has paused."""
        return max(0.0, time.monotonic() - self._start_time - self._controller.get_elapsed())

    def close_thread(self) -> None:
        """End the algorithm."""
        self._is_closed = True
        self._controller.stop_search()
        self._resume_algorithm()
        if threading.current_thread() is not self._thread:  # the garbage collector may run on any thread
            self._thread.join(_CLOSE_TIMEOUT)

    def _resume_algorithm(self) -> None:
        with self._condition:
            self._is_algorithm_running = True
            self._condition.notify_all()

    def _wait_for_algorithm(self) -> None:
        try:
            with self._condition:
                self._condition.wait_for(lambda: self.is_finished or not self._is_algorithm_running)
        except BaseException:  # Ctrl-C
            self._is_closed = True
            self._controller.stop_search()
            self._resume_algorithm()
            raise
        if self._error:
            raise self._error

    # The methods below run on the algorithm's thread. The first two make this its `Executor`.

    def submit_point(
        self, params: Params, seed: int, on_result: Callable[[EvaluationResult], None]
    ) -> Future[EvaluationResult]:
        request = _Request(self._suspend_algorithm)
        row = self._domain.decode_fields(self._domain.encode_params(params))
        if result := self._find_result(row):
            request.set_result(result._replace(failure=""))
        else:
            self.requests.setdefault(row, []).append(request)
        return request

    def close(self) -> None:
        self.requests = {}

    def _suspend_algorithm(self, request: _Request) -> None:
        with self._condition:
            self._awaited_request = request
            self._is_algorithm_running = False
            self._condition.notify_all()
            self._condition.wait_for(lambda: self._is_algorithm_running or self._is_closed)
        if self._is_closed:
            raise _ProposerClosed

    def _run_algorithm(self, task: SearchTask, seed: int) -> None:
        try:
            with Evaluator(task.definition, self._controller, None, self, seed) as evaluator:
                task.run_algorithm(evaluator.create_space(), self._controller, seed, self.history)
        except BaseException as error:
            self._error = None if self._is_closed else error
        finally:
            with self._condition:
                self.is_finished = True
                self._condition.notify_all()
