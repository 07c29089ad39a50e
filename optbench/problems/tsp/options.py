"""Options that disambiguate a table of stops or distances."""

import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from optbench.core.settings import Settings
from optbench.tables import Row

type Column = Annotated[int, Field(ge=1, le=100_000)] | Annotated[str, Field(min_length=1)]
"""A heading, or a column's number counted from 1."""

_ROLE_SETS = (
    ("x", "y"),
    ("x", "y", "z"),
    ("latitude", "longitude"),
    ("x_y",),
    ("latitude_longitude",),
    ("longitude_latitude",),
)


def _wrap_single(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


class Columns(Settings):
    """The column of each role. A role of two words is one column that holds both numbers, in that order."""

    name: Column | None = None
    x: Column | None = None
    y: Column | None = None
    z: Column | None = None
    latitude: Column | None = None
    longitude: Column | None = None
    x_y: Column | None = None
    latitude_longitude: Column | None = None
    longitude_latitude: Column | None = None
    ignore: Annotated[tuple[Column, ...], BeforeValidator(_wrap_single)] = ()

    @property
    def axes(self) -> dict[str, Column]:
        """The coordinate columns that are given, by role."""
        return {role: column for role, column in self if column is not None and role not in ("name", "ignore")}

    @model_validator(mode="after")
    def _check_axes(self) -> Self:
        if self.axes and tuple(self.axes) not in _ROLE_SETS:
            raise ValueError(f"give x and y (and z), or latitude and longitude, not {' and '.join(self.axes)}")
        if len(set(self.axes.values())) < len(self.axes):
            raise ValueError("name a column that holds both coordinates latitude_longitude, longitude_latitude or x_y")
        return self


class TableOptions(Settings):
    """Keys of a `tsp` instance, and keywords of `solve_tsp`."""

    columns: Columns | None = Field(default=None, description="as in {latitude: Breite, longitude: Länge, name: Ort}")
    decimal: Literal[".", ","] | None = Field(default=None, description="the decimal mark")
    delimiter: Annotated[str, Field(pattern=r"^[\t;,| ]$")] | None = Field(default=None, description="between cells")
    header: bool | None = Field(default=None, description="whether the first row contains headings")
    comments: bool | None = Field(default=None, description='whether lines that start with "# " are skipped')
    symmetric: bool | None = Field(
        default=None, description="whether a triangle of zeros stands for the other triangle"
    )
    negative_distances: bool = Field(default=False, description="whether negative numbers are real distances")


def normalize_name(text: str) -> str:
    """Return the form in which headings and names are compared."""
    return unicodedata.normalize("NFC", " ".join(text.split()).casefold())


def find_columns(header: Row, column: Column) -> list[int]:
    """Return the indexes of the columns that `column` refers to."""
    if isinstance(column, int):
        return [column - 1]
    return [index for index, cell in enumerate(header.cells) if normalize_name(cell) == normalize_name(column)]
