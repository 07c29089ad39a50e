"""Temporary directories for trials."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

_MEMORY_DIRECTORY = "/dev/shm"  # on a disk, creating COCO's five log files takes longer than a small trial
_MIN_FREE_BYTES = 32_000_000

_active_memory_directory: str | None = None


class TempDirectories(NamedTuple):
    """The temporary directories of a run. The parent process removes them, also after a worker's crash."""

    disk: str
    memory: str
    """For small files. It is on the disk too if the system has no suitable memory file system."""

    def activate(self) -> None:
        """Make these the temporary directories of this worker."""
        global _active_memory_directory
        tempfile.tempdir = self.disk
        _active_memory_directory = self.memory


@contextlib.contextmanager
def create_temp_directories() -> Iterator[TempDirectories]:
    """Create the temporary directories of a run, and remove them after the block."""
    uses_memory = "TMPDIR" not in os.environ and _has_free_space(_MEMORY_DIRECTORY)
    memory_parent = _MEMORY_DIRECTORY if uses_memory else None
    with (
        tempfile.TemporaryDirectory(prefix="optbench-", ignore_cleanup_errors=True) as disk,
        tempfile.TemporaryDirectory(prefix="optbench-", dir=memory_parent, ignore_cleanup_errors=True) as memory,
    ):
        yield TempDirectories(disk, memory)


def _has_free_space(directory: str) -> bool:
    return os.access(directory, os.W_OK) and shutil.disk_usage(directory).free > _MIN_FREE_BYTES


@contextlib.contextmanager
def create_trial_directory(small: bool) -> Iterator[str]:
    """Yield the parent for a directory named `logs`, which is removed afterwards. If `small`, it may be in memory."""
    if not (small and _active_memory_directory):
        with tempfile.TemporaryDirectory() as directory:
            yield directory
        return
    # Its first user creates it, once for all trials, since that takes as long as a small trial.
    directory = f"{_active_memory_directory}/{os.getpid()}"
    try:
        yield directory
    finally:
        if os.path.exists(f"{directory}/logs"):  # noqa: PTH110
            shutil.rmtree(f"{directory}/logs")
