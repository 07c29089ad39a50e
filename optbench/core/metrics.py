"""An algorithm's internal quantities: those of `problem.log`, and those that `optbench show` plots."""

import contextlib
import contextvars
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from optbench.compiled.arrays import Array

_MAX_NAMES = 32
_ROW_SPACING = 0.02  # entries within this fraction of the evaluations so far share a row


@dataclass
class MetricsLogger:
    """Collects the metrics of the search that runs while it is active."""

    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    """Rows of (evaluation, value) by name, from `problem.log`."""
    state: Array | None = None
    """The current solution of a local search, or the neurons of a network."""
    gauges: dict[str, Callable[[], float]] = field(default_factory=dict)
    """Functions that compute a built-in method's quantities on demand."""

    def write(self, evaluation: int, values: Mapping[str, float]) -> None:
        """Append each finite value in `values` to its curve."""
        for name, value in values.items():
            if name not in self.curves and len(self.curves) == _MAX_NAMES:
                raise ValueError(f"problem.log takes at most {_MAX_NAMES} names, but {name!r} is one more")
            rows = self.curves.setdefault(name, [])
            if math.isfinite(number := float(value)):
                if len(rows) > 1 and rows[-1][0] <= rows[-2][0] * (1 + _ROW_SPACING):
                    rows.pop()
                rows.append((evaluation, number))

    @contextlib.contextmanager
    def activate(self) -> Iterator[None]:
        """Make this the active logger for the block."""
        with _active_logger.set(self):
            yield


_active_logger = contextvars.ContextVar[MetricsLogger]("metrics_logger")


def get_metrics_logger() -> MetricsLogger:
    """Return the active `MetricsLogger`, or a new one if none is active."""
    return _active_logger.get(None) or MetricsLogger()


def register_metrics(state: Array | None = None, **gauges: Callable[[], float]) -> None:
    """Give the active logger, if there is one, the array `state` that the algorithm updates, and `gauges`."""
    if logger := _active_logger.get(None):
        if state is not None:
            logger.state = state
        logger.gauges |= gauges
