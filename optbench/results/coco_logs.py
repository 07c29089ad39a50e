"""Join the log blocks of trials into the files that one serial cocoex run would have written."""

import contextlib
import itertools
import operator
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import numpy as np

from optbench.core.metadata import SuiteMetadata
from optbench.errors import InputError
from optbench.output_paths import resolve_output_path
from optbench.results.results import TrialResult
from optbench.results.storage import Storage

_LOG_NAME = re.compile(r".*\.(info|[a-z]?dat)")
_COCO_INFINITY = 3e21
_MIN_LEVEL_ERROR = 1e-12  # smaller errors are all on one level
_INFO_HEADER_LINES = 2
# The bi-objective functions pair ten base functions, two from each of these groups, which name the log directories.
_GROUPS = ("1-separable", "2-moderate", "3-ill-conditioned", "4-multi-modal", "5-weakly-structured")
_BASE_FUNCTION_PAIRS = list(itertools.combinations_with_replacement(range(10), 2))


def write_logs(
    directory: Path,
    metadata: SuiteMetadata,
    trials: Iterable[TrialResult],
    storage: Storage | None,
    levels_per_decade: int = 20,
) -> None:
    """Write the COCO logs of one algorithm's `trials` into `directory`, whose name becomes the `algId`.

    If `storage` has no COCO log of a trial, one is generated from its trace. It has a row for each target that the
    trial reached, and for each of `levels_per_decade` error levels.
    """
    info_files: dict[str, list[str]] = {}
    get_group = operator.attrgetter("dimension", "number")
    for _, group in itertools.groupby(sorted(trials, key=get_group), key=get_group):
        logs = (
            (storage and storage.load_coco_logs(trial.key)) or _generate_logs(metadata, trial, levels_per_decade)
            for trial in group
        )
        info_name, info_block = _write_data_files(directory, logs)
        lines = info_block.replace(" = 'unnamed'", f" = '{directory.name}'").split("\n")
        if metadata.logs == "hypervolumes" and info_name in info_files:  # this observer writes its header once
            del lines[:_INFO_HEADER_LINES]
        info_files.setdefault(info_name, []).extend(lines)
    for info_name, lines in info_files.items():
        with _open_log(directory, info_name) as file:
            file.write("\n".join(lines))


def _write_data_files(directory: Path, logs: Iterable[dict[str, str]]) -> tuple[str, str]:
    """Concatenate the data files of the trials on one function and dimension.

    Returns:
        The name of their .info file and their block in it: the first trial's text, and each other trial's entry.
    """
    info_name = ""
    entries: list[str] = []
    files: dict[str, TextIO] = {}
    with contextlib.ExitStack() as stack:
        for log in logs:
            for name, text in log.items():
                if name.endswith(".info"):
                    info_name = name
                    entries.append(text.rpartition(", ")[2] if entries else text)
                    continue
                if name not in files:
                    files[name] = stack.enter_context(_open_log(directory, name))
                files[name].write(text)
    return info_name, ", ".join(entries)


def _open_log(directory: Path, name: str) -> TextIO:
    """Create the log file `name`, which comes from a record. Other file types are rejected: cocopp loads pickles."""
    path = resolve_output_path(directory, name)
    if not _LOG_NAME.fullmatch(name):
        raise InputError(f"a log in the record must be a COCO .info or data file, got {name!r}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("w")


def _generate_logs(metadata: SuiteMetadata, trial: TrialResult, levels_per_decade: int) -> dict[str, str]:
    """Return the log files of `trial` by name. A failed trial is logged as using its budget and reaching no target."""
    is_biobjective = metadata.logs == "hypervolumes"
    evaluations = trial.limit if trial.status == "failed" else min(max(1, trial.evaluations), trial.limit)
    errors = np.clip(trial.trace[:, 1], -np.inf if is_biobjective else 0, _COCO_INFINITY)
    levels = np.ceil(np.log10(np.maximum(errors, _MIN_LEVEL_ERROR)) * levels_per_decade)
    reaches_level = levels < np.append(np.inf, levels[:-1])
    reaches_target = (trial.trace[:, :1] == trial.runtimes).any(axis=1)
    is_logged = reaches_level | reaches_target

    rows = {1: _COCO_INFINITY}
    rows.update(zip(trial.trace[is_logged, 0].astype(int).tolist(), errors[is_logged].tolist(), strict=True))
    rows[evaluations] = errors[-1] if len(errors) else _COCO_INFINITY
    info_entry = f"{trial.instance}:{evaluations}|{rows[evaluations]:.1e}"
    format_logs = _format_biobjective_logs if is_biobjective else _format_bbob_logs
    return format_logs(metadata.name, trial, rows, info_entry)


def _format_bbob_logs(suite: str, trial: TrialResult, rows: dict[int, float], info_entry: str) -> dict[str, str]:
    """Return the files of the `bbob` observer by name. `rows` has the error by evaluation count."""
    stem = f"data_f{trial.number}/bbobexp_f{trial.number}_DIM{trial.dimension}"
    data = "% f evaluations | g evaluations | best error | measured error | best measured error\n"
    data += "".join(f"{count} 0{f' {error:+.9e}' * 3}\n" for count, error in rows.items())
    info = (
        f"suite = '{suite}', funcId = {trial.number}, DIM = {trial.dimension}, Precision = 1.000e-08,"
        f" algId = 'unnamed', logger = 'bbob', data_format = 'bbob-new2'\n% \n{stem}.dat, {info_entry}"
    )
    return {f"bbobexp_f{trial.number}.info": info, f"{stem}.dat": data, f"{stem}.tdat": data}


def _format_biobjective_logs(suite: str, trial: TrialResult, rows: dict[int, float], info_entry: str) -> dict[str, str]:
    """Return the files of the `bbob-biobj` observer by name. `rows` has the indicator by evaluation count."""
    base_functions = _BASE_FUNCTION_PAIRS[(trial.number - 1) % len(_BASE_FUNCTION_PAIRS)]
    group = "_".join(_GROUPS[function // 2] for function in base_functions)
    stem = f"{suite}_f{trial.number:02}_d{trial.dimension:02}_hyp"
    data = f"%\n% instance = {trial.instance}\n% function evaluation | indicator value\n"
    data += "".join(f"{count}\t{error:.15e}\n" for count, error in rows.items())
    info = (
        f"suite = '{suite}', algorithm = 'unnamed', indicator = 'hyp', folder = '{group}'\n% \n"
        f"function = {trial.number:2}, dim = {trial.dimension:2}, {stem}.dat, {info_entry}"
    )
    return {f"{group}_hyp.info": info, f"{group}/{stem}.dat": data, f"{group}/{stem}.tdat": data}
