"""scipy's optimisers, at their authors' settings. We depart from scipy's defaults in these ways only:

- Tolerances and limits are loosened or tightened so that a run can reach 1e-8, and a run that ends is restarted.
- Nelder-Mead's first simplex spans a tenth of the box. At the centre, scipy's own would span 1/40,000 of it.
- Finite differences take a longer step once the objective is found to have single precision.
- BFGS takes no bounds, so where it may not leave the box it gets a penalty: see `ScaledProblem.evaluate_unbounded`.
- DIRECT is deterministic, so each restart searches a random sub-box around the best point.
- DIRECT is Jones's. scipy's default is Gablonsky's DIRECT-L, which `options: {locally_biased: true}` gives.
- With `workers`, differential evolution updates its population once a generation, as it does with scipy's own.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from optbench.adapters.library import LibraryMethod
from optbench.adapters.scaled_problem import ScaledProblem
from optbench.compiled.arrays import Array, Rng

_SINGLE_PRECISION_STEP = float(np.finfo(np.float32).eps) ** 0.5


class ScipyMethod(LibraryMethod):
    """A method of `scipy.optimize`."""

    source = "scipy.optimize."
    libraries = ("scipy",)
    library = "scipy.optimize"
    max_variables = 2000
    coordinate_options = (
        "x0",
        "init",
        "constraints",
        "integrality",
        "initial_simplex",
        "direc",
        "minimizer_kwargs",
        "callback",
    )


class LocalMethod(ScipyMethod):
    """A method of `scipy.optimize.minimize`."""

    method: ClassVar[str]
    takes_constraints: ClassVar[bool] = False
    takes_bounds: ClassVar[bool] = True

    def get_default_options(self, problem: ScaledProblem, start: Array) -> dict[str, Any]:
        return {}

    def run_library(self, problem: ScaledProblem, rng: Rng) -> None:
        from scipy.optimize import minimize

        start = problem.draw_start(rng)
        function, constraints = (
            _split_constraints(problem, problem.compute_tightened_constraints, rng)
            if self.takes_constraints
            else (problem, [])
        )
        if not self.takes_bounds:
            function = problem.evaluate_unbounded
        bounds = problem.bounds if self.takes_bounds else None
        defaults = self.get_default_options(problem, start)
        options = defaults | self.options
        if problem.is_restart and "initial_simplex" in defaults:  # the user's simplex would repeat the first run
            options["initial_simplex"] = defaults["initial_simplex"]
        minimize(function, start, method=self.method, bounds=bounds, constraints=constraints, options=options)


def _split_constraints(
    problem: ScaledProblem, constraints: Callable[[Array], Array], rng: Rng
) -> tuple[Callable[[Array], float], list[Any]]:
    """Return the objective and the list of scipy's constraints, as separate functions."""
    from scipy.optimize import NonlinearConstraint

    return (
        (problem.compute_objective, [NonlinearConstraint(constraints, -np.inf, 0)])
        if problem.has_constraints(rng)
        else (problem, [])
    )


class NelderMead(LocalMethod):
    """The simplex method of Nelder and Mead, with restarts."""

    method = "Nelder-Mead"

    def get_default_options(self, problem: ScaledProblem, start: Array) -> dict[str, Any]:
        simplex = start + problem.unit * np.eye(problem.dimension + 1, problem.dimension, -1)
        return {"xatol": 1e-11, "fatol": np.inf, "maxiter": 100_000, "initial_simplex": simplex}


class Powell(LocalMethod):
    """Powell's conjugate directions, with restarts."""

    method = "Powell"

    def get_default_options(self, problem: ScaledProblem, start: Array) -> dict[str, Any]:
        return {"xtol": 1e-9, "ftol": 1e-13}


class Bfgs(LocalMethod):
    """BFGS on finite differences, with restarts."""

    method = "BFGS"
    takes_bounds = False

    def get_default_options(self, problem: ScaledProblem, start: Array) -> dict[str, Any]:
        return {"gtol": 1e-11} | _get_step_option(problem)


