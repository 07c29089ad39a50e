"""The text of a journal: a CSV table as optbench writes it, or as a person or a spreadsheet has saved it."""

import contextlib
import csv
import io
import itertools
import math
import re
import reprlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from optbench import tables
from optbench.errors import InputError
from optbench.formatting import format_list
from optbench.objective.functions import EvaluationResult
from optbench.objective.variables import Choice, JournalColumn, JournalField, Row
from optbench.tables import Line, Table

_DELIMITERS = (",", ";", "\t", "|")  # not a space, which cannot delimit an empty cell
_MAX_HEADER_INDEX = 20
_BOOLEANS = {"true": 1.0, "false": 0.0}

type Evaluations = tuple[list[Row], list[EvaluationResult]]


@dataclass(frozen=True)
class Schema:
    """The content of a problem's journal."""

    variables: Sequence[JournalColumn]
    objectives: int
    is_constrained: bool

    @property
    def value_names(self) -> list[str]:
        return ["value"] if self.objectives == 1 else [f"value{m}" for m in range(1, self.objectives + 1)]

    @property
    def header(self) -> list[str]:
        """The column names of a journal that optbench creates."""
        constraint_names = ["violation", "constraints"] if self.is_constrained else []
        return [*(variable.name for variable in self.variables), *self.value_names, *constraint_names, "seconds"]


