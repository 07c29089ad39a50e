"""Compilation in a background process, because numba compiles only one function at a time in each process."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator

from optbench.compiled.cache import get_cache_directory
from optbench.compiled.kernels import notify_on_compile


@contextlib.contextmanager
def compile_in_background(function: Callable[[], None]) -> Iterator[None]:
    """On the first cache miss in the block, call `function` in a background process to cache other kernels.

    The process is killed at the end of the block. Any kernel that it has not cached is compiled on its first call.
    """
    processes: list[subprocess.Popen[bytes]] = []

    def start_process() -> None:
        if processes or not _can_compile_in_background():
            return
        program = f"from {function.__module__} import {function.__name__} as function; function()"
        command = [sys.executable, "-P", "-c", program]
        with contextlib.suppress(OSError):
            processes.append(
                subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
                )
            )

    try:
        with notify_on_compile(start_process):
            yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def _can_compile_in_background() -> bool:
    """Return whether there is a Python interpreter to start, a cache directory and a second CPU."""
    has_interpreter = bool(sys.executable) and not getattr(sys, "frozen", False)
    return has_interpreter and get_cache_directory() is not None and (os.process_cpu_count() or 1) > 1
