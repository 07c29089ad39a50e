"""The base class of the single-solution searches."""

from typing import Annotated, Literal

from pydantic import Field

from optbench.core.algorithm import Algorithm
from optbench.core.settings import create_names_validator
from optbench.core.space import ProblemSpec


class LocalSearch(Algorithm):
    """An algorithm that searches a neighbourhood. On tours, `moves` selects the types of move."""

    moves: Annotated[
        tuple[Literal["2-opt", "or-opt", "swap"], ...], create_names_validator("move", "2-opt", "or-opt", "swap")
    ] = Field(("2-opt", "or-opt"), min_length=1, description="tours: any of 2-opt, or-opt and swap")

    def check_problem(self, problem: ProblemSpec) -> None:
        self.require_kind("tours", problem.kind, "moves")
