"""The base class of suites whose problems are selected by function, dimension and instance number."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from pydantic import ValidationInfo, field_validator

from optbench.core.problem import Suite
from optbench.core.settings import parse_number_list
from optbench.formatting import format_list


class NumberedSuite(Suite):
    """A suite of every combination of the selected `dimensions`, `functions` and `instances`."""

    name: ClassVar[str]
    valid_values: ClassVar[dict[str, Sequence[int]]] = {}
    """The valid numbers for each key. For a key that is absent, they are those of its default."""

    @field_validator("functions", "dimensions", "instances", mode="before", check_fields=False)
    @classmethod
    def _validate_selection(cls, value: Any, info: ValidationInfo) -> tuple[int, ...]:
        """Parse a number list and reject invalid numbers, for which a library might silently run another problem."""
        key = info.field_name or ""
        valid_numbers: Sequence[int] = cls.valid_values.get(key, cls.model_fields[key].default)
        is_range = len(valid_numbers) == valid_numbers[-1] - valid_numbers[0] + 1
        valid_text = (
            f"{valid_numbers[0]}-{valid_numbers[-1]}"
            if is_range
            else format_list(list(map(str, valid_numbers)), max_count=len(valid_numbers))
        )
        try:
            numbers = parse_number_list(value)
            for number in numbers:
                if number not in valid_numbers:
                    raise ValueError(f"there is no {number}")
        except ValueError as error:
            raise ValueError(f"{error}. {cls.name} has {key} {valid_text}") from None
        return numbers

    def count_problems(self) -> int:
        return math.prod(map(len, self._get_selected_numbers()))

    def iterate_cases(self) -> Iterator[tuple[int, ...]]:
        """Iterate over (dimension, function, instance), in COCO's order."""
        dimensions, functions, instances = self._get_selected_numbers()
        return itertools.product(sorted(dimensions), sorted(functions), instances)

    def _get_selected_numbers(self) -> list[tuple[int, ...]]:
        return [getattr(self, key, (1,)) for key in ("dimensions", "functions", "instances")]
