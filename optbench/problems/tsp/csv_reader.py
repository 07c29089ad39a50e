"""Read stops from a table of coordinates or, failing that, of distances."""

import re
import reprlib
from dataclasses import replace
from typing import Any

import numpy as np

from optbench.compiled.arrays import Array
from optbench.problems.tsp.data import MAX_CITIES, TspData
from optbench.problems.tsp.distances import (
    MAX_TITLE_ROWS,
    MAX_VALUE,
    check_row_widths,
    check_stop_count,
    convert_to_matrix,
    make_names_unique,
    parse_labelled_distances,
    parse_plain_distances,
    reject_summary_row,
    skip_titles,
)
from optbench.problems.tsp.options import Column, Columns, TableOptions, find_columns
from optbench.tables import Row, Table, is_number, make_error, parse_number, read_table

_AXIS_WORDS = {
    "x": ("x", "easting"),
    "y": ("y", "northing"),
    "z": ("z",),
    "latitude": ("lat", "latitude"),
    "longitude": ("lon", "lng", "long", "longitude"),
}
_MAX_DEGREES = (90, 360)  # latitude, longitude
_UNITS = {"mm", "cm", "m", "km", "ft", "mi", "metres", "meters", "miles", "feet"}
_QUALIFIERS = _UNITS | {"coord", "coordinate", "pos", "position", "in", "deg", "degrees", "decimal", "dd", "n", "e"}
_NAME_WORDS = ("name", "stop", "city", "customer", "place", "location", "label", "address", "id")  # by precedence
_COLUMNS_HINT = (
    "Name the columns by heading or number, as in `columns: {x: A, y: B}` or `columns: {latitude: 2, longitude: 3}`, "
    "or `columns: {latitude_longitude: A}` if one holds both."
)


def read_stops(source: Any, options: TableOptions) -> TspData:
    """Read a path, a DataFrame or an array. An array of numbers holds x, y and optionally z."""
    columns = options.columns or Columns()
    labels = list(getattr(source, "columns", []))
    if labels == list(range(len(labels))) and not columns.axes and (matrix := convert_to_matrix(source)) is not None:
        return _convert_points(matrix)
    table = read_table(source, delimiter=options.delimiter, decimal=options.decimal, comments=options.comments)
    if columns.axes:
        return _parse_given_columns(table, columns, bool(labels) or options.header)
    if tsp_data := parse_labelled_distances(table, options):
        return tsp_data
    header_candidates = [] if options.header is False else table.rows[:MAX_TITLE_ROWS]
    for index, row in enumerate(header_candidates):
        if axes := _detect_axes(table, row, columns):
            body = table.split_header(index)
            if not _is_square_with_zero_diagonal(body.rows, row.width):
                return _parse_coordinates(body, axes, columns)
            if not options.header:
                reason = "the headings may name axes or, since the table is square with a zero diagonal, stops."
                raise table.make_error(row.line, f"{reason} For distances, set `header: true`. {_COLUMNS_HINT}")
    if tsp_data := parse_plain_distances(table, options, bool(labels)):
        return tsp_data
    rows = skip_titles(table.rows)
    if table.delimiter in " \t" and not options.header and _is_id_x_y(rows):
        return _parse_coordinates(replace(table, rows=rows), {"x": 1, "y": 2}, columns)
    first_row_text = f", which start with {reprlib.repr(rows[0].cells)}" if rows else ""
    square_hint = "A table of distances must be square, with `header: true` if its headings are numbers."
    hint = f"{_COLUMNS_HINT} {square_hint} If cells are split wrongly, give `delimiter`."
    raise table.make_error(
        rows[0].line if rows else None, f"it is not clear what the columns are{first_row_text}. {hint}"
    )


