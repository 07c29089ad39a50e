"""The processes that evaluate points for one search. None outlives it or exceeds its timeout."""

import contextlib
import subprocess
import threading
from collections.abc import Callable, Iterator

from optbench.fingerprint import file_tracking
from optbench.processes.groups import kill_processes, list_descendants
from optbench.processes.worker import Worker

type Process = subprocess.Popen[bytes] | Worker


class ProcessGroup:
    """Tracks running processes, each of whose evaluations may take `timeout` seconds. Any thread may use it."""

    def __init__(self, timeout: float | None) -> None:
        self.timeout = timeout
        self._running: set[Process] = set()
        self._lock = threading.Lock()
        self._is_closed = False

    def start_process[P: Process](self, start_process: Callable[[], P]) -> P:
        """Call `start_process`, and track the process that it returns."""
        with self._lock, file_tracking.pause_tracking():
            if self._is_closed:
                raise ChildProcessError("the trial is over")
            self._running.add(process := start_process())
        return process

    @contextlib.contextmanager
    def enforce_timeout(self, process: Process) -> Iterator[threading.Event]:
        """Kill `process` if the block exceeds the timeout, and then set the yielded event."""
        timed_out = threading.Event()

        def kill_on_timeout() -> None:
            timed_out.set()
            self.kill_process(process)

        timer = threading.Timer(min(self.timeout or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), kill_on_timeout)
        if self.timeout:
            timer.start()
        try:
            yield timed_out
        finally:
            timer.cancel()

    def kill_process(self, process: Process) -> None:
        """Kill `process` with its descendants, if it is still running, and stop tracking it."""
        if isinstance(process, Worker):
            process.kill()
        else:
            if process.poll() is None:
                kill_processes([process, *list_descendants(process.pid)])
            process.wait()
        with self._lock:
            self._running.discard(process)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            running = list(self._running)
        for process in running:
            self.kill_process(process)
