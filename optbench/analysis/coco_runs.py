"""Parse COCO's logs: .info, .dat and .tdat files."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from optbench.analysis.runs import Run, check_evaluations, parse_count, parse_info_pairs, parse_rows
from optbench.core.metadata import SuiteMetadata
from optbench.core.reference import Floats
from optbench.core.traces import merge_traces
from optbench.formatting import format_count
from optbench.problems.coco.metadata import COCO_SUITES, detect_coco_suite
from optbench.results.measures import compute_runtimes

_DATA_LINE = re.compile(r"(?:^|,)\s*+(?P<stem>[^,=]+)\.dat\s*,(?P<entries>.*)")
_ENTRY = re.compile(r"(?P<instance>\d+)(?::(?P<evaluations>\d+)\||$)")


def parse_coco_runs(index: str, files: dict[str, str]) -> Iterator[Run]:
    """Yield the runs listed in the .info file `index`. Raise a ValueError with the reason if the logs are invalid."""
    directory = posixpath.dirname(index)
    header: dict[str, str] = {}
    read_counts = Counter[str]()  # An index may name a data file again, for further trials.
    for line in files[index].splitlines():
        if line.lstrip().startswith("%"):
            continue
        header |= parse_info_pairs(line)
        if not (data_line := _DATA_LINE.search(line)):
            continue
        is_biobjective = "indicator" in header
        keys = ("function", "dim") if is_biobjective else ("funcId", "DIM")
        if not all(re.fullmatch(r"0*[1-9]\d{0,8}", header.get(key, "")) for key in keys):
            raise ValueError(f"{keys[0]} and {keys[1]} must be set to positive integers before the first data file")
        function_id, dimension = (int(header[key]) for key in keys)
        suite = detect_coco_suite(header.get("suite"), is_biobjective, function_id)
        relative_stem = data_line["stem"].replace("\\", "/")
        stem = posixpath.normpath(posixpath.join(directory, header.get("folder", ""), relative_stem))
        entries = [entry.strip() for entry in data_line["entries"].split(",") if entry.strip()]
        traces = _parse_traces(stem, files, read_counts[stem], len(entries), suite)
        read_counts[stem] += len(entries)
        for entry, (trace, last_evaluation) in zip(entries, traces, strict=True):
            if not (fields := _ENTRY.match(entry)):
                raise ValueError(f"a trial must have the form 1:2000|1.0e-09, not {entry[:40]!r}")
            yield Run(
                suite=suite,
                algorithm=header.get("algId") or header.get("algorithm", ""),
                directory=directory,
                function_id=function_id,
                dimension=dimension,
                evaluations=max(parse_count(fields["evaluations"] or 1, "a trial's evaluations"), last_evaluation, 1),
                instance=parse_count(fields["instance"], "a trial's instance"),
                trace=trace,
                is_finished=bool(fields["evaluations"]),
            )


def _parse_traces(
    stem: str, files: dict[str, str], first_index: int, trial_count: int, suite: str
) -> Iterator[tuple[Floats, int]]:
    """Yield each trial's trace and last logged evaluation. The .tdat file adds the errors between targets."""
    if f"{stem}.dat" not in files:
        raise ValueError(f"it names {stem}.dat, which is missing")
    if files[f"{stem}.dat"].lstrip().startswith(('"function evaluation"', "evaluations")):
        raise ValueError(f"{stem}.dat is in IOHprofiler's format, but its index has no `maximization` key")
    target_blocks, budget_blocks = (
        re.split(r"(?:^%.*\n?)+", files.get(f"{stem}.{suffix}", ""), flags=re.MULTILINE)[1:]
        for suffix in ("dat", "tdat")
    )
    stop = first_index + trial_count
    if len(target_blocks) < stop:
        raise ValueError(f"it lists {format_count(stop, 'trial')}, but {stem}.dat contains {len(target_blocks)}")
    if suite not in COCO_SUITES:
        raise ValueError(f"suite must be one of {', '.join(COCO_SUITES)}, not {suite}")
    metadata, targets = COCO_SUITES[suite]
    has_budget_blocks = len(budget_blocks) == len(target_blocks)
    for index in range(first_index, stop):
        rows = _parse_block(target_blocks[index], metadata, f"{stem}.dat")
        extra_rows = _parse_block(budget_blocks[index], metadata, f"{stem}.tdat") if has_budget_blocks else rows[:0]
        # Older loggers wrote no line for an error equal to a target. Like cocopp, count that target as not reached.
        next_targets = np.append(targets, -math.inf)[
            compute_runtimes(rows, targets).searchsorted(extra_rows[:, 0], "right")
        ]
        extra_rows[:, 1] = np.maximum(extra_rows[:, 1], np.nextafter(next_targets, math.inf))
        yield merge_traces(rows, extra_rows), int(rows[:, 0].max(initial=0))


def _parse_block(block: str, metadata: SuiteMetadata, file_name: str) -> Floats:
    """Return one trial's rows of (evaluation, error).

    The second column counts constraint evaluations only in constrained suites: older logs store other data there.
    """
    error_column = 1 if metadata.logs == "hypervolumes" else 2
    error_prefix = f"{file_name} is not in COCO's format"
    table = parse_rows(block, range(error_column + 1), error_prefix, minimum=0)
    evaluations = table[:, :2].sum(axis=1) if metadata.is_constrained else table[:, 0]
    check_evaluations(evaluations, error_prefix, minimum=0)
    return np.column_stack([np.maximum(evaluations, 1), table[:, error_column]])
