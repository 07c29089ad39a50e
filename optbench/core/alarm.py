"""Interrupting Python code that no longer calls the evaluation counter."""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType

_MAX_DELAY = 1e8  # seconds
_MIN_DELAY = 1e-6  # a delay of 0 would disable the timer


@contextlib.contextmanager
def set_alarm(delay: float, interval: float, handler: Callable[[FrameType | None], None]) -> Iterator[None]:
    """Call `handler` with the interrupted frame after `delay` seconds, and then every `interval` seconds.

    The handler interrupts the block by raising an exception. A previous alarm is suspended for the block. Signals
    reach only the main thread, and Windows has no alarms: elsewhere the handler is never called.
    """
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    start_time = time.monotonic()
    previous_delay, previous_interval = signal.setitimer(signal.ITIMER_REAL, 0)
    previous_handler = signal.signal(signal.SIGALRM, lambda _, frame: handler(frame))
    try:
        signal.setitimer(signal.ITIMER_REAL, min(delay, _MAX_DELAY), interval)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous_handler or signal.SIG_DFL)
        if previous_delay:
            remaining_delay = max(previous_delay - (time.monotonic() - start_time), _MIN_DELAY)
            signal.setitimer(signal.ITIMER_REAL, remaining_delay, previous_interval)
