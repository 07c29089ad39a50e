"""Read tables from CSV files as spreadsheets save them, and from DataFrames and arrays by the same rules."""

import csv
import io
import math
import os
import re
import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from optbench.errors import InputError

MAX_BYTES = 200_000_000
DELIMITERS = ("\t", ";", ",", "|", " ")
"""In order of precedence: commas may be decimal marks, and names may contain spaces."""

type Line = tuple[int, str]

_SAMPLED_LINE_COUNT = 50
_ASCII_SIGNS = str.maketrans("\u2212\uff0d\uff0e", "--.")  # the minus sign, and full-width forms
_QUOTED = re.compile(r'"[^"]*"')
_AMBIGUOUS_NUMBER = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED_NUMBER = {
    decimal: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}'\u2019\s])\d{{3}}(?:\1\d{{3}})*(?:[{decimal}]\d*)?")
    for decimal, other in (".,", ",.")
}


class Row(NamedTuple):
    """A row's line number, counted from 1, and its cells without surrounding whitespace."""

    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells up to the last that is not empty."""
        width = len(self.cells)
        while width and not self.cells[width - 1]:
            width -= 1
        return width

    def get_cell(self, column: int) -> str:
        """Return the cell at index `column`, or "" if the row is shorter."""
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    """The non-empty rows of a table, as text."""

    source: str
    """The path or argument name that error messages start with."""
    rows: list[Row]
    delimiter: str = ","
    decimal: str | None = None
    """The decimal mark, if it is declared. Otherwise `detect_decimal` infers it from the numeric columns."""
    header: Row | None = None
    has_decimal_option: bool = True
    """Whether the user can declare the decimal mark, which error messages then suggest."""

    def split_header(self, index: int = 0) -> Self:
        """Return the table whose header is the row at `index`, and whose rows are those below it."""
        return replace(self, header=self.rows[index], rows=self.rows[index + 1 :])

    def make_error(self, line: int | None, message: str) -> InputError:
        """Return an error that names the source and `line`."""
        return make_error(self.source, line, message)

    def detect_decimal(self, columns: Sequence[int], allow_grouping: bool = True, default: str = ".") -> str:
        """Return the decimal mark of `columns`, or `default` if they have none.

        Raises:
            InputError: If the columns mix both marks, or if every mark could also separate thousands.
        """
        if self.decimal:
            return self.decimal
        texts = self._collect_cells(columns)
        texts_by_separator = {separator: [text for text in texts if separator in text] for separator in ".,"}
        if not any(texts_by_separator.values()):
            return default
        for decimal, other in (".,", ",."):
            if any(_is_unambiguously_grouped(text, decimal) for text in texts_by_separator[other]):
                return decimal
        if all(texts_by_separator.values()):
            texts_by_separator = {
                separator: list(filter(is_number, texts_by_separator[separator])) for separator in texts_by_separator
            }
        separator = "," if texts_by_separator[","] else "."
        is_conventional = self.delimiter in ((";",) if separator == "," else (",", " "))
        if all(texts_by_separator.values()):
            reason = f"has a comma, and {texts_by_separator['.'][0]} has a point. Use one decimal mark"
            option_hint = ", or name it with"
            plain_hint = ", and no thousands separators."
        elif (
            texts_by_separator[separator]
            and allow_grouping
            and not is_conventional
            and _are_ambiguous(texts_by_separator[separator])
        ):
            reason = "may be thousands or a fraction."
            option_hint = " Name the decimal mark with"
            plain_hint = " Remove the thousands separators, or append a 0 to one fraction."
        else:
            return separator
        line = self.rows[texts.index(texts_by_separator[separator][0]) // len(columns)].line
        hint = f'{option_hint} `decimal: "."` or `decimal: ","`.' if self.has_decimal_option else plain_hint
        raise self.make_error(line, f"{texts_by_separator[separator][0]} {reason}{hint}")

    def parse_numbers(
        self,
        columns: Sequence[int],
        description: str,
        limit: float = math.inf,
        *,
        allow_empty: bool = False,
        allow_grouping: bool = True,
    ) -> NDArray[np.float64]:
        """Convert columns that share a decimal mark to numbers.

        Args:
            columns: The columns' indexes.
            description: What a cell contains, for error messages, such as "a distance".
            limit: The largest absolute value.
            allow_empty: Whether an empty cell gives NaN instead of an error.
            allow_grouping: Whether numbers may have thousands separators.

        Returns:
            An array of shape (rows, columns).

        Raises:
            InputError: If a cell is not a finite number within `limit`, or the decimal mark is ambiguous.
        """
        decimal = self.detect_decimal(columns, allow_grouping)
        texts = self._collect_cells(columns)
        values = np.array([parse_number(text, decimal, allow_grouping) for text in texts], float)
        for index in np.flatnonzero(~np.isfinite(values) | (np.abs(values) > limit)):
            text = texts[index]
            line = self.rows[index // len(columns)].line
            if math.isfinite(values[index]):
                raise self.make_error(line, f"{text[:40]} is too large. Scale the numbers to at most {limit:g}.")
            if text or not allow_empty:
                reason = f"{reprlib.repr(text)} is not a number" if text else "a cell is empty"
                hint = f"Write finite numbers such as 12 or 3{decimal}5."
                raise self.make_error(line, f"{reason}, where {description} should be. {hint}")
        return values.reshape(len(self.rows), len(columns))

    def _collect_cells(self, columns: Sequence[int]) -> list[str]:
        return [cells[column] if column < len(cells) else "" for _, cells in self.rows for column in columns]


def read_table(
    source: Any, *, delimiter: str | None = None, decimal: str | None = None, comments: bool | None = None
) -> Table:
    """Read a table. Any title and header are still among its rows: see `Table.split_header`.

    Args:
        source: The path of a UTF-8 file, a DataFrame, or a sequence of rows.
        delimiter: One of `DELIMITERS`. By default the first that most lines contain.
        decimal: "." or ",". By default it is inferred.
        comments: Whether a line that starts with an unquoted "# " is a comment. By default it is, and one that has
            the shape of a data row is an error.

    Returns:
        The table.

    Raises:
        InputError: If `source` cannot be read or is not a table.
    """
    if isinstance(source, str | os.PathLike):
        return parse_table(str(source), read_lines(Path(source)), delimiter, decimal, comments)
    try:
        records = _list_frame_records(source) if hasattr(source, "columns") else source
        rows = [Row(line, [_format_cell(cell, decimal) for cell in cells]) for line, cells in enumerate(records, 1)]
    except TypeError as error:
        raise InputError(f"expected a path, a DataFrame or a sequence of rows: {error}") from None
    return Table("the table", [row for row in rows if any(row.cells)], ",", decimal)


def read_lines(path: Path) -> list[Line]:
    """Return the non-blank lines of a text file with their numbers. Tabs stay, since they may delimit empty cells."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise make_error(path, None, f"the file exceeds the limit of {MAX_BYTES:,} bytes.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Paths are relative to the config.") from None
    return [(number, line.strip(" ")) for number, line in decode_lines(path, content)]


