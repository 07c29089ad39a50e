"""Deciding when evaluations are journalled, replaying a journal, and checking that it is still valid."""

import contextlib
import secrets
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from optbench.errors import InputError
from optbench.fingerprint import file_tracking
from optbench.objective.functions import EvaluationResult
from optbench.objective.journal import Journal, Row
from optbench.objective.loading import load_user_code
from optbench.objective.rng_state import restore_generators, serialize_generators, summarize_generators
from optbench.objective.shared_results import SharedResults, hash_evaluation

_MIN_JOURNALLED_SECONDS = 1e-3  # the mean time of an evaluation from which a journal is written
_MAX_OUTLIER_SECONDS = 1.0
_MAX_CALL_NUMBERS = 100_000


class EvaluationCache:
    """Answers from the rows of `journal`, and appends new results to it.

    Args:
        journal: The files.
        get_metadata: Returns the current description of what the values depend on, given whether it is the final one.
        always_writes: Whether even fast evaluations are journalled.
        shared: The results of other journals, which answer where this one has no row.
    """

    def __init__(
        self,
        journal: Journal,
        get_metadata: Callable[[bool], dict[str, Any]],
        always_writes: bool,
        shared: SharedResults | None = None,
    ) -> None:
        self.journal = journal
        self._shared = shared
        self._get_metadata = get_metadata
        self._always_writes = always_writes
        self._stored_results = journal.read_results()
        self._written_metadata: dict[str, Any] = {}
        self._initial_row_count = journal.row_count
        self._unreplayed_count = journal.row_count
        self._total_seconds = 0.0
        self._max_seconds = 0.0
        self._call_numbers: dict[str, list[int]] = journal.read_metadata().get("calls", {})
        self._used_generators = journal.load_generators() is not None
        self._uses_global_generators = False
        self._lock = threading.Lock()

    def is_needed(self, evaluations: int) -> bool:
        """Return whether to journal. Once started, that continues until the mean time halves."""
        threshold = _MIN_JOURNALLED_SECONDS / 2 if self.journal.row_count else _MIN_JOURNALLED_SECONDS
        return self._always_writes or self._unreplayed_count > 0 or self._total_seconds >= threshold * (evaluations - 1)

    def replay_result(
        self, row: Row, call_number: int, evaluations: int, allows_other_calls: bool
    ) -> EvaluationResult | None:
        """Return the journal's next result for `row`, each of which is returned once, or else a shared result.

        Args:
            row: The design.
            call_number: The position of this call among those of the search.
            evaluations: The search's evaluation count.
            allows_other_calls: Whether a shared result may be one that was computed with another call seed.
        """
        with self._lock:
            if results := self._stored_results.get(row):
                result = results.popleft()
                self._total_seconds += result.seconds
                self._call_numbers.setdefault(hash_evaluation(row, result), [call_number])
                self._unreplayed_count -= 1
                if not self._unreplayed_count and (state := self.journal.load_generators()):
                    restore_generators(state)
                    self._uses_global_generators = True
                return result
            if not self._shared or self._uses_global_generators:
                return None
            if shared_result := self._shared.take_result(row, call_number, allows_other_calls):
                self._append_result(row, shared_result, call_number, evaluations)
            return shared_result

    def call_objective(self, evaluate: Callable[[], EvaluationResult], evaluations: int) -> EvaluationResult:
        """Call `evaluate`, and detect whether it draws from the global generators, whose state is then stored too."""
        if self._uses_global_generators or not self.is_needed(evaluations):
            return evaluate()
        previous_summary = summarize_generators()
        result = evaluate()
        self._uses_global_generators = summarize_generators() != previous_summary
        return result

    def store_result(self, row: Row, result: EvaluationResult, call_number: int, evaluations: int) -> None:
        """Append a new `result` to the journal, if that is needed. Any thread may call this."""
        with self._lock:
            if self._shared:
                self._shared.compare_result(row, call_number, result)
            self._append_result(row, result, call_number, evaluations)

    def _append_result(self, row: Row, result: EvaluationResult, call_number: int, evaluations: int) -> None:
        self._total_seconds += result.seconds
        self._max_seconds = max(self._max_seconds, result.seconds)
        if result.is_final and self.is_needed(evaluations + 1):
            with file_tracking.pause_tracking():
                self.update_metadata()
                if self._uses_global_generators:
                    self.journal.save_generators(serialize_generators())
                self.journal.append(row, result)
            if len(self._call_numbers) < _MAX_CALL_NUMBERS:
                self._call_numbers.setdefault(hash_evaluation(row, result), []).append(call_number)

    def update_metadata(self, is_forced: bool = False) -> None:
        """Write the journal's metadata if `is_forced`, or if anything but its call numbers has changed."""
        metadata = self._get_metadata(is_forced) | {
            "uses_generators": self._uses_global_generators or self._used_generators
        }
        if is_forced or metadata != self._written_metadata:
            self.journal.write_metadata(metadata | {"calls": self._call_numbers})
            self._written_metadata = metadata

    def verify_best_row(self, evaluate: Callable[[Row], EvaluationResult]) -> None:
        """Raise InputError if `evaluate` does not reproduce the journal's lowest value."""
        if not self._stored_results:
            return
        first_results = {row: results[0] for row, results in self._stored_results.items()}
        row = min(first_results, key=lambda row: np.nan_to_num(first_results[row].values[0], nan=np.inf))
        stored, current = (
            [*result.values, *(result.constraint_values or ())] for result in (first_results[row], evaluate(row))
        )
        if len(current) != len(stored) or not np.allclose(current, stored, rtol=1e-12, atol=0, equal_nan=True):
            raise InputError(
                f"{self.journal.path} is the journal of another function: at {list(row)} it has"
                f" {', '.join(map(str, stored))}, and this one gives {', '.join(map(str, current))}. Name another file."
            )

    def remove_new_journal(self) -> None:
        """Remove the journal, unless it had rows before this search."""
        if not self._initial_row_count:
            self.journal.remove_files()

    def close(self, evaluations: int) -> None:
        """Close the journal. Remove it if the objective is fast but for one slow call, which is often the first."""
        self.journal.close()
        if self._shared and self.journal.row_count:
            with file_tracking.pause_tracking():
                self.update_metadata(is_forced=True)
        typical_seconds = self._total_seconds - min(self._max_seconds, _MAX_OUTLIER_SECONDS)
        is_fast = evaluations > 2 and typical_seconds < evaluations * _MIN_JOURNALLED_SECONDS / 2
        if is_fast and self.journal.row_count and not self._always_writes:
            self.remove_new_journal()


