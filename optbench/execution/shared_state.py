"""Memory that a worker shares with its parent, which can then recover a task's progress if the worker is killed."""

import math
import mmap
import os
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np

from optbench.processes.open_files import flush_files, list_open_files

_SIZE = 2_700_000  # bytes: a trial's trace, and a solution of a million spins
_BATCH_INDEX_OFFSET = 16
_MEMORY_OFFSET = 64
_CLEARED_BYTES = 256


class SharedTrialState:
    """A memory-mapped file with the current task's start time, deadline, index in its batch, and working memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._exit_result_path = path.with_suffix(".result")
        with path.open("r+b") as file:
            buffer = mmap.mmap(file.fileno(), _SIZE)
        self._times = np.frombuffer(buffer, np.float64, 2)
        self._batch_index = np.frombuffer(buffer, np.int64, 1, offset=_BATCH_INDEX_OFFSET)
        self.memory = np.frombuffer(buffer, np.uint8, offset=_MEMORY_OFFSET)
        """The task's working memory. Its first `_CLEARED_BYTES` are zero when the task starts."""

    @classmethod
    def create_in(cls, directory: Path) -> Self:
        """Return a new state that is backed by a file in `directory`."""
        with tempfile.NamedTemporaryFile(dir=directory, delete=False) as file:
            file.truncate(_SIZE)
        return cls(Path(file.name))

    def reset_task(self, batch_index: int = 0) -> None:
        """Clear the state for the task at `batch_index` in the worker's batch."""
        self._times[:] = math.inf
        self.memory[:_CLEARED_BYTES] = 0
        self._batch_index[0] = batch_index

    def start_clock(self, start_time: float, timeout: float) -> None:
        """Have the worker killed if the task still runs `timeout` seconds after `start_time`, a monotonic time."""
        self._times[:] = start_time, start_time + timeout

    def exit_with_result(self, result: object) -> NoReturn:
        """End the worker from a task that cannot return. The parent gets `result` from `load_exit_result`."""
        self._exit_result_path.write_bytes(pickle.dumps(result))
        flush_files([sys.stdout, *list_open_files()])  # type: ignore[list-item]
        os._exit(0)

    def load_exit_result(self) -> Any:
        """Return what the worker passed to `exit_with_result`, or None."""
        try:
            return pickle.loads(self._exit_result_path.read_bytes())
        except FileNotFoundError, EOFError, pickle.UnpicklingError:  # it may have been killed while it wrote
            return None

    @property
    def batch_index(self) -> int:
        """The index of the current task in the worker's batch."""
        return int(self._batch_index[0])

    @property
    def start_time(self) -> float:
        """The monotonic time at which the task's clock started, or infinity."""
        return float(self._times[0])

    @property
    def deadline(self) -> float:
        """The monotonic time after which the parent kills the worker, or infinity."""
        return float(self._times[1])