def decode_lines(source: str | Path, content: bytes, first_number: int = 1) -> list[Line]:
    """Return the non-blank lines of UTF-8 `content`, numbered from `first_number`."""
    if b"\0" in content:
        raise make_error(source, None, "this is not plain UTF-8 text. Unpack it, or save it as UTF-8 or CSV UTF-8.")
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read()
    return [(number, line) for number, line in enumerate(text.split("\n"), first_number) if line.strip()]


def parse_table(
    source: str,
    lines: list[Line],
    delimiter: str | None = None,
    decimal: str | None = None,
    comments: bool | None = None,
    *,
    strip: bool = True,
) -> Table:
    """Split `lines` into cells, with the options of `read_table`. Unless `strip`, cells keep their whitespace."""
    for number, text in lines:
        if "\ufffd" in text:
            raise make_error(source, number, "this is not UTF-8 text. In the spreadsheet, save it as CSV UTF-8.")
    delimiter = delimiter or _detect_delimiter(lines)
    texts = [f"{text}\n" for _, text in lines]
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=strip)
    rows: list[Row] = []
    comment_rows: list[Row] = []
    start = 0
    try:
        for cells in reader:
            if reader.line_num > start + 1:  # an unclosed quotation mark would swallow the rows below it
                list(csv.reader(texts[start : reader.line_num], reader.dialect, strict=True))
            row = Row(lines[start][0], [cell.strip() for cell in cells] if strip else cells)
            if comments is not False and texts[start].startswith("# "):
                comment_rows.append(row)
            elif any(row.cells):
                rows.append(row)
            start = reader.line_num
    except csv.Error as error:
        raise make_error(source, lines[start][0], f"{error}. Is a quotation mark left open?") from None
    table = Table(source, rows, delimiter, decimal)
    if comments is None and rows and delimiter != " ":
        _reject_data_like_comments(table, comment_rows)
    return table


