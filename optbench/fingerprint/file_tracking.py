"""Track the files, environment variables and programs that a user's code reads.

Python's audit hooks report opened files and subprocesses. `sys.monitoring` reports the calls that raise no audit event.

A read is attributed to each of the user's source files on the call stack. It is retained for the life of the process,
because a later trial may use the data without reading it again. A file that the code or one of its subprocesses writes
is an output, and is not tracked.
"""

import contextlib
import contextvars
import functools
import itertools
import os
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from optbench.digests import get_file_stamp, hash_file
from optbench.fingerprint import dependencies
from optbench.fingerprint.dependencies import UNTRACKED as UNTRACKED
from optbench.fingerprint.dependencies import FileDigests as FileDigests
from optbench.fingerprint.paths import PACKAGE_PREFIX, SHARED_MEMORY_PREFIX, is_user_file

PROGRAM_SOURCE_PREFIX = "<program>"
"""Starts the name that stands for an external program where a source file is expected."""

_UNKNOWN_SOURCE = ""  # for a read without user code on its stack, such as one in a library's thread
_MTIME_LAG_NS = 10_000_000  # by which a modification time may lag behind the clock
_MAX_PATH_ARGUMENT_LENGTH = 255
_WRITE_FLAGS = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_CREAT
_LISTING_EVENTS = {"os.listdir", "os.scandir"}
_SUBPROCESS_EVENTS = {"subprocess.Popen", "os.system"}
_TRACKED_EVENTS = (
    {"open", "exec", "os.rename", "ctypes.dlopen", "sqlite3.connect"} | _LISTING_EVENTS | _SUBPROCESS_EVENTS
)
_MONITORING_TOOL_IDS = (4, 3)  # those that Python does not reserve
_WRAPPER_MODULES = {"os", "collections.abc", "_collections_abc", "genericpath", "posixpath", "pathlib", "subprocess"}
_IGNORED_VARIABLES = {"TMPDIR", "TEMP", "TMP", "PWD", "OLDPWD", "SHLVL", "_", "SLURM_JOB_ID", "PBS_JOBID"}
_IGNORED_VARIABLES |= {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"}  # optbench sets them in workers

_is_paused = contextvars.ContextVar("is_paused", default=False)
_ignored_directories: list[Path] = []


@dataclass
class _FileRead:
    """The first read of a file by a source file.

    Attributes:
        path: The absolute path.
        is_relative: Whether it was named relative to the working directory. If not, it moves with the config.
        stamp: The size and modification time when it was read.
        may_be_output: Whether it may also have been written unobserved, as by a subprocess or a database.
        prefix: The prefix of its name in `FileDigests`.
        digest: The digest of its content, computed on first use.
    """

    path: Path
    is_relative: bool
    stamp: tuple[int, int] | None
    may_be_output: bool
    prefix: str = ""
    digest: str | None = None


type _Reads = dict[tuple[str, Path] | str, _FileRead | str]
"""Reads of files by prefix and path, and the digests of other dependencies by name."""


class _FileTracker:
    """The audit hook, and the reads and writes that it has recorded."""

    def __init__(self) -> None:
        self.is_enabled = False
        self.reads_by_source: dict[str, _Reads] = {}
        self.default_source = _UNKNOWN_SOURCE
        self.outputs: set[Path] = set()
        self.subprocess_start_ns = 0
        self.working_directory = Path.cwd()
        self._iterated_variables: dict[str, str] = {}
        sys.addaudithook(self._handle_event)
        self._monitor_calls()

    def _monitor_calls(self) -> None:
        """Instrument the few functions that access the environment or test for a file. No other code is slowed."""
        monitoring = sys.monitoring
        tool_id = next(tool_id for tool_id in _MONITORING_TOOL_IDS if monitoring.get_tool(tool_id) is None)
        monitoring.use_tool_id(tool_id, "optbench")
        monitoring.register_callback(tool_id, monitoring.events.PY_START, self._handle_call)
        monitoring.register_callback(tool_id, monitoring.events.PY_YIELD, self._handle_iteration)
        environment = type(os.environ)
        monitoring.set_local_events(tool_id, environment.__iter__.__code__, monitoring.events.PY_YIELD)
        for function in environment.__getitem__, environment.__setitem__, os.path.exists, os.path.isfile, os.path.isdir:
            if hasattr(function, "__code__"):  # on Windows, those of os.path are written in C
                monitoring.set_local_events(tool_id, function.__code__, monitoring.events.PY_START)

    def _handle_iteration(self, code: CodeType, offset: int, name: Any) -> None:
        """Retain the key object, so that a copy of the whole environment is not taken for a read of each variable."""
        self._iterated_variables[name] = name

    def _handle_call(self, code: CodeType, offset: int) -> None:
        if code.co_name != "__setitem__" and (not self.is_enabled or _is_paused.get()):
            return
        frame = sys._getframe(1)
        with pause_tracking(), contextlib.suppress(OSError, ValueError, TypeError):
            if code.co_name == "__setitem__":
                self._record_assignment(frame.f_locals["key"])
            elif not _is_called_by_user(frame):
                return
            elif code.co_name == "__getitem__":
                self._record_variable(frame.f_locals["key"], frame)
            else:
                self._record_existence(frame.f_locals[code.co_varnames[0]], frame)

    def _record_assignment(self, name: str) -> None:
        if self.is_enabled:
            dependencies.original_variables.setdefault(name, os.environ.get(name))
        else:
            dependencies.original_variables.pop(name, None)

    def _record_variable(self, name: str, frame: FrameType) -> None:
        if self._iterated_variables.pop(name, None) is name:
            self.add_read(self._find_sources(frame), UNTRACKED, UNTRACKED)
        elif name not in _IGNORED_VARIABLES:
            value = dependencies.original_variables.get(name, os.environ.get(name))
            digest = dependencies.hash_variable_value(value)
            self.add_read(self._find_sources(frame), dependencies.VARIABLE_PREFIX + name, digest)

    def _record_existence(self, name: Any, frame: FrameType) -> None:
        path = _normalize_path(name)
        if self._is_input(path) and not path.is_dir():  # a directory that exists is often a temporary one
            prefix = dependencies.EXISTENCE_PREFIX
            read = _FileRead(path, _is_relative(name), None, True, prefix, dependencies.hash_existence(path))
            self.add_read(self._find_sources(frame), (prefix, path), read)

    def add_read(self, sources: Iterable[str], key: tuple[str, Path] | str, read: _FileRead | str) -> None:
        """Attribute `read` to those `sources` that have no earlier read with `key`."""
        for source in sources:
            self.reads_by_source.setdefault(source, {}).setdefault(key, read)

    def add_executable(self, sources: Iterable[str], name: str) -> None:
        """Attribute the program `name` to `sources`, if it is looked up on the PATH."""
        key = dependencies.EXECUTABLE_PREFIX + name
        new_sources = [source for source in sources if key not in self.reads_by_source.get(source, {})]
        if new_sources and Path(name).name == name:
            self.add_read(new_sources, key, dependencies.hash_executable(name))

    def _find_sources(self, frame: FrameType) -> set[str]:
        return _find_calling_sources(frame) or {self.default_source}

    def _is_input(self, path: Path) -> bool:
        return path not in self.outputs and is_user_file(str(path)) and not _is_ignored(path)

    def _handle_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self.is_enabled and event in _TRACKED_EVENTS and not _is_paused.get():
            with pause_tracking(), contextlib.suppress(OSError, ValueError, TypeError):
                self._record_event(event, arguments, sys._getframe(1))

    def _record_event(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        """Record the files that an audit event, raised in `frame`, reads or writes."""
        if event == "open":
            name, _, flags = arguments
            if flags & _WRITE_FLAGS:
                self._record_write(name)
            else:
                self._record_read(name, frame, may_be_output=bool(flags & os.O_RDWR))
        elif event == "os.rename":
            self._record_write(arguments[1])
        elif event == "exec":  # a module that is loaded from bytecode does not open its source
            source = getattr(arguments[0], "co_filename", "")
            if source.endswith(".py"):
                self._record_read(source, frame)
        elif event in _LISTING_EVENTS:
            is_import = frame.f_code.co_filename.startswith("<frozen importlib")
            if not is_import and Path(os.fsdecode(arguments[0] or ".")).absolute() != self.working_directory:
                self._record_read(arguments[0], frame, may_be_output=True)
        else:
            if event in _SUBPROCESS_EVENTS:
                self.subprocess_start_ns = time.time_ns()
            command = arguments[1] if event == "subprocess.Popen" else arguments[0]
            candidates = _list_candidate_paths(command)
            if event in _SUBPROCESS_EVENTS and _is_called_by_user(frame):
                self.add_read(self._find_sources(frame), UNTRACKED, UNTRACKED)
                for name in candidates[:1]:
                    self.add_executable(self._find_sources(frame), name)
            for name in candidates:
                if Path(name).is_file():
                    self._record_read(name, frame, may_be_output=True)

    def _record_write(self, name: Any) -> None:
        if isinstance(name, int):  # a file descriptor
            return
        path = _normalize_path(name)
        if not _is_ignored(path):
            self.outputs |= {path, path.parent}

    def _record_read(self, name: Any, frame: FrameType, may_be_output: bool = False) -> None:
        if isinstance(name, int):
            return
        path = _normalize_path(name)
        if not self._is_input(path):
            return
        stamp = get_file_stamp(path)
        if stamp and not may_be_output and self._is_after_subprocess_start(stamp[1]):
            self.outputs.add(path)
            return
        prefix = dependencies.INDIRECT_PREFIX if str(path).startswith(SHARED_MEMORY_PREFIX) else ""
        read = _FileRead(path, _is_relative(name), stamp, may_be_output, prefix)
        self.add_read(self._find_sources(frame), (prefix, path), read)

    def _is_after_subprocess_start(self, mtime_ns: int) -> bool:
        return bool(self.subprocess_start_ns) and mtime_ns >= self.subprocess_start_ns - _MTIME_LAG_NS

    def hash_input(self, read: _FileRead) -> str | None:
        """Return the digest of the file as it was read, or None if it is an output."""
        if read.path in self.outputs:
            return None
        if read.prefix == dependencies.EXISTENCE_PREFIX:  # if it differs now, the code created or deleted the file
            return read.digest if dependencies.hash_existence(read.path) == read.digest else None
        if read.digest is None or read.may_be_output:
            if get_file_stamp(read.path) == read.stamp:
                read.digest = read.digest or hash_file(read.path)
            elif read.may_be_output:
                self.outputs.add(read.path)
                return None
            else:
                read.digest = "changed while in use"  # equal to no digest, so the trial is stale
        return read.digest


@functools.cache
def _get_tracker() -> _FileTracker:
    """Install the audit hook on first use, because it cannot be removed."""
    return _FileTracker()


def _normalize_path(name: Any) -> Path:
    return Path(os.path.abspath(os.fsdecode(name)))  # noqa: PTH100  (unlike Path.absolute, it removes "..")


def _is_relative(name: Any) -> bool:
    return not Path(os.fsdecode(name)).is_absolute()


def _is_called_by_user(frame: FrameType | None) -> bool:
    """Return whether the user's code made the call in `frame`. Libraries probe much that affects no result."""
    while frame and frame.f_globals.get("__name__") in _WRAPPER_MODULES:
        frame = frame.f_back
    return frame is not None and is_user_file(frame.f_code.co_filename)


def _list_candidate_paths(command: Any) -> list[str]:
    """Return the arguments of `command`, and their whitespace-separated tokens, that may be file names."""
    arguments = map(os.fsdecode, command if isinstance(command, list | tuple) else [command])
    tokens = [token for argument in arguments for token in (argument, *argument.split())]
    return [token for token in tokens if len(token) <= _MAX_PATH_ARGUMENT_LENGTH]


def _is_ignored(path: Path) -> bool:
    return any(path.is_relative_to(directory) for directory in _ignored_directories)


def _find_calling_sources(frame: FrameType | None) -> set[str]:
    """Return the user's source files on the stack between `frame` and the nearest frame of optbench."""
    sources = set()
    while frame and not frame.f_code.co_filename.startswith(PACKAGE_PREFIX):
        if is_user_file(frame.f_code.co_filename):
            sources.add(frame.f_code.co_filename)
        frame = frame.f_back
    return sources


def ignore_directories(*directories: str | Path) -> None:
    """Exclude `directories`, which contain temporary files or optbench's files, from tracking."""
    _ignored_directories.extend(map(Path, directories))


@contextlib.contextmanager
def track_reads(default_source: str = _UNKNOWN_SOURCE) -> Iterator[None]:
    """Enable tracking in all threads. A read without user code on its stack is attributed to `default_source`."""
    tracker = _get_tracker()
    previous_state = tracker.is_enabled, tracker.default_source
    tracker.default_source = default_source
    tracker.is_enabled = True
    tracker.subprocess_start_ns = 0
    tracker.working_directory = Path.cwd()
    try:
        yield
    finally:
        tracker.is_enabled, tracker.default_source = previous_state


@contextlib.contextmanager
def pause_tracking() -> Iterator[None]:
    """Suspend tracking in the current thread for the duration of the context."""
    token = _is_paused.set(True)
    try:
        yield
    finally:
        _is_paused.reset(token)


def record_program_inputs(source: str, executable: str, paths: Iterable[Path]) -> None:
    """Record that the program `source` is about to run `executable`, and may read or write the files at `paths`."""
    tracker = _get_tracker()
    prefix = dependencies.INDIRECT_PREFIX
    with pause_tracking():
        tracker.add_executable([source], executable)
        for path in paths:
            tracker.add_read([source], (prefix, path), _FileRead(path, False, get_file_stamp(path), True, prefix))


def clear_reads(sources: Iterable[str]) -> set[str]:
    """Discard the reads of `sources`, which are about to be executed again, and return the paths that they read."""
    reads_by_source = _get_tracker().reads_by_source
    reads = [read for source in (*sources, _UNKNOWN_SOURCE) for read in reads_by_source.pop(source, {}).values()]
    return {str(read.path) for read in reads if isinstance(read, _FileRead)}


def hash_files_read(
    sources: Iterable[str], config_directory: Path, read_counts: dict[str, int] | None = None
) -> FileDigests:
    """Return the digests of the inputs that `sources` have read so far, excluding `sources` themselves.

    Args:
        sources: The file names of the code, or the name of a program.
        config_directory: The directory that absolute paths are made relative to.
        read_counts: The number of reads of each source to skip, which is updated. With the same dict, each call
            returns only the reads since the previous one.
    """
    tracker = _get_tracker()
    sources = set(sources)
    digests = {}
    if any(source.startswith(PROGRAM_SOURCE_PREFIX) for source in sources):
        digests[UNTRACKED] = UNTRACKED
    else:
        sources.add(_UNKNOWN_SOURCE)
    read_counts = {} if read_counts is None else read_counts
    with pause_tracking():
        for source in sorted(sources):
            reads = tracker.reads_by_source.get(source, {})
            skipped_count = read_counts.get(source, 0)
            new_reads = list(itertools.islice(reversed(reads.items()), max(0, len(reads) - skipped_count)))
            read_counts[source] = skipped_count + len(new_reads)
            for key, read in reversed(new_reads):
                if isinstance(read, str):
                    digests[str(key)] = read
                elif str(read.path) in sources or (digest := tracker.hash_input(read)) is None:
                    continue
                elif read.is_relative:
                    digests[read.prefix + _make_relative(read.path, tracker.working_directory)] = digest
                else:
                    name = dependencies.CONFIG_PREFIX + _make_relative(read.path, config_directory)
                    digests[read.prefix + name] = digest
    return digests


@functools.lru_cache(maxsize=4096)
def _make_relative(path: Path, directory: Path) -> str:
    return os.path.relpath(path, directory) if path.drive == directory.absolute().drive else str(path)


def find_changed_files(file_digests: FileDigests, config_directory: Path) -> list[str]:
    """Return the names of the dependencies whose current digest differs from that in `file_digests`."""
    with pause_tracking():
        current_digests = dependencies.compute_digest_table(file_digests, config_directory)
    return [name for name, digest in file_digests.items() if digest not in current_digests[name]]