@dataclass(frozen=True)
class Layout:
    """The dialect and column order of one file.

    Attributes:
        source: The path that error messages start with.
        schema: The content.
        header: The file's column names.
        indexes: The file's column for each name of `schema.header`, or None if it has none.
        constraint_indexes: The columns constraint1, constraint2, ...
    """

    source: str
    schema: Schema
    header: list[str]
    indexes: list[int | None]
    constraint_indexes: Sequence[int] = ()
    delimiter: str = ","
    decimal: str = "."
    newline: str = "\n"

    @classmethod
    def create_default(cls, source: str, schema: Schema) -> Self:
        """Return the layout of a journal that optbench creates."""
        return cls(source, schema, schema.header, list(range(len(schema.header))))

    @property
    def _variable_indexes(self) -> list[int | None]:
        return self.indexes[: len(self.schema.variables)]

    @property
    def _value_indexes(self) -> list[int]:
        start = len(self.schema.variables)
        return [index for index in self.indexes[start : start + self.schema.objectives] if index is not None]

    @property
    def _has_padded_choice(self) -> bool:
        fields = (field for column in self.schema.variables if column.choice for field in column.choice.fields)
        return any(str(field) != str(field).strip() for field in fields)

    def parse_regular_lines(self, lines: list[Line]) -> Evaluations | None:
        """Return the evaluations in the complete `lines`, or None if they need `split_cells` and `parse_rows`."""
        if (self.delimiter, self.decimal) != (",", ".") or self._has_padded_choice:
            return None
        variables = zip(self.schema.variables, self._variable_indexes, strict=True)
        indexes = {index for column, index in variables if not column.choice} | {*self._value_indexes, self.indexes[-1]}
        columns = tables.parse_regular_columns(lines, [index in indexes for index in range(len(self.header))])
        if columns is None:
            return None
        return self._parse_columns(_ColumnParser(self, columns, [number for number, _ in lines], False))

    def split_cells(self, lines: list[Line]) -> Table:
        """Return the table of `lines`, which are below the header."""
        table = tables.parse_table(
            self.source, lines, self.delimiter, comments=False, strip=not self._has_padded_choice
        )
        return replace(table, has_decimal_option=False)

    def detect_decimal(self, table: Table) -> Self:
        """Return the layout with the decimal mark of `table`, or raise InputError if that is ambiguous."""
        indexes = [
            index
            for column, index in zip(self.schema.variables, self.indexes, strict=False)
            if not column.choice or not any(isinstance(field, str) for field in column.choice.fields)
        ]
        indexes += [*self._value_indexes, *self.constraint_indexes, self.indexes[-1]]
        numeric_indexes = [index for index in indexes if index is not None]
        return replace(self, decimal=table.detect_decimal(numeric_indexes, default=self.decimal))

    def parse_rows(self, table: Table, allow_grouping: bool = True) -> Evaluations:
        """Return the evaluations in `table`. A row without a value is a planned experiment, and is omitted.

        Raises:
            InputError: If a cell is unreadable, or a row has more cells than the header.
        """
        rows = self._select_evaluated_rows(table)
        cells = list(itertools.chain.from_iterable(row.cells for row in rows))
        columns = [cells[index :: len(self.header)] for index in range(len(self.header))]
        return self._parse_columns(_ColumnParser(self, columns, [row.line for row in rows], allow_grouping))

    def _parse_columns(self, parser: _ColumnParser) -> Evaluations:
        columns = map(parser.parse_variable, self.schema.variables, self._variable_indexes, strict=True)
        rows = list(zip(*columns, strict=True))
        values = map(list, zip(*map(parser.parse_values, self._value_indexes), strict=True))
        constraint_values: list[list[float] | None]
        if self.schema.is_constrained:
            constraint_values = parser.parse_constraints(self.indexes[-2], self.constraint_indexes)
        else:
            constraint_values = [[] for _ in rows]
        seconds = parser.parse_seconds(self.indexes[-1])
        return rows, list(map(EvaluationResult, values, constraint_values, seconds, strict=True))

    def _select_evaluated_rows(self, table: Table) -> list[tables.Row]:
        """Return the rows that have a value, each with as many cells as the header."""
        width = len(self.header)
        value_indexes = self._value_indexes
        rows = []
        for row in table.rows:
            cells = row.cells
            if len(cells) != width:
                if row.width > width:
                    message = f"it has {row.width} fields, and the header has {width}. Correct or remove that line."
                    raise table.make_error(row.line, message)
                if len(cells) == 1 and any(sum(map(tables.is_number, cells[0].split(d))) > 1 for d in _DELIMITERS):
                    raise table.make_error(row.line, f"separate its fields with {self.delimiter!r}, as in the header.")
                cells = (cells + [""] * width)[:width]
                row = tables.Row(row.line, cells)
            for index in value_indexes:
                if cells[index].strip():
                    rows.append(row)
                    break
        return rows

    def is_truncated(self, row: tables.Row, text: str) -> bool:
        """Return whether an interrupted write left `row`, a last line of `text` without a line terminator.

        A person may omit trailing cells too, so a short row counts unless it is unreadable or starts as optbench's do.
        """
        if len(row.cells) >= len(self.header):
            return False
        if text.count('"') % 2 or text.endswith("\ufffd"):
            return True
        try:
            rows, _ = self.parse_rows(Table(self.source, [row], self.delimiter))
        except InputError:
            return True
        if self.header != self.schema.header or self.delimiter != ",":
            return False
        if not rows:
            return len(row.cells) < len(self.schema.variables)
        return all(str(field) == cell for field, cell in zip(rows[0], row.cells, strict=False))

    def format_header(self) -> bytes:
        """Return the header line."""
        return self._format_line(self.header)

    def format_row(self, row: Row, result: EvaluationResult) -> bytes:
        """Return the line of an evaluation, or raise InputError if the file has no columns for its constraints."""
        fields = [*row, *result.values]
        constraint_values = result.constraint_values
        if self.schema.is_constrained and constraint_values is None:
            fields += ["", ""]
        elif self.schema.is_constrained and constraint_values is not None:
            fields += [float(np.maximum(constraint_values, 0).sum()), f"[{' '.join(map(repr, constraint_values))}]"]
        fields.append(f"{result.seconds:.6f}".replace(".", self.decimal))
        cells: list[JournalField] = [""] * len(self.header)
        for index, field in zip(self.indexes, fields, strict=True):
            if index is not None:
                cells[index] = field
        if self.constraint_indexes and constraint_values is not None:
            if len(constraint_values) == len(self.constraint_indexes):
                for index, value in zip(self.constraint_indexes, constraint_values, strict=True):
                    cells[index] = value
            elif self.indexes[-2] is None:
                raise InputError(
                    f"{self.source} must have a column for each constraint value, but its last is"
                    f" constraint{len(self.constraint_indexes)} and the evaluation has {len(constraint_values)}."
                )
        if (self.delimiter, self.decimal) != (",", "."):
            cells = [cell if isinstance(cell, str) else tables.format_number(cell, self.decimal) for cell in cells]
        return self._format_line(cells)

    def _format_line(self, cells: Sequence[JournalField]) -> bytes:
        csv.writer(line := io.StringIO(), delimiter=self.delimiter, lineterminator=self.newline).writerow(cells)
        return line.getvalue().encode()


