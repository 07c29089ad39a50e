"""Parse IOHprofiler's logs: a JSON or .info index for each function, and a .dat file for each of its dimensions."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from optbench.analysis.runs import Run, parse_count, parse_info_pairs, parse_rows
from optbench.core.reference import Floats
from optbench.core.traces import merge_traces
from optbench.formatting import format_count
from optbench.problems.coco.metadata import COCO_SUITES, detect_ioh_suite

OTHER_SUITE = "ioh"
"""The suite name for functions whose optimum is unknown."""

_HEADER = re.compile(r'^((?:evaluations|"function evaluation") .*)\n?', re.MULTILINE)
_SECOND_OBJECTIVE = re.compile(r"(f|y|raw_y|obj|objective)_?2", re.IGNORECASE)
_TOLERANCE = 1e-9  # the .dat files have ten decimals


@dataclass(frozen=True)
class _Block:
    """The rows of one run, with values as they are minimised."""

    trace: Floats
    last_evaluation: int
    is_best_feasible: bool = True
    has_gaps: bool = False
    has_unlogged_constraints: bool = False


def is_ioh_index(name: str, text: str = "") -> bool:
    """Return whether the file `name`, with content `text`, is an index of IOHprofiler's."""
    has_ioh_name = re.fullmatch(r"IOHprofiler_.*\.(json|info)", posixpath.basename(name), re.IGNORECASE)
    return bool(has_ioh_name) or (
        name.endswith(".info") and "maximization" in parse_info_pairs(text.partition("\n")[0])
    )


def parse_ioh_runs(index: str, files: dict[str, str]) -> Iterator[Run]:
    """Yield the runs listed in the file `index`. Raise a ValueError with the reason if the logs are invalid."""
    try:
        descriptions = _parse_info(files[index]) if index.endswith(".info") else [json.loads(files[index])]
        read_counts = Counter[str]()  # an .info index may name a data file again, for further runs
        for description in descriptions:
            yield from _parse_description(description, posixpath.dirname(index), files, read_counts)
    except KeyError as error:
        raise ValueError(f"{error} is missing") from None
    except TypeError, AttributeError, IndexError, OverflowError, RecursionError:
        raise ValueError("it is not in IOHprofiler's format") from None


def _parse_info(text: str) -> Iterator[dict[str, Any]]:
    """Yield each section of an .info index in the layout of a JSON index."""
    header: dict[str, str] = {}
    for line in map(str.strip, text.splitlines()):
        if not line or line.startswith("%"):
            continue
        if "funcId" in (pairs := parse_info_pairs(line)):
            header = pairs
            continue
        path, *entries = (field.strip() for field in line.split(","))
        if (maximization := header["maximization"].upper()) not in ("T", "TRUE", "F", "FALSE"):
            raise ValueError(f"maximization must be T or F, not {maximization[:40]!r}")
        # An entry is instance:evaluation|value, of the best point. The run's length is in the data file alone.
        runs = [{"instance": entry.partition(":")[0], "evals": 0} for entry in entries if entry]
        problem_keys = ("suite", "funcId", "funcName", "DIM", "maximization")
        yield {
            "suite": header.get("suite"),
            "function_id": header["funcId"],
            "function_name": header.get("funcName") or f"f{header['funcId']}",
            "maximization": maximization.startswith("T"),
            "algorithm": {"name": header["algId"]},
            "experiment_attributes": {key: value for key, value in header.items() if key not in problem_keys},
            "scenarios": [{"dimension": header["DIM"], "path": path, "runs": runs}],
        }


