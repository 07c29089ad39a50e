"""The interface between a learning algorithm and its task."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

TrainingSteps = Iterable[tuple[int, Any]]
"""For each training step: the evaluations that it consumed, and the model, or None if it cannot predict yet."""


class TrainingTask(NamedTuple):
    """The part of a task that a learning algorithm receives in place of a search space."""

    training_data: Any
    """Excludes the test set."""
    plan_epochs: Callable[[], Iterable[int]]
    """Yields the number of epochs of each training run. There is one run, unless the budget is in seconds."""
    run_training: Callable[[TrainingSteps], None]
    """Consumes the steps until the budget ends, and evaluates the model periodically."""