def read_journal_inputs(path: Path) -> file_tracking.FileDigests:
    """Return the digests of the files on which the values in the journal at `path` depend."""
    return Journal(path).read_metadata().get("reads", {})


@contextlib.contextmanager
def open_user_cache(
    journal: Journal, functions: Any, seed: int | None, evaluate: Callable[[Row], EvaluationResult] | None
) -> Iterator[tuple[EvaluationCache, int]]:
    """Yield the cache for a journal that the user named, and the seed: by default that of the journalled search.

    A function in memory may change harmlessly, for example by a fix for the crash that ended the last call. So if it
    has changed, `evaluate` repeats one evaluation to test whether its values have.
    """
    code = load_user_code(functions, Path.cwd())
    metadata = journal.read_metadata()
    files_read: file_tracking.FileDigests = {}
    if seed is None:
        seed = metadata.get("seed", secrets.randbits(48))
    digests = [code.fingerprint.format_components()]
    cache = EvaluationCache(
        journal, lambda _: {"marks": digests[:], "seed": seed, "reads": files_read | code.hash_files_read()}, True
    )
    with file_tracking.track_reads() if evaluate else contextlib.nullcontext():
        if digests[0] in metadata.get("marks", ()) and not file_tracking.find_changed_files(
            metadata["reads"], code.config_directory
        ):
            files_read |= metadata["reads"]
        elif evaluate:
            cache.verify_best_row(evaluate)
        try:
            yield cache, seed
        finally:
            if journal.row_count:  # the function may count its calls, so its final state identifies it too
                files_read |= code.hash_files_read()
                digests.append(load_user_code(functions, Path.cwd()).fingerprint.format_components())
                with file_tracking.pause_tracking():
                    cache.update_metadata()
