"""A problem with constraints, for an optimiser written in Python: two functions that it may call in any order.

On a user's problem, one evaluation gives a point's value and its constraints. On COCO's, each call is an evaluation.
In both cases a point can be the result only once both are computed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optbench.adapters.black_box import BlackBox
from optbench.compiled.arrays import Array

_MAX_CACHED_FLOATS = 2_000_000
_ENTRY_OVERHEAD_FLOATS = 50


@dataclass
class _CacheEntry:
    values: Array | None = None
    constraint_values: Array | None = None
    has_unread_values: bool = False
    """Whether `values` were computed together with the constraints, and the optimiser has not requested them yet."""


class ConstrainedBox(BlackBox):
    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self._calls = space.objective.state
        self._counts_calls_separately = bool(self._calls.calls_constraints)
        self._cache: dict[bytes, _CacheEntry] = {}

    def __call__(self, x: ArrayLike) -> Any:
        values = self._map_points(x, self._compute_values)
        if self.objectives > 1:
            return values
        return values[:, 0] if values.ndim > 1 else float(values[0])

    def constraints(self, x: ArrayLike) -> Array:
        return self._map_points(x, self._compute_constraints)

    def _map_points(self, x: ArrayLike, function: Callable[[Array], Array]) -> Array:
        """Apply `function` to one point, or to each row of a batch."""
        x = np.ascontiguousarray(x, float)
        if self._shape not in (x.shape, x.shape[1:]):
            raise self._create_shape_error(x)
        with self._lock:
            if x.shape == self._shape:
                return function(x).copy()
            self.prefetch_points(x[[point.tobytes() not in self._cache for point in x]])
            rows = list(map(function, x))
        return np.array(np.broadcast_arrays(*rows)) if rows else np.empty((0, self.objectives))

    def _compute_values(self, x: Array) -> Array:
        entry = self._get_cache_entry(x)
        if not entry.has_unread_values:
            self._evaluate_into(entry, x, requests_value=True)
        entry.has_unread_values = False
        assert entry.values is not None
        return entry.values

    def _compute_constraints(self, x: Array) -> Array:
        entry = self._get_cache_entry(x)
        if entry.constraint_values is None or self._counts_calls_separately:
            self._evaluate_into(entry, x, requests_value=False)
            entry.has_unread_values = not self._counts_calls_separately
        assert entry.constraint_values is not None
        return entry.constraint_values

    def _get_cache_entry(self, x: Array) -> _CacheEntry:
        """Return the entry for `x`, after evicting the older half of a full cache."""
        entry_size = self.dimension + self._calls.constraint_count + _ENTRY_OVERHEAD_FLOATS
        if len(self._cache) * entry_size > _MAX_CACHED_FLOATS:
            self._cache = dict(list(self._cache.items())[len(self._cache) // 2 :])
        return self._cache.setdefault(x.tobytes(), _CacheEntry())

    def _evaluate_into(self, entry: _CacheEntry, x: Array, requests_value: bool) -> None:
        """Evaluate the objective at `x` if `requests_value`, and otherwise the constraints, or both if they are one."""
        calls = self._calls
        if self._counts_calls_separately:  # the space takes the part that is not requested from the cache
            calls.calls_objective = requests_value
            calls.calls_constraints = not requests_value
            self._space.objective.values[:] = math.nan if entry.values is None else entry.values
            calls.constraint_values[: calls.constraint_count] = (
                math.nan if entry.constraint_values is None else entry.constraint_values
            )
        if self._evaluate_point(x) is None:
            self._raise_trial_over()
        if requests_value or not self._counts_calls_separately:
            entry.values = self._values.copy()
        if not (requests_value and self._counts_calls_separately):
            entry.constraint_values = calls.constraint_values[: calls.constraint_count].copy()
            if not np.isfinite(x).all() or (not calls.constraint_count and np.isnan(self._values).all()):
                entry.constraint_values = np.full(max(1, calls.constraint_count), math.nan)


def create_black_box(space: Any) -> BlackBox:
    """Return the problem that an optimiser written in Python receives for `space`."""
    return ConstrainedBox(space) if space.get_spec().is_constrained else BlackBox(space)
