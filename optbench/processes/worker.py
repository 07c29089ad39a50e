"""A worker: a process that answers requests, and that can be killed with all its descendants.

There are three start methods. "fork" is the fastest, since the worker inherits imports and compiled code, but it is
safe only on Linux and in a process with one thread. With more threads, a single-threaded "server" process forks the
worker instead. "spawn" starts a new interpreter, on any system.
"""

import atexit
import contextlib
import functools
import gc
import io
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from multiprocessing import reduction
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal, NamedTuple

from optbench.processes.groups import get_parent_pipe, kill_group, kill_processes, list_descendants, start_process_group
from optbench.processes.open_files import flush_files, list_open_files
from optbench.processes.pickling import serialize_object

type StartMethod = Literal["fork", "server", "spawn"]
type Handler = Callable[[Any], Any]

_POLL_SECONDS = 0.002
_SPAWN_PROGRAM = (
    "import sys; sys.path.append(sys.argv.pop()); "
    "from optbench.processes.worker import serve_spawned; serve_spawned(int(sys.argv.pop()))"
)

_parent_connection: Any = None
"""In a spawned worker."""
_forked_processes: dict[int, _Process] = {}
"""In the fork server, by process ID."""


def choose_start_method() -> StartMethod:
    """Return the fastest start method that is safe in this process at this moment."""
    if sys.platform != "linux":
        return "spawn"
    if "numba" in sys.modules:
        from optbench.compiled.decorators import has_used_openmp

        if has_used_openmp():
            return "server"
    return "fork" if threading.active_count() == 1 and not _has_native_threads() else "server"


def _has_native_threads() -> bool:
    """Return whether a library has threads that keep running during a fork. OpenBLAS stops its own before one."""
    if _count_threads() > 1:
        with warnings.catch_warnings(action="ignore"):  # the child exits at once, so it cannot deadlock
            pid = os.fork()
        if not pid:
            os._exit(0)
        with contextlib.suppress(ChildProcessError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    return _count_threads() > 1


def _count_threads() -> int:
    return len(list(Path("/proc/self/task").glob("*")))


class _Environment(NamedTuple):
    """The state that a forked process would inherit, for one that is not forked from this process."""

    working_directory: str
    variables: dict[str, str]
    module_path: list[str]

    @classmethod
    def capture_current(cls) -> _Environment:
        return cls(str(Path.cwd()), dict(os.environ), sys.path[:])

    def apply_here(self) -> None:
        os.chdir(self.working_directory)
        os.environ.clear()
        os.environ.update(self.variables)
        sys.path[:] = self.module_path


class Worker:
    """A process that calls `create_handler()` once, and then the result on each request.

    Args:
        create_handler: Called in the worker. It is pickled unless `start_method` is "fork".
        start_method: See the module's docstring.
        runs_user_code: Whether the worker may have exit handlers, open files and detached descendants to clean up.
    """

    def __init__(self, create_handler: Callable[[], Handler], start_method: StartMethod, runs_user_code: bool) -> None:
        self._runs_user_code = runs_user_code
        self._descendants: list[Any] = []
        self._stop_deadline = 0.0
        self._stop_lock = threading.Lock()
        self.exit_code: int | None = None
        pickled = b"" if start_method == "fork" else serialize_object((create_handler, runs_user_code))
        self.connection, child_connection = multiprocessing.Pipe()
        with child_connection:
            if start_method == "fork":
                inherited_files = list_open_files() if runs_user_code else []
                flush_files(inherited_files)  # or the worker would write their buffers again
                run_worker = functools.partial(
                    _serve_requests, child_connection, create_handler, runs_user_code, inherited_files
                )
                self._process: _Process = _fork_process(run_worker)
            elif start_method == "server":
                self._process = _FORK_SERVER.fork_worker(child_connection)
            else:
                self._process = _spawn_process(child_connection)
        if pickled:
            self.send((_Environment.capture_current(), pickled))

    @property
    def pid(self) -> int:
        return self._process.pid

    def send(self, request: Any) -> None:
        """Send `request`, which must not be None. If the worker has died, `receive` reports that."""
        with contextlib.suppress(OSError):
            self.connection.send_bytes(serialize_object(request))

    def receive(self) -> Any:
        """Wait for the next response.

        Raises:
            EOFError: The worker has died.
        """
        try:
            while not self.connection.poll(0.2):
                if not self.is_alive():  # one of its descendants may hold the pipe open
                    raise EOFError
            return self.connection.recv()
        except OSError as error:
            raise EOFError from error

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def request_stop(self, timeout: float, interrupt: bool = False) -> None:
        """Ask the worker to exit, and allow it `timeout` seconds. With `interrupt`, abort its current request."""
        if self._runs_user_code:  # once it has exited, descendants that left its group cannot be traced to it
            self._descendants = list_descendants(self.pid)
        self._stop_deadline = time.monotonic() + timeout
        with contextlib.suppress(OSError):
            self.connection.send(None)
        if interrupt and self.is_alive():
            with contextlib.suppress(OSError):
                os.kill(self.pid, signal.SIGINT)

    def kill(self) -> None:
        """Kill the worker and its descendants, after the timeout of any `request_stop`. Any thread may call this."""
        with self._stop_lock:
            if self.exit_code is not None:
                return
            while self.is_alive() and time.monotonic() < self._stop_deadline:
                time.sleep(_POLL_SECONDS)
            if self.is_alive():
                if self._runs_user_code:
                    self._descendants += list_descendants(self.pid)
                with contextlib.suppress(OSError):
                    os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            kill_group(self.pid)
            kill_processes(self._descendants)
            while (exit_code := self._process.poll()) is None:
                time.sleep(_POLL_SECONDS)
            self.exit_code = exit_code

    def close(self) -> None:
        """Kill the worker, as `kill` does, and close the connection."""
        self.kill()
        self.connection.close()


class _Process(NamedTuple):
    pid: int
    poll: Callable[[], int | None]
    """Returns the exit code, or None while the process runs."""


def _fork_process(run_worker: Callable[[], None]) -> _Process:
    """Fork through `multiprocessing`, which keeps a user's queues and proxies usable in the child."""
    parent_pipe = get_parent_pipe()

    def run() -> None:
        atexit._clear()  # they are the parent's
        gc.freeze()  # a collection would copy all the parent's memory
        start_process_group(parent_pipe)
        run_worker()

    process = multiprocessing.get_context("fork").Process(target=run, daemon=False)
    parent = multiprocessing.current_process()
    was_daemon = parent.daemon
    parent.daemon = False  # a pool's process may not have children, lest it orphan them. Ours die with their parent.
    try:
        process.start()
    finally:
        parent.daemon = was_daemon
    assert process.pid
    return _Process(process.pid, lambda: process.exitcode)


def _spawn_process(connection: Any) -> _Process:
    """Start a new interpreter, whose standard input is the parent pipe."""
    handle = connection.fileno()
    options: dict[str, Any] = {"pass_fds": [handle]}
    if sys.platform == "win32":
        os.set_handle_inheritable(handle, True)
        options = {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})}
    command = [sys.executable, "-P", "-c", _SPAWN_PROGRAM, str(handle), str(Path(__file__).parents[2])]
    process = subprocess.Popen(command, stdin=get_parent_pipe(), **options)
    return _Process(process.pid, process.poll)


