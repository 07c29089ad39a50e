"""opt-ia-plus on noisy problems that it was not tuned on, compared with PyBADS in its noisy mode by true value."""

import logging
from typing import Any

import numpy as np
from pybads import BADS
from threadpoolctl import threadpool_limits

import optbench
from benchmarks.comparison import SEEDS
from benchmarks.harness import print_header, print_row
from benchmarks.problems.noisy import PENALTY_WEIGHT, TASKS, NoisyTask

TIE_TOLERANCE = 1e-9


def run_minimize(task: NoisyTask, algorithm: Any, seed: int, rng: np.random.Generator) -> tuple[Any, Any]:
    """Return the result of `minimize` with noise from `rng`, and its design as an array."""
    variables: dict[str, Any] = {f"x{axis}": bounds for axis, bounds in enumerate(task.bounds)}
    for name, kind, (lower, upper) in zip(variables, task.discrete_kinds, task.bounds, strict=False):
        variables[name] = {kind: list(range(int(lower), int(upper) + 1)) if kind == "choice" else [lower, upper]}

    def convert_design(design: dict[str, float]) -> Any:
        return np.array([design[name] for name in variables], float)

    def create_sampler(true_function: Any) -> Any:
        return lambda **design: task.add_noise(true_function(convert_design(design)), rng)

    result = optbench.minimize(
        create_sampler(task.true_function),
        variables,
        algorithm,
        constraints=task.true_constraint and create_sampler(task.true_constraint),
        max_evaluations=task.budget,
        seed=seed,
        noisy=True,
    )
    return result, convert_design(result.x)


def run_opt_ia_plus(task: NoisyTask, seed: int) -> float:
    """Return the true error of the design that `minimize` returns."""
    return task.compute_error(run_minimize(task, "opt-ia-plus", seed, np.random.default_rng(seed))[1])


def run_bads(task: NoisyTask, seed: int) -> float:
    """Return the true error of the point that PyBADS returns, from the same start.

    It has no discrete variables and no noisy constraints, so it gets rounding and the penalty of `compute_error`.
    """
    rng = np.random.default_rng(seed)
    is_discrete = np.arange(len(task.bounds)) < len(task.discrete_kinds)
    lower, upper = np.transpose(task.bounds) + np.outer([-0.499, 0.499], is_discrete)

    def round_point(x: Any) -> Any:
        return np.where(is_discrete, np.rint(x), x).ravel()

    def sample_value(x: Any) -> float:
        x = round_point(x)
        violation = max(task.add_noise(task.true_constraint(x), rng), 0) if task.true_constraint else 0
        return float(task.add_noise(task.true_function(x), rng) + PENALTY_WEIGHT * violation)

    options = {"uncertainty_handling": True, "max_fun_evals": task.budget, "random_seed": seed, "display": "off"}
    result = BADS(sample_value, (lower + upper) / 2, lower, upper, lower, upper, options=options).optimize()
    return task.compute_error(round_point(result["x"]))


def format_outcome(differences: Any) -> str:
    """Return the numbers of negative and of positive `differences`."""
    return f"{(differences < -TIE_TOLERANCE).sum()} : {(differences > TIE_TOLERANCE).sum()}"


def main() -> None:
    logging.getLogger("BADS").disabled = True
    print_header("median true error", "D", "evaluations", "opt-ia-plus", "PyBADS", "pairs won : lost")
    differences = []
    for task in TASKS:
        with threadpool_limits(1):
            errors = np.array([[run(task, seed) for seed in SEEDS] for run in (run_opt_ia_plus, run_bads)])
        differences.append(errors[0] - errors[1])
        print_row(task.name, len(task.bounds), task.budget, *np.median(errors, axis=1), format_outcome(differences[-1]))
    print_row("all", "", "", "", "", format_outcome(np.array(differences)))
