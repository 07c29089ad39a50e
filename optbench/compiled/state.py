"""Mutable records that Python and compiled code share."""

import functools
import operator
from typing import Any, Self, get_args, get_type_hints

import numpy as np


class State:
    """The base class of record declarations.

    A subclass annotates each field as `int`, `float`, `bool`, or `Annotated[Array, shape]` for an array of floats. It
    is never instantiated: `create` and `from_buffer` return numpy records with those fields, which compiled code can
    modify in place. They are annotated as `Self` so that type checkers know the fields.
    """

    @classmethod
    @functools.cache
    def get_dtype(cls) -> np.dtype[Any]:
        """Return the structured dtype of the record."""
        fields = []
        for name, annotation in get_type_hints(cls, include_extras=True).items():
            arguments = get_args(annotation)
            fields.append((name, (float, arguments[1]) if arguments else annotation))
        # The scalar type is a `np.void` subclass with a property per field, because attribute access
        # on a `numpy.record` takes 2 µs.
        accessors = {name: _create_accessor(name) for name, _ in fields}
        return np.dtype((type(cls.__name__, (np.void,), accessors), fields), align=True)

    @classmethod
    def create(cls, **values: Any) -> Self:
        """Return a new record with the given field values, and zero in the other fields."""
        record = np.zeros(1, cls.get_dtype())[0]
        for name, value in values.items():
            record[name] = value
        return record

    @classmethod
    def from_buffer(cls, buffer: Any) -> Self:
        """Return a record that is a view of the start of `buffer`, an array of bytes."""
        return buffer[: cls.get_dtype().itemsize].view(cls.get_dtype())[0]


def _create_accessor(name: str) -> property:
    return property(operator.itemgetter(name), lambda record, value: operator.setitem(record, name, value))
