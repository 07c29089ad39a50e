"""Read QUBO files: qbsolv, OR-Library, dimod's COO, and plain lines of `i j weight`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from optbench.compiled.arrays import Array
from optbench.core.settings import PositiveCount, Settings
from optbench.problems.instance_files import check_fields, parse_fields, split_words
from optbench.problems.spins.problem import MAX_SPINS
from optbench.tables import Line, Row, Table, is_number, make_error, parse_number, parse_table, read_lines

MAX_WEIGHT = 1e100

_VARTYPE = re.compile(r"vartype\s*[:=]\s*([\w.]+)", re.IGNORECASE)
_WEIGHT_HEADINGS = ("w", "q", "weight", "value", "coefficient", "bias")


class QuboOptions(Settings):
    """Keys of a `qubo` instance, and keywords of `solve_qubo`."""

    problem: PositiveCount | None = Field(None, description="the problem's number in an OR-Library file")
    symmetric: bool | None = Field(None, description="whether a line `i j weight` also sets (j, i)")
    decimal: Literal[".", ","] | None = Field(None, description="the decimal mark")


class QuboTerms(NamedTuple):
    """The value is the sum of weight x_i x_j. For spins, a pair (i, i) is the linear term weight x_i."""

    variable_count: int
    pairs: Array
    weights: Array
    maximize: bool = False
    is_spin: bool = False
    convention: str = ""
    """How a file's lines were interpreted."""

    def format_summary(self) -> str:
        """Return a statement of what was read."""
        counts = f"{self.variable_count:,} {'spins' if self.is_spin else 'bits'} and {len(self.weights):,} terms"
        return ", ".join(filter(None, [counts, self.convention, "maximised" if self.maximize else "minimised"]))


def read_qubo(path: Path, options: QuboOptions) -> QuboTerms:
    """Read a file in any of the supported formats."""
    lines = [(number, text.strip()) for number, text in read_lines(path)]
    content = [line for line in lines if not _is_comment(line[1])]
    if content and content[0][1].lower().split()[:2] == ["p", "qubo"]:
        _check_problem_number(str(path), options.problem, 1)
        terms = _parse_qbsolv(path, content, options.decimal)
    else:
        terms = parse_terms(parse_table(str(path), content, decimal=options.decimal), options)
    return terms._replace(is_spin=_declares_spins(path, lines))


def parse_terms(table: Table, options: QuboOptions) -> QuboTerms:
    """Parse rows of `i j weight`, below any title, header or counts."""
    start = 0
    columns: list[int] = []
    while not columns and start < len(table.rows) and not any(map(is_number, table.rows[start].cells)):
        columns = find_term_columns(table.rows[start].cells)
        start += 1
    rows = table.rows[start:]
    if not rows:
        raise table.make_error(None, "there are no lines of `i j weight`.")
    if columns:
        heading_count = len(table.rows[start - 1].cells)
        if wide_row := next((row for row in rows if row.width > heading_count), None):
            raise table.make_error(wide_row.line, f"there are {wide_row.width} cells, under {heading_count} headings.")
        rows = [Row(row.line, [row.get_cell(column) for column in columns]) for row in rows]
    else:
        rows = [Row(line, list(filter(None, cells))) for line, cells in rows]
    table = replace(table, rows=rows)
    if len(rows[0].cells) == 1:
        return _parse_or_library(table, options.problem)
    _check_problem_number(table.source, options.problem, 1)
    if len(rows[0].cells) != 2:
        return _build_terms(table, first_number=None, variable_count=None, symmetric=bool(options.symmetric))
    if options.symmetric is None:
        reason = "such files differ in whether a line `i j w` stands for `j i w` too, as in Biq Mac's"
        raise table.make_error(rows[0].line, f"{reason}. Set `symmetric: true` or `symmetric: false`.")
    return _parse_counted(table, options.symmetric)


def find_term_columns(headings: list[str]) -> list[int]:
    """Return the indexes of i, j and the weight, or nothing if `headings` does not identify them."""
    names = [heading.lower() for heading in headings]
    weights = [index for index, name in enumerate(names) if name in _WEIGHT_HEADINGS]
    index_columns = [index for index, name in enumerate(names) if name and name not in _WEIGHT_HEADINGS]
    if "i" in names and "j" in names:
        index_columns = [names.index("i"), names.index("j")]
    return [*index_columns, *weights] if len(weights) == 1 and len(index_columns) == 2 else []


def _is_comment(text: str) -> bool:
    return text.startswith(("#", "%")) or text.split()[0] == "c"


