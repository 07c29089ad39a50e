"""Read a square table of distances, with optional row and column names."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from optbench.compiled.arrays import Array
from optbench.problems.tsp.data import MAX_TABLE_CITIES, TspData
from optbench.problems.tsp.options import Columns, TableOptions, find_columns, normalize_name
from optbench.tables import Row, Table, is_number, make_error, parse_number, read_table

MAX_TITLE_ROWS = 20
MAX_VALUE = 1e100

_MAX_LABEL_COLUMNS = 5
_SUMMARY_NAMES = ("total", "totals", "grand total", "sum", "average", "mean")
_HEADER_HINT = "Set `header: true` if the first row contains names, or `header: false` if it contains distances."


def read_distances(source: Any, options: TableOptions) -> TspData:
    """Read a path, a DataFrame or an array that must be a distance table."""
    labels = list(getattr(source, "columns", []))
    is_aligned = not labels or labels == list(getattr(source, "index", []))
    if is_aligned and not options.columns and not options.header and (matrix := convert_to_matrix(source)) is not None:
        if matrix.shape[0] != matrix.shape[1]:
            raise make_error("distances", None, f"expected a square matrix, got the shape {matrix.shape}.")
        names = None if labels == list(range(len(labels))) else make_names_unique(list(map(str, labels)))
        return _build_tsp_data("distances", matrix, names, options)
    table = read_table(source, delimiter=options.delimiter, decimal=options.decimal, comments=options.comments)
    if tsp_data := parse_labelled_distances(table, options) or parse_plain_distances(table, options, bool(labels)):
        return tsp_data
    raise table.make_error(None, "distances must be a square table, with or without names along its top and side.")


def convert_to_matrix(source: Any) -> Array | None:
    """Return `source` as a new two-dimensional array, or None unless it contains only numbers. This bypasses text."""
    try:
        matrix = np.array(source)
        return matrix.astype(float, order="C") if matrix.ndim == 2 and matrix.dtype.kind in "biufOU" else None
    except TypeError, ValueError, OverflowError:
        return None


def parse_labelled_distances(table: Table, options: TableOptions) -> TspData | None:
    """Return the distances if a header names every row below it, and otherwise None."""
    if options.header is False or len(table.rows) > MAX_TABLE_CITIES + 2 * MAX_TITLE_ROWS:
        return None
    reject_summary_row(table, 0)
    name_column = options.columns.name if options.columns else None
    for index in range(min(MAX_TITLE_ROWS, len(table.rows) - 3)):
        header = table.rows[index]
        rows = table.rows[index + 1 :]
        lacks_top_left_cell = sorted(filter(None, header.cells)) == sorted(row.cells[0] for row in rows)
        if lacks_top_left_cell and header.cells[0] and max(row.width for row in rows) > header.width:
            header = Row(header.line, ["", *header.cells])
        headings = list(map(normalize_name, header.cells))
        for column in find_columns(header, name_column) if name_column else range(_MAX_LABEL_COLUMNS):
            column_names = set(headings[:column] + headings[column + 1 :]) - {""}
            if all(normalize_name(row.get_cell(column)) in column_names for row in rows):
                labelled = replace(table, header=header, rows=rows)
                if options.header or _has_evident_labels(labelled, header, column):
                    return _align_labels(labelled, header, column, options)
                return None
        if sum(map(is_number, header.cells)) > max(2, header.width - 2) and header.width >= len(rows):
            return None  # a row of distances, not a title
    return None


def parse_plain_distances(table: Table, options: TableOptions, is_frame: bool) -> TspData | None:
    """Return the distances if the table is square, with names along at most one edge, and otherwise None."""
    rows = skip_titles(table.rows)
    width = max((row.width for row in rows), default=0)
    if min(len(rows), width) < 3:
        return None
    is_textual = not is_number(rows[0].get_cell(width - 1)) and rows[0].width == width
    has_header = (is_frame or is_textual) if options.header is None else options.header
    names = None
    first_column = 0
    if has_header and len(rows) == width + 1:
        names = [rows[0].get_cell(column) for column in range(width)]
        rows = rows[1:]
    elif has_header and len(rows) == width:
        headings = set(map(normalize_name, rows[0].cells))
        unmatched_rows = [row for row in rows[1:] if normalize_name(row.cells[0]) not in headings]
        if 0 < len(unmatched_rows) < width - 1:
            reason = f"no column is called {unmatched_rows[0].cells[0]!r}."
            raise table.make_error(
                unmatched_rows[0].line, f"{reason} Give each stop the same name in its row and column."
            )
        return None
    elif not has_header and len(rows) == width - 1 and all(_is_name(row.cells[0]) for row in rows):
        names = [row.cells[0] for row in rows]
        first_column = 1
    elif has_header or len(rows) != width:
        return None
    diagonal = [row.get_cell(first_column + index) for index, row in enumerate(rows)]
    if not _is_placeholder_diagonal(diagonal) and (options.header is None or first_column):
        if width == 3:
            return None  # more likely three stops with coordinates
        reason = "the table is square, but its diagonal varies, so its columns may not be its rows' stops in order."
        raise table.make_error(rows[0].line, f"{reason} For coordinates, give `columns`. {_HEADER_HINT}")
    columns = list(range(first_column, first_column + len(rows)))
    return _parse_distances(replace(table, rows=rows), columns, names and make_names_unique(names), options)


def skip_titles(rows: list[Row]) -> list[Row]:
    """Return `rows` without the leading narrow ones that contain text or only a count."""
    width = max((row.width for row in rows), default=0)
    for index, row in enumerate(rows):
        is_count = row.width == 1 and parse_number(row.cells[0]) > 0
        is_data = not is_count and all(is_number(cell) for cell in row.cells if cell)
        if row.width == width or is_data:
            return rows[index:]
    return []


def make_names_unique(names: list[str]) -> list[str]:
    """Append the row number to each name that is empty or repeated."""
    names = [" ".join(name.split()) for name in names]
    counts = Counter(names)
    return [name if name and counts[name] == 1 else f"{name} #{number}".strip() for number, name in enumerate(names, 1)]


def check_stop_count(source: str, count: int, maximum: int) -> None:
    """Raise InputError unless `count` is from 3 to `maximum`."""
    if not 3 <= count <= maximum:
        raise make_error(source, None, f"a tour needs from 3 to {maximum:,} stops, and there are {count:,}.")


def reject_summary_row(table: Table, name_column: int) -> None:
    """Raise InputError if the last row has a name such as "Total"."""
    if table.rows and (name := table.rows[-1].get_cell(name_column)).lower().rstrip(":") in _SUMMARY_NAMES:
        raise table.make_error(table.rows[-1].line, f"{name!r} looks like a summary. Remove or rename it.")


def check_signs(source: str, matrix: Array, options: TableOptions) -> None:
    """Raise InputError for a negative distance, which usually marks a missing edge."""
    if not options.negative_distances and matrix.min() < 0:
        row, column = np.unravel_index(matrix.argmin(), matrix.shape)
        reason = f"the distance from stop {row + 1} to stop {column + 1} is negative: {matrix[row, column]:g}."
        hint = "If it marks a missing edge, write a distance longer than any tour."
        raise make_error(source, None, f"{reason} {hint} If it is a real cost, set `negative_distances: true`.")


def _is_name(cell: str) -> bool:
    return bool(cell) and not is_number(cell)


def _is_placeholder_diagonal(cells: list[str]) -> bool:
    """Return whether `cells` are all zero or non-numeric, or more than three copies of one value."""
    is_blank = all(parse_number(cell) == 0 or set(cell).isdisjoint("123456789") for cell in cells)
    return is_blank or (len(cells) > 3 and len(set(cells)) == 1)


def _has_evident_labels(table: Table, header: Row, column: int) -> bool:
    """Return whether `column` contains names rather than distances. Raise InputError if that is ambiguous.

    Equality with `header` is not sufficient: a symmetric matrix's first row also equals its first column.
    """
    labels = [row.get_cell(column) for row in table.rows]
    if sum(map(_is_name, labels)) > len(labels) / 2 and len(set(labels)) > 1:
        return True
    top_left_cell = header.get_cell(column)
    diagonal = [row.get_cell(index) for index, row in enumerate(table.rows, column + 1)]
    if column:
        return not any(map(is_number, header.cells[: column + 1]))
    if not is_number(top_left_cell) and set(diagonal) != {top_left_cell}:
        return True
    is_numbering = labels == [str(number) for number in range(1, len(labels) + 1)]
    could_be_names = len(set(labels)) == len(labels)
    if could_be_names and (is_numbering or not is_number(top_left_cell)):
        raise table.make_error(header.line, f"the first row and column may be names or distances. {_HEADER_HINT}")
    return False


def _align_labels(table: Table, header: Row, label_column: int, options: TableOptions) -> TspData:
    """Match rows to columns by name. The stops come in the columns' order."""
    rows = {normalize_name(row.get_cell(label_column)): row for row in table.rows}
    ignored = [
        index
        for ignored_column in (options.columns or Columns()).ignore
        for index in find_columns(header, ignored_column)
    ]
    candidates = [index for index, cell in enumerate(header.cells) if cell and index not in (label_column, *ignored)]
    columns = [index for index in candidates if normalize_name(header.cells[index]) in rows]
    names = [" ".join(header.cells[index].split()) for index in columns]
    if len(rows) < len(table.rows) or len(set(map(normalize_name, names))) < len(names):
        raise table.make_error(header.line, "two stops have the same name. Names must be unique.")
    check_row_widths(table, header)
    reject_summary_row(table, label_column)
    is_triangular = min(sum(bool(row.get_cell(index)) for index in columns) for row in table.rows) <= 1
    for index in sorted(set(candidates) - set(columns)):
        cells = [row.get_cell(index) for row in table.rows]
        if index > label_column and (any(map(is_number, cells)) or (is_triangular and not any(cells))):
            hint = f"Add its row or, if it is not a stop, set `columns: {{ignore: [{header.cells[index]!r}]}}`."
            raise table.make_error(header.line, f"the column {header.cells[index]!r} has no row. {hint}")
    ordered = replace(table, rows=[rows[normalize_name(name)] for name in names])
    return _parse_distances(ordered, columns, names, options)


