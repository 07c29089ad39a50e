"""COCO's suites, with their functions, dimensions and instances."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from optbench.compiled.arrays import Array
from optbench.core.metadata import SuiteMetadata
from optbench.core.space import Kind
from optbench.problems.coco.metadata import COCO_SUITES
from optbench.problems.coco.problem import CocoProblem
from optbench.problems.numbered import NumberedSuite

MAX_INSTANCE = 100_000  # COCO seeds an instance with 10,000 times its number, in 32 bits
_DEFAULT_INSTANCES = tuple(range(1, 16))


class CocoSuite(NumberedSuite):
    """The base class of COCO's suites."""

    kinds: ClassVar[tuple[Kind, ...]] = ("box",)
    libraries: ClassVar[tuple[str, ...]] = ("coco-experiment",)
    valid_values: ClassVar[dict[str, Sequence[int]]] = {"instances": range(1, MAX_INSTANCE + 1)}

    functions: tuple[int, ...] = Field(tuple(range(1, 25)), description="function numbers")
    dimensions: tuple[int, ...] = Field((2, 3, 5, 10, 20, 40), description="numbers of variables")
    instances: tuple[int, ...] = Field(_DEFAULT_INSTANCES, description="instance numbers, not positions")

    def get_targets(self) -> Array:
        return COCO_SUITES[self.name].targets

    def get_metadata(self, name: str) -> SuiteMetadata:
        return COCO_SUITES[self.name].metadata

    def load_problems(self, config_directory: Path) -> list[CocoProblem]:
        archive = getattr(self, "archive", False)
        return [
            CocoProblem(f"f{function}", function, dimension, instance, self.name, archive)
            for dimension, function, instance in self.iterate_cases()
        ]


class Bbob(CocoSuite):
    """COCO's 24 noiseless continuous functions."""

    name = "bbob"
    instances: tuple[int, ...] = Field((*range(1, 6), *range(71, 81)), description="instance numbers, not positions")


class Boxed(CocoSuite):
    """The same functions with optima anywhere in the box, outside which they are undefined."""

    name = "bbob-boxed"
    instances: tuple[int, ...] = Field((*range(1, 6), *range(101, 111)), description="instance numbers, not positions")


class Noisy(CocoSuite):
    """COCO's 30 functions with Gaussian, uniform or Cauchy noise."""

    name = "bbob-noisy"
    functions: tuple[int, ...] = Field(tuple(range(101, 131)), description="function numbers")


class LargeScale(CocoSuite):
    """COCO's 24 functions in up to 640 dimensions."""

    name = "bbob-largescale"
    dimensions: tuple[int, ...] = Field((20, 40, 80, 160, 320, 640), description="numbers of variables")


class MixedInteger(CocoSuite):
    """COCO's 24 functions with four variables in five being integers."""

    name = "bbob-mixint"
    dimensions: tuple[int, ...] = Field((5, 10, 20, 40, 80, 160), description="numbers of variables")


class Constrained(CocoSuite):
    """COCO's 54 functions under constraints. A call of the function and a call of the constraints count one each."""

    name = "bbob-constrained"
    functions: tuple[int, ...] = Field(tuple(range(1, 55)), description="function numbers")


class BiObjective(CocoSuite):
    """COCO's 55 pairs of objectives, scored by hypervolume."""

    kinds = ("pareto",)
    libraries = ("coco-experiment", "moocore")
    name = "bbob-biobj"
    valid_values: ClassVar[dict[str, Sequence[int]]] = {}  # later instances have no reference hypervolume

    functions: tuple[int, ...] = Field(tuple(range(1, 56)), description="function numbers")
    archive: bool = Field(False, description="also log every non-dominated point: megabytes for each trial")
