"""The domain of a user's function, which maps points of the search box to the function's parameters.

Algorithms search a box with one axis for each variable that is not fixed.
"""

import math
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from optbench.compiled.arrays import Array
from optbench.core.numbers import INTEGER, REAL
from optbench.core.reference import Floats
from optbench.core.space import Kind
from optbench.errors import InputError, create_unknown_name_error
from optbench.formatting import format_count, format_list
from optbench.objective.variables import (
    Choice,
    JournalColumn,
    JournalField,
    Row,
    Variable,
    clip_to_bounds,
    convert_fields_to_floats,
    format_variable_value,
)

Params = Any
"""The parameters that a user's function receives: an array, or a dict by variable name."""


class Domain(ABC):
    """The mapping between the search box and a function's parameters.

    Attributes:
        names: The names of all variables, including the fixed ones.
        is_plain: Whether the parameters equal the point of the box.
        kind: The kind of space that algorithms search.
        lower: The lower bounds of the box.
        upper: The upper bounds of the box.
        sorts: The variable type of each axis: `REAL`, `INTEGER` or `CHOICE`.
    """

    names: list[str]
    is_identity: bool
    kind: Kind = "box"

    def __init__(self, bounds: Floats, variable_types: Sequence[int]) -> None:
        if not len(bounds):  # If every variable is fixed, one axis with one value avoids a special case.
            bounds = np.array([[-0.5, 0.5]])
            variable_types = [INTEGER]
        self.lower, self.upper = bounds.T.copy()
        self.variable_types = np.array(variable_types, np.int8)

    def count_points(self) -> float:
        """Return the number of distinct parameter sets, which is infinite if a variable is continuous."""
        return math.inf if (self.variable_types == REAL).any() else math.prod((self.upper - self.lower).tolist())

    def get_probe_points(self) -> list[Floats]:
        """Return three fixed points, whose objective values identify the function in a baseline."""
        return list(self.lower + self._compute_probe_fractions() * (self.upper - self.lower))

    def _compute_probe_fractions(self) -> Floats:
        """Return three points of the unit cube, as the fractional parts of multiples of irrational numbers."""
        return np.modf(np.outer([1, 2, 3], np.sqrt(2) + np.arange(len(self.lower)) / np.pi))[0]

    @abstractmethod
    def decode_params(self, x: Floats) -> Params:
        """Return the parameters at the point `x`."""

    @abstractmethod
    def decode_fields(self, x: Floats) -> tuple[JournalField, ...]:
        """Return the journal fields of the parameters at `x`, which are also their cache key."""

    @abstractmethod
    def parse_fields(self, fields: Sequence[JournalField]) -> Params:
        """Return the parameters that the journal `fields` represent."""

    @abstractmethod
    def encode_params(self, params: Params) -> Floats:
        """Return the point of `params`, or raise `InputError` if they are not in the domain."""

    @abstractmethod
    def encode_rows(self, rows: Sequence[Row]) -> tuple[Floats, Array]:
        """Return the point of each journal row, and the boolean mask of the rows that are in the domain.

        A value that a spreadsheet has rounded across its bound is at that bound. The point of a row outside the
        domain is within the box, and otherwise arbitrary.
        """

    @abstractmethod
    def list_journal_columns(self) -> list[JournalColumn]:
        """Return the journal column of each variable."""

    @abstractmethod
    def decode_solution(self, x: Floats) -> Any:
        """Return the parameters at `x` as JSON data."""

    def format_digest_text(self) -> str:
        """Return what determines the parameters besides the box, as text that enters stored digests."""
        return ""

    def describe_variables(self) -> dict[str, Any]:
        """Return the entries that the domain adds to the problem's description in the record."""
        return {}


class VectorDomain(Domain):
    """An array of numbers, given by scipy's `bounds` and `integrality`."""

    def __init__(self, low: Floats, high: Floats, integrality: Any = False) -> None:
        self._is_integer = np.broadcast_to(integrality, low.shape).astype(bool)
        self._low = np.where(self._is_integer, np.ceil(low), low)
        self._high = np.where(self._is_integer, np.floor(high), high)
        if (is_empty := self._low > self._high).any():
            axis = is_empty.argmax()
            raise InputError(
                f"the bounds of variable {axis + 1} must contain an integer, but got [{low[axis]}, {high[axis]}]."
            )
        self._free_axes = np.flatnonzero(self._low < self._high)
        bounds = np.column_stack([self._low - self._is_integer / 2, self._high + self._is_integer / 2])
        variable_types = np.where(self._is_integer, INTEGER, REAL)
        super().__init__(bounds[self._free_axes], variable_types[self._free_axes].tolist())
        self.names = create_variable_names(len(low))
        self.is_identity = len(self._free_axes) == len(low) and not self._is_integer.any()

    def decode_params(self, x: Floats) -> Floats:
        if self.is_identity:
            return x.copy()
        params = self._low.copy()
        params[self._free_axes] = x
        return np.where(self._is_integer, np.minimum(np.floor(params + 0.5), self._high), params)

    def decode_fields(self, x: Floats) -> tuple[JournalField, ...]:
        return tuple(self.decode_params(x).tolist())

    def parse_fields(self, fields: Sequence[JournalField]) -> Floats:
        return np.array(fields, float)

    def encode_params(self, params: Params) -> Floats:
        values = convert_to_array(params, len(self.names))
        values = np.where(self._is_integer, np.floor(values + 0.5), values)
        is_inside = (self._low <= values) & (values <= self._high)
        if not is_inside.all():
            axis = is_inside.argmin()
            bounds = f"{self._low[axis]:.15g} to {self._high[axis]:.15g}"
            raise InputError(f"variable {axis + 1} is {values[axis]:.15g}, outside its bounds of {bounds}.")
        return values[self._free_axes] if self._free_axes.size else np.zeros(1)

    def encode_rows(self, rows: Sequence[Row]) -> tuple[Floats, Array]:
        values = convert_fields_to_floats(rows).reshape(len(rows), len(self.names))
        values, is_inside = clip_to_bounds(values, self._low, self._high, self._is_integer)
        points = values.take(self._free_axes, axis=1) if self._free_axes.size else np.zeros((len(rows), 1))
        return points, is_inside.all(axis=1)

    def list_journal_columns(self) -> list[JournalColumn]:
        bounds = zip(self.names, self._low.tolist(), self._high.tolist(), strict=True)
        return [JournalColumn(name, low if low == high else None) for name, low, high in bounds]

    def decode_solution(self, x: Floats) -> list[float]:
        solution: list[float] = self.decode_params(x).tolist()
        return solution

    def format_digest_text(self) -> str:
        return "" if self.is_identity else repr((self._low.tolist(), self._high.tolist(), self._is_integer.tolist()))


