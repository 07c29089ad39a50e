"""Derive file names from labels and problem names, which may contain any text."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from optbench.digests import hash_text

JOURNAL_DIRECTORY = "evaluations"

_MAX_SLUG_LENGTH = 40
_SAFE_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))[a-z0-9]([\w.+-]{0,62}[\w+-])?", re.I | re.A)


def make_file_names(names: Iterable[str]) -> dict[str, str]:
    """Map each of `names` to a file name that is valid and distinct on any file system: itself, if possible."""
    names = list(names)
    caseless_counts = Counter(name.lower() for name in names)
    return {
        name: name if _SAFE_NAME.fullmatch(name) and caseless_counts[name.lower()] == 1 else _escape_name(name)
        for name in names
    }


def _escape_name(name: str) -> str:
    """Return an ASCII slug of `name`, followed by its digest."""
    slug = "-".join(re.findall(r"[A-Za-z0-9]+", name))[:_MAX_SLUG_LENGTH] or "label"
    return f"{slug}-{hash_text(name)[:8]}"


class JournalPaths:
    """The paths of the journals of an experiment's trials, under `directory`."""

    def __init__(self, directory: Path, labels: Iterable[str], problem_names: Iterable[str]) -> None:
        self._directory = directory
        self._label_directories = make_file_names(labels)
        self._problem_stems = make_file_names(problem_names)

    def get_path(self, label: str, problem_name: str, repeat: int) -> Path:
        """Return the path of one trial's journal, which need not exist."""
        return self._directory / self._label_directories[label] / f"{self._problem_stems[problem_name]}-{repeat}.csv"