def parse_regular_columns(lines: list[Line], is_numeric: Sequence[bool]) -> list[list[Any]] | None:
    """Return the columns of comma-separated `lines`, about three times as fast as `parse_table` does.

    Args:
        lines: At least one line.
        is_numeric: For each column, whether to return floats instead of text without surrounding whitespace.

    Returns:
        The columns, or None if `parse_table` is needed: for a quotation mark, invalid UTF-8, a row of another length,
        or a cell of a numeric column that is not a plain number.
    """
    texts = [text for _, text in lines]
    if any('"' in text or "\ufffd" in text for text in texts):
        return None
    dtype = np.dtype([(str(column), float if flag else object) for column, flag in enumerate(is_numeric)])
    try:
        records = np.loadtxt(texts, dtype, comments=None, delimiter=",", ndmin=1)
    except ValueError:
        return None
    columns = (records[str(column)].tolist() for column in range(len(is_numeric)))
    return [cells if flag else list(map(str.strip, cells)) for cells, flag in zip(columns, is_numeric, strict=True)]


def parse_number(text: str, decimal: str = ".", allow_grouping: bool = True) -> float:
    """Return the number that `text` spells with the decimal mark `decimal`, or NaN."""
    try:
        if decimal == ".":
            return float(text)
        if "." not in text:
            return float(text.replace(",", "."))
    except ValueError:
        pass
    if (translated := text.translate(_ASCII_SIGNS)) != text:
        return parse_number(translated, decimal, allow_grouping)
    if allow_grouping and (match := _GROUPED_NUMBER[decimal].fullmatch(text)):
        return float(text.replace(match[1], "").replace(",", "."))
    return math.nan


def format_number(number: float, decimal: str) -> str:
    """Return `number` with the decimal mark `decimal`, in a form that cannot be read as thousands."""
    text = str(number).replace(".", decimal)
    return f"{text}0" if _AMBIGUOUS_NUMBER.fullmatch(text) else text


def is_number(text: str) -> bool:
    """Return whether `text` is a finite number with either decimal mark."""
    return math.isfinite(parse_number(text, ".")) or math.isfinite(parse_number(text, ","))


def make_error(source: str | Path, line: int | None, message: str) -> InputError:
    """Return an error that names `source` and, if given, `line`."""
    return InputError(f"{source}{f', line {line}' if line else ''}: {message}")


def _are_ambiguous(texts: list[str]) -> bool:
    """Return whether the separator in every text could be either a decimal mark or a thousands separator."""
    return all(map(_AMBIGUOUS_NUMBER.fullmatch, texts))


def _is_unambiguously_grouped(text: str, decimal: str) -> bool:
    """Return whether `text` has several marks, as in 1,250.5 or 1,250,000, and is valid with `decimal`."""
    return text.count(".") + text.count(",") > 1 and math.isfinite(parse_number(text, decimal))


def _detect_delimiter(lines: list[Line]) -> str:
    """Return the first of `DELIMITERS` that most sampled lines contain outside quotes."""
    sample = [_QUOTED.sub("", text) for _, text in lines[-_SAMPLED_LINE_COUNT:] if not text.startswith("# ")]
    return next(
        (separator for separator in DELIMITERS if 2 * sum(separator in text for text in sample) > len(sample)), " "
    )


def _reject_data_like_comments(table: Table, comment_rows: list[Row]) -> None:
    """Raise InputError for a comment that has a data row's cell count and at least two numbers."""
    cell_counts = {len(row.cells) for row in table.rows} if comment_rows else set()
    for line, cells in comment_rows:
        numbers = [word for cell in cells[1:] for word in re.split(r",\s|\s", cell) if is_number(word)]
        if len(cells) in cell_counts and len(numbers) >= 2:
            hint = "Set `comments: true` to skip such lines, or `comments: false` to read them."
            raise table.make_error(line, f"{reprlib.repr(cells[0])} may start a comment or a row. {hint}")


def _list_frame_records(frame: Any) -> Iterable[Sequence[Any]]:
    """Return a DataFrame's header and rows. The index is a column unless it only numbers the rows."""
    header = list(frame.columns)
    records = np.asarray(frame, dtype=object).tolist()
    if (index := getattr(frame, "index", None)) is not None:
        labels_match = set(map(str, index)) == set(map(str, header))
        if labels_match or index.name is not None or index.dtype.kind not in "iu":
            records = [[label, *record] for label, record in zip(index, records, strict=True)]
            header = [index.name, *header]
    return [header, *records]


def _format_cell(value: Any, decimal: str | None) -> str:
    """Return the text of `value` in a CSV file. A missing value is empty."""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else repr(float(value)).replace(".", decimal or ".")
    return "" if value is None or str(value) == "<NA>" else str(value).strip()
