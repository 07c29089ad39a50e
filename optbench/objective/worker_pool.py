"""Workers that evaluate a user's Python function, so that calls run in parallel and a hung one can be killed."""

import functools
import pickle
import queue
import random
import time
from collections.abc import Sequence

import numpy as np

from optbench.errors import InputError
from optbench.fingerprint import file_tracking
from optbench.objective.domains import Params
from optbench.objective.functions import EvaluationResult, ObjectiveFunctions, create_failure
from optbench.objective.loading import ReadCollector, UserCode, format_user_traceback
from optbench.objective.process_group import ProcessGroup
from optbench.processes.groups import describe_exit_code, is_termination_signal
from optbench.processes.pickling import serialize_object
from optbench.processes.worker import Handler, Worker

_STOP_TIMEOUT = 2.0  # seconds for an idle worker to flush its files
_EXIT_TIMEOUT = 1.0  # seconds for a worker that has closed its connection to finish exiting
_PING = ()


class WorkerPool:
    """Evaluates `functions` in workers, and adds the files that `codes` read there to `files_read`."""

    def __init__(
        self, functions: ObjectiveFunctions, codes: Sequence[UserCode], files_read: file_tracking.FileDigests
    ) -> None:
        self._functions = functions
        self._files_read = files_read
        self._idle_workers: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        try:
            self._pickled = serialize_object((codes, functions))
        except Exception as error:  # pickling runs user code, which may raise anything
            raise InputError(
                f"`workers` and `evaluation_timeout` send the function to another process: {error}."
            ) from None

    def run(self, params: Params, seed: int, processes: ProcessGroup) -> EvaluationResult:
        try:
            worker = self._idle_workers.get_nowait()
        except queue.Empty:
            worker = self._start_worker(processes)
        start_time = time.perf_counter()
        with processes.enforce_timeout(worker) as timed_out:
            worker.send((params, seed))
            try:
                response = worker.receive()
            except EOFError:
                response = None
        if response is None or timed_out.is_set():
            seconds = time.perf_counter() - start_time
            worker.request_stop(_EXIT_TIMEOUT)
            processes.kill_process(worker)
            worker.close()
            return self._report_failure(worker, seconds, processes.timeout if timed_out.is_set() else None)
        self._idle_workers.put(worker)
        result, files_read = response
        self._files_read |= files_read
        if isinstance(result, BaseException):
            raise result
        return result

    def _start_worker(self, processes: ProcessGroup) -> Worker:
        """Wait until the worker has loaded the user's code, which does not count towards an evaluation's timeout."""
        create_handler = functools.partial(_create_handler, self._pickled)
        worker = processes.start_process(lambda: Worker(create_handler, "spawn", runs_user_code=True))
        worker.send(_PING)
        try:
            worker.receive()
        except EOFError:
            raise ChildProcessError("a worker could not load the objective. Its error is printed above.") from None
        return worker

    def _report_failure(self, worker: Worker, seconds: float, timeout: float | None) -> EvaluationResult:
        if timeout:
            return create_failure(
                self._functions.objectives, seconds, f"it gave no answer in {timeout:g} s, and was killed"
            )
        exit_code = worker.exit_code or 0
        cause = f"its process died ({describe_exit_code(exit_code)})"
        if not self._functions.skips_errors:
            raise ChildProcessError(f"an evaluation failed: {cause}")
        return create_failure(self._functions.objectives, seconds, cause, not is_termination_signal(exit_code))

    def close(self) -> None:
        """Stop the idle workers."""
        workers = [self._idle_workers.get() for _ in range(self._idle_workers.qsize())]
        for worker in workers:
            worker.request_stop(_STOP_TIMEOUT)
        for worker in workers:
            worker.close()


def _create_handler(pickled: bytes) -> Handler:
    codes, functions = pickle.loads(pickled)
    collector = ReadCollector(codes)

    def evaluate(
        request: tuple[Params, int] | tuple[()],
    ) -> tuple[EvaluationResult | Exception, file_tracking.FileDigests] | None:
        if not request:
            return None
        params, seed = request
        random.seed(seed)
        np.random.seed(seed)
        try:
            with file_tracking.track_reads():
                result = functions(params)
        except Exception as error:
            result = _make_picklable(error)
        return result, collector.collect_new_digests()

    return evaluate


def _make_picklable(error: Exception) -> Exception:
    """Return an exception that the parent can unpickle, with the traceback as a note."""
    note = f"In the worker:\n{format_user_traceback(error).rstrip()}"
    try:
        error = pickle.loads(serialize_object(error))
    except Exception:  # its constructor may take other arguments than it stores
        error = RuntimeError(str(error))
    error.add_note(note)
    return error
