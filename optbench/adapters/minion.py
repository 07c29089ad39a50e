"""Adaptive differential evolution, from minionpy. Each shrinks its population over the budget.

The departures from minionpy's defaults are:

- L-SHADE and jSO run for the whole budget, as published. minionpy stops them at a coordinate spread of 1e-6.
- ARRDE's refinement continues to a spread of 1e-11 of the box width. Its published rule tests the spread of the values
  and does not interrupt the final refinement. minionpy 2 has replaced it with a coordinate spread of 1e-7, which can
  leave errors of 1e-5.
"""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt, PositiveInt, ValidationError

from optbench.adapters.library import LibraryMethod
from optbench.adapters.scaled_problem import ScaledProblem
from optbench.compiled.arrays import Rng
from optbench.core.space import ProblemSpec
from optbench.errors import InputError, create_unknown_name_error
from optbench.minionpy_loader import import_minionpy, propagate_exceptions, require_minionpy

_MAX_EVALUATIONS = 2**31 - 1


class _Options(BaseModel):
    """The options that minionpy reads. It ignores other names, and values of any other type.

    `None` marks an option that is left at minionpy's default.
    """

    model_config = ConfigDict(strict=True)

    population_size: NonNegativeInt | None = None
    bound_strategy: Literal["random", "reflect", "reflect-random", "clip", "periodic", "none"] | None = None


class _JsoOptions(_Options):
    maxiters: int | None = None
    memory_size: PositiveInt | None = None
    archive_size_ratio: NonNegativeFloat | None = None
    minimum_population_size: PositiveInt | None = None
    x_tol: float = -1.0
    f_tol: float | None = None


class _LShadeOptions(_JsoOptions):
    reducePop: bool | None = None
    reduction_strategy: Literal["linear", "exponential", "agsk"] | None = None
    mutation_strategy: (
        Literal[
            "best1bin",
            "best1exp",
            "rand1bin",
            "rand1exp",
            "current_to_pbest1bin",
            "current_to_pbest1exp",
            "current_to_pbest_A_1bin",
            "current_to_pbest_A_1exp",
        ]
        | None
    ) = None


class _ArrdeOptions(_Options):
    x_tol_restart: float | None = None
    x_tol_refine: float = 1e-11
    final_refine_start: float | None = None


class Minion(LibraryMethod):
    libraries = ("minionpy",)
    library = "minionpy"
    max_variables = 2000
    method: ClassVar[str]
    options_model: ClassVar[type[_Options]]

    def check_problem(self, problem: ProblemSpec) -> None:
        require_minionpy("baselines")
        self._parse_options()
        super().check_problem(problem)

    def _parse_options(self) -> dict[str, Any]:
        """Return `options` merged over our defaults, with integers converted where minionpy reads a float."""
        for name in self.options:
            if name not in self.options_model.model_fields:
                raise create_unknown_name_error(f"{self.method} option", name, self.options_model.model_fields)
        try:
            return self.options_model(**self.options).model_dump(exclude_none=True)
        except ValidationError as error:
            detail = error.errors()[0]
            option, condition = detail["loc"][0], detail["msg"].removeprefix("Input ")
            raise InputError(f"{self.method} option {option!r} {condition}, got {detail['input']!r}.") from None

    def depends_on_budget(self) -> bool:
        return True

    def import_library(self) -> None:
        import_minionpy()

    def run_library(self, problem: ScaledProblem, rng: Rng) -> None:
        x0 = problem.pop_x0()
        budget = min(max(problem.estimate_remaining(), 1), _MAX_EVALUATIONS)
        with propagate_exceptions(lambda population: problem.evaluate_population(np.array(population))) as objective:
            optimiser = getattr(import_minionpy(), self.method)(
                objective,
                problem.bounds,
                x0=None if x0 is None else [x0.tolist()],
                maxevals=budget,
                seed=int(rng.integers(2**31)),
                options=self._parse_options(),
            )
            optimiser.optimize()


class LShade(Minion):
    """Differential evolution that learns its rates from a history of successes."""

    source = "minionpy; Tanabe and Fukunaga (CEC 2014). Needs the baselines extra."
    method = "LSHADE"
    options_model = _LShadeOptions


class Jso(Minion):
    """L-SHADE with weighted mutation."""

    source = "minionpy; Brest, Maučec and Bošković, Algorithm jSO (CEC 2017). Needs the baselines extra."
    method = "jSO"
    options_model = _JsoOptions


class Arrde(Minion):
    """Adaptive differential evolution that restarts and refines."""

    source = "minionpy, whose authors designed it. Needs the baselines extra."
    method = "ARRDE"
    options_model = _ArrdeOptions
