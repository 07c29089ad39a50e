"""What `minimize` and `Search` share: their arguments and their result."""

import contextlib
import functools
import math
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.optimize import Bounds, OptimizeResult

from optbench.compiled.kernels import notify_on_compile
from optbench.config.document import Document
from optbench.config.entries import parse_entry
from optbench.core.algorithm import Algorithm
from optbench.core.counter import MAX_EVALUATIONS
from optbench.core.reference import Reference, decode_violation
from optbench.core.settings import Count, Positive, PositiveCount
from optbench.core.space import ProblemSpec
from optbench.errors import InputError
from optbench.formatting import format_count
from optbench.objective.definition import ProblemDefinition, ProblemSettings
from optbench.study.task import SearchSnapshot, SearchTask

_DEFAULT_ALGORITHMS = {"box": "opt-ia-plus", "bits": "simulated-annealing", "orders": "simulated-annealing"}
_DEFAULT_BUDGET = 1000  # evaluations for each variable
SCIPY_POPSIZE = 15
"""The evaluations for each variable in an iteration of scipy's `differential_evolution`."""


class SearchSettings(ProblemSettings):
    """The keys of a `custom` instance, and the limits of one search."""

    max_evaluations: PositiveCount | None = None
    seconds: Positive | None = None
    seed: Count | None = None


def parse_settings(caller: str, bounds: Any, seed: Any, parameters: dict[str, Any], **keywords: Any) -> SearchSettings:
    """Validate the arguments of `caller`. Any other key of a `custom` instance is moved out of `parameters`."""
    if isinstance(bounds, Bounds):
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    elif isinstance(bounds, Iterator):
        bounds = list(bounds)
    if isinstance(bounds, list | tuple | np.ndarray) and len(bounds) and np.isscalar(bounds[0]):
        raise InputError(
            "bounds needs a (lower, upper) pair for each variable, as in [(-5, 5), (0, 1)],"
            f" but starts with {bounds[0]!r}. Give an initial point as x0=..."
        )
    for name in ProblemSettings.model_fields.keys() & parameters.keys():
        if name != "bits" or bounds is None:  # with bounds, `bits` is a parameter of the GA
            keywords[name] = parameters.pop(name)
    settings = {"variables" if isinstance(bounds, Mapping) else "bounds": bounds, "seed": convert_seed(seed)} | keywords
    return Document(settings, caller).validate_model((), SearchSettings, settings)


def convert_seed(seed: Any) -> Any:
    """Return an integer for any of numpy's sources of randomness, and any other `seed` unchanged."""
    if isinstance(seed, np.random.Generator | np.random.RandomState | np.random.SeedSequence | np.random.BitGenerator):
        return int.from_bytes((seed if hasattr(seed, "bytes") else np.random.default_rng(seed)).bytes(6))
    return seed


def create_algorithm(problem: ProblemSpec, use: Any, parameters: dict[str, Any]) -> Algorithm:
    """Return the algorithm `use` with `parameters`, or raise InputError if it cannot run on `problem`."""
    algorithm = parse_entry(Document({}, "optbench"), (), "", {"use": use} | parameters).algorithm
    if problem.kind not in algorithm.kinds:
        description = "one continuous function" if problem.kind == "box" else f"a function of {problem.kind}"
        raise InputError(f"{use} does not minimise {description}. See `optbench list`.")
    algorithm.validate_problem(problem)
    return algorithm


def notify_on_compilation() -> contextlib.AbstractContextManager[None]:
    """Return a context in which the first compilation prints a notice, at a terminal or in a notebook."""
    is_interactive = sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    return notify_on_compile(_print_compilation_notice) if is_interactive else contextlib.nullcontext()


@functools.cache
def _print_compilation_notice() -> None:
    sys.stderr.write("optbench: compiling. This takes a few seconds, and later calls reuse it.\n")


def create_task(
    settings: SearchSettings, definition: ProblemDefinition, use: Any, parameters: dict[str, Any]
) -> SearchTask:
    """Return the search of `definition` by the algorithm `use`, or by the default one if that is None."""
    domain = definition.domain
    use = _DEFAULT_ALGORITHMS[domain.kind] if use is None else use
    default_limit = MAX_EVALUATIONS if settings.seconds else _DEFAULT_BUDGET * len(domain.lower)
    reference = Reference(maximised=definition.maximize)
    return SearchTask(
        definition=definition,
        algorithm=create_algorithm(definition.get_spec(domain.kind), use, parameters),
        limit=settings.max_evaluations or default_limit,
        seconds=settings.seconds,
        stop_value=-math.inf if settings.target is None else reference.to_user_sign(settings.target),
        seed=settings.seed,
    )


def get_generation_size(task: SearchTask) -> int:
    """Return the number of evaluations in an iteration of scipy's `differential_evolution`."""
    return SCIPY_POPSIZE * len(task.definition.domain.lower)


def build_result(task: SearchTask, snapshot: SearchSnapshot) -> OptimizeResult:
    """Return the result that a user receives for `snapshot`."""
    definition = task.definition
    reference = Reference(maximised=definition.maximize, constrained=definition.is_constrained)
    if estimate := snapshot.estimate:
        trace = np.array([[snapshot.evaluations, estimate.value]])
        snapshot = snapshot._replace(trace=trace, best_constraint_values=estimate.constraint_values)
    best = float(snapshot.trace[-1, 1]) if len(snapshot.trace) else math.inf
    history = snapshot.trace[reference.is_feasible(snapshot.trace[:, 1])]
    history[:, 1] = reference.to_user_sign(history[:, 1])
    success = bool(reference.is_feasible(best))
    result = OptimizeResult(
        message=_format_message(task, snapshot, best, success),
        success=success,
        fun=reference.to_user_sign(best if success else math.inf),
        x=definition.domain.parse_fields(estimate.row)
        if estimate
        else definition.domain.decode_params(snapshot.best_point),
        nfev=snapshot.evaluations,
        nit=math.ceil(snapshot.evaluations / get_generation_size(task)),
        history=history,
    )
    if definition.noisy:
        margin = estimate.compute_margin() if estimate else math.nan
        result.fun_stderr = estimate.standard_error if estimate else math.nan
        result.fun_count = estimate.sample_count if estimate else 0
        result.fun_interval = result.fun - margin, result.fun + margin
    if definition.is_constrained:
        constraint_values = np.array(snapshot.best_constraint_values)
        violation = float(constraint_values.max(initial=0)) if math.isfinite(best) else math.inf
        result.update(constraints=constraint_values, maxcv=violation, constr_violation=violation)
    if snapshot.outside_count:
        result.outside_rows = snapshot.outside_count
        result.message += f" Left out: {format_count(snapshot.outside_count, 'row')} outside the variables' ranges."
    return result


def _format_message(task: SearchTask, snapshot: SearchSnapshot, best: float, is_feasible: bool) -> str:
    evaluations = format_count(snapshot.evaluations, "evaluation")
    if not math.isfinite(best):
        return "No evaluation gave a finite value."
    if not is_feasible:
        return f"Nothing feasible in {evaluations}. x violates the constraints least, by {decode_violation(best):.3g}."
    failures = f", of which {snapshot.failure_count:,} failed" if snapshot.failure_count else ""
    if snapshot.estimate:
        count = snapshot.estimate.sample_count
        source = f"the mean of {format_count(count, 'fresh value')}" if count else "estimated without fresh values"
        return f"The best of {evaluations}{failures}. fun is {source} at x."
    if best <= task.stop_value:
        return f"Reached the target in {evaluations}."
    return f"The best of {evaluations}{failures}."