class NamedDomain(Domain):
    """A dict of named variables."""

    def __init__(self, variables: dict[str, Variable]) -> None:
        self.names = list(variables)
        self.is_identity = False
        self._variables = variables
        self._free_variables = {name: variable for name, variable in variables.items() if not variable.is_fixed}
        self._midpoints = {name: sum(variable.get_coordinate_bounds()) / 2 for name, variable in variables.items()}
        super().__init__(
            np.array([variable.get_coordinate_bounds() for variable in self._free_variables.values()]),
            [variable.variable_type for variable in self._free_variables.values()],
        )

    def _get_coordinates(self, x: Floats) -> dict[str, float]:
        """Return the coordinate of every variable. That of a fixed variable is its midpoint."""
        return self._midpoints | dict(zip(self._free_variables, x.tolist(), strict=False))

    def decode_params(self, x: Floats) -> dict[str, Any]:
        coordinates = self._get_coordinates(x)
        return {name: variable.decode_value(coordinates[name]) for name, variable in self._variables.items()}

    def decode_fields(self, x: Floats) -> tuple[JournalField, ...]:
        coordinates = self._get_coordinates(x)
        return tuple(variable.decode_field(coordinates[name]) for name, variable in self._variables.items())

    def parse_fields(self, fields: Sequence[JournalField]) -> dict[str, Any]:
        params = {}
        for (name, variable), field in zip(self._variables.items(), fields, strict=True):
            coordinate = variable.fields.index(field) if isinstance(variable, Choice) else variable.encode_value(field)
            params[name] = variable.decode_value(coordinate)
        return params

    def encode_params(self, params: Params) -> Floats:
        if not isinstance(params, Mapping):
            raise InputError(
                f"expected the variables by name, as in {{{self.names[0]}: ...}}, but got {reprlib.repr(params)}."
            )
        coordinates = {}
        for name, value in params.items():
            if name not in self._variables:
                raise create_unknown_name_error("variable", name, self.names)
            try:
                coordinates[name] = self._variables[name].encode_value(value)
            except ValueError as error:
                raise InputError(f"{name}: {error}.") from None
        if missing_names := [name for name in self._free_variables if name not in params]:
            raise InputError(f"there is no value for {format_list(missing_names)}.")
        return np.array([coordinates[name] for name in self._free_variables] or [0], float)

    def encode_rows(self, rows: Sequence[Row]) -> tuple[Floats, Array]:
        points = np.zeros((len(rows), len(self.lower)))
        is_inside = np.ones(len(rows), bool)
        axis = 0
        for index, variable in enumerate(self._variables.values()):
            coordinates, is_valid = variable.encode_fields([row[index] for row in rows])
            is_inside &= is_valid
            if not variable.is_fixed:
                points[:, axis] = coordinates
                axis += 1
        return points, is_inside

    def list_journal_columns(self) -> list[JournalColumn]:
        return [
            JournalColumn(
                name,
                variable.decode_field(self._midpoints[name]) if variable.is_fixed else None,
                variable.variable_type == INTEGER,
                variable if isinstance(variable, Choice) else None,
            )
            for name, variable in self._variables.items()
        ]

    def decode_solution(self, x: Floats) -> dict[str, Any]:
        return {
            name: value if isinstance(value, str | int | float | None) else format_variable_value(value)
            for name, value in self.decode_params(x).items()
        }

    def format_digest_text(self) -> str:
        specs = {
            name: variable.digest_fields if isinstance(variable, Choice) else variable
            for name, variable in self._variables.items()
        }
        return repr(specs)

    def describe_variables(self) -> dict[str, Any]:
        return {"scales": {name: type(variable).__name__.lower() for name, variable in self._free_variables.items()}}


def create_variable_names(variable_count: int) -> list[str]:
    """Return the names x1, x2, ... of the elements of an array."""
    return [f"x{number}" for number in range(1, variable_count + 1)]


def convert_to_array(params: Params, length: int) -> Floats:
    """Return `params` as an array of `length` floats, or raise `InputError`."""
    try:
        return np.array(params, float).reshape(length)
    except TypeError, ValueError:
        expected = format_count(length, "number")
        raise InputError(f"expected a list of {expected}, but got {reprlib.repr(params)}.") from None
