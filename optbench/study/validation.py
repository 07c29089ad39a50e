"""Checking that a journal's values are those of the function that `minimize` was given."""

from pathlib import Path
from typing import Any

from optbench.errors import InputError
from optbench.fingerprint import file_tracking
from optbench.fingerprint.dependencies import InterimDigests
from optbench.fingerprint.object_hash import ObjectHasher
from optbench.objective.executors import evaluate_points
from optbench.objective.functions import EvaluationResult, ObjectiveFunctions
from optbench.objective.journal import Row
from optbench.objective.loading import load_user_code
from optbench.objective.verification import verify_rows
from optbench.study.study import Study

_HINT = "Name another file, or give trust_journal=True to use its rows regardless."


def validate_arguments(study: Study, arguments: Any, trusts_journal: bool) -> None:
    """Raise InputError if the journal was written for other `arguments`, and otherwise record their digest."""
    assert study.journal
    stored_digests = study.metadata.get("args")
    digests = _hash_arguments(arguments)
    if study.table and stored_digests and digests and digests[0] not in stored_digests and not trusts_journal:
        raise InputError(f"{study.journal.path} was written for other `args`. {_HINT}")
    study.metadata["args"] = digests


def _hash_arguments(arguments: Any) -> list[str]:
    """Return a list with the digest of `arguments`, or an empty one if they cannot be hashed."""
    digest = ObjectHasher(arguments or ()).digest
    return [digest] if digest == ObjectHasher(arguments or ()).digest else []


class FunctionTracker:
    """Keeps the digests of the objective and of the files that it reads in the metadata of the journal of `study`."""

    def __init__(self, study: Study, functions: ObjectiveFunctions) -> None:
        self._study = study
        self._functions = functions
        self._code = load_user_code(functions, Path.cwd())
        self._previous_files: file_tracking.FileDigests = {}
        self._inputs = InterimDigests(lambda: self._previous_files | self._code.hash_files_read())

    def validate_journal(self, trusts_journal: bool) -> None:
        """Raise InputError if the journal's values may not be the function's.

        A function in memory may change harmlessly, for example by a fix for the crash that ended the last call. So if
        it has changed, or has started programs whose inputs are unknown, a few rows are evaluated again. Of a table
        that nothing is known about, the best row is.
        """
        study = self._study
        validate_arguments(study, self._functions.objective.arguments, trusts_journal)
        digest = self._code.fingerprint.format_components()
        stored_digests = study.metadata.get("marks", [])
        stored_files = study.metadata.get("reads", {})
        changed_files = file_tracking.find_changed_files(stored_files, self._code.config_directory)
        is_unchanged = digest in stored_digests and not changed_files
        if is_unchanged:
            self._previous_files = stored_files
        may_have_changed = file_tracking.UNTRACKED in stored_files and not study.task.definition.noisy
        if study.table and not trusts_journal and (may_have_changed or not is_unchanged):
            self._verify_values(has_changed=bool(stored_digests))
        study.metadata["marks"] = [digest]
        self.record_files()

    def record_files(self) -> None:
        """Record the files that the function has read so far."""
        self._study.metadata["reads"] = self._inputs.get_digests()

    def record_final_state(self) -> None:
        """Record the function and its arguments as they are after the search, since they may count their calls."""
        metadata = self._study.metadata
        metadata["reads"] = self._inputs.get_digests(is_final=True)
        digest = load_user_code(self._functions, Path.cwd()).fingerprint.format_components()
        metadata["marks"] = [*metadata.get("marks", [])[:1], digest]
        if metadata.get("args"):
            metadata["args"] = [metadata["args"][0], *_hash_arguments(self._functions.objective.arguments)]

    def _verify_values(self, has_changed: bool) -> None:
        assert self._study.journal
        path = self._study.journal.path
        definition = self._study.task.definition
        table = self._study.table
        if definition.noisy:
            if has_changed:
                raise InputError(f"{path} is the journal of another function, or of other data. {_HINT}")
            return

        def evaluate_row(row: Row) -> EvaluationResult:
            return evaluate_points(definition, [definition.domain.parse_fields(row)])[0]

        best_indexes = [] if table.best_index is None else [table.best_index]
        indexes = range(len(table)) if has_changed else best_indexes
        if mismatch := verify_rows([(table.rows[index], table.results[index]) for index in indexes], evaluate_row):
            raise InputError(f"{path} is the journal of another function: {mismatch.rstrip('.')}. {_HINT}")
