"""Killing a process together with its descendants, also when its parent is killed."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from typing import Any

_parent_pipe: tuple[int, int] | None = None
_parent_pipe_lock = threading.Lock()


def get_parent_pipe() -> int:
    """Return a file descriptor that reaches end of file when this process ends, for its workers to watch."""
    global _parent_pipe
    with _parent_pipe_lock:
        _parent_pipe = _parent_pipe or os.pipe()
    return _parent_pipe[0]


def _close_inherited_pipe() -> None:
    """Close the write end in a forked process, which would otherwise keep the pipe open after its owner's death."""
    global _parent_pipe, _parent_pipe_lock
    if _parent_pipe:
        os.close(_parent_pipe[1])
    _parent_pipe = None
    _parent_pipe_lock = threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_inherited_pipe)


def start_process_group(parent_pipe: int) -> None:
    """Make this process the leader of a group that is killed when `parent_pipe` reaches end of file.

    A shell watches the pipe, because a call that hangs in C can block a thread.
    """
    if sys.platform == "win32":
        threading.Thread(target=_exit_with_parent, args=(os.dup(parent_pipe),), daemon=True).start()
        return
    os.setsid()  # the terminal's Ctrl-C then reaches only the parent
    script = "trap '' TERM; exec 3<&0; (read line <&3; kill -s KILL 0) &"
    null = subprocess.DEVNULL
    subprocess.run(["/bin/sh", "-c", script], stdin=parent_pipe, stdout=null, stderr=null, check=True)


def _exit_with_parent(parent_pipe: int) -> None:
    with contextlib.suppress(OSError):
        os.read(parent_pipe, 1)
    kill_processes(list_descendants(os.getpid()))
    os._exit(1)


def list_descendants(pid: int) -> list[Any]:
    """Return the descendants of process `pid` as `psutil.Process` objects."""
    import psutil

    try:
        return list(psutil.Process(pid).children(recursive=True))
    except psutil.Error:
        return []


def kill_group(leader_pid: int) -> None:
    """Kill the process group of `leader_pid`, if it has one."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(leader_pid, signal.SIGKILL)


def kill_processes(processes: Iterable[Any]) -> None:
    """Kill each of `processes` that is still running."""
    for process in processes:
        with contextlib.suppress(Exception):  # psutil has its own errors for a process that has ended
            process.kill()


def describe_exit_code(exit_code: int) -> str:
    """Return the name of the signal for a negative `exit_code`, and otherwise "exit code N"."""
    return f"{signal.strsignal(-exit_code)}" if exit_code < 0 else f"exit code {exit_code}"


def is_termination_signal(exit_code: int) -> bool:
    """Return whether `exit_code` means that a user or a cluster's scheduler stopped the process."""
    return -exit_code in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGKILL", None))
