"""A pool of workers in which a crash or a hang costs only one task.

Sending a task takes as long as a small trial, so a worker whose tasks are quick gets a batch of several.
"""

import contextlib
import functools
import importlib
import os
import pickle
import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from optbench.execution.shared_state import SharedTrialState
from optbench.fingerprint import file_tracking
from optbench.objective.loading import list_in_memory_modules
from optbench.processes.groups import describe_exit_code
from optbench.processes.pickling import pickle_by_value, serialize_object
from optbench.processes.worker import Handler, StartMethod, Worker, call_in_fork_server, choose_start_method
from optbench.temp_files import TempDirectories, create_temp_directories

_POLL_SECONDS = 0.2
_BATCH_SECONDS = 0.03  # after which a worker returns the tasks that it has not started
_MIN_BATCHES_PER_WORKER = 4  # into which the pending tasks are divided, to balance the load
_IDLE_STOP_TIMEOUT = 5.0  # seconds for an idle worker to flush its files
_BUSY_STOP_TIMEOUT = 0.5
_EXIT_TIMEOUT = 1.0  # seconds for a worker that has closed its connection to finish exiting

_shared_state: SharedTrialState | None = None


@dataclass(frozen=True)
class WorkerFailure:
    """The result of a task whose worker died, or was killed at its deadline."""

    hung: bool
    seconds: float
    reason: str
    memory: Any
    """A copy of the task's shared memory."""
    exit_result: Any = None
    """What the task passed to `SharedTrialState.exit_with_result`, if it ended the worker itself."""


def get_shared_state() -> SharedTrialState | None:
    """Return the state that this worker shares with its parent, or None outside a worker."""
    return _shared_state


def run_in_workers[T, R](
    function: Callable[[T], R], tasks: Sequence[T], jobs: int
) -> Iterator[tuple[T, R | WorkerFailure]]:
    """Yield each task with its result, in order of completion."""
    with contextlib.closing(watch_workers(function, tasks, jobs)) as events:
        yield from filter(None, events)


def watch_workers[T, R](
    function: Callable[[T], R], tasks: Sequence[T], jobs: int, runs_user_code: bool = False
) -> Generator[tuple[T, R | WorkerFailure] | None]:
    """Like `run_in_workers`, but also yield None while no task finishes. Closing the generator stops the workers."""
    if not tasks:
        return
    pending = list(reversed(range(len(tasks))))
    busy: dict[Any, _BatchWorker] = {}
    stopping: list[_BatchWorker] = []
    with create_temp_directories() as temp_directories:
        job, start_method = _prepare_job(function, tasks)

        def start_workers() -> None:
            while pending and len(busy) < jobs:
                worker = _BatchWorker(job, temp_directories, start_method, runs_user_code)
                busy[worker.connection] = worker
                worker.assign_batch([pending.pop()])

        try:
            start_workers()
            while busy:
                ready = wait(list(busy), timeout=_POLL_SECONDS)
                for worker in [worker for worker in busy.values() if worker.connection in ready or worker.has_failed()]:
                    results = worker.collect_results()
                    pending += [index for index in reversed(worker.batch) if index not in results]
                    if worker.connection.closed:
                        del busy[worker.connection]
                    elif pending:
                        batch_size = min(
                            worker.estimate_batch_size(), 1 + len(pending) // (_MIN_BATCHES_PER_WORKER * jobs)
                        )
                        worker.assign_batch([pending.pop() for _ in range(batch_size)])
                    else:
                        stopping.append(busy.pop(worker.connection))
                        worker.request_stop(_IDLE_STOP_TIMEOUT)
                    start_workers()
                    yield from ((tasks[index], result) for index, result in results.items())
                if not ready:
                    yield None
        finally:
            for worker in busy.values():
                worker.request_stop(_BUSY_STOP_TIMEOUT, interrupt=True)
            for worker in [*busy.values(), *stopping]:
                worker.close()


type _Job = tuple[Callable[[Any], Any], Sequence[Any]] | bytes
"""The function and its tasks, pickled unless the workers are forked from this process."""


