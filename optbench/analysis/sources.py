"""Open the results to compare, and assign a unique label to each algorithm."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from optbench.analysis.external_logs import read_external_logs
from optbench.errors import InputError
from optbench.redaction import get_public_path_parts, redact_config, redact_labels
from optbench.results.results import Source, read_results
from optbench.results.storage import RECORD_NAME


class Origin(NamedTuple):
    """The source of an algorithm's trials, and its label in that source."""

    source: Source
    label: str
    suffix: str = ""
    """The suffix that makes its label unique in the comparison."""

    def get_sweep(self) -> dict[str, Any] | None:
        """Return the redacted `label` and `values` of the sweep that produced the algorithm, if one did."""
        return redact_config(self.source.sweeps.get(self.label))


def read_source(path: Path, unfinished: bool = False) -> Source:
    """Read a results directory, its database file, the default results of a config file, or external logs."""
    if path.suffix in (".yaml", ".yml"):
        return read_results(Path("results", path.stem), unfinished)
    directory = path.parent if path.name == RECORD_NAME else path
    if (directory / RECORD_NAME).is_file():
        return read_results(directory, unfinished)
    if not path.exists():
        raise InputError(f"{path} does not exist. Pass a results directory, or a directory or archive of logs.")
    return read_external_logs(path)


def get_source_names(sources: Sequence[Source]) -> list[str]:
    """Return each directory's name, with the public parents that distinguish it, or else with its 1-based index."""
    paths = {source.directory.absolute(): get_public_path_parts(source.directory) for source in sources}
    names = {}
    for index, (directory, parts) in enumerate(paths.items(), 1):
        others = [other for key, other in paths.items() if key != directory]
        suffixes = (parts[-depth:] for depth in range(1, len(parts) + 1))
        unique = next((suffix for suffix in suffixes if all(other[-len(suffix) :] != suffix for other in others)), None)
        names[directory] = "/".join(unique) if unique else f"{parts[-1]} {index}"
    return [names[source.directory.absolute()] for source in sources]


def label_algorithms(sources: Sequence[Source]) -> dict[str, Origin]:
    """Return the origin of each label, including unfinished ones. A duplicate label gets its source's name appended."""
    labels_by_source = [redact_labels([*source.group_by_algorithm(), *source.unfinished]) for source in sources]
    label_counts = Counter(label for labels in labels_by_source for label in labels.values())
    origins = {}
    for source, name, labels in zip(sources, get_source_names(sources), labels_by_source, strict=True):
        for original, label in labels.items():
            suffix = "" if label_counts[label] == 1 else f" ({name})"
            while label + suffix in origins:
                suffix += "'"
            origins[label + suffix] = Origin(source, original, suffix)
    return origins
