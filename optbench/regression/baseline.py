"""Read and write a baseline: a JSON file with each list of numbers on one line, so that a diff shows what changed."""

import json
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from optbench.core.reference import Reference
from optbench.output_paths import write_atomically
from optbench.redaction import ShareableError, redact_config, redact_labels
from optbench.results.migrations import BASELINE_FORMAT, upgrade_baseline

_VERSION_FIELD = re.compile(r'"optbench_baseline"\s*:\s*(\d{1,9})')
_MULTILINE_NUMBER_LIST = re.compile(r"\[\n(?:[-+\d\s.,e]|null)*\]")


class RunGroup(BaseModel, allow_inf_nan=False):
    """The measures of the runs on one problem in one dimension. Only the scores are required."""

    score: list[float]
    end: list[float | None] | None = None
    """The final value of each run, or None for a run that found no solution."""
    score_if_slower: list[float] | None = None
    """The scores if each run needed `ALLOWED_SLOWDOWN` times as many evaluations."""
    end_if_slower: list[float | None] | None = None
    """The final values under the same slowdown."""
    end_at_return: list[float | None] | None = None
    """The best value when the optimiser first returned, or the final value if it never did."""
    score_at_return: list[float] | None = None
    """The scores without the evaluations after the first return."""
    outside: list[float] | None = None
    """The fraction of each run's evaluations that were outside the bounds."""


class Runs(BaseModel):
    """The runs of one algorithm on one set of seeds."""

    references: dict[str, Reference]
    """The references that the runs were measured against, by problem name. COCO's problems need none."""
    cells: dict[str, RunGroup]
    """The groups of runs, by names such as `f1 in 2-D`."""


class AlgorithmBaseline(BaseModel):
    """The stored runs of one algorithm."""

    main: Runs
    spare: Runs
    """The runs on a second set of seeds, which are used to confirm an alarm."""
    versions: dict[str, str] = {}
    """The versions of Python and of the libraries that produced the runs, by name."""


class Baseline(BaseModel):
    """The content of a baseline file."""

    optbench_baseline: Literal[3] = 3
    terms: dict[str, Any]
    """The settings that must be equal for runs to be comparable."""
    problems: dict[str, dict[str, Any]]
    """The digests of each problem, by name."""
    algorithms: dict[str, AlgorithmBaseline]


def read_baseline(path: Path) -> Baseline:
    """Return the baseline at `path`. Raise InputError if it is unreadable, invalid or of a newer format."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise ShareableError(f"cannot read the baseline {path}: {error.strerror}. --update writes one.") from None
    version_match = _VERSION_FIELD.search(text)
    version = int(version_match[1]) if version_match else BASELINE_FORMAT
    if version > BASELINE_FORMAT:
        raise ShareableError(f"{path} has format {version}; this optbench reads up to {BASELINE_FORMAT}. Upgrade it.")
    try:
        if version == BASELINE_FORMAT:
            baseline = Baseline.model_validate_json(text)
        else:
            baseline = Baseline.model_validate(upgrade_baseline(text, version))
    except ValidationError as errors:
        first = errors.errors()[0]
        location = ".".join(map(str, redact_config(first["loc"])))
        raise ShareableError(
            f"{path} is not a baseline that this optbench reads ({location} {first['msg']})."
        ) from None
    labels = redact_labels(baseline.algorithms)  # previous releases stored labels and settings with their paths
    algorithms = {labels[label]: runs for label, runs in baseline.algorithms.items()}
    return Baseline(terms=redact_config(baseline.terms), problems=baseline.problems, algorithms=algorithms)


def check_replaceable(path: Path) -> None:
    """Raise InputError unless `path` is missing, empty or a baseline."""
    if path.is_dir() or (path.exists() and path.stat().st_size and b'"optbench_baseline"' not in path.read_bytes()):
        raise ShareableError(f"{path} is not a baseline, so --update will not replace it. Name another file.")


def write_baseline(baseline: Baseline, path: Path) -> None:
    """Replace `path` atomically with `baseline`."""
    content = {"optbench_baseline": BASELINE_FORMAT} | baseline.model_dump(mode="json", exclude_defaults=True)
    text = json.dumps(content, indent=1, ensure_ascii=False)
    text = _MULTILINE_NUMBER_LIST.sub(lambda match: json.dumps(json.loads(match[0])), text)
    write_atomically(path, f"{text}\n".encode())
