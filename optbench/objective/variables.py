"""Named variables, which convert between a coordinate of the search box and the value that a user's function receives.

The reprs of `Real`, `Logarithmic` and `Integer` enter stored digests, so their class and field names must not change.
"""

import math
import numbers
import re
import reprlib
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from optbench.compiled.arrays import Array
from optbench.core.numbers import CHOICE, INTEGER, REAL
from optbench.core.reference import Floats
from optbench.errors import match_name
from optbench.formatting import escape_formula, format_list

MAX_BOUND = 1e150
NAME_PATTERN = r"[^\W\d][\w.-]*"
_MAX_INTEGER_BOUND = 10**15
_MAX_LISTED_OPTIONS = 20
_ROUNDING_TOLERANCE = 1e-14  # relative: a spreadsheet keeps 15 significant digits

JournalField = float | str
"""A variable's value as a field of a journal's row."""

Row = tuple[JournalField, ...]
"""The values of a point's variables, as the journal stores them."""


class VerbatimText(str):
    """An unquoted YAML scalar for a program, such as 1.10, whose text differs from that of its parsed value."""

    __slots__ = ()
    __digest_name__ = "VerbatimText"

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Real:
    """A continuous variable, whose coordinate is its value."""

    low: float
    high: float
    variable_type: ClassVar[int] = REAL

    @property
    def is_fixed(self) -> bool:
        return self.low == self.high

    def get_coordinate_bounds(self) -> tuple[float, float]:
        """Return the bounds of this variable's axis of the search box."""
        return self.low, self.high

    def decode_value(self, coordinate: float) -> float:
        """Return the value at `coordinate`."""
        return coordinate

    def decode_field(self, coordinate: float) -> JournalField:
        """Return the journal field for the value at `coordinate`."""
        return self.decode_value(coordinate)

    def encode_value(self, value: Any) -> float:
        """Return the coordinate of `value`, or raise `ValueError` if the variable cannot take it."""
        if not _is_number(value) or not self.low <= value <= self.high:
            raise ValueError(f"{value!r} is not a number from {self.low:.15g} to {self.high:.15g}")
        return float(value)

    def encode_fields(self, fields: Sequence[JournalField]) -> tuple[Floats, Array]:
        """Return the coordinates of journal `fields`, and the mask of those that the variable can take."""
        values = convert_fields_to_floats(fields)
        return clip_to_bounds(values, self.low, self.high, self.variable_type == INTEGER)


class Logarithmic(Real):
    """A positive variable, whose coordinate is its base-10 logarithm."""

    def get_coordinate_bounds(self) -> tuple[float, float]:
        return math.log10(self.low), math.log10(self.high)

    def decode_value(self, coordinate: float) -> float:
        """Return the value rounded to 14 digits, so that a value such as 0.03 survives a round trip."""
        return min(max(float(f"{10**coordinate:.14g}"), self.low), self.high)

    def encode_value(self, value: Any) -> float:
        return math.log10(super().encode_value(value))

    def encode_fields(self, fields: Sequence[JournalField]) -> tuple[Floats, Array]:
        values, is_inside = super().encode_fields(fields)
        return np.clip(np.log10(values), *self.get_coordinate_bounds()), is_inside


class Integer(Real):
    """An integer variable, whose value is its rounded coordinate."""

    variable_type = INTEGER

    def get_coordinate_bounds(self) -> tuple[float, float]:
        """Return bounds that give every value, including `low` and `high`, an interval of width 1."""
        return self.low - 0.5, self.high + 0.5

    def decode_value(self, coordinate: float) -> int:
        return int(min(math.floor(coordinate + 0.5), self.high))

    def encode_value(self, value: Any) -> float:
        coordinate = super().encode_value(value)
        if coordinate % 1:
            raise ValueError(f"{value!r} is not an integer")
        return coordinate


