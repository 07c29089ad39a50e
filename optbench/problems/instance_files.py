"""Whitespace-separated records with fixed fields, as in TSPLIB, Gset and qbsolv files."""

import reprlib
from pathlib import Path

import numpy as np

from optbench.compiled.arrays import Array
from optbench.tables import Line, Row, Table, make_error


def split_words(path: Path, lines: list[Line], decimal: str | None = ".") -> Table:
    """Return the table whose cells are the words of `lines`."""
    return Table(str(path), [Row(number, text.split()) for number, text in lines], " ", decimal)


def check_fields(table: Table, fields: str) -> None:
    """Raise InputError unless each row has one cell for each of `fields`, such as "id x y"."""
    field_count = len(fields.split())
    for line, cells in table.rows:
        if len(cells) != field_count:
            raise table.make_error(line, f"expected `{fields}`, found {reprlib.repr(' '.join(cells))}.")


def parse_fields(table: Table, fields: str, limit: float) -> Array:
    """Return the numbers of a table whose columns are `fields`, each at most `limit` in absolute value."""
    check_fields(table, fields)
    return table.parse_numbers(range(len(fields.split())), f"`{fields}`", limit, allow_grouping=False)


def parse_node_indexes(path: Path, lines: list[Line], column: Array, node_count: int) -> Array:
    """Convert node numbers from 1 to `node_count` to indexes."""
    is_invalid = (column < 1) | (column > node_count) | (column % 1 != 0)
    row = get_first_index(np.flatnonzero(is_invalid))
    if row is not None:
        raise make_error(path, lines[row][0], f"there is no node {column[row]:g}. Number them from 1 to {node_count}.")
    return column.astype(np.int64) - 1


def get_first_index(indexes: Array) -> int | None:
    """Return the first of `indexes`, or None if it is empty."""
    return int(indexes[0]) if len(indexes) else None
