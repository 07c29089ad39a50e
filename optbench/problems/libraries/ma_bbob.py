"""MA-BBOB, from ioh (Vermetten, Ye, Bäck and Doerr, 2023). A point outside the bounds is evaluated as given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from optbench.compiled.arrays import Array
from optbench.core.metadata import SuiteMetadata
from optbench.core.targets import create_log_targets
from optbench.errors import require_module
from optbench.problems.libraries.problem import LibraryFunction, LibraryProblem
from optbench.problems.numbered import NumberedSuite


@dataclass(frozen=True)
class AffineProblem(LibraryProblem):
    """An affine combination of BBOB functions."""

    def load_function(self) -> LibraryFunction:
        import ioh

        ioh_problem = ioh.problem.ManyAffine(self.instance, self.dimension)
        return LibraryFunction(
            ioh_problem, ioh_problem.bounds.lb.copy(), ioh_problem.bounds.ub.copy(), ioh_problem.optimum.y
        )


class MaBbob(NumberedSuite):
    """Mixtures of COCO's 24 functions. Each instance has other weights and another optimum."""

    name = "ma-bbob"
    kinds = ("box",)
    libraries = ("ioh",)
    valid_values: ClassVar[dict[str, Sequence[int]]] = {"dimensions": range(2, 201), "instances": range(1, 100_001)}

    dimensions: tuple[int, ...] = Field((2, 5), description="numbers of variables")
    instances: tuple[int, ...] = Field(tuple(range(1, 51)), description="instance numbers")

    def get_targets(self) -> Array:
        return create_log_targets(2, -8)

    def get_metadata(self, name: str) -> SuiteMetadata:
        return SuiteMetadata(name, is_scalable=True, has_own_units=False)

    def load_problems(self, config_directory: Path) -> list[AffineProblem]:
        require_module("ioh", "suites")
        targets = tuple(self.get_targets().tolist())
        return [
            AffineProblem("mixture", 1, dimension, instance, self.name, targets)
            for dimension, _, instance in self.iterate_cases()
        ]