@dataclass(frozen=True)
class Choice:
    """A categorical variable, whose coordinate rounds to an index into `options`. Its methods are those of `Real`.

    Attributes:
        options: The values that the function receives.
        fields: The distinct journal field of each option.
    """

    options: tuple[Any, ...]
    fields: tuple[JournalField, ...]
    variable_type: ClassVar[int] = CHOICE

    @property
    def is_fixed(self) -> bool:
        return len(self.options) == 1

    @property
    def digest_fields(self) -> tuple[JournalField, ...]:
        """The fields, with the text of each verbatim option, because a program distinguishes 1.10 from 1.1."""
        pairs = zip(self.options, self.fields, strict=True)
        return tuple(option if isinstance(option, VerbatimText) else field for option, field in pairs)

    def get_coordinate_bounds(self) -> tuple[float, float]:
        return -0.5, len(self.options) - 0.5

    def decode_value(self, coordinate: float) -> Any:
        return self.options[self._decode_index(coordinate)]

    def decode_field(self, coordinate: float) -> JournalField:
        return self.fields[self._decode_index(coordinate)]

    def _decode_index(self, coordinate: float) -> int:
        return min(math.floor(coordinate + 0.5), len(self.options) - 1)

    def encode_value(self, value: Any) -> float:
        for field in (_quote_field(value), _convert_to_field(value)):
            if field in self.fields:
                return self.fields.index(field)
        options = format_list([format_variable_value(option) for option in self.options], _MAX_LISTED_OPTIONS, "or")
        raise ValueError(f"{value!r} is not one of {options}")

    def encode_fields(self, fields: Sequence[JournalField]) -> tuple[Floats, Array]:
        index_by_field = {field: index for index, field in enumerate(self.fields)}
        indexes = np.array([index_by_field.get(field, -1) for field in fields], float)
        return np.maximum(indexes, 0), indexes >= 0

    def match_field(self, text: str, number: float) -> JournalField:
        """Return the field of the option that a journal's cell denotes, or the cell's own if there is no such option.

        The cell may differ from the option in case, or by a spreadsheet's rounding, if no other option is as similar.

        Args:
            text: The cell.
            number: The number that it spells, or NaN.
        """
        stripped = text.strip()
        for candidate in (text, stripped, _quote_field(stripped), number):
            if candidate in self.fields:
                return self.fields[self.fields.index(candidate)]
        similar_fields = [
            field
            for field in self.fields
            if (
                _normalize_text(field) == _normalize_text(text)
                if isinstance(field, str)
                else math.isclose(field, number, rel_tol=_ROUNDING_TOLERANCE)
            )
        ]
        if len(similar_fields) == 1:
            return similar_fields[0]
        return text if math.isnan(number) else number


Variable = Real | Choice


class JournalColumn(NamedTuple):
    """The column of a variable in a journal.

    Attributes:
        name: The variable's name.
        fixed_field: The only field of a fixed variable, or None.
        is_integer: Whether its fields are of type int.
        choice: The variable, if it is categorical.
    """

    name: str
    fixed_field: JournalField | None = None
    is_integer: bool = False
    choice: Choice | None = None


def convert_fields_to_floats(fields: Sequence[JournalField] | Sequence[Row]) -> Floats:
    """Return `fields`, or rows of them, as an array in which text is NaN."""
    try:
        return np.array(fields, float)
    except ValueError:
        convert = np.vectorize(lambda field: math.nan if isinstance(field, str) else field, [float])
        return np.asarray(convert(np.array(fields, object)))


def clip_to_bounds(values: Floats, low: Any, high: Any, is_integer: Any) -> tuple[Floats, Array]:
    """Return `values` within their bounds, and the mask of those that were within them up to rounding error.

    Where `is_integer`, the mask is true only for an integer that was exactly within its bounds.
    """
    clipped = np.fmin(np.fmax(values, low), high)  # NaN becomes `low`
    tolerance = np.where(is_integer, 0, _ROUNDING_TOLERANCE)
    clipped = np.where(is_integer, np.rint(clipped), clipped)
    return clipped, abs(values - clipped) <= tolerance * abs(clipped)


