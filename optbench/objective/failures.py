"""Evaluations that crashed, hung or printed no number. Each counts as an undefined value, unless all fail."""

import math
import textwrap
from collections.abc import Sequence

from optbench.errors import InputError
from optbench.fingerprint import file_tracking
from optbench.formatting import format_count, format_list
from optbench.objective.evaluation_cache import EvaluationCache
from optbench.objective.functions import EvaluationResult
from optbench.objective.journal import Row

_MAX_INITIAL_FAILURES = 15
_MAX_LOGGED_FAILURES = 1000
_MAX_LISTED_VARIABLES = 40


class FailureLog:
    """Counts the failed evaluations of one search, and writes their messages beside the journal of `cache`."""

    def __init__(self, cache: EvaluationCache | None, variable_names: Sequence[str]) -> None:
        self._cache = cache
        self._variable_names = variable_names
        self._first_message = ""
        self._has_succeeded = False
        self._has_stored_failures = bool(cache and cache.journal.failures_path.exists())
        self.count = 0

    def record_result(self, row: Row, result: EvaluationResult) -> None:
        """Count `result` if it is a failure. Raise InputError if the first evaluations have all failed."""
        if not result.failure:
            # A journal does not store why a row is undefined, but only a failed one has no constraint values.
            # Without constraints, the only evidence is the file of messages.
            is_undefined = not result.constraint_values and math.isnan(result.values[0])
            self.count += result.constraint_values is None or (is_undefined and self._has_stored_failures)
            self._has_succeeded = True
            return
        assignments = [f"{name}={value}" for name, value in zip(self._variable_names, row, strict=True)]
        point = format_list(assignments, _MAX_LISTED_VARIABLES)
        message = f"At {point}:\n{textwrap.indent(result.failure.rstrip(), '  ')}"
        self._first_message = self._first_message or message
        self.count += 1
        if self._cache and self.count <= _MAX_LOGGED_FAILURES:
            with file_tracking.pause_tracking():
                self._cache.journal.append_failure(message)
        if self.count >= _MAX_INITIAL_FAILURES:
            self.raise_if_all_failed()

    def raise_if_all_failed(self) -> None:
        """Raise InputError if no evaluation succeeded, and discard the rows, since the cause is external."""
        if self._first_message and not self._has_succeeded:
            if self._cache:
                self._cache.remove_new_journal()
            raise InputError(f"no evaluation succeeded in {format_count(self.count, 'attempt')}. {self._first_message}")

    def format_summary(self, evaluations: int) -> str:
        """Return a warning about the failures among `evaluations`, or an empty string if there were none."""
        if not self.count:
            return ""
        location = ""
        if self._cache:
            file_name = self._cache.journal.failures_path.name
            location = f" Their errors are in {file_name}. `optbench run --retry-failed` evaluates them again."
        total = format_count(evaluations, "evaluation")
        return f"{self.count:,} of {total} failed, and count as undefined.{location} {self._first_message}".strip()
