"""Executors, which evaluate several points of a user's problem in parallel or outside this process."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

from optbench.fingerprint import file_tracking
from optbench.objective.definition import ProblemDefinition
from optbench.objective.domains import Params
from optbench.objective.functions import EvaluationResult, ObjectiveFunctions
from optbench.objective.loading import UserCode
from optbench.objective.process_group import ProcessGroup
from optbench.objective.programs import Program
from optbench.objective.worker_pool import WorkerPool

type ResultCallback = Callable[[EvaluationResult], None]


class Executor(Protocol):
    def submit_point(self, params: Params, seed: int, on_result: ResultCallback) -> Future[EvaluationResult]:
        """Start evaluating `params`. `on_result` is called before the same worker starts another evaluation."""

    def close(self) -> None:
        """Abort the running evaluations."""


class Runner(Protocol):
    """Evaluates one point and blocks until it has the result. Any thread may call it."""

    def run(self, params: Params, seed: int, processes: ProcessGroup, /) -> EvaluationResult: ...
    def close(self) -> None: ...


class ThreadedExecutor:
    """Calls `runner` from `workers` threads, each of which waits for one evaluation at a time."""

    def __init__(self, runner: Runner, workers: int, timeout: float | None) -> None:
        self._runner = runner
        self._processes = ProcessGroup(timeout)
        self._threads = ThreadPoolExecutor(workers)
        self._is_closed = False

    def submit_point(self, params: Params, seed: int, on_result: ResultCallback) -> Future[EvaluationResult]:
        def run_evaluation() -> EvaluationResult:
            result = self._runner.run(params, seed, self._processes)
            was_aborted = self._is_closed and result.failure
            if not was_aborted:
                on_result(result)
            return result

        return self._threads.submit(run_evaluation)

    def close(self) -> None:
        self._is_closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._runner.close()
        self._processes.close()
        self._threads.shutdown()


@dataclass(frozen=True)
class MapRunner:
    """Evaluates through a function like `map`, such as that of a pool, which scipy accepts as `workers`."""

    map_function: Callable[..., Iterable[Any]]
    functions: ObjectiveFunctions

    def run(self, params: Params, seed: int, processes: ProcessGroup) -> EvaluationResult:
        return next(iter(self.map_function(self.functions, [params])))

    def close(self) -> None:
        pass


def derive_call_seed(seed: int, call_number: int) -> int:
    """Return the seed of the evaluation that a search with `seed` submits as its `call_number`th."""
    return hash((seed, call_number)) % 2**31


def create_executor(
    definition: ProblemDefinition, codes: Sequence[UserCode], files_read: file_tracking.FileDigests
) -> Executor | None:
    """Return an executor, or None if the functions can be called in this process.

    The files that `codes` read in other processes are added to `files_read`.
    """
    if isinstance(definition.source, Program):
        return ThreadedExecutor(definition.source, definition.workers, definition.timeout)
    if definition.workers > 1 or definition.timeout:
        return ThreadedExecutor(
            WorkerPool(definition.source, codes, files_read), definition.workers, definition.timeout
        )
    return None


def evaluate_points(definition: ProblemDefinition, points: Iterable[Params], seed: int = 0) -> list[EvaluationResult]:
    """Evaluate `points` outside any search. An executor gives each of them `seed`."""
    executor = create_executor(definition, [], {})
    if not executor:
        assert isinstance(definition.source, ObjectiveFunctions)
        return list(map(definition.source, points))
    with contextlib.closing(executor):
        return [executor.submit_point(params, seed, lambda result: None).result() for params in points]
