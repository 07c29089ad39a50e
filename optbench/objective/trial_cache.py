"""Opening a trial's journal: whether it is still valid, and what becomes of it otherwise."""

import math
from collections.abc import Sequence
from typing import Any

from optbench.core.problem import JournalLocation
from optbench.fingerprint import file_tracking
from optbench.fingerprint.dependencies import InterimDigests
from optbench.objective.definition import ProblemDefinition
from optbench.objective.evaluation_cache import EvaluationCache
from optbench.objective.executors import derive_call_seed, evaluate_points
from optbench.objective.functions import EvaluationResult
from optbench.objective.journal import Journal, Row, find_archive_path
from optbench.objective.loading import UserCode, collect_file_digests
from optbench.objective.shared_results import SharedResults, TrialTerms, hash_evaluation
from optbench.objective.verification import verify_rows


def open_trial_cache(
    location: JournalLocation,
    definition: ProblemDefinition,
    codes: Sequence[UserCode],
    terms: TrialTerms,
    files_read: file_tracking.FileDigests,
    *,
    limit: int,
    always_writes: bool,
) -> EvaluationCache:
    """Return the cache of a trial whose values are determined by `terms` and by the files that `codes` read.

    An existing journal is archived if it may be stale. Otherwise its input files are added to `files_read`.
    """
    journal = definition.create_journal(location.path)
    inputs = InterimDigests(lambda: files_read | collect_file_digests(codes))

    def get_metadata(is_final: bool) -> dict[str, Any]:
        reads = inputs.get_digests(is_final)
        return {"terms": terms.journal_key, "values": terms.values_key, "seed": terms.seed, "reads": reads}

    with file_tracking.pause_tracking():
        if journal.path.exists():
            metadata = journal.read_metadata()
            if metadata.get("terms") != terms.journal_key or file_tracking.find_changed_files(
                metadata["reads"], terms.config_directory
            ):
                _archive_journal(journal, metadata)
            elif file_tracking.UNTRACKED in metadata["reads"] and (
                mismatch := _find_mismatch(journal, definition, terms.seed)
            ):
                # A failed call, as in an outage, does not disprove the stored results, so they stay available.
                _archive_journal(journal, metadata if mismatch.failure else {})
            else:
                files_read |= metadata["reads"]
                if location.retries_failures:
                    _remove_failures(journal, metadata)
        shared = SharedResults(journal.path, definition, terms, limit, files_read)
        return EvaluationCache(journal, get_metadata, always_writes, shared)


def _archive_journal(journal: Journal, metadata: dict[str, Any]) -> None:
    """Archive `journal` with its `metadata`, so that its results serve wherever they are still valid."""
    if "values" in metadata:
        Journal(find_archive_path(journal.path)).write_metadata(metadata)
    journal.archive_rows()


def _list_evaluations(journal: Journal) -> list[tuple[Row, EvaluationResult]]:
    _, rows, results = journal.read_new_rows()
    return list(zip(rows, results, strict=True))


def _find_mismatch(journal: Journal, definition: ProblemDefinition, seed: int) -> EvaluationResult | None:
    """Evaluate a few rows again with their call seeds, and return a result that differs from the stored one, if any.

    A noisy objective cannot be tested, and has no mismatch. Two different new results at one row show that it is noisy.
    """
    if definition.noisy:
        return None
    evaluations = _list_evaluations(journal)
    stored_numbers = journal.read_metadata().get("calls", {})
    call_numbers = {
        row: stored_numbers.get(hash_evaluation(row, result), [position])[0]
        for position, (row, result) in enumerate(evaluations, 1)
    }

    repeated: list[tuple[Row, EvaluationResult]] = []

    def evaluate_row(row: Row) -> EvaluationResult:
        params = definition.domain.parse_fields(row)
        (result,) = evaluate_points(definition, [params], derive_call_seed(seed, call_numbers[row]))
        repeated.append((row, result))
        return result

    if verify_rows(evaluations, evaluate_row) is None:
        return None
    row, first = repeated[-1]
    if first.failure:
        return first
    second = evaluate_row(row)
    is_noisy = (first.values, first.constraint_values) != (second.values, second.constraint_values)
    return None if is_noisy and not second.failure and not any(map(math.isnan, first.values)) else first


def _remove_failures(journal: Journal, metadata: dict[str, Any]) -> None:
    """Archive `journal` if it has undefined rows, and write it again without them."""
    evaluations = _list_evaluations(journal)
    defined = [(row, result) for row, result in evaluations if not all(map(math.isnan, result.values))]
    if len(defined) == len(evaluations):
        return
    _archive_journal(journal, metadata)
    journal.write_metadata(metadata)
    for row, result in defined:
        journal.append(row, result)
    journal.close()
