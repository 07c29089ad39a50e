"""Read TSPLIB's .tsp and .atsp files."""

import math
import re
from pathlib import Path

import numpy as np

from optbench.compiled.arrays import Array
from optbench.problems.best_known import TSP_OPTIMA
from optbench.problems.instance_files import get_first_index, parse_fields, parse_node_indexes, split_words
from optbench.problems.instance_suite import digest_of
from optbench.problems.tsp.data import MAX_CITIES, MAX_TABLE_CITIES, TspData
from optbench.spaces.tours.cities import TSPLIB_METRICS
from optbench.tables import Line, make_error, parse_number, read_lines

_MAX_COORDINATE = 3e8  # so that every distance fits 32 bits
_SAMPLED_LINE_COUNT = 50
_MAX_WEIGHT = 2**31 - 1

# Each triangular format as (upper, with diagonal), read by rows. One triangle's columns are the other's rows.
_TRIANGLES = {
    f"{side}{'_DIAG' if has_diagonal else ''}_{order}": ((side == "UPPER") == (order == "ROW"), has_diagonal)
    for side in ("UPPER", "LOWER")
    for has_diagonal in (False, True)
    for order in ("ROW", "COL")
}
_KEYS = "NAME|TYPE|COMMENT|DIMENSION|CAPACITY|EDGE_WEIGHT_TYPE|EDGE_WEIGHT_FORMAT|EDGE_DATA_FORMAT|NODE_COORD_TYPE"
_HEADING = re.compile(rf"({_KEYS}|DISPLAY_DATA_TYPE|\w+_SECTION|EOF)\b\s*:?\s*(.*)|([A-Z_]+)\s*:(.*)", re.IGNORECASE)
_TSPLIB_MARKER = re.compile(rf"({_KEYS})\s*:|DIMENSION\s+\d|\w+_SECTION\b", re.IGNORECASE)


def is_tsplib(lines: list[Line]) -> bool:
    """Return whether one of the first `lines` starts with a TSPLIB keyword."""
    return any(_TSPLIB_MARKER.match(text.lstrip()) for _, text in lines[:_SAMPLED_LINE_COUNT])


def read_tsplib(path: Path) -> TspData:
    """Read a TSPLIB file. Raise InputError if it is malformed or uses an unsupported feature."""
    header, sections = _parse_sections(path)

    def parse_choice(key: str, valid_values: tuple[str, ...], default: str | None = None) -> str:
        """Return the first word of the header field `key`, which must be one of `valid_values`."""
        line, text = header.get(key, (None, default))
        if not text:
            raise make_error(path, line, f"{key} is missing. Add a line such as `{key}: {valid_values[1]}`.")
        if (word := text.split()[0].upper()) not in valid_values:
            raise make_error(path, line, f"{key}: {text} is not supported. Use {', '.join(valid_values)}.")
        return word

    is_symmetric = parse_choice("TYPE", ("ATSP", "TSP"), default="ATSP") == "TSP"
    metric = parse_choice("EDGE_WEIGHT_TYPE", TSPLIB_METRICS)
    for name, (line, _) in sections.items():
        if name not in ("NODE_COORD_SECTION", "EDGE_WEIGHT_SECTION", "DISPLAY_DATA_SECTION"):
            raise make_error(path, line, f"{name} is not supported. Remove it to solve the plain problem.")
    city_count = _parse_dimension(path, header, MAX_TABLE_CITIES if metric == "EXPLICIT" else MAX_CITIES)
    data_section = "EDGE_WEIGHT_SECTION" if metric == "EXPLICIT" else "NODE_COORD_SECTION"
    if data_section not in sections:
        raise make_error(path, None, f"{data_section} is missing, and EDGE_WEIGHT_TYPE: {metric} needs it.")

    if metric == "EXPLICIT":
        data = _parse_weight_matrix(
            path, *sections[data_section], city_count, parse_choice("EDGE_WEIGHT_FORMAT", ("FULL_MATRIX", *_TRIANGLES))
        )
        if is_symmetric and not np.array_equal(data, data.T):
            raise make_error(
                path, header["TYPE"][0], "the distances are not symmetric. Correct them, or write TYPE: ATSP."
            )
        display_section = sections.get("DISPLAY_DATA_SECTION")
        display = _parse_coordinates(path, *display_section, city_count, "id x y") if display_section else None
    else:
        data = _parse_coordinates(
            path, *sections[data_section], city_count, "id x y z" if metric.endswith("3D") else "id x y"
        )
        if reason := _diagnose_coordinates(metric, data):
            raise make_error(path, sections[data_section][0], reason)
        display = data[:, ::-1] if metric in ("GEO", "GEOM") else data[:, :2]
    name = re.sub(r"\.a?tsp$", "", header.get("NAME", (0, ""))[1])
    reading = f"{city_count:,} stops in TSPLIB's format, with {metric} distances"
    return TspData(name if name and name.isprintable() else path.stem, metric, data, display, reading=reading)


