"""Define a run in external logs, and parse the syntax common to COCO's and IOHprofiler's logs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optbench.core.reference import Floats
from optbench.problems.coco.metadata import COCO_SUITES

_MAX_COUNT = 10**15


@dataclass(frozen=True)
class Run:
    """One trial as it is read from external logs."""

    suite: str
    algorithm: str
    directory: str
    function_id: int
    dimension: int
    instance: int
    evaluations: int
    trace: Floats
    is_finished: bool
    problem_name: str = ""
    """Used if the suite is not one of COCO's."""
    is_maximised: bool = False
    solution: list[float] | None = None
    settings: str | None = None
    """The algorithm's description in IOHprofiler's logs, which is equal for repeats. None for COCO's logs."""
    has_gaps: bool = False
    """Whether feasible improvements may be missing from `trace`."""
    has_unlogged_constraints: bool = False
    """Whether rows were dropped as infeasible, in a log that has no column of violations."""

    @property
    def problem(self) -> str:
        return f"f{self.function_id}" if self.suite in COCO_SUITES else self.problem_name


def parse_info_pairs(line: str) -> dict[str, str]:
    """Return the `key = value` pairs in a line of an .info file, without their quotes."""
    pairs = re.findall(r"""\b(\w++) *+= *+('[^']*'|"[^"]*"|[^,\s]*)""", line)
    return {key: value.strip("'\"") for key, value in pairs}


def parse_count(value: object, name: str, minimum: int = 0) -> int:
    """Return `value` as an integer of at least `minimum`, or raise a ValueError that names the field `name`."""
    if not (digits := re.fullmatch(r"(\d{1,15})(\.0)?", str(value))) or int(digits[1]) < minimum:
        raise ValueError(f"{name} must be an integer from {minimum} to {_MAX_COUNT:.0e}, not {str(value)[:40]!r}")
    return int(digits[1])


def parse_rows(block: str, columns: Sequence[int], error_prefix: str, minimum: int = 1) -> Floats:
    """Parse one run's lines of a data file.

    Args:
        block: Lines of numbers. An incomplete last line, left by a killed process, is dropped.
        columns: The indexes of the columns to return. The first counts evaluations.
        error_prefix: The start of an error's message.
        minimum: The lowest valid count of evaluations.

    Returns:
        An array with a row for each line.

    Raises:
        ValueError: If a field is missing or not a number, or a count of evaluations is out of range.
    """
    lines = [line for line in block.splitlines() if line.partition("#")[0].strip()]
    if lines and not block.endswith("\n") and len(lines[-1].split()) < len(lines[0].split()):
        lines.pop()
    try:
        table = np.loadtxt(lines, usecols=columns, ndmin=2) if lines else np.empty((0, len(columns)))
    except ValueError as error:
        raise ValueError(f"{error_prefix}: {str(error).partition(';')[0].rstrip('.')[:200]}") from None
    check_evaluations(table[:, 0], error_prefix, minimum)
    return table


def check_evaluations(evaluations: Floats, error_prefix: str, minimum: int = 1) -> None:
    """Raise a ValueError if one of `evaluations` is below `minimum`, too large or NaN."""
    if len(invalid := evaluations[~((evaluations >= minimum) & (evaluations <= _MAX_COUNT))]):
        raise ValueError(f"{error_prefix}: evaluations must be from {minimum} to {_MAX_COUNT:.0e}, not {invalid[0]:g}")
