"""The `callback` and `progress` arguments of `minimize` and `Search`."""

import annotationlib
import inspect
import math
import sys
import time
from collections.abc import Callable
from typing import Any

from scipy.optimize import OptimizeResult

from optbench.api.search import build_result, get_generation_size
from optbench.core.counter import MAX_EVALUATIONS
from optbench.study.task import SearchSnapshot, SearchTask

_MIN_CALLBACK_COUNT = 20
_PROGRESS_INTERVAL_SECONDS = 1.0


class SearchMonitor:
    """Calls `callback` and, with `prints_progress`, prints the best value while the search `task` runs.

    Attributes:
        build_snapshot: Returns the progress of the search. Whoever runs the search sets it.
        has_stopped_search: Whether the callback has asked to stop.
    """

    build_snapshot: Callable[[], SearchSnapshot]

    def __init__(self, task: SearchTask, callback: Callable[..., Any] | None, prints_progress: bool) -> None:
        self.is_active = bool(callback or prints_progress)
        self.has_stopped_search = False
        self._task = task
        self._callback = callback
        self._prints_progress = prints_progress
        self._stride = max(1, min(get_generation_size(task), task.limit // _MIN_CALLBACK_COUNT))
        self._callback_count = 0
        self._last_callback_at = 0
        self._last_print_time = time.monotonic()

    def check_progress(self, evaluations: int) -> int:
        """Do what is due after `evaluations`, and return the evaluation count at which something may be due next."""
        if self._callback and evaluations >= self._last_callback_at + self._stride:
            self.has_stopped_search = self._call_callback()
        next_callback_at = self._last_callback_at + self._stride if self._callback else MAX_EVALUATIONS
        if not self._prints_progress:
            return next_callback_at
        if time.monotonic() > self._last_print_time + _PROGRESS_INTERVAL_SECONDS:
            self._print_progress()
        return min(next_callback_at, evaluations + 1 + evaluations // 1000)

    def report_end(self) -> None:
        """Call the callback and print the progress for the last time."""
        if (
            self._callback
            and not self.has_stopped_search
            and self._last_callback_at < self.build_snapshot().evaluations
        ):
            self._call_callback()
        if self._prints_progress:
            self._print_progress()

    def build_result(self) -> OptimizeResult:
        """Return the result so far."""
        result = build_result(self._task, self.build_snapshot())
        result.nit = self._callback_count or result.nit
        if self.has_stopped_search:
            result.update(success=False, message="The callback asked to stop early.")
        return result

    def _call_callback(self) -> bool:
        """Call the callback in whichever of scipy's two forms it has, and return whether it asks to stop."""
        assert self._callback
        self._callback_count += 1
        result = self.build_result()
        self._last_callback_at = result.nfev
        time_fraction = self.build_snapshot().seconds / (self._task.seconds or math.inf)
        result.convergence = min(1.0, max(result.nfev / self._task.limit, time_fraction))
        parameters = inspect.signature(self._callback, annotation_format=annotationlib.Format.STRING).parameters
        try:
            if "intermediate_result" in parameters:
                return bool(self._callback(intermediate_result=result))
            if len(parameters) == 1 and "*" not in str(*parameters.values()):
                return bool(self._callback(result))
            return bool(self._callback(result.x, result.convergence))
        except StopIteration:
            return True

    def _print_progress(self) -> None:
        self._last_print_time = time.monotonic()
        result = build_result(self._task, self.build_snapshot())
        best = f"best {result.fun:.10g}" if result.success else "nothing feasible and finite yet"
        limit = f" of {self._task.limit:,}" if self._task.limit < MAX_EVALUATIONS else ""
        sys.stderr.write(f"optbench: {result.nfev:,}{limit} evaluations, {best}\n")