def _diagnose_coordinates(metric: str, coordinates: Array) -> str | None:
    """Return why `metric` would give unintended distances for `coordinates`, or None if it would not."""
    degrees_hint = "For latitude and longitude in decimal degrees, write EDGE_WEIGHT_TYPE: GEOM."
    if metric == "GEO":
        invalid_angles = coordinates[np.abs(np.modf(coordinates)[0]).round(9) >= 0.6]
        if len(invalid_angles) and digest_of(metric, coordinates) not in TSP_OPTIMA:
            return f"GEO reads degrees.minutes, and {invalid_angles[0]:g} has 60 minutes or more. {degrees_hint}"
    elif metric == "GEOM":
        if np.abs(coordinates[:, 0]).max() > 90:
            return "GEOM reads the latitude first, and one is beyond 90 degrees. Swap the columns."
    elif (coordinates % 1).any() and np.ptp(coordinates, axis=0).max() < math.sqrt(len(coordinates)):
        reason = f"{metric} rounds distances to integers, and these cities are too close for that."
        return f"{reason} Multiply the coordinates by 10000. {degrees_hint}"
    return None


def _parse_sections(path: Path) -> tuple[dict[str, Line], dict[str, tuple[int, list[Line]]]]:
    """Return the header fields and the data sections by keyword, each with its line number."""
    header: dict[str, Line] = {}
    sections: dict[str, tuple[int, list[Line]]] = {}
    body: list[Line] | None = None
    for number, line in read_lines(path):
        text = line.strip()
        if heading := text[0].isalpha() and _HEADING.fullmatch(text):
            key = (heading[1] or heading[3]).upper()
            value = heading[2] or ""
            if key == "EOF":
                break
            if key != "COMMENT" and (key in header or key in sections):
                raise make_error(path, number, f"{key} appears twice. Remove one.")
            if key.endswith("_SECTION"):
                body = [(number, value)] if value else []
                sections[key] = number, body
            else:
                header[key] = number, value
        elif body is None:
            raise make_error(path, number, f"expected a TSPLIB line such as `DIMENSION: 52`, found {text[:40]!r}.")
        else:
            body.append((number, text))
    return header, sections


def _parse_dimension(path: Path, header: dict[str, Line], max_cities: int) -> int:
    """Return the DIMENSION field, which must be from 3 to `max_cities`."""
    if "DIMENSION" not in header:
        raise make_error(
            path, None, "DIMENSION is missing. Add a line with the number of cities, such as `DIMENSION: 52`."
        )
    line, text = header["DIMENSION"]
    if not re.fullmatch(r"\d{1,9}", text) or not 3 <= int(text) <= max_cities:
        raise make_error(path, line, f"DIMENSION: {text[:40]} must be a number of cities from 3 to {max_cities:,}.")
    return int(text)


def _parse_coordinates(path: Path, section_line: int, lines: list[Line], city_count: int, columns: str) -> Array:
    """Return the coordinates of a section whose fields are `columns`, ordered by city number."""
    table = parse_fields(split_words(path, lines), columns, _MAX_COORDINATE)
    if len(table) != city_count:
        raise make_error(
            path,
            section_line,
            f"DIMENSION says {city_count} cities, but this section lists {len(table)}. Make them agree.",
        )
    ids = parse_node_indexes(path, lines, table[:, 0], city_count)
    _, first_rows = np.unique(ids, return_index=True)
    row = get_first_index(np.setdiff1d(np.arange(city_count), first_rows))
    if row is not None:
        raise make_error(path, lines[row][0], f"city {ids[row] + 1} appears twice. City numbers must be unique.")
    return table[first_rows, 1:]


def _parse_weight_line(path: Path, line: Line) -> Array:
    """Return the numbers of one line. Infinity passes, since it may be a placeholder on the diagonal."""
    words = line[1].split()
    weights = np.array([parse_number(word, allow_grouping=False) for word in words])
    if (index := get_first_index(np.flatnonzero(np.isnan(weights)))) is not None:
        raise make_error(path, line[0], f"{words[index][:40]!r} is not a number. Write numbers such as 12.")
    return weights


def _parse_weight_matrix(
    path: Path, section_line: int, lines: list[Line], city_count: int, weight_format: str
) -> Array:
    """Return the full distance matrix of an EDGE_WEIGHT_SECTION in `weight_format`."""
    is_upper, has_diagonal = _TRIANGLES.get(weight_format, (False, True))
    is_listed = (
        np.ones((city_count, city_count), bool)
        if weight_format == "FULL_MATRIX"
        else np.tri(city_count, k=has_diagonal - 1, dtype=bool)
    )
    is_listed = is_listed.T if is_upper else is_listed
    rows = [_parse_weight_line(path, line) for line in lines]  # rows wrap freely
    if (count := sum(map(len, rows))) != is_listed.sum():
        raise make_error(
            path,
            section_line,
            f"{weight_format} for {city_count} cities takes {is_listed.sum()} numbers, but there are {count}.",
        )
    weights = np.concatenate(rows)
    weights[np.eye(city_count, dtype=bool)[is_listed]] = 0  # the diagonal holds placeholders
    is_invalid = (np.abs(weights) > _MAX_WEIGHT) | (weights != np.floor(weights))
    index = get_first_index(np.flatnonzero(is_invalid))
    if index is not None:
        line = lines[np.searchsorted(np.cumsum([len(row) for row in rows]), index, "right")][0]
        raise make_error(
            path, line, f"{weights[index]:g} is not an integer up to {_MAX_WEIGHT:,}. Scale the distances."
        )
    table = np.zeros((city_count, city_count), np.int32)
    table[is_listed] = weights
    return table if weight_format == "FULL_MATRIX" else table + table.T
