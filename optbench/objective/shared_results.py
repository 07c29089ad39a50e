"""The results that a trial may take from other journals in its results directory.

Taking one must never change the trial, although its objective may be noisy without saying so. A result is therefore
used at once only if it is *identical*: it is from the same trial seed and call number, and so had the same call seed.
Any other is used only after the trial's own evaluations have reproduced `_REQUIRED_MATCHES` such results. That test
costs nothing, since the trial needed those evaluations anyway.
"""

import glob
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from optbench.errors import InputError
from optbench.fingerprint import file_tracking
from optbench.objective.definition import ProblemDefinition
from optbench.objective.functions import EvaluationResult
from optbench.objective.journal import Journal, Row
from optbench.objective.recent_results import hash_row

_REQUIRED_MATCHES = 3
_MAX_ROWS = 500_000
_EVALUATION_SECONDS_PER_ROW = 2e-4  # ten times the cost of reading a row, which thus adds at most a tenth to a trial


class TrialTerms(NamedTuple):
    """What a trial's values depend on.

    Attributes:
        journal_key: A digest of all that must be unchanged for the trial to continue its own journal.
        values_key: The same without the seed and `evaluation_timeout`. Journals that agree in it share their results.
        seed: The trial's seed.
        config_directory: The directory from which the names of files read are resolved.
    """

    journal_key: str
    values_key: str
    seed: int
    config_directory: Path


def hash_evaluation(row: Row, result: EvaluationResult) -> str:
    """Return the key under which a journal's metadata has the call number of an evaluation."""
    return hash_row([*row, *result.values]).hex()


@dataclass
class _Source:
    """A journal, and the number of its results that must still be reproduced because its inputs are untracked."""

    files_read: file_tracking.FileDigests
    missing_matches: float


class _Entry(NamedTuple):
    result: EvaluationResult
    source: _Source
    is_evidence: bool
    """Whether its call seed is known, so that reproducing it with another shows that the seed does not matter."""


class SharedResults:
    """The defined results of the valid journals of one problem.

    Args:
        path: The trial's own journal, which is not read.
        definition: The problem. If it is noisy, only the archives of the trial's own journal are read.
        terms: The trial's terms.
        limit: The trial's budget, which bounds the time that is worth spending on reading.
        files_read: The trial's files read, to which those of a journal are added when a result is taken from it.
    """

    def __init__(
        self,
        path: Path,
        definition: ProblemDefinition,
        terms: TrialTerms,
        limit: int,
        files_read: file_tracking.FileDigests,
    ) -> None:
        self._definition = definition
        self._terms = terms
        self._files_read = files_read
        self._identical: dict[tuple[bytes, int], _Entry] = {}
        self._entries: dict[bytes, _Entry] = {}
        self._missing_matches: float = math.inf if definition.noisy else _REQUIRED_MATCHES
        self._validity: dict[str, bool] = {}
        row_count = 0
        total_seconds = 0.0
        for other_path in self._list_journals(path):
            results = self._load_journal(definition.create_journal(other_path))
            row_count += len(results)
            total_seconds += sum(result.seconds for result in results)
            expected_seconds = limit * total_seconds / max(row_count, 1)
            if row_count > min(_MAX_ROWS, expected_seconds / _EVALUATION_SECONDS_PER_ROW):
                break

    def take_result(self, row: Row, call_number: int, allows_other_calls: bool) -> EvaluationResult | None:
        """Return the result that the call `call_number` at `row` would give, if it is known.

        Unless `allows_other_calls` is true, only an identical result is returned.
        """
        if not self._entries:
            return None
        digest = hash_row(row)
        entry = self._identical.get((digest, call_number))
        if not entry and allows_other_calls and self._missing_matches <= 0:
            entry = self._entries.get(digest)
        if not entry or entry.source.missing_matches > 0:
            return None
        self._files_read |= entry.source.files_read
        return entry.result

    def compare_result(self, row: Row, call_number: int, result: EvaluationResult) -> None:
        """Count a new `result` as evidence for or against the stored one at `row`, if there is one."""
        if not self._entries or result.failure:
            return
        digest = hash_row(row)
        identical = self._identical.get((digest, call_number))
        if not (entry := identical or self._entries.get(digest)):
            return
        if (result.values, result.constraint_values) != (entry.result.values, entry.result.constraint_values):
            self._missing_matches = math.inf
            if entry.source.missing_matches > 0:
                entry.source.missing_matches = math.inf
            return
        entry.source.missing_matches -= 1
        if entry.is_evidence and not identical:
            self._missing_matches -= 1

    def _list_journals(self, path: Path) -> Iterator[Path]:
        """Yield the problem's other journals: first the trial's archives, and then those of the same repeat."""
        problem_stem = path.stem.rpartition("-")[0]
        pattern = re.compile(rf"({re.escape(problem_stem)}-\d+)(?:\.earlier-(\d+))?\.csv")
        ranked_paths = []
        for other in path.parents[1].glob(f"*/{glob.escape(problem_stem)}-*.csv"):
            if other != path and (match := pattern.fullmatch(other.name)):
                rank = (match[1] != path.stem, other.parent != path.parent)
                if not (self._definition.noisy and any(rank)):
                    ranked_paths.append((rank, -int(match[2] or 0), other))
        return (other for *_, other in sorted(ranked_paths))

    def _is_valid(self, metadata: dict[str, Any]) -> bool:
        if metadata.get("values") != self._terms.values_key or metadata.get("uses_generators"):
            return False
        reads_text = json.dumps(metadata["reads"])
        if reads_text not in self._validity:
            changed_files = file_tracking.find_changed_files(metadata["reads"], self._terms.config_directory)
            self._validity[reads_text] = not changed_files
        return self._validity[reads_text]

    def _load_journal(self, journal: Journal) -> list[EvaluationResult]:
        """Add the usable results of `journal`, and return all of its results. An invalid journal has none."""
        if not self._is_valid(journal.read_metadata()):
            return []
        try:
            _, rows, results = journal.read_new_rows()
        except InputError, OSError:
            return []
        if not self._is_valid(metadata := journal.read_metadata()):  # its trial may be running
            return []
        source = _Source(metadata["reads"], _REQUIRED_MATCHES if file_tracking.UNTRACKED in metadata["reads"] else 0)
        has_same_seed = metadata.get("seed") == self._terms.seed
        call_numbers = metadata.get("calls", {}) if has_same_seed else {}
        for row, result in zip(rows, results, strict=True):
            if any(map(math.isnan, result.values)) or result.seconds > (self._definition.timeout or math.inf):
                continue
            digest = hash_row(row)
            numbers = call_numbers.get(hash_evaluation(row, result), ()) if call_numbers else ()
            entry = _Entry(result, source, is_evidence=bool(numbers) or not has_same_seed)
            self._entries.setdefault(digest, entry)
            for call_number in numbers:
                self._identical.setdefault((digest, call_number), entry)
        return results