def _declares_spins(path: Path, lines: list[Line]) -> bool:
    """Return whether a comment says `vartype=SPIN`, as in dimod's COO files."""
    for number, text in lines:
        if text.startswith("#") and (match := _VARTYPE.search(text)):
            vartype = match[1].upper().removeprefix("VARTYPE.")
            if vartype not in ("SPIN", "BINARY"):
                raise make_error(path, number, f"vartype must be SPIN or BINARY, not {match[1][:40]!r}.")
            return vartype == "SPIN"
    return False


def _check_problem_number(source: str, problem: int | None, problem_count: int) -> None:
    """Raise InputError if `problem` exceeds `problem_count`, or is None although there are several."""
    if (problem or 1) > problem_count or (problem is None and problem_count > 1):
        raise make_error(
            source, None, f"`problem` must be from 1 to {problem_count}, as in `problem: 1`, but got {problem}."
        )


def _parse_qbsolv(path: Path, lines: list[Line], decimal: str | None) -> QuboTerms:
    """Parse qbsolv's format, which minimises and numbers from 0."""
    (line, text), *body = lines
    counts = split_words(path, [(line, " ".join(text.split()[3:]))])
    variable_count, node_count, coupler_count = parse_fields(counts, "maxNodes nNodes nCouplers", 1e18)[0]
    if len(body) != node_count + coupler_count:
        raise make_error(
            path, line, f"this line says {node_count + coupler_count:g} terms, but {len(body)} follow. Make them agree."
        )
    return _build_terms(
        split_words(path, body, decimal), first_number=0, variable_count=variable_count, symmetric=False
    )


def _parse_or_library(table: Table, problem: int | None) -> QuboTerms:
    """Parse OR-Library's format, which maximises and lists a pair once for both halves of a symmetric matrix."""
    rows = table.rows
    starts = [index for index, row in enumerate(rows) if len(row.cells) == 2]
    if parse_number(rows[0].cells[0]) != len(starts) or starts[:1] != [1]:
        reason = f"OR-Library's files begin with their number of problems, but {len(starts)} follow"
        raise table.make_error(rows[0].line, f"{reason}. For a plain list of `i j weight`, remove this line.")
    _check_problem_number(table.source, problem, len(starts))
    boundaries = [*starts, len(rows)]
    index = (problem or 1) - 1
    problem_rows = rows[boundaries[index] : boundaries[index + 1]]
    return _parse_counted(replace(table, rows=problem_rows), symmetric=True)._replace(maximize=True)


def _parse_counted(table: Table, symmetric: bool) -> QuboTerms:
    """Parse a row `variables terms`, followed by that many rows of `i j weight`."""
    header, *body = table.rows
    variable_count, term_count = replace(table, rows=[header]).parse_numbers((0, 1), "a count")[0]
    if len(body) != term_count:
        raise table.make_error(
            header.line, f"this line says {term_count:g} terms, but {len(body)} follow. Make them agree."
        )
    return _build_terms(replace(table, rows=body), None, variable_count, symmetric)


def _build_terms(table: Table, first_number: int | None, variable_count: float | None, symmetric: bool) -> QuboTerms:
    """Validate rows of `i j weight`. If `first_number` is None, variables count from 0 if a 0 occurs, else from 1."""
    check_fields(table, "i j weight")
    numbers = table.parse_numbers((0, 1), "a variable")
    weights = table.parse_numbers((2,), "a weight", MAX_WEIGHT)[:, 0]
    first_number = int((numbers != 0).all()) if first_number is None else first_number
    pairs = numbers - first_number
    count = min(pairs.max(initial=0) + 1, MAX_SPINS) if variable_count is None else variable_count
    if not 1 <= count <= MAX_SPINS or (variable_count or 0) % 1:
        raise table.make_error(None, f"the variable count must be from 1 to {MAX_SPINS:,}, but got {count:g}.")
    if len(invalid := np.argwhere((pairs < 0) | (pairs >= count) | (pairs % 1 != 0))):
        reason = f"there is no variable {numbers[tuple(invalid[0])]:g}."
        hint = f"Number them from {first_number} to {first_number + int(count) - 1:,}."
        raise table.make_error(table.rows[invalid[0, 0]].line, f"{reason} {hint}")

    pairs = pairs.astype(np.int64)
    keys = (np.sort(pairs, axis=1) if symmetric else pairs) @ (MAX_SPINS, 1)
    if len(repeated := np.setdiff1d(np.arange(len(keys)), np.unique(keys, return_index=True)[1])):
        line, cells = table.rows[repeated[0]]
        raise table.make_error(line, f"the pair {cells[0]} {cells[1]} appears twice. List it once.")
    weights = np.where(symmetric & (pairs[:, 0] != pairs[:, 1]), 2 * weights, weights)
    convention = f"numbered from {first_number}{', each line for both (i, j) and (j, i)' if symmetric else ''}"
    return QuboTerms(int(count), pairs, weights, convention=convention)