def check_row_widths(table: Table, header: Row) -> None:
    """Raise InputError for a row with more cells than `header`."""
    for row in table.rows:
        if row.width > len(header.cells):
            hint = "Put quotes around names and numbers that contain the delimiter."
            raise table.make_error(row.line, f"there are {row.width} cells, under {len(header.cells)} headings. {hint}")


def _parse_distances(table: Table, columns: list[int], names: list[str] | None, options: TableOptions) -> TspData:
    """Parse the distances in `columns`, ignoring the diagonal."""
    check_stop_count(table.source, len(table.rows), MAX_TABLE_CITIES)
    rows = [
        Row(line, [*cells[:column], "", *cells[column + 1 :]])  # the diagonal may contain any placeholder
        for (line, cells), column in zip(table.rows, columns, strict=True)
    ]
    matrix = replace(table, rows=rows).parse_numbers(columns, "a distance", MAX_VALUE, allow_empty=True)
    return _build_tsp_data(table.source, matrix, names, options, [row.line for row in rows])


def _build_tsp_data(
    source: str, matrix: Array, names: list[str] | None, options: TableOptions, lines: list[int] | None = None
) -> TspData:
    """Validate `matrix`, in which NaN is an empty cell, and mirror it if only one triangle is given."""
    check_stop_count(source, len(matrix), MAX_TABLE_CITIES)
    np.fill_diagonal(matrix, 0)
    lower = np.tri(len(matrix), k=-1, dtype=bool)
    for triangle in (lower, lower.T):
        is_zero = not matrix[triangle].any() and matrix.any()
        if is_zero and options.symmetric is None:
            hint = "Set `symmetric: true` if the other contains both directions, or `symmetric: false` if not."
            raise make_error(source, None, f"one triangle of the distances contains only zeros. {hint}")
        if (is_zero and options.symmetric) or np.isnan(matrix[triangle]).all():
            matrix = np.where(triangle, matrix.T, matrix)
            break
    if len(invalid := np.argwhere(~(np.abs(matrix) <= MAX_VALUE))):
        row, column = invalid[0]
        reason = "a cell is empty" if np.isnan(matrix[row, column]) else f"found {matrix[row, column]:g}"
        message = f"{reason}, where the distance from stop {row + 1} to stop {column + 1} should be."
        hint = "Distances must be finite and at most 1e100. For a missing edge, write one longer than any tour."
        raise make_error(source, lines[row] if lines else None, f"{message} {hint}")
    check_signs(source, matrix, options)
    is_symmetric = np.array_equal(matrix, matrix.T)
    if options.symmetric and not is_symmetric:
        raise make_error(source, None, "`symmetric` is true, but the table's two triangles differ.")
    kind = f"{'a symmetric' if is_symmetric else 'an asymmetric'} distance table {'with' if names else 'without'} names"
    return TspData("given", "TABLE", matrix, None, names, f"{len(matrix):,} stops from {kind}, in its own units")
