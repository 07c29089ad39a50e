"""The suites of the CEC competitions, from minionpy.

It follows the organisers' C code, with which published results were made. For CEC 2022 their report scales f3 and f5
in another way, which ioh follows. That code evaluates a point outside the bounds, but the reports make the search range
part of each problem, so here such a point gets the value infinity.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import Field

from optbench.compiled.arrays import Array
from optbench.core.metadata import SuiteMetadata
from optbench.core.targets import LEVEL_TARGETS, create_log_targets
from optbench.digests import Fingerprint
from optbench.errors import InputError
from optbench.formatting import format_list
from optbench.minionpy_loader import import_minionpy, require_minionpy
from optbench.problems.libraries.cec2011_corrections import CORRECTED_BOUNDS, CORRECTED_FUNCTIONS
from optbench.problems.libraries.problem import LibraryFunction, LibraryProblem
from optbench.problems.numbered import NumberedSuite


@dataclass(frozen=True)
class CecProblem(LibraryProblem):
    """A function as minionpy defines it."""

    def load_function(self) -> LibraryFunction:
        library_problem = getattr(import_minionpy(), f"{self.suite.upper()}Functions")(self.number, self.dimension)
        evaluate_batch = library_problem.cpp_func
        lower, upper = np.array(library_problem.bounds, float).T.copy()

        def evaluate_point(x: Array) -> float:
            return evaluate_batch([x.tolist()])[0]

        return LibraryFunction(evaluate_point, lower, upper, library_problem.f_opt, is_bounded=True)


@dataclass(frozen=True)
class Cec2011Problem(CecProblem):
    """A CEC 2011 problem, corrected where minionpy differs from the competition."""

    def load_function(self) -> LibraryFunction:
        loaded = super().load_function()
        for index, bounds in CORRECTED_BOUNDS.get(self.number, {}).items():
            loaded.lower[index], loaded.upper[index] = bounds
        return loaded._replace(function=CORRECTED_FUNCTIONS.get(self.number, loaded.function))

    def get_fingerprint(self) -> Fingerprint:
        """Mark corrected problems, so that a baseline recorded on minionpy's definition does not match."""
        is_corrected = self.number in CORRECTED_BOUNDS or self.number in CORRECTED_FUNCTIONS
        digests = {"definition": "corrected"} if is_corrected else {}
        return Fingerprint(super().get_fingerprint().components, compute_baseline_digests=digests.copy)


class Cec(NumberedSuite):
    """The base class of the CEC suites."""

    kinds = ("box",)
    libraries = ("minionpy",)
    groups: ClassVar[dict[str, Sequence[int]]] = {}
    titles: ClassVar[Sequence[str]] = ()
    undefined_functions: ClassVar[dict[int, Sequence[int]]] = {}
    """By dimension, the functions that are not defined in it."""

    def get_targets(self) -> Array:
        """Return targets from 1e4, above COCO's: good runs end hundreds above a composition function's optimum."""
        return create_log_targets(4, -8)

    def get_metadata(self, name: str) -> SuiteMetadata:
        groups = {group: list(numbers) for group, numbers in self.groups.items()}
        titles = {f"f{number}": title for number, title in enumerate(self.titles, 1)}
        return SuiteMetadata(name, is_scalable=True, has_own_units=False, groups=groups, titles=titles)

    def load_problems(self, config_directory: Path) -> list[CecProblem]:
        require_minionpy("suites")
        for dimension, functions in self.undefined_functions.items():
            if missing := [
                str(function)
                for case_dimension, function, _ in self.iterate_cases()
                if case_dimension == dimension and function in functions
            ]:
                raise InputError(
                    f"{self.name} has no function {format_list(missing, 20, 'or')} in dimension {dimension}."
                )
        targets = tuple(self.get_targets().tolist())
        return [
            CecProblem(f"f{function}", function, dimension, 1, self.name, targets)
            for dimension, function, _ in self.iterate_cases()
        ]


class Cec2014(Cec):
    """The 30 functions of the CEC 2014 competition."""

    name = "cec2014"
    valid_values: ClassVar[dict[str, Sequence[int]]] = {"dimensions": (2, 10, 20, 30, 50, 100)}
    undefined_functions: ClassVar[dict[int, Sequence[int]]] = {2: (*range(17, 23), 29, 30)}
    groups: ClassVar[dict[str, Sequence[int]]] = {
        "unimodal": range(1, 4),
        "multimodal": range(4, 17),
        "hybrid": range(17, 23),
        "composition": range(23, 31),
    }
    titles = (
        *("elliptic", "bent cigar", "discus", "Rosenbrock", "Ackley", "Weierstrass", "Griewank"),
        *("Rastrigin", "rotated Rastrigin", "Schwefel", "rotated Schwefel", "Katsuura", "HappyCat", "HGBat"),
        *("Griewank plus Rosenbrock", "Schaffer F6"),
        *(f"hybrid {number}" for number in range(1, 7)),
        *(f"composition {number}" for number in range(1, 9)),
    )

    functions: tuple[int, ...] = Field(tuple(range(1, 31)), description="function numbers")
    dimensions: tuple[int, ...] = Field((10, 30, 50, 100), description="numbers of variables")


