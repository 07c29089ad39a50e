"""Ending a trial whose optimiser is native code. ctypes discards a callback's exception, even `TrialOver`."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator

from optbench.core.alarm import set_alarm
from optbench.core.controller import TrialController

_EXTRA_CALLS = 100  # beyond the budget, for a last generation
_GRACE_SECONDS = 2.0


@contextlib.contextmanager
def guard_callbacks(controller: TrialController, exit_process: Callable[[float], None]) -> Iterator[None]:
    """Silence the exceptions that end a search if Python cannot propagate them, and stop a caller that never returns.

    An optimiser that has its own limit gets time to reach it, because only a return preserves the complete outcome.

    Args:
        controller: The controller of the search, which has not started.
        exit_process: Called with the search's duration in seconds, once the optimiser has made more discarded calls
            than its whole budget, or has continued for `_GRACE_SECONDS` or past its timeout.
    """
    previous_hook = sys.unraisablehook
    remaining_calls = int(controller.counter.get_remaining()) + _EXTRA_CALLS
    deadline = search_seconds = math.inf

    def handle_unraisable(unraisable: sys.UnraisableHookArgs) -> None:
        nonlocal remaining_calls, deadline, search_seconds
        if controller.counter.is_running() or issubclass(unraisable.exc_type, Exception | KeyboardInterrupt):
            previous_hook(unraisable)
            return
        if deadline == math.inf:
            from optbench.adapters.black_box import disable_trial_over_alarms

            disable_trial_over_alarms()
            deadline, search_seconds = time.monotonic() + _GRACE_SECONDS, controller.get_elapsed()
        remaining_calls -= 1
        if remaining_calls < 0 or time.monotonic() > deadline or controller.timed_out:
            with set_alarm(math.inf, 0, lambda frame: None):  # suspends the alarm of the time limit
                exit_process(search_seconds)

    sys.unraisablehook = handle_unraisable
    try:
        yield
    finally:
        sys.unraisablehook = previous_hook
