"""A suite's metadata. The record stores it, so that exports and reports need no code of any suite."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class SuiteMetadata:
    """The field names are stored in records."""

    name: str
    is_cocos: bool = False
    """Whether cocopp knows the suite's functions and targets."""
    is_scalable: bool = False
    """Whether its functions exist in several dimensions, which a plot then never mixes."""
    has_own_units: bool = True
    """Whether traces contain objective values. Otherwise they contain errors."""
    logs: Literal["values", "hypervolumes"] = "values"
    """Which of COCO's two log formats it is exported in."""
    groups: dict[str, list[int]] = field(default_factory=dict)
    """The function numbers of each group."""
    titles: dict[str, str] = field(default_factory=dict)
    """The common name of each problem, by its name."""
    solutions: Literal["tours"] | None = None
    """The directory, and so the format, to which the best solutions are also exported."""
    is_constrained: bool = False
    is_priced_unevenly: bool = False
    """Whether one evaluation may be that of a complete solution or that of a move."""
    remark: str = ""
    """A warning that accompanies each ranking on the suite."""