class _ColumnParser:
    """Converts the `columns` of a file, whose cells are text or already floats, and come from `line_numbers`."""

    def __init__(self, layout: Layout, columns: list[list[Any]], line_numbers: list[int], allow_grouping: bool) -> None:
        self._layout = layout
        self._decimal = layout.decimal
        self._columns = columns
        self._line_numbers = line_numbers
        self._row_count = len(line_numbers)
        self._allow_grouping = allow_grouping

    def parse_variable(self, column: JournalColumn, index: int | None) -> Sequence[JournalField]:
        if index is None:
            assert column.fixed_field is not None
            return [column.fixed_field] * self._row_count
        if choice := column.choice:
            return self._convert_cells(index, lambda text: self._parse_choice(choice, text))

        def parse_cell(text: str) -> float:
            if not text and column.fixed_field is not None:
                return float(column.fixed_field)
            return _BOOLEANS[text.lower()] if text.lower() in _BOOLEANS else self._parse_number(text)

        numbers = self._parse_numbers(index, parse_cell)
        if column.is_integer:
            return [int(number) if number.is_integer() else number for number in numbers]
        return numbers

    def parse_values(self, index: int) -> list[float]:
        hint = "Write nan for a failed evaluation, or leave every value empty for a planned one."
        return self._parse_numbers(index, self._parse_number, hint)

    def parse_seconds(self, index: int | None) -> list[float]:
        if index is None:
            return [0.0] * self._row_count
        seconds = self._parse_numbers(index, lambda text: self._parse_number(text or "0"))
        return [duration if 0 <= duration < math.inf else 0.0 for duration in seconds]

    def parse_constraints(self, list_index: int | None, indexes: Sequence[int]) -> list[list[float] | None]:
        """Return each row's list at `list_index`, or else its numbers at `indexes`, or else None."""
        lists: list[list[float] | None] = [None] * self._row_count
        for row in range(self._row_count):
            if list_index is not None:
                lists[row] = self._convert_cell(row, list_index, self._parse_list)
            if lists[row] is None and any(self._columns[index][row] for index in indexes):
                lists[row] = [self._convert_cell(row, index, self._parse_number) for index in indexes]
        return lists

    def _parse_numbers(self, index: int, parse_cell: Callable[[str], float], hint: str = "") -> list[float]:
        cells = self._columns[index]
        if not cells or isinstance(cells[0], float):
            return cells
        if self._decimal == ".":
            with contextlib.suppress(ValueError):
                return list(map(float, cells))
        return [self._convert_cell(row, index, parse_cell, hint) for row in range(self._row_count)]

    def _convert_cells(self, index: int, parse_cell: Callable[[str], JournalField]) -> list[JournalField]:
        """Convert a column that has few distinct cells."""
        fields: dict[str, JournalField] = {}
        for row, text in enumerate(self._columns[index]):
            if text not in fields:
                fields[text] = self._convert_cell(row, index, parse_cell)
        return [fields[text] for text in self._columns[index]]

    def _convert_cell[T](self, row: int, index: int, parse_cell: Callable[[str], T], hint: str = "") -> T:
        try:
            return parse_cell(self._columns[index][row])
        except ValueError as error:
            message = f"in column {self._layout.header[index]}, {error}. {hint or 'Correct or remove that line.'}"
            raise tables.make_error(self._layout.source, self._line_numbers[row], message) from None

    def _parse_number(self, text: str, decimal: str | None = None) -> float:
        number = tables.parse_number(text, decimal or self._decimal, self._allow_grouping)
        if math.isnan(number) and text.strip().lower().lstrip("+-") != "nan":
            raise ValueError(f"{reprlib.repr(text)} is not a number" if text else "the cell is empty")
        return number

    def _parse_choice(self, choice: Choice, text: str) -> JournalField:
        numbers = (tables.parse_number(text, decimal, False) for decimal in ".,")
        number = tables.parse_number(text, self._decimal, self._allow_grouping)
        field = choice.match_field(text, next(filter(math.isfinite, (number, *numbers)), math.nan))
        if field == "" and field not in choice.fields:
            if choice.is_fixed:
                return choice.fields[0]
            raise ValueError("the cell is empty")
        return field

    def _parse_list(self, text: str) -> list[float] | None:
        """Parse a cell such as [0.5 -1.0]. A spreadsheet keeps it as text, so it may have points in any dialect."""
        if not text:
            return None
        words = re.sub(r",\s|;", " ", text.strip("[]")).split()
        if text.startswith("[") != text.endswith("]") or (self._decimal == "." and "," in "".join(words)):
            raise ValueError(f"{reprlib.repr(text)} is not a list such as [0.5 -1]")
        return [self._parse_number(word, "," if "," in word else ".") for word in words]