class Cec2017(Cec):
    """The 29 functions of the CEC 2017 competition. Its organisers withdrew f2."""

    name = "cec2017"
    valid_values: ClassVar[dict[str, Sequence[int]]] = {
        "functions": range(1, 31),
        "dimensions": (2, 10, 20, 30, 50, 100),
    }
    undefined_functions: ClassVar[dict[int, Sequence[int]]] = {
        2: (*range(11, 23), 29, 30),
        20: (*range(11, 20), 29, 30),
    }
    groups: ClassVar[dict[str, Sequence[int]]] = {
        "unimodal": range(1, 4),
        "multimodal": range(4, 11),
        "hybrid": range(11, 21),
        "composition": range(21, 31),
    }
    titles = (
        *("bent cigar", "different powers", "Zakharov", "Rosenbrock", "Rastrigin", "Schaffer F7"),
        *("Lunacek bi-Rastrigin", "non-continuous Rastrigin", "Levy", "Schwefel"),
        *(f"{group} {number}" for group in ("hybrid", "composition") for number in range(1, 11)),
    )

    functions: tuple[int, ...] = Field((1, *range(3, 31)), description="function numbers")
    dimensions: tuple[int, ...] = Field((10, 30, 50, 100), description="numbers of variables")


class Cec2020(Cec):
    """The 10 functions of the CEC 2020 competition."""

    name = "cec2020"
    valid_values: ClassVar[dict[str, Sequence[int]]] = {"dimensions": (2, 5, 10, 15, 20)}
    # In 5-D, f7 gives its first component no variable, and that component reads outside its array.
    undefined_functions: ClassVar[dict[int, Sequence[int]]] = {2: (5, 6, 7), 5: (7,)}
    groups: ClassVar[dict[str, Sequence[int]]] = {
        "unimodal": [1],
        "multimodal": range(2, 5),
        "hybrid": range(5, 8),
        "composition": range(8, 11),
    }
    titles = (
        *("bent cigar", "Schwefel", "Lunacek bi-Rastrigin", "Griewank plus Rosenbrock"),
        *(f"{group} {number}" for group in ("hybrid", "composition") for number in (1, 2, 3)),
    )

    functions: tuple[int, ...] = Field(tuple(range(1, 11)), description="function numbers")
    dimensions: tuple[int, ...] = Field((10, 15, 20), description="numbers of variables")


class Cec2022(Cec):
    """The 12 functions of the CEC 2022 competition."""

    name = "cec2022"
    valid_values: ClassVar[dict[str, Sequence[int]]] = {"dimensions": (2, 10, 20)}
    undefined_functions: ClassVar[dict[int, Sequence[int]]] = {2: (6, 7, 8)}
    groups: ClassVar[dict[str, Sequence[int]]] = {
        "unimodal": [1],
        "multimodal": range(2, 6),
        "hybrid": range(6, 9),
        "composition": range(9, 13),
    }
    titles = (
        *("Zakharov", "Rosenbrock", "Schaffer F7", "non-continuous Rastrigin", "Levy"),
        *(f"hybrid {number}" for number in (1, 2, 3)),
        *(f"composition {number}" for number in (1, 2, 3, 4)),
    )

    functions: tuple[int, ...] = Field(tuple(range(1, 13)), description="function numbers")
    dimensions: tuple[int, ...] = Field((10, 20), description="numbers of variables")


class Cec2011(Cec):
    """The 22 real-world problems of the CEC 2011 competition, each in its own dimension."""

    name = "cec2011"
    titles = (
        *("FM sound waves", "Lennard-Jones cluster", "catalyst blend", "stirred tank reactor"),
        *("Tersoff Si(B)", "Tersoff Si(C)", "radar code", "network expansion", "transmission pricing", "antenna array"),
        *(f"dynamic dispatch, {units} units" for units in (5, 10)),
        *(f"static dispatch, {units} units" for units in (6, 13, 15, 40, 140)),
        *(f"hydrothermal scheduling {number}" for number in (1, 2, 3)),
        *("Messenger", "Cassini 2"),
    )

    functions: tuple[int, ...] = Field(tuple(range(1, 23)), description="function numbers")

    def get_targets(self) -> Array:
        return LEVEL_TARGETS

    def get_metadata(self, name: str) -> SuiteMetadata:
        return SuiteMetadata(name, titles=super().get_metadata(name).titles)

    def load_problems(self, config_directory: Path) -> list[CecProblem]:
        require_minionpy("suites")
        metadata = import_minionpy().cec.CEC2011_METADATA
        return [
            Cec2011Problem(f"f{function}", function, metadata[function][0], 1, self.name, None)
            for _, function, _ in self.iterate_cases()
        ]
