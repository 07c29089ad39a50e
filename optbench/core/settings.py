"""The base class of validated settings, and validators that accept values as users type them."""

import re
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

from optbench.errors import match_name

MAX_LISTED = 100_000


class Settings(BaseModel):
    """Immutable settings. An unknown name is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _normalize_value(cls, value: Any, info: ValidationInfo) -> Any:
        """Match a choice in any spelling, reject a boolean for a number, and read 1e3 as an integer."""
        annotation: Any = cls.model_fields[info.field_name or ""].annotation
        for option in () if get_origin(annotation) is tuple else (annotation, *get_args(annotation)):
            option = get_args(option)[0] if get_origin(option) is Annotated else option
            if get_origin(option) is Literal and value is not None:
                return match_name("choice", value, get_args(option))
            if option in (int, float) and isinstance(value, bool):
                raise ValueError("must be a number")
            if option is int and isinstance(value, str) and re.fullmatch(r"[\d.]+[eE]\+?\d+", value):
                return float(value)
        return value


def parse_number_list(value: Any) -> tuple[int, ...]:
    """Expand `3`, `[1, 8, 15-19]`, `1,2,5-7` or `[f1, f8]`, in the order given and without repeats."""
    value = value.tolist() if hasattr(value, "tolist") else value
    items = value if isinstance(value, list | tuple | range) else [value]
    if len(items) > MAX_LISTED:
        raise ValueError(f"lists more than {MAX_LISTED:,} numbers")
    text = re.sub(r"\s*(?:-|\u2013|\.\.)\s*", "-", ",".join(map(str, items)).lower())
    numbers: list[int] = []
    for part in text.replace(",", " ").split():
        match = re.fullmatch(r"f?(\d{1,18})(?:\.0)?(?:-f?(\d{1,18}))?", part)
        if not match:
            raise ValueError(f"{part!r} is not a number or a range such as 1-5")
        first, last = int(match[1]), int(match[2] or match[1])
        if last < first:
            raise ValueError(f"the range {part} runs backwards")
        if len(numbers) + last - first >= MAX_LISTED:
            raise ValueError(f"lists more than {MAX_LISTED:,} numbers")
        numbers += range(first, last + 1)
    if not numbers:
        raise ValueError("lists nothing")
    return tuple(dict.fromkeys(numbers))


def create_names_validator(kind: str, *valid_names: str) -> BeforeValidator:
    """Return a validator of a list of `valid_names`, or of comma-separated ones, that removes duplicates."""

    def parse_names(value: Any) -> list[str]:
        raw_names = value if isinstance(value, list | tuple) else str(value).split(",")
        return list(dict.fromkeys(match_name(kind, name, valid_names) for name in raw_names))

    return BeforeValidator(parse_names)


Patterns = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Probability = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=0, le=10**15)]
PositiveCount = Annotated[int, Field(ge=1, le=10**15)]
PopulationSize = Annotated[int, Field(ge=1, le=100_000)]