def _parse_description(
    description: dict[str, Any], directory: str, files: dict[str, str], read_counts: Counter[str]
) -> Iterator[Run]:
    """Yield the runs of one function. `read_counts` tracks how many runs of each data file were consumed."""
    function_id = parse_count(description["function_id"], "function_id")
    name = str(description["function_name"])
    if not isinstance(is_maximised := description["maximization"], bool):
        raise ValueError(f"maximization must be true or false, not {str(is_maximised)[:40]!r}")
    is_exported = description["algorithm"].get("info") == "optbench" and description.get("suite") in COCO_SUITES
    suite = description["suite"] if is_exported else OTHER_SUITE
    if not is_exported and not is_maximised and detect_ioh_suite(function_id, name.replace("_", "")):
        suite = "bbob-boxed" if description.get("suite") == "SBOX" else "bbob"
    for scenario in description["scenarios"]:
        path = posixpath.normpath(posixpath.join(directory, scenario["path"].replace("\\", "/")))
        dimension = parse_count(scenario["dimension"], "dimension", minimum=1)
        parts = _HEADER.split(files[path])[1:]
        blocks = list(zip(parts[::2], parts[1::2], strict=True))
        first_index = read_counts[path]
        read_counts[path] += len(scenario["runs"])
        if len(blocks) < read_counts[path]:
            raise ValueError(f"it lists {format_count(read_counts[path], 'run')}, but {path} contains {len(blocks)}")
        for run, (header, text) in zip(scenario["runs"], blocks[first_index:], strict=False):
            best = run.get("best", {})
            block = _parse_block(header, text, path, best, -1 if is_maximised else 1, suite == "bbob")
            yield Run(
                suite=suite,
                algorithm=str(description["algorithm"]["name"]),
                directory=directory,
                function_id=function_id,
                dimension=dimension,
                instance=parse_count(run["instance"], "instance"),
                evaluations=max(parse_count(run["evals"], "evals"), block.last_evaluation, 1),
                trace=block.trace,
                is_finished=True,
                problem_name="".join(filter(str.isprintable, f"{name} in {dimension}-D")),
                is_maximised=is_maximised and suite == OTHER_SUITE,
                solution=(list(map(float, best.get("x") or ())) or None) if block.is_best_feasible else None,
                settings=repr((description["algorithm"].get("info"), description.get("experiment_attributes"))),
                has_gaps=block.has_gaps,
                has_unlogged_constraints=block.has_unlogged_constraints,
            )


def _parse_block(header: str, text: str, path: str, best: dict[str, Any], sign: int, is_bbob: bool) -> _Block:
    """Parse the rows of one run. `best` is the index's record of its best point, and `sign` is -1 if maximised."""
    names = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', header)]
    if objective := next(filter(_SECOND_OBJECTIVE.fullmatch, names), None):
        raise ValueError(
            f"{path} has a second objective in the column {objective}. Only single-objective logs of IOHprofiler's"
            " can be compared"
        )
    constraint_names = [name for name in ("violation", "penalty") if name in names]
    if is_bbob and "penalty" in names:  # ioh logs a point outside BBOB's box as a violation, without a penalty
        constraint_names = ["penalty"]
    uses_best_so_far = "best-so-far f(x)" in names and not constraint_names
    columns = [0, names.index("best-so-far f(x)") if uses_best_so_far else 1, *map(names.index, constraint_names)]
    text = text.replace("None", "nan")  # how ioh writes an undefined property
    table = parse_rows(text, columns, f"{path} is not in IOHprofiler's format")
    table[:, 1] *= sign
    last_evaluation = int(table[:, 0].max(initial=0))
    best_evaluation = parse_count(best.get("evals", 0), "best.evals")
    if constraint_names:
        return _select_feasible_rows(table, last_evaluation, best_evaluation, path)
    if best_evaluation and best_evaluation not in table[:, 0]:  # an interval trigger skips improvements
        table = np.vstack([table, [best_evaluation, sign * float(best["y"])]])
    table = table[np.isfinite(table[:, 1])]
    # raw_y excludes penalties, so a row that is better than ioh's recorded best point violates a constraint.
    best_value = table[table[:, 0] == best_evaluation, 1].min(initial=np.inf)
    is_better = (table[:, 1] < best_value) & ~np.isclose(table[:, 1], best_value, _TOLERANCE, _TOLERANCE)
    is_penalised = is_better & np.isfinite(best_value)
    trace = merge_traces(table[~is_penalised], table[:0])
    return _Block(trace, max(last_evaluation, best_evaluation), has_unlogged_constraints=bool(is_penalised.any()))


def _select_feasible_rows(table: Floats, last_evaluation: int, best_evaluation: int, path: str) -> _Block:
    """Keep the rows of `table` whose columns after (evaluation, value) are all zero.

    By default ioh logs improvements of the penalised value, so an infeasible point hides the feasible ones after it.
    """
    is_feasible = (table[:, 2:] == 0).all(axis=1)
    is_complete = len(np.unique(table[:, 0])) == last_evaluation
    is_best_feasible = bool(is_feasible[table[:, 0] == best_evaluation].all())
    if not is_best_feasible and not is_complete:
        raise ValueError(
            f"the best point of a run in {path} (evaluation {best_evaluation}) is infeasible, and the best feasible"
            " point may not be logged. Log every evaluation, with ioh.logger.trigger.ALWAYS"
        )
    rows = table[is_feasible & np.isfinite(table[:, 1]), :2]
    has_gaps = not is_complete and not is_feasible[:-1].all()
    return _Block(merge_traces(rows, rows[:0]), last_evaluation, is_best_feasible, has_gaps)
