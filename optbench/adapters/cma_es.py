"""CMA-ES and lq-CMA-ES from pycma, restarted with twice the population each time (IPOP).

All else is at pycma's defaults. It has none for the start and the first step, which are those of its BBOB experiments.
CMA-ES handles constraints with pycma's augmented Lagrangian. lq-CMA-ES gets an exact penalty, because its surrogate
stores values that every update of the Lagrangian's coefficients would outdate.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from optbench.adapters.library import LibraryMethod
from optbench.adapters.penalty import ExactPenalty
from optbench.adapters.scaled_problem import ScaledProblem
from optbench.compiled.arrays import Array, Rng
from optbench.core.history import History
from optbench.core.settings import Count, Positive
from optbench.core.space import ProblemSpec
from optbench.errors import create_unknown_name_error, require_module
from optbench.spaces.box.space import Box


class CmaEs(LibraryMethod):
    """The covariance matrix adaptation evolution strategy, with restarts."""

    source = "pycma (Hansen, Akimoto and Baudis). Needs the baselines extra."
    libraries = ("cma",)
    library = "cma"
    max_variables = 2000
    takes_integers = True
    variant: ClassVar[dict[str, Any]] = {}
    """The pycma options that define the variant."""
    is_bipop: ClassVar[bool] = False
    coordinate_options = (
        *("bounds", "integer_variables", "fixed_variables", "typical_x", "scaling_of_variables", "transformation"),
        *("is_feasible", "CMA_stds", "minstd", "maxstd", "mindx", "termination_callback"),
    )

    sigma: Positive = Field(2.0, description="the first step size, in a box scaled to [-5, 5]")
    restarts: Count = Field(9, description="doublings of the population before it is reset")

    def check_problem(self, problem: ProblemSpec) -> None:
        require_module("cma", "baselines")
        import cma

        for name in self.options.keys() - cma.CMAOptions().keys():
            raise create_unknown_name_error("pycma option", name, cma.CMAOptions())
        super().check_problem(problem)

    def _run_with_restarts(self, space: Box, rng: Rng, history: History | None = None) -> None:
        with _seed_global_generator(rng):
            super()._run_with_restarts(space, rng, history)

    def run_library(self, problem: ScaledProblem, rng: Rng) -> None:
        import cma

        function, callbacks = _create_fitness_function(problem, rng)

        def evaluate_in_parallel(population: list[Array]) -> list[float]:
            problem.prefetch_points(population)
            return list(map(function, population))

        parallel_objective = evaluate_in_parallel if problem.black_box.workers > 1 else None
        cma.fmin2(
            function,
            lambda: problem.draw_start(rng),
            self.sigma,
            self._build_options(problem, rng),
            restarts=self.restarts,
            bipop=self.is_bipop,
            callback=callbacks,
            parallel_objective=parallel_objective,
        )

    def _build_options(self, problem: ScaledProblem, rng: Rng) -> dict[str, Any]:
        quiet = {"verbose": -9, "verb_log": 0, "verb_disp": 0, "signals_filename": ""}
        seeded = {"seed": math.nan, "randn": lambda *shape: rng.standard_normal(shape)}
        box: dict[str, Any] = {"bounds": [problem.lower.tolist(), problem.upper.tolist()]}
        if (problem.unit != 1).any():
            box["CMA_stds"] = problem.unit
        if problem.dimension == 1:  # pycma raises ValueError when it applies its default `maxstd` to one variable
            box["maxstd"] = math.inf
        if problem.integrality.any():
            box["integer_variables"] = np.flatnonzero(problem.integrality).tolist()
        return quiet | seeded | box | self.variant | self.options


@contextlib.contextmanager
def _seed_global_generator(rng: Rng) -> Iterator[None]:
    """Seed numpy's global generator from `rng`, and restore its state on exit.

    pycma uses it for BIPOP's restarts and for integer variables, regardless of its `randn` option.
    """
    state = np.random.get_state(legacy=False)
    np.random.seed(rng.integers(2**32))
    try:
        yield
    finally:
        np.random.set_state(state)


def _create_fitness_function(problem: ScaledProblem, rng: Rng) -> tuple[Callable[[Array], float], list[Any]]:
    """Return the function that pycma minimises, and the callbacks that update it after each iteration."""
    import cma

    if not problem.has_constraints(rng):
        return problem, []
    # The constructor of pycma's logger creates ./outcmaes, before `logging=0` is applied.
    module = cma.constraints_handler
    logger_class, module._Logger = module._Logger, cma.logger.LoggerDummy
    try:
        function = cma.ConstrainedFitnessAL(
            problem.compute_objective, problem.compute_tightened_constraints, problem.dimension
        )
        function.al.logging = 0
    finally:
        module._Logger = logger_class
    return function, [function.update]


class BipopCmaEs(CmaEs):
    """CMA-ES whose restarts alternate between large populations and small ones."""

    source = "pycma; Hansen, Benchmarking a BI-population CMA-ES (GECCO 2009). Needs the baselines extra."
    is_bipop = True


class SepCmaEs(CmaEs):
    """CMA-ES with a diagonal covariance, for many variables."""

    source = "pycma; Ros and Hansen, A simple modification in CMA-ES (PPSN 2008). Needs the baselines extra."
    max_variables = 100_000
    variant: ClassVar[dict[str, Any]] = {"CMA_diagonal": True}


class LqCmaEs(CmaEs):
    """CMA-ES with a linear-quadratic surrogate."""

    source = "pycma; Hansen, A global surrogate assisted CMA-ES (GECCO 2019). Needs the baselines extra."
    max_variables = 80

    def run_library(self, problem: ScaledProblem, rng: Rng) -> None:
        import cma

        function = ExactPenalty(problem, rng) if problem.has_constraints(rng) else problem
        cma.fmin_lq_surr2(
            function,
            lambda: problem.draw_start(rng),
            self.sigma,
            self._build_options(problem, rng),
            restarts=self.restarts,
        )
