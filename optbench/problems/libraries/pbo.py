"""The pseudo-Boolean problems of IOHprofiler (Doerr et al., 2020), from ioh, untransformed. All are maximised."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from optbench.compiled.arrays import Array
from optbench.core.controller import TrialController
from optbench.core.metadata import SuiteMetadata
from optbench.core.targets import GAP_TARGETS
from optbench.errors import InputError, require_module
from optbench.problems.instance_suite import SearchProblem, create_gap_reference
from optbench.problems.numbered import NumberedSuite
from optbench.spaces.box.variables import create_variables
from optbench.spaces.discrete.space import Discrete, create_discrete
from optbench.spaces.objective import PythonObjective

_FUNCTIONS_WITHOUT_OPTIMUM = (18, 22, 24, 25)  # ioh states none, or one that is wrong in some dimensions
_N_QUEENS = 23
_MIN_SOLVABLE_BOARD = 16  # N queens fit on a board only from N = 4
_SQUARE_GRID_FUNCTIONS = (20, 21, _N_QUEENS)


def _create_ioh_problem(number: int, dimension: int) -> Any:
    import ioh

    return ioh.get_problem(number, 1, dimension, ioh.ProblemClass.PBO)


def _get_optimum(number: int, dimension: int) -> float | None:
    """Return the negated maximum of a function, or None if ioh does not state it reliably."""
    if number in _FUNCTIONS_WITHOUT_OPTIMUM or (number == _N_QUEENS and dimension < _MIN_SOLVABLE_BOARD):
        return None
    return -_create_ioh_problem(number, dimension).optimum.y


@dataclass(frozen=True, eq=False)
class PboProblem(SearchProblem):
    """A pseudo-Boolean function, negated for minimisation."""

    def create_space(self, controller: TrialController) -> Discrete:
        ioh_problem = _create_ioh_problem(self.number, self.dimension)
        dimension = self.dimension
        objective = PythonObjective(lambda x: -ioh_problem(x.astype(int).tolist()), dimension)
        controller.keep_alive(objective)
        return create_discrete(
            controller.counter, create_variables(np.zeros(dimension), np.ones(dimension)), objective.compiled, False
        )

    def export_solution(self, x: Array, value: float) -> tuple[float, list[Any]]:
        return self.reference.to_user_sign(value), x.tolist()


class Pbo(NumberedSuite):
    """25 functions of bits, from OneMax to NK landscapes."""

    name = "pbo"
    kinds = ("bits",)
    libraries = ("ioh",)
    valid_values: ClassVar[dict[str, Sequence[int]]] = {"dimensions": range(4, 10_001)}

    functions: tuple[int, ...] = Field(tuple(range(1, 26)), description="function numbers")
    dimensions: tuple[int, ...] = Field((16, 100), description="numbers of bits")

    def get_targets(self) -> Array:
        return GAP_TARGETS

    def get_metadata(self, name: str) -> SuiteMetadata:
        groups = {"OneMax": [1, *range(4, 11)], "LeadingOnes": [2, *range(11, 18)], "others": [3, *range(18, 26)]}
        return SuiteMetadata(
            name,
            groups=groups,
            titles={
                f"f{number} n{dimension}": _create_ioh_problem(number, 4).meta_data.name
                for dimension, number, _ in self.iterate_cases()
            },
        )

    def load_problems(self, config_directory: Path) -> list[PboProblem]:
        require_module("ioh", "suites")
        problems = []
        for dimension, number, _ in self.iterate_cases():
            if number in _SQUARE_GRID_FUNCTIONS and math.isqrt(dimension) ** 2 != dimension:
                raise InputError(f"pbo's f{number} needs `dimensions` to be square numbers, but got {dimension}.")
            optimum = _get_optimum(number, dimension)
            reference = create_gap_reference(None, optimum, maximised=True)
            problems.append(
                PboProblem(
                    name=f"f{number} n{dimension}",
                    number=number,
                    dimension=dimension,
                    instance=1,
                    digest=f"pbo {number} {dimension}",
                    reference=reference,
                    optimum=optimum,
                )
            )
        return problems