def _prepare_job(function: Callable[[Any], Any], tasks: Sequence[Any]) -> tuple[_Job, StartMethod]:
    """Choose the start method, and return the job in the form that its workers need."""
    start_method = choose_start_method()
    if start_method == "fork":
        return (function, tasks), start_method
    try:
        with pickle_by_value(list_in_memory_modules()):
            pickled = serialize_object((function, tasks))
    except Exception:  # pickling runs user code, which may raise anything
        if start_method == "spawn":
            raise
        return (function, tasks), "fork"  # only a direct fork can pass on an object such as a lock
    if start_method == "server":
        names = [name for name in list(sys.modules) if name.startswith("optbench.") and ".user_files." not in name]
        call_in_fork_server(_import_modules, [name for name in names if not name.endswith("__main__")])
    return pickled, start_method


def _import_modules(names: list[str]) -> None:
    for name in names:
        importlib.import_module(name)


class _BatchWorker(Worker):
    """A worker process, with its current batch and the state that it shares with this process."""

    def __init__(
        self, job: _Job, temp_directories: TempDirectories, start_method: StartMethod, runs_user_code: bool
    ) -> None:
        self._shared_state = SharedTrialState.create_in(Path(temp_directories.memory))
        self.batch: list[int] = []
        self._batch_start_time = 0.0
        self._liveness_check_time = time.monotonic()
        create_handler = functools.partial(_create_handler, job, temp_directories, self._shared_state.path)
        super().__init__(create_handler, start_method, runs_user_code)

    def assign_batch(self, task_indexes: list[int]) -> None:
        """Send the tasks with `task_indexes` to the worker."""
        self.batch = task_indexes
        self._batch_start_time = time.monotonic()
        self._shared_state.reset_task()
        self.send(task_indexes)

    def estimate_batch_size(self) -> int:
        """Return how many tasks take half of `_BATCH_SECONDS`, at most twice as many as the last batch completed."""
        if self._runs_user_code:  # after a crash the rest of a batch is repeated, which user code might notice
            return 1
        seconds = max(time.monotonic() - self._batch_start_time, 1e-4)
        growth_factor = min(2, _BATCH_SECONDS / 2 / seconds)
        return max(1, int(growth_factor * (self._shared_state.batch_index + 1)))

    def has_failed(self) -> bool:
        """Return whether the worker is past its deadline, or has died while a descendant holds its pipe open."""
        now = time.monotonic()
        if now > self._shared_state.deadline:
            return True
        if now < self._liveness_check_time + _POLL_SECONDS:
            return False
        self._liveness_check_time = now
        return not self.is_alive()

    def collect_results(self) -> dict[int, Any]:
        """Return the results by task index. If the worker has failed, close it and return a `WorkerFailure`."""
        with contextlib.suppress(EOFError, OSError):
            if self.connection.poll():
                return self.connection.recv()
        seconds = max(0.0, time.monotonic() - self._shared_state.start_time)
        hung = time.monotonic() > self._shared_state.deadline
        if not hung:
            self.request_stop(_EXIT_TIMEOUT)
        self.close()
        if hung:
            reason = f"no result in {seconds:.0f} s, so its process was killed"
        else:
            reason = f"its process died ({describe_exit_code(self.exit_code or 0)})"
        state = self._shared_state
        failure = WorkerFailure(hung, seconds, reason, state.memory.copy(), state.load_exit_result())
        return {self.batch[state.batch_index]: failure}


def _create_handler(job: _Job, temp_directories: TempDirectories, state_path: Path) -> Handler:
    """Initialise a worker process, and return the function that runs a batch in it."""
    global _shared_state
    _shared_state = shared_state = SharedTrialState(state_path)
    temp_directories.activate()
    file_tracking.ignore_directories(*temp_directories)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")  # for later imports
    function, tasks = pickle.loads(job) if isinstance(job, bytes) else job
    threadpool_limits(1)

    def run_batch(task_indexes: list[int]) -> dict[int, Any]:
        results = {}
        deadline = time.monotonic() + _BATCH_SECONDS
        for batch_index, index in enumerate(task_indexes):
            shared_state.reset_task(batch_index)
            results[index] = function(tasks[index])
            if time.monotonic() > deadline:
                break
        return results

    return run_batch