def parse_variables(specs: Any) -> dict[str, Variable]:
    """Parse the `variables` setting.

    Args:
        specs: A mapping from each name to a number, `[low, high]`, or a mapping with one of the keys `real`, `log`,
            `integer` and `choice`.

    Raises:
        ValueError: If a name or a specification is invalid.
    """
    if not isinstance(specs, Mapping) or not specs:
        raise ValueError(f"must map each name to a range, as in {{radius: [10, 200]}}, but got {reprlib.repr(specs)}")
    variables = {}
    for name, spec in specs.items():
        if not isinstance(name, str) or not re.fullmatch(NAME_PATTERN, name):
            raise ValueError(f"a variable's name must be a letter followed by letters, digits or _, but got {name!r}")
        try:
            variables[name] = _parse_variable(spec)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return variables


def _parse_variable(spec: Any) -> Variable:
    if isinstance(spec, Real | Choice):
        return spec
    if _is_number(parse_journal_field(spec) if isinstance(spec, VerbatimText) else spec):
        return _parse_choice([spec])
    if not isinstance(spec, Mapping):
        return Real(*_parse_range(spec))
    if len(spec) != 1:
        raise ValueError(
            "must be [low, high], {log: [low, high]}, {integer: [low, high]} or {choice: [a, b, c]},"
            f" but got {reprlib.repr(spec)}"
        )
    ((key, argument),) = spec.items()
    type_name = match_name("variable type", key, ["real", "log", "integer", "choice"])
    if type_name == "choice":
        return _parse_choice(argument)
    low, high = _parse_range(argument)
    if type_name == "log" and low <= 0:
        raise ValueError(f"a logarithmic range must lie above 0, but got {argument}")
    if type_name == "integer" and (low % 1 or high % 1 or max(-low, high) > _MAX_INTEGER_BOUND):
        raise ValueError(f"the bounds must be integers of magnitude up to {_MAX_INTEGER_BOUND:.0e}, but got {argument}")
    return {"real": Real, "log": Logarithmic, "integer": Integer}[type_name](low, high)


def _parse_range(bounds: Any) -> tuple[float, float]:
    bounds = bounds.tolist() if hasattr(bounds, "tolist") else bounds
    if not isinstance(bounds, list | tuple) or len(bounds) != 2 or not all(map(_is_number, bounds)):
        raise ValueError(
            f"a range must be two numbers, as in [0, 1], but got {reprlib.repr(bounds)}."
            " Write a list of values as {choice: [a, b, c]}"
        )
    low, high = bounds
    if not -MAX_BOUND < low <= high < MAX_BOUND:
        raise ValueError(f"a range must have low <= high, both of magnitude below {MAX_BOUND:.0e}, but got {bounds}")
    return float(low), float(high)


def _parse_choice(options: Any) -> Choice:
    options = options.tolist() if hasattr(options, "tolist") else options
    if isinstance(options, str) or not isinstance(options, Sequence) or not options:
        raise ValueError(f"`choice` must be a non-empty list, as in [a, b, c], but got {reprlib.repr(options)}")
    field_counts = Counter(map(_convert_to_field, options))
    fields = []
    for option in options:
        field = _convert_to_field(option)
        fields.append(_quote_field(option) if isinstance(option, str) and field_counts[field] > 1 else field)
    if len(set(fields)) < len(options) or len(set(map(format_variable_value, options))) < len(options):
        raise ValueError(f"the choices must be distinct as text and as numbers, but got {reprlib.repr(options)}")
    for field in fields:
        if not str(field).isprintable():
            raise ValueError(f"a choice must be one line of printable characters, but got {reprlib.repr(field)}")
    return Choice(tuple(options), tuple(fields))


def format_variable_value(value: Any) -> str:
    """Format `value` as a program receives it, and as it is written in a config."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return str(value)
    text = getattr(value, "__name__", None) or str(value)
    return type(value).__name__ if " at 0x" in text else text  # an address differs between runs


def parse_journal_field(text: str) -> JournalField:
    """Parse a journal field as a finite number, or else return it unchanged."""
    try:
        number = float(text)
    except ValueError:
        return text
    return number if math.isfinite(number) else text


def _convert_to_field(option: Any) -> JournalField:
    field = parse_journal_field(format_variable_value(option))
    if isinstance(field, str):
        return str(escape_formula(field))
    return int(field) if field.is_integer() else field


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _quote_field(option: Any) -> str:
    """Return a text field for an option that is numerically equal to another, as 1.10 is to 1.1."""
    return f"'{format_variable_value(option)}"


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
