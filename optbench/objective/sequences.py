"""The domains of bit strings and of permutations."""

import math
import reprlib
from collections.abc import Sequence

import numpy as np

from optbench.compiled.arrays import Array
from optbench.core.numbers import INTEGER
from optbench.core.reference import Floats
from optbench.core.space import Kind
from optbench.errors import InputError
from optbench.objective.domains import Domain, Params, convert_to_array, create_variable_names
from optbench.objective.variables import JournalColumn, JournalField, Row, clip_to_bounds, convert_fields_to_floats

_MAX_COUNTED_LENGTH = 60  # no search exhausts a longer sequence's domain


class SequenceDomain(Domain):
    """Arrays of `length` integers: bits if `kind` is "bits", or a permutation if it is "orders"."""

    def __init__(self, kind: Kind, length: int) -> None:
        self.kind = kind
        self.is_identity = False
        self.names = create_variable_names(length)
        max_value = 1 if kind == "bits" else length - 1
        super().__init__(np.tile([0.0, max_value], (length, 1)), [INTEGER] * length)

    def count_points(self) -> float:
        length = min(len(self.names), _MAX_COUNTED_LENGTH)
        return 1 << length if self.kind == "bits" else math.factorial(length)

    def get_probe_points(self) -> list[Floats]:
        permutations = [point.argsort().astype(float) for point in self._compute_probe_fractions()]
        return permutations if self.kind == "orders" else [permutation % 2 for permutation in permutations]

    def decode_params(self, x: Floats) -> Array:
        return x.astype(np.int64)

    def decode_fields(self, x: Floats) -> tuple[JournalField, ...]:
        return tuple(self.decode_solution(x))

    def parse_fields(self, fields: Sequence[JournalField]) -> Array:
        return np.array(fields, float).astype(np.int64)

    def encode_params(self, params: Params) -> Floats:
        length = len(self.names)
        x = convert_to_array(params, length)
        if self.kind == "bits" and not np.isin(x, (0, 1)).all():
            raise InputError(f"each bit must be 0 or 1, but got {reprlib.repr(params)}.")
        if self.kind == "orders" and not np.array_equal(np.sort(x), np.arange(length)):
            raise InputError(f"expected each of the numbers 0 to {length - 1} once, but got {reprlib.repr(params)}.")
        return x

    def encode_rows(self, rows: Sequence[Row]) -> tuple[Floats, Array]:
        length = len(self.names)
        values = convert_fields_to_floats(rows).reshape(len(rows), length)
        points, is_valid = clip_to_bounds(values, self.lower, self.upper, True)
        if self.kind == "orders":
            is_valid &= np.sort(points, axis=1) == np.arange(length)
        return points, is_valid.all(axis=1)

    def list_journal_columns(self) -> list[JournalColumn]:
        return [JournalColumn(name, is_integer=True) for name in self.names]

    def decode_solution(self, x: Floats) -> list[int]:
        solution: list[int] = self.decode_params(x).tolist()
        return solution

    def format_digest_text(self) -> str:
        return self.kind