class Slsqp(LocalMethod):
    """Sequential quadratic programming on finite differences, with restarts."""

    method = "SLSQP"
    takes_constraints = True

    def get_default_options(self, problem: ScaledProblem, start: Array) -> dict[str, Any]:
        return {"ftol": 1e-13, "maxiter": 1000} | _get_step_option(problem)


def _get_step_option(problem: ScaledProblem) -> dict[str, Any]:
    return {"eps": _SINGLE_PRECISION_STEP} if problem.is_single_precision else {}


class Cobyqa(LocalMethod):
    """A trust region on quadratic models, with restarts."""

    method = "COBYQA"
    takes_constraints = True
    max_variables = 160

    def get_default_options(self, problem: ScaledProblem, start: Array) -> dict[str, Any]:
        return {"final_tr_radius": 1e-9}


class DifferentialEvolution(ScipyMethod):
    """Differential evolution, with restarts."""

    takes_integers = True

    def run_library(self, problem: ScaledProblem, rng: Rng) -> None:
        from scipy.optimize import differential_evolution
        from scipy.optimize._constraints import PreparedConstraint

        raw_constraints = self.options.get("constraints", ())
        constraint_list = raw_constraints if isinstance(raw_constraints, list | tuple) else [raw_constraints]
        constraints = [PreparedConstraint(constraint, problem.lower) for constraint in constraint_list]

        def evaluate_if_feasible(x: Array) -> float:  # polishing also tries infeasible points
            return (
                problem.reject_point()
                if any(constraint.violation(x).any() for constraint in constraints)
                else problem(x)
            )

        def evaluate_in_parallel(function: Callable[[Array], float], population: Array) -> list[float]:
            problem.prefetch_points(population)
            return list(map(function, population))

        function: Callable[[Array], float] = evaluate_if_feasible if constraints else problem
        native_constraints: list[Any] = []
        if not constraints and problem.black_box.workers == 1:  # it checks a population's constraints one by one
            function, native_constraints = _split_constraints(problem, problem.compute_constraints, rng)
        defaults: dict[str, Any] = {"tol": 1e-13, "x0": problem.pop_x0(), "constraints": native_constraints}
        if problem.integrality.any():
            defaults["integrality"] = problem.integrality
        if problem.black_box.workers > 1:
            defaults |= {"workers": evaluate_in_parallel, "updating": "deferred"}
        differential_evolution(function, problem.bounds, rng=rng, **defaults | self.options)


class DualAnnealing(ScipyMethod):
    """Generalised annealing with local search."""

    def run_library(self, problem: ScaledProblem, rng: Rng) -> None:
        from scipy.optimize import dual_annealing

        dual_annealing(problem, problem.bounds, rng=rng, **{"x0": problem.pop_x0()} | self.options)


class Direct(ScipyMethod):
    """DIRECT, which divides the box into ever smaller ones."""

    def run_library(self, problem: ScaledProblem, rng: Rng) -> None:
        from scipy.optimize import Bounds, direct

        lower, upper = problem.lower, problem.upper
        best_x = problem.lower
        best_value = math.inf
        while True:
            max_points = min(
                max(problem.estimate_remaining(), 1000), 10**7 // problem.dimension
            )  # it allocates for that many points
            defaults = {
                "maxfun": max_points,
                "maxiter": max_points,
                "vol_tol": 0.0,
                "len_tol": 0.0,
                "locally_biased": False,
            }
            result = direct(problem, Bounds(lower, upper), **defaults | self.options)
            if not result.nfev:
                raise ValueError(result.message)
            if result.fun < best_value:
                best_x = result.x.clip(problem.lower, problem.upper)
                best_value = result.fun
            lower, upper = rng.uniform(problem.lower, best_x), rng.uniform(best_x, problem.upper)
