"""Running one algorithm on one space. Every interface starts its searches here."""

import contextlib
import math
from collections.abc import Iterator
from types import FrameType

from optbench.compiled.arrays import Array
from optbench.compiled.kernels import is_compiling
from optbench.compiled.rng import create_rng, seed_global_generators
from optbench.core.alarm import set_alarm
from optbench.core.algorithm import Algorithm
from optbench.core.controller import TrialController
from optbench.core.history import History
from optbench.core.space import Space, evaluate_once

_ALARM_INTERVAL = 0.005  # seconds; also the time past a budget of `seconds` before an algorithm is interrupted
_TIMEOUT_GRACE_SECONDS = 0.5


class _TimeLimitError(BaseException):
    """Interrupts an algorithm. `except Exception` does not catch it."""


def run_search(
    algorithm: Algorithm,
    space: Space,
    controller: TrialController,
    seed: int | None,
    *,
    x0: Array | None = None,
    history: History | None = None,
    seconds: float | None = None,
    timeout: float | None = None,
    interrupts_at_seconds: bool = False,
    seeds_global_generators: bool = False,
) -> None:
    """Run `algorithm` on `space` until `controller` stops it.

    Args:
        algorithm: The method.
        space: The space, which counts its evaluations with `controller.counter`.
        controller: Has the evaluation limit, and records the results.
        seed: The seed of the algorithm's generator, or None for a random one.
        x0: A solution that is evaluated before the algorithm starts.
        history: Evaluations from elsewhere, from which the algorithm resumes.
        seconds: The time budget. No evaluation starts after it.
        timeout: The time at which the search is interrupted, and counts as timed out.
        interrupts_at_seconds: Whether Python code that is still running after `seconds` is interrupted.
        seeds_global_generators: Whether `seed` also seeds the global generators of Python, numpy and numba.
    """
    if seeds_global_generators and seed is not None:
        seed_global_generators(seed)
    with (
        controller.run_clock(seconds, timeout),
        _enforce_deadline(controller, seconds if interrupts_at_seconds else None, timeout),
    ):
        if x0 is not None:
            evaluate_once(space, x0)
        if history is None:
            algorithm.run(space, create_rng(seed))
        else:
            algorithm.resume(space, history, create_rng(seed))


@contextlib.contextmanager
def _enforce_deadline(controller: TrialController, seconds: float | None, timeout: float | None) -> Iterator[None]:
    """End the block at a time limit even if it has stopped evaluating, so that the counter cannot end it."""
    timeout_deadline = (timeout or math.inf) + _TIMEOUT_GRACE_SECONDS
    deadline = min(timeout_deadline, (seconds or math.inf) + _ALARM_INTERVAL)
    if deadline == math.inf or not controller.counter.is_running():
        yield
        return
    is_timeout = deadline == timeout_deadline
    has_fired = False

    def interrupt_search(frame: FrameType | None) -> None:
        nonlocal has_fired
        if has_fired or controller.get_elapsed() < deadline or is_compiling():
            return
        has_fired = True
        if is_timeout or controller.counter.is_running():
            controller.timed_out = is_timeout
            controller.stop_search()
            raise _TimeLimitError

    with contextlib.suppress(_TimeLimitError), set_alarm(deadline, _ALARM_INTERVAL, interrupt_search):
        yield