def _convert_points(points: Array) -> TspData:
    """Validate an array whose rows are x, y and optionally z."""
    if points.shape[1] not in (2, 3):
        hint = "Give a matrix of distances as distances=."
        raise make_error("cities", None, f"expected rows of x, y or x, y, z, got the shape {points.shape}. {hint}")
    check_stop_count("cities", len(points), MAX_CITIES)
    if len(invalid := points[~(np.abs(points) <= MAX_VALUE)]):
        raise make_error("cities", None, f"every number must be finite and at most 1e100, and one is {invalid[0]}.")
    reading = f"{len(points):,} stops as {', '.join('xyz'[: points.shape[1]])}; straight lines in their own units"
    return TspData("given", "PLANE" if points.shape[1] == 2 else "SPACE", points, None, reading=reading)


def _split_heading(heading: str) -> list[str]:
    """Return the lower-case words of a heading such as `Latitude (deg)` or `x_km`: at least one."""
    return re.findall(r"[^\W_]+", heading.lower()) or [""]


def _detect_axes(table: Table, header: Row, columns: Columns) -> dict[str, int]:
    """Return the column index of each axis, or nothing if `header` names no pair of axes."""
    words = [_split_heading(cell) for cell in header.cells]
    ignored = [index for column in columns.ignore for index in find_columns(header, column)]
    usable = [index for index in range(len(words)) if index not in ignored and "score" not in words[index]]
    unqualified = {index for index in usable if _QUALIFIERS.issuperset(words[index][1:])}
    matches = {
        axis: [index for index in usable if words[index][0] in axis_words] for axis, axis_words in _AXIS_WORDS.items()
    }
    names = ["latitude", "longitude"] if matches["latitude"] and matches["longitude"] else ["x", "y", "z"]
    if not (matches[names[0]] and matches[names[1]]):
        return {}
    axes = {}
    for axis in filter(matches.get, names):
        axes[axis], *duplicates = [index for index in matches[axis] if index in unqualified] or matches[axis]
        if duplicates:
            raise table.make_error(header.line, f"two columns are called {axis}. {_COLUMNS_HINT}")
    suffixes = {tuple(words[index][1:]) for index in axes.values()}
    unit_count = len({word for suffix in suffixes for word in suffix} & _UNITS)
    if len(suffixes) > 1 and (unit_count > 1 or not unqualified.issuperset(axes.values())):
        headings = ", ".join(repr(header.cells[index]) for index in axes.values())
        raise table.make_error(header.line, f"{headings} may not be coordinates in one unit. {_COLUMNS_HINT}")
    return axes


def _is_square_with_zero_diagonal(rows: list[Row], width: int) -> bool:
    diagonal = (parse_number(row.get_cell(index).replace(",", ".")) for index, row in enumerate(rows))
    return len(rows) == width >= 3 and all(value == 0 for value in diagonal)


def _is_id_x_y(rows: list[Row]) -> bool:
    """Return whether there are three columns, of which the first holds names or distinct integers."""
    if max((row.width for row in rows), default=0) != 3 or not is_number(rows[0].get_cell(2)):
        return False
    if _is_square_with_zero_diagonal(rows[1:], 3):  # may be distances below numeric headings
        return False
    ids = [parse_number(row.cells[0].replace(",", ".")) for row in rows if is_number(row.cells[0])]
    return len(ids) < len(rows) or (len(set(ids)) == len(ids) and all(map(float.is_integer, ids)))


def _parse_given_columns(table: Table, columns: Columns, has_header: bool | None) -> TspData:
    """Parse the coordinates in the columns that `columns` specifies. If `has_header` is None, infer it."""
    headings = [column for column in (*columns.axes.values(), columns.name) if isinstance(column, str)]
    if headings:
        for index, row in enumerate(table.rows[:MAX_TITLE_ROWS]):
            if all(find_columns(row, heading) for heading in headings):
                table = table.split_header(index)
                break
    else:
        table = replace(table, rows=skip_titles(table.rows))
        indexes = [int(column) - 1 for column in columns.axes.values()]
        if table.rows and has_header is None:
            cells = [table.rows[0].get_cell(index) for index in indexes]
            has_header = any(cells) and not any(is_number(part) for cell in cells for part in _split_pair(cell))
        if table.rows and has_header:
            table = table.split_header()
    axes = {role: _resolve_column(table, column) for role, column in columns.axes.items()}
    return _parse_coordinates(table, axes, columns)


