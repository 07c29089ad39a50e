"""`Search`: ask and tell, for evaluations that happen elsewhere."""

import math
import os
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, OptimizeResult

from optbench.api.callbacks import SearchMonitor
from optbench.api.search import create_task, notify_on_compilation, parse_settings
from optbench.core.numbers import convert_objective_values, convert_to_numbers
from optbench.errors import InputError
from optbench.formatting import format_count
from optbench.objective.domains import Params
from optbench.objective.functions import BoundFunction, Constraint, EvaluationResult
from optbench.objective.journal import Row
from optbench.study.rounding import find_unrounded_row
from optbench.study.study import Study
from optbench.study.validation import validate_arguments

_EQUALITY = Constraint(BoundFunction(np.asarray), 0.0, 0.0)


class Search:
    """A search whose designs you evaluate: `ask` for one, evaluate it in any way, and `tell` its value.

    The arguments are those of `minimize`, except for these.

    Args:
        constraints: The number of constraint values that `tell` receives.
        equalities: The number of equality values that `tell` receives.
        workers: The number of designs that you expect to ask for at a time. Any number may be pending regardless.
        evaluation_timeout: The seconds after which a pending design is discarded.
        args: A description of the conditions. A journal that was written for other `args` is rejected.
        journal: A CSV file with the evaluations. A `Search` in a later or a concurrent process continues from it.

    Raises:
        InputError: If an argument or the journal is invalid.
    """

    def __init__(
        self,
        bounds: ArrayLike | Bounds | Mapping[str, Any] | None = None,
        algorithm: Any = None,
        max_evaluations: int | None = None,
        seed: Any = None,
        *,
        constraints: int = 0,
        equalities: int = 0,
        seconds: float | None = None,
        callback: Callable[..., Any] | None = None,
        progress: bool = False,
        journal: str | os.PathLike[str] | None = None,
        trust_journal: bool = False,
        rng: Any = None,
        **parameters: Any,
    ) -> None:
        for name, count in (("constraints", constraints), ("equalities", equalities)):
            if not isinstance(count, int) or count < 0:
                raise InputError(f"`{name}` must be the number of such values that `tell` receives, but is {count!r}.")
        seed = seed if rng is None else rng
        settings = parse_settings("Search", bounds, seed, parameters, max_evaluations=max_evaluations, seconds=seconds)
        placeholders = settings.create_functions(float, float if constraints or equalities else None, None)
        definition = settings.create_definition(settings.create_domain(), placeholders)
        task = create_task(settings, definition, algorithm, parameters)
        self._settings = settings
        self._domain = definition.domain
        self._constraint_count = constraints
        self._equality_count = equalities
        self._study = Study(task, None if journal is None else Path(journal))
        self._monitor = SearchMonitor(task, callback, progress)
        self._monitor.build_snapshot = self._study.build_snapshot
        self._finalizer = weakref.finalize(self, self._study.close)
        self._finalizer.atexit = False
        if self._study.journal and settings.args:
            with self._study.open_transaction():
                validate_arguments(self._study, settings.args, trust_journal)

    @property
    def done(self) -> bool:
        """Whether the budget is consumed, the target is reached, or every design of a finite space is evaluated."""
        with self._study.open_transaction(is_read_only=True):
            return self._monitor.has_stopped_search or self._study.is_done()

    @property
    def result(self) -> OptimizeResult:
        """The result so far, as `minimize` returns it."""
        with self._study.open_transaction(is_read_only=True):
            result = self._monitor.build_result()
            if not self.done:
                result.message = f"Still searching. {result.message}"
            return result

    @property
    def pending(self) -> list[Params]:
        """The designs that were asked for and are not yet told. With `workers`, the algorithm's next ones follow."""
        with notify_on_compilation(), self._study.open_transaction():
            self._discard_expired_designs()
            rows = [design.row for design in self._study.pending]
            if self._settings.workers > 1 and not self.done:
                proposals = self._study.list_proposals(min_count=self._settings.workers - len(rows))
                rows += proposals[: max(0, self._study.task.limit - len(self._study.table) - len(rows))]
            return list(map(self._domain.parse_fields, rows))

    def ask(self) -> Params | None:
        """Return a new design, however many are pending.

        Returns:
            An array, or a dict if the variables have names. None if the search is done, or if every design of a finite
            space is evaluated or pending.
        """
        with notify_on_compilation(), self._study.open_transaction():
            self._discard_expired_designs()
            row = None if self.done else self._study.ask_row()
            return None if row is None else self._domain.parse_fields(row)

    def __iter__(self) -> Iterator[Params]:
        """Yield new designs until the search is done, but no more than the remaining budget."""
        with self._study.open_transaction(is_read_only=True):
            remaining_count = self._study.task.limit - len(self._study.table)
        discarded_count = self._study.count_discarded()
        yielded_count = 0
        while yielded_count < remaining_count + self._study.count_discarded() - discarded_count:
            if (design := self.ask()) is None:
                return
            yielded_count += 1
            yield design

    def tell(self, x: Params, value: float, constraints: ArrayLike = (), equalities: ArrayLike = ()) -> None:
        """Record an evaluation.

        Args:
            x: Any design, whether or not it was asked for. If it rounds from a pending design, it replaces that one.
            value: The objective's value, or NaN for an evaluation that failed.
            constraints: The constraint values, which are all <= 0 at a feasible design.
            equalities: The equality values, which are all within `tolerance` of 0 at a feasible design.

        Raises:
            InputError: If `x` is outside the variables' ranges, or the number of values is wrong.
        """
        row = self._encode_row(x)
        values = convert_objective_values(value, 1).tolist()
        constraint_values = self._merge_constraints(constraints, equalities, has_failed=math.isnan(values[0]))
        with self._study.open_transaction():
            design = self._study.find_pending_design(row)
            seconds = max(0.0, time.time() - design.ask_time) if design else 0.0
            self._study.tell_row(row, EvaluationResult(values, constraint_values, seconds))
        self._monitor.check_progress(len(self._study.table))

    def discard(self, x: Params) -> None:
        """Record that the pending design `x` will not be evaluated. It does not count towards the budget.

        Raises:
            InputError: If `x` is not pending.
        """
        with self._study.open_transaction():
            row = find_unrounded_row(self._encode_row(x), map(self._encode_row, self.pending), self._domain)
            if row is None:
                raise InputError(f"only a design in `pending` can be discarded, and {x} is not one.")
            self._study.discard_row(row)

    def close(self) -> None:
        """End the algorithm's thread and close the journal. Nothing is lost without this."""
        self._study.close()

    def _encode_row(self, x: Params) -> Row:
        return self._domain.decode_fields(self._domain.encode_params(x))

    def _merge_constraints(self, constraints: ArrayLike, equalities: ArrayLike, has_failed: bool) -> list[float] | None:
        """Return the values that are all <= 0 at a feasible design, or None for a failed evaluation without any."""
        if has_failed and not np.size(constraints) and not np.size(equalities):
            return None
        constraint_values = _parse_values("constraints", constraints, self._constraint_count)
        if equality_values := _parse_values("equalities", equalities, self._equality_count):
            constraint_values += _EQUALITY.compute_values(np.array(equality_values), self._settings.tolerance)
        return constraint_values

    def _discard_expired_designs(self) -> None:
        if timeout := self._settings.evaluation_timeout:
            for design in list(self._study.pending):
                if time.time() > design.ask_time + timeout:
                    self._study.discard_row(design.row)


def _parse_values(name: str, raw_values: ArrayLike, expected_count: int) -> list[float]:
    if not expected_count and isinstance(raw_values, tuple) and not raw_values:
        return []
    values = convert_to_numbers(raw_values)
    if values is None or len(values) != expected_count:
        raise InputError(f"`{name}` must be {format_count(expected_count, 'number')}, but is {raw_values!r}.")
    return values.tolist()
