"""Read COCO's or IOHprofiler's logs from a directory or an archive, without writing any file."""

import lzma
import math
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from compression.zstd import ZstdError
from dataclasses import replace
from functools import partial
from pathlib import Path

from optbench.analysis.coco_runs import parse_coco_runs
from optbench.analysis.ioh_runs import is_ioh_index, parse_ioh_runs
from optbench.analysis.ioh_suites import verify_suites
from optbench.analysis.runs import Run
from optbench.analysis.statistics import group_indexes
from optbench.core.metadata import SuiteMetadata
from optbench.core.reference import Reference
from optbench.core.targets import LEVEL_TARGETS
from optbench.errors import InputError
from optbench.formatting import format_count, format_list
from optbench.problems.coco.metadata import COCO_SUITES
from optbench.redaction import get_public_path_parts
from optbench.results.measures import compute_measures, get_final_value
from optbench.results.results import Source, TrialResult

MAX_BYTES = 2_000_000_000
_SUFFIXES = (".info", ".dat", ".tdat")
_ARCHIVE_ERRORS = (
    *(OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, ZstdError),
    *(RuntimeError, UnicodeError, MemoryError),  # an encrypted member, a corrupt name, a corrupt LZMA dictionary size
)
_DEFAULT_IOH_ALGORITHM = "algorithm_name"


def read_external_logs(path: Path) -> Source:
    """Read the logs of one suite in the directory or archive `path`, or raise an InputError."""
    try:
        files = dict(_read_log_files(path))
    except _ARCHIVE_ERRORS:
        raise InputError(
            f"cannot read {path}. Pass a results directory, or a directory, .tgz or .zip of logs."
        ) from None
    runs: list[Run] = []
    for name in sorted(name for name in files if name.endswith(".info") or is_ioh_index(name)):
        try:
            parse_runs = parse_ioh_runs if is_ioh_index(name, files[name]) else parse_coco_runs
            runs += parse_runs(name, files)
        except ValueError as error:
            raise InputError(f"{path}: {name}: {error}.") from None
    if not runs:
        raise InputError(f"{path} contains no results: no results.sqlite, and no logs of COCO's or IOHprofiler's.")
    runs = verify_suites(runs)
    for run in runs:
        if run.has_unlogged_constraints and run.suite != "bbob-boxed":
            raise InputError(
                f"{path}: a run on {run.problem_name} logs a better raw_y than that of its best point, so it has"
                " constraints whose violations are not logged."
                " Add ioh.logger.property.VIOLATION to the logger's properties."
            )
    suites = sorted({run.suite for run in runs})
    if len(suites) > 1:
        raise InputError(f"{path} must contain logs of one suite, but has {format_list(suites)}. Pass a subdirectory.")
    return _build_source(path, suites[0], runs)


def _build_source(path: Path, suite: str, runs: list[Run]) -> Source:
    """Convert `runs` to measured trials. If they are of one algorithm, label it with the name of `path`."""
    runs, merge_warnings = _merge_repeated_directories(runs)
    runs = _disambiguate_algorithms(runs)
    metadata, targets = COCO_SUITES.get(suite, (SuiteMetadata(suite), LEVEL_TARGETS))
    references = {}
    for problem, indexes in group_indexes([run.problem for run in runs]).items():
        unresolved = Reference(None, "best found", "order", runs[indexes[0]].is_maximised)
        final_values = [get_final_value(runs[index].trace) for index in indexes]
        references[problem] = Reference() if metadata.is_cocos else unresolved.resolve_best_found(final_values, targets)
    has_several_algorithms = len({run.algorithm for run in runs}) > 1
    path_name = re.sub(r"(\.tar)?\.(tgz|gz|zip|tar|bz2|xz)$", "", get_public_path_parts(path)[-1])
    budgets = _infer_budgets(runs, targets[-1] if metadata.is_cocos else None)

    repeats = Counter[object]()
    solutions: dict[str, list[float]] = {}
    trials: list[TrialResult] = []
    for run in sorted(runs, key=lambda run: (run.algorithm, run.dimension, run.function_id)):
        case = (run.algorithm, run.dimension, run.function_id, run.instance)
        repeats[case] += 1
        reference = references[run.problem]
        key = str(len(trials))
        if run.solution:
            solutions[key] = run.solution
        label = run.algorithm if has_several_algorithms else path_name
        trial = TrialResult(
            algorithm="".join(filter(str.isprintable, label)) or "unnamed",
            problem=run.problem,
            dimension=run.dimension,
            instance=run.instance,
            repeat=repeats[case],
            seed=0,
            status="ok",
            evaluations=run.evaluations,
            best=reference.to_user_sign(get_final_value(run.trace))
            if metadata.has_own_units and len(run.trace)
            else None,
            seconds=math.nan,
            message="",
            number=run.function_id,
            key=key,
            values=run.trace,
            **compute_measures(run.trace, reference, targets, budgets[run.algorithm, run.dimension]),
        )
        trials.append(trial)
    return Source(
        directory=path,
        metadata=metadata,
        targets=targets,
        references=references,
        trials=trials,
        warnings=(*merge_warnings, *_check_incomplete_runs(runs)),
        logged_solutions=solutions,
    )