def find_layout(source: str, schema: Schema, lines: list[Line], newline: str) -> tuple[Layout, list[Line]]:
    """Return the layout that the header among `lines` gives, and the lines below it.

    The header is the line with the most column names, so a title or a `sep=` line above it is skipped.

    Raises:
        InputError: If a required column is missing or ambiguous.
    """
    names = schema.header
    keys = set(map(_normalize_name, names))
    best_count = -1
    for line_index, delimiter in itertools.product(range(min(len(lines), _MAX_HEADER_INDEX)), _DELIMITERS):
        if best_count == len(keys):
            break
        if best_count >= 0 and delimiter not in lines[line_index][1]:
            continue
        rows = tables.parse_table(source, lines[line_index : line_index + 1], delimiter, comments=False).rows
        cells = rows[0].cells if rows else []
        if (count := len(keys.intersection(map(_normalize_name, cells)))) > best_count:
            best_count = count
            best = line_index, delimiter, cells
    line_index, delimiter, header = best
    line_number = lines[line_index][0]

    numbered_names = []
    if schema.is_constrained:
        unknown_keys = set(map(_normalize_name, header)) - keys
        count = sum(bool(re.fullmatch(r"constraint\d+", key)) for key in unknown_keys)
        numbered_names = [f"constraint{number}" for number in range(1, count + 1)]
    try:
        indexes = _match_columns([*names, *numbered_names], header)
        _check_columns(schema, numbered_names, header, indexes)
    except ValueError as error:
        raise tables.make_error(source, line_number, str(error)) from None
    constraint_indexes = [index for index in indexes[len(names) :] if index is not None]
    decimal = "," if delimiter == ";" else "."
    layout = Layout(source, schema, header, indexes[: len(names)], constraint_indexes, delimiter, decimal, newline)
    return layout, lines[line_index + 1 :]


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_#-]", "", name).casefold()


def _match_columns(names: list[str], header: list[str]) -> list[int | None]:
    """Return the index in `header` of each of `names`. An exact match precedes one that differs in case or spacing."""
    indexes: list[int | None] = [None] * len(names)
    for get_key in (str.strip, _normalize_name):
        columns_by_key = defaultdict(list)
        for column in sorted(set(range(len(header))).difference(indexes)):
            columns_by_key[get_key(header[column])].append(column)
        positions_by_key = defaultdict(list)
        for position, name in enumerate(names):
            if indexes[position] is None:
                positions_by_key[get_key(name)].append(position)
        for key, positions in positions_by_key.items():
            columns = columns_by_key[key]  # a variable may be named `seconds` too, and then comes first
            candidates = list(dict.fromkeys(names[position] for position in positions))
            if len(columns) > len(positions):
                numbers = format_list([str(column + 1) for column in columns])
                raise ValueError(f"columns {numbers} are each named {candidates[0]}. Rename all but one.")
            if columns and len(candidates) > 1:
                raise ValueError(f"column {header[columns[0]]} may be {format_list(candidates, 8, 'or')}. Rename it.")
            for position, column in zip(positions, columns, strict=False):
                indexes[position] = column
    return indexes


def _check_columns(schema: Schema, numbered_names: list[str], header: list[str], indexes: list[int | None]) -> None:
    """Raise ValueError if a required column is missing, or if `header` is that of a problem with more variables."""
    is_required = [variable.fixed_field is None for variable in schema.variables] + [True] * schema.objectives
    is_required += [False, not numbered_names] if schema.is_constrained else []
    is_required += [False] + [True] * len(numbered_names)
    names = [*schema.header, *numbered_names]
    missing = [name for name, index, flag in zip(names, indexes, is_required, strict=True) if flag and index is None]
    prefix = "this is not a journal of this problem"
    if missing:
        hint = " Columns constraint1, constraint2, ... may replace constraints." if "constraints" in missing else ""
        raise ValueError(f"{prefix}: it has no column {format_list(missing, 8, 'or')}.{hint}")
    for column in sorted(set(range(len(header))).difference(indexes)):
        match = re.fullmatch(r"(x|value)\d+", _normalize_name(header[column]))
        if match and f"{match[1]}1" in names:
            role = "variable" if match[1] == "x" else "objective"
            raise ValueError(f"{prefix}, which has no {role} {header[column]}. Rename that column to ignore it.")