def _resolve_column(table: Table, column: Column) -> int:
    """Return the index of `column`. Raise InputError unless exactly one column matches."""
    indexes = find_columns(table.header or Row(0, []), column)
    if len(indexes) != 1:
        row = table.header or next(iter(skip_titles(table.rows)), Row(0, []))
        if indexes or not find_columns(row, column):
            reason = f"`columns` names {column!r}, but {len(indexes) or 'no'} columns have that heading"
        else:
            reason = "no row has every heading that `columns` names"
        raise table.make_error(row.line, f"{reason}. Found {', '.join(row.cells)[:200]}.")
    return indexes[0]


def _split_pair(cell: str) -> list[str]:
    """Split "50.1, 8.6", "(50.1,8.6)" or "50,1; 8,6" into its two numbers."""
    words = cell.strip("()[] ").replace(";", " ").split()
    return [word.rstrip(",") for word in words if word != ","] if len(words) > 1 else "".join(words).split(",")


def _parse_axes(table: Table, axes: dict[str, int]) -> tuple[list[str], Array]:
    """Return the axes' names and the coordinates, with the latitude before the longitude."""
    names = [name for role in axes for name in role.split("_")]
    indexes = list(axes.values())
    if len(indexes) == 1:
        table = replace(table, rows=[Row(row.line, _split_pair(row.get_cell(indexes[0]))) for row in table.rows])
        for line, cells in table.rows:
            if len(cells) != 2:
                raise table.make_error(line, f"expected `{', '.join(names)}` in one cell, found {reprlib.repr(cells)}.")
        indexes = [names.index(name) for name in sorted(names)]
        names.sort()
    is_globe = "latitude" in names
    data = table.parse_numbers(indexes, "a coordinate", MAX_VALUE, allow_grouping=not is_globe)
    if is_globe and len(outside := np.argwhere(np.abs(data) > _MAX_DEGREES)):
        index, axis = outside[0]
        hint = "Are the columns swapped, or is a decimal mark lost?"
        raise table.make_error(
            table.rows[index].line, f"{('lat', 'lon')[axis]} cannot be {data[index, axis]:g}. {hint}"
        )
    return names, data


def _find_name_column(table: Table, axes: dict[str, int], columns: Columns) -> int | None:
    """Return the index of the names: `columns.name`, a heading in `_NAME_WORDS`, or the first unused column."""
    if columns.name:
        return _resolve_column(table, columns.name)
    row = table.header or table.rows[0]
    excluded = [*axes.values(), *(index for column in columns.ignore for index in find_columns(row, column))]
    others = [index for index in range(len(row.cells)) if index not in excluded]
    if not table.header:
        return next(iter(others), None)
    named = [index for word in _NAME_WORDS for index in others if _split_heading(row.cells[index])[0] == word]
    return next(iter(named + others), None)


def _parse_coordinates(table: Table, axes: dict[str, int], columns: Columns) -> TspData:
    """Parse the coordinates and names of the stops. `axes` maps each role to its column index."""
    check_stop_count(table.source, len(table.rows), MAX_CITIES)
    if table.header:
        check_row_widths(table, table.header)
    roles = dict(axes)
    stops = None
    if (name_column := _find_name_column(table, axes, columns)) is not None:
        roles["names"] = name_column
        stops = make_names_unique([row.get_cell(name_column) for row in table.rows])
        reject_summary_row(table, name_column)
    names, data = _parse_axes(table, axes)

    headings = {role: table.header.get_cell(index) if table.header else "" for role, index in roles.items()}
    sources = [f"{role} from column {repr(headings[role]) if headings[role] else roles[role] + 1}" for role in roles]
    reading = f"{len(data):,} stops, with {', '.join(sources)}"
    if "latitude" in names:
        return TspData("given", "GLOBE", data, data[:, ::-1], stops, f"{reading}; degrees, and great circles in km")
    units = [word for role in axes for word in _split_heading(headings[role])[1:] if word in _UNITS]
    reading += f"; straight lines in {units[0] if units else 'their own units'}"
    return TspData("given", "SPACE" if "z" in names else "PLANE", data, data[:, :2], stops, reading)