def _infer_budgets(runs: list[Run], last_target: float | None) -> dict[tuple[str, int], int]:
    """Return the budget by (algorithm, dimension), which logs do not record.

    It is the length of the longest finished run that missed `last_target`, or of any finished run if that is None.
    Without such a run, it is the dimension times the largest number of evaluations per dimension in `runs`.
    """
    budgets: dict[tuple[str, int], int] = {}
    for run in runs:
        if run.is_finished and (last_target is None or get_final_value(run.trace) > last_target):
            key = (run.algorithm, run.dimension)
            budgets[key] = max(run.evaluations, budgets.get(key, 1))
    max_per_dimension = max(run.evaluations / run.dimension for run in runs)
    return {(run.algorithm, run.dimension): math.ceil(max_per_dimension * run.dimension) for run in runs} | budgets


def _check_incomplete_runs(runs: list[Run]) -> Iterator[str]:
    """Yield warnings about runs whose logs have gaps or are truncated."""
    if gap_count := sum(run.has_gaps for run in runs):
        yield (
            f"in {format_count(gap_count, 'trial')}, ioh did not log feasible points while an infeasible one was its"
            " best, so runtimes may be too long. Final values are exact."
        )
    if truncated_count := sum(not run.is_finished for run in runs):
        yield (
            f"its logs are truncated in {format_count(truncated_count, 'trial')},"
            " counted up to the last logged evaluation, as in cocopp."
        )


def _merge_repeated_directories(runs: list[Run]) -> tuple[list[Run], list[str]]:
    """Assign the runs in `name-1`, `name-2`... to `name`, as ioh numbers a directory that exists already.

    Runs are merged only if the algorithm has a non-default name and equal settings. Also return a warning per merge.
    """
    experiments = {(run.directory, run.algorithm, run.settings) for run in runs if run.settings}
    merged_runs = []
    messages = {}
    for run in sorted(runs, key=lambda run: (len(run.directory), run.directory) if run.settings else (0, "")):
        base = re.sub(r"-[1-9]\d*$", "", run.directory)
        is_repeat = base != run.directory and (base, run.algorithm, run.settings) in experiments
        if is_repeat and run.algorithm != _DEFAULT_IOH_ALGORITHM:
            messages[base] = f"the numbered directories beside {base!r} count as further runs of the same algorithm."
            merged_runs.append(replace(run, directory=base))
        else:
            merged_runs.append(run)
    return merged_runs, list(messages.values())


def _disambiguate_algorithms(runs: list[Run]) -> list[Run]:
    """Append the subdirectory to an algorithm's name if several subdirectories contain the same trial of it.

    Otherwise, subdirectories with the same `algId` are parts of one experiment.
    """
    root = posixpath.commonpath([run.directory for run in runs])
    subdirectories = [run.directory.removeprefix(root).strip("/").partition("/")[0] for run in runs]
    first_subdirectory: dict[object, str] = {}
    ambiguous = set()
    for run, subdirectory in zip(runs, subdirectories, strict=True):
        case = (run.algorithm, run.function_id, run.dimension, run.instance)
        if first_subdirectory.setdefault(case, subdirectory) != subdirectory:
            ambiguous.add(run.algorithm)
    return [
        replace(run, algorithm=f"{run.algorithm} ({subdirectory or '.'})") if run.algorithm in ambiguous else run
        for run, subdirectory in zip(runs, subdirectories, strict=True)
    ]


def _read_log_files(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the relative POSIX path and the text of each log file in `path`."""
    total_bytes = 0
    for name, size, read in _list_files(path):
        if _is_log_file(name):
            total_bytes += size
            if total_bytes > MAX_BYTES:
                raise InputError(f"{path} contains more than {MAX_BYTES:,} bytes of logs.")
            yield posixpath.normpath(name.replace("\\", "/").lstrip("/")), read().decode("utf-8-sig", "replace")


def _is_log_file(name: str) -> bool:
    return (name.endswith(_SUFFIXES) or is_ioh_index(name)) and not posixpath.basename(name).startswith("._")


def _list_files(path: Path) -> Iterator[tuple[str, int, Callable[[], bytes]]]:
    """Yield the name, size and read function of the files in the directory or archive `path`."""
    if path.is_dir():
        for file in path.rglob("*"):
            relative = file.relative_to(path)
            is_hidden = any(part.startswith(".") for part in relative.parts)  # cocopp unpacks into these
            if _is_log_file(relative.as_posix()) and file.is_file() and not is_hidden:
                if file.is_symlink() and not file.resolve().is_relative_to(path.resolve()):
                    raise InputError(f"{file} is a symbolic link to a file outside {path}. Replace it with a copy.")
                yield relative.as_posix(), file.stat().st_size, file.read_bytes
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            yield from ((entry.filename, entry.file_size, partial(zipped.read, entry)) for entry in zipped.infolist())
    else:
        with tarfile.open(path, "r|*") as tar:
            for member in tar:
                if member.isfile() and (content := tar.extractfile(member)):
                    yield member.name, member.size, content.read
