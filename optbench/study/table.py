"""The evaluations of a study that lie inside its domain."""

import math
from collections.abc import Sequence

import numpy as np

from optbench.core.history import Evaluations
from optbench.core.reference import Floats
from optbench.errors import InputError
from optbench.objective.definition import ProblemDefinition
from optbench.objective.functions import EvaluationResult
from optbench.objective.journal import Row
from optbench.spaces.feasibility import encode_feasibility, sum_violations


class EvaluationTable:
    """Rows and their results, in the order of the journal.

    Attributes:
        trace: Rows of (evaluation count, value) for each improvement. The value is minimised, and encodes feasibility.
        best_index: The index of the best row, or None if no value is defined.
        outside_count: The number of rows that were left out because they lie outside the domain.
    """

    def __init__(self, definition: ProblemDefinition) -> None:
        self._definition = definition
        self._sign = -1.0 if definition.maximize else 1.0
        self._first_indexes: dict[Row, int] = {}
        self._constraint_count: int | None = None
        self.rows: list[Row] = []
        self.results: list[EvaluationResult] = []
        self.trace: list[tuple[int, float]] = []
        self.best_index: int | None = None
        self.best_value = math.inf
        self.outside_count = 0
        self.failure_count = 0

    def __len__(self) -> int:
        return len(self.rows)

    def add_rows(self, rows: Sequence[Row], results: Sequence[EvaluationResult]) -> None:
        """Add those of `rows` that lie inside the domain, and count the others."""
        if not rows:
            return
        _, is_inside = self._definition.domain.encode_rows(rows)
        for row, result, is_valid in zip(rows, results, is_inside.tolist(), strict=True):
            if is_valid:
                self.add_row(row, result)
            else:
                self.outside_count += 1

    def add_row(self, row: Row, result: EvaluationResult) -> None:
        """Add a `row` that lies inside the domain."""
        value = self._sign * result.values[0] + 0.0
        self.failure_count += bool(result.failure) or result.constraint_values is None
        if result.constraint_values is None:
            value = math.inf
        elif self._definition.is_constrained:
            self.check_constraint_count(result)
            value = encode_feasibility(value, sum_violations(result.constraint_values))  # type: ignore[arg-type]
        self._first_indexes.setdefault(row, len(self.rows))
        self.rows.append(row)
        self.results.append(result)
        if -math.inf < value < self.best_value:
            self.best_value = value
            self.best_index = len(self.rows) - 1
            self.trace.append((len(self.rows), value))

    def check_constraint_count(self, result: EvaluationResult) -> None:
        """Raise InputError if `result` has another number of constraint values than the previous results."""
        if result.constraint_values is None:
            return
        count = len(result.constraint_values)
        if self._constraint_count not in (None, count):
            raise InputError(
                f"the number of constraints changed from {self._constraint_count} to {count}."
                " Give the same constraints, in the same order, at every point."
            )
        self._constraint_count = count

    def find_result(self, row: Row, row_count: int) -> EvaluationResult | None:
        """Return the first result at `row` among the first `row_count` rows, if there is one."""
        index = self._first_indexes.get(row, row_count)
        return self.results[index] if index < row_count else None

    def find_best_index(self, row_count: int) -> int | None:
        """Return the index of the best of the first `row_count` rows, or None if none has a defined value."""
        return next((count - 1 for count, _ in reversed(self.trace) if count <= row_count), None)

    def count_distinct_rows(self) -> int:
        return len(self._first_indexes)

    def encode_points(self, rows: Sequence[Row]) -> Floats:
        """Return `rows` in the coordinates of the search box."""
        domain = self._definition.domain
        return domain.encode_rows(rows)[0] if rows else np.empty((0, len(domain.lower)))

    def build_evaluations(self, indexes: Sequence[int]) -> Evaluations:
        """Return the rows at `indexes` in the form that an algorithm receives."""
        results = [self.results[index] for index in indexes]
        unknown_values = [math.nan] * (self._constraint_count or 0)
        constraint_values = [result.constraint_values or unknown_values for result in results]
        values = self._sign * np.array([result.values[0] for result in results], float)
        return Evaluations(
            points=self.encode_points([self.rows[index] for index in indexes]),
            values=np.where(np.isfinite(values), values, math.nan),
            constraint_values=np.array(constraint_values, float).reshape(len(results), len(unknown_values)),
        )