def serve_spawned(handle: int) -> None:
    """Run the main function of a spawned worker, whose connection has that file descriptor or Windows handle."""
    global _parent_connection
    start_process_group(sys.stdin.fileno())
    with Path(os.devnull).open("rb") as null:
        os.dup2(null.fileno(), sys.stdin.fileno())
    _parent_connection = getattr(multiprocessing.connection, "PipeConnection", Connection)(handle)
    _serve_pickled(_parent_connection)


def _serve_pickled(connection: Connection) -> None:
    """Read the environment and the handler from the first message, and serve the others."""
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        environment, pickled = connection.recv()
        environment.apply_here()
        _serve_requests(connection, *pickle.loads(pickled))


def _serve_requests(
    connection: Connection,
    create_handler: Callable[[], Handler],
    runs_user_code: bool,
    inherited_files: Sequence[io.IOBase] = (),
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN if sys.platform == "win32" else signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt):
        handle_request = create_handler()
        while (request := connection.recv()) is not None:
            response = serialize_object(handle_request(request))
            flush_files([sys.stdout])  # type: ignore[list-item]
            connection.send_bytes(response)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if runs_user_code:
        atexit._run_exitfuncs()
        flush_files([*inherited_files, *list_open_files()])
    os._exit(0)  # without waiting for threads and pools that user code left running


class _ForkServer:
    """A spawned worker that forks other workers. It starts on first use, and ends with this process."""

    def __init__(self) -> None:
        self.reset_state()

    def reset_state(self) -> None:
        self._worker: Worker | None = None
        self._lock = threading.Lock()

    def call_function(self, function: Callable[..., Any], *args: Any, connection: Any = None) -> Any:
        """Return `function(*args)` as computed in the server, to which `connection` is passed after the request."""
        with self._lock:
            if not (self._worker and self._worker.is_alive()):
                self._worker = Worker(lambda: _call_in_environment, "spawn", runs_user_code=False)
            try:
                self._worker.send((_Environment.capture_current(), function, args))
                if connection:
                    reduction.send_handle(self._worker.connection, connection.fileno(), self._worker.pid)
                return self._worker.receive()
            except BaseException as error:  # its response would be taken for that of the next request
                self._worker.close()
                if isinstance(error, EOFError):
                    raise ChildProcessError("the process that starts optbench's workers died") from None
                raise

    def fork_worker(self, connection: Any) -> _Process:
        pid = self.call_function(_fork_in_server, connection=connection)
        exit_code: int | None = None

        def poll_exit_code() -> int | None:
            nonlocal exit_code
            if exit_code is None:
                exit_code = self.call_function(_poll_in_server, pid)
            return exit_code

        return _Process(pid, poll_exit_code)


def _call_in_environment(request: tuple[_Environment, Callable[..., Any], tuple[Any, ...]]) -> Any:
    environment, function, args = request
    environment.apply_here()
    return function(*args)


def _fork_in_server() -> int:
    with Connection(reduction.recv_handle(_parent_connection)) as connection:

        def run_worker() -> None:
            _parent_connection.close()
            _serve_pickled(connection)

        process = _fork_process(run_worker)
    _forked_processes[process.pid] = process
    return process.pid


def _poll_in_server(pid: int) -> int | None:
    if pid not in _forked_processes:  # it was killed with a previous server
        return -signal.SIGKILL
    if (exit_code := _forked_processes[pid].poll()) is not None:
        del _forked_processes[pid]
    return exit_code


_FORK_SERVER = _ForkServer()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_FORK_SERVER.reset_state)


def call_in_fork_server(function: Callable[..., Any], *args: Any) -> Any:
    """Return `function(*args)` as computed in the fork server, whose later workers inherit what that loads."""
    return _FORK_SERVER.call_function(function, *args)
