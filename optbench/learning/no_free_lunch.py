"""The no-free-lunch suite: every function between two small sets. The error is the lowest value found."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from optbench.compiled.arrays import Array
from optbench.core.controller import TrialController
from optbench.core.metadata import SuiteMetadata
from optbench.core.numbers import INTEGER
from optbench.core.problem import Outcome, Problem, SearchFunction, Suite
from optbench.core.settings import MAX_LISTED, create_names_validator
from optbench.digests import Fingerprint
from optbench.spaces.box.space import create_box
from optbench.spaces.box.variables import create_variables
from optbench.spaces.objective import PythonObjective


@dataclass(frozen=True)
class LookupTableProblem(Problem):
    """The function that maps the integer x to `values[x]`."""

    values: tuple[int, ...]

    def get_fingerprint(self) -> Fingerprint:
        return Fingerprint.from_problem(self.name, str(self.values))

    def describe_problem(self) -> dict[str, Any]:
        return super().describe_problem() | {"picture": "lunch"}

    def run_on_space(self, search: SearchFunction, controller: TrialController, seed: int) -> Outcome:
        observed_values: list[int] = []

        def look_up_value(x: Array) -> int:
            value = self.values[math.floor(x[0] + 0.5)]
            if len(observed_values) < len(self.values):
                observed_values.append(value)
            return value

        objective = PythonObjective(look_up_value, 1)
        variables = create_variables(np.zeros(1), np.array([len(self.values) - 1.0]), np.array([INTEGER]))
        box = create_box(controller.counter, variables, objective.compiled)
        search(box)
        if not observed_values:
            return Outcome()
        solution = [math.floor(box.best[0] + 0.5)]
        return Outcome(controller.best, solution, controller.get_trace(), details={"seen": observed_values})


def _is_valley(values: tuple[int, ...]) -> bool:
    """Return whether `values` increase strictly on both sides of their minimum, except for plateaus at the maximum."""
    top = max(values)
    bottom = values.index(min(values))
    slopes = values[bottom::-1], values[bottom:]
    return all(a < b or a == b == top for slope in slopes for a, b in itertools.pairwise(slope))


class NoFreeLunch(Suite):
    """Every function from a small set to a small set, and a subset that has structure."""

    kinds = ("table",)

    points: Annotated[int, Field(ge=2, le=16)] = Field(6, description="size of the domain X")
    values: Annotated[int, Field(ge=2, le=16)] = Field(3, description="size of the codomain Y")
    subsets: Annotated[tuple[Literal["all", "valleys"], ...], create_names_validator("subset", "all", "valleys")] = (
        Field(("all", "valleys"), min_length=1, description="all functions, and those with one local minimum")
    )

    @model_validator(mode="after")
    def _validate_problem_count(self) -> Self:
        if self.count_problems() > MAX_LISTED:
            raise ValueError(f"values ** points must be at most {MAX_LISTED:,}, but got {self.count_problems():,}")
        return self

    def get_targets(self) -> Array:
        return np.arange(self.values - 1.5, 0, -1)

    def count_problems(self) -> int:
        return self.values**self.points

    def get_metadata(self, name: str) -> SuiteMetadata:
        warning = "The theorem applies to each subset separately, but this ranking pools them. See the report."
        return SuiteMetadata(name, remark=warning if len(self.subsets) > 1 else "")

    def load_problems(self, directory: Path) -> list[LookupTableProblem]:
        tables = list(itertools.product(range(self.values), repeat=self.points))
        return [
            LookupTableProblem("every function" if subset == "all" else subset, number, 1, instance, table)
            for number, subset in enumerate(self.subsets, 1)
            for instance, table in enumerate(tables, 1)
            if subset == "all" or _is_valley(table)
        ]
