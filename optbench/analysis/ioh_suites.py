"""Distinguish ioh's BBOB, SBOX and user-defined functions, which it logs under the same names."""

import math
from dataclasses import replace

from optbench.analysis.ioh_runs import OTHER_SUITE
from optbench.analysis.runs import Run
from optbench.analysis.statistics import group_indexes
from optbench.results.measures import get_final_value

_BOXED_DIMENSIONS = (2, 3, 5, 10, 20, 40)
_MAX_INSTANCE = 100_000
_TOLERANCE = 1e-2  # allows for a solution that is logged with six digits


def verify_suites(runs: list[Run]) -> list[Run]:
    """Return `runs`, with the suite of those assumed to be bbob corrected by evaluating their logged solutions.

    All runs in a directory get the same suite, because some functions have equal values in both suites.
    """
    suites = {}
    verifiable = [run for run in runs if _is_verifiable(run)]
    for directory, indexes in group_indexes([run.directory for run in verifiable]).items():
        samples = {verifiable[index].function_id: verifiable[index] for index in indexes}.values()
        matching = (suite for suite in ("bbob", "bbob-boxed") if all(_matches_suite(run, suite) for run in samples))
        suites[directory] = next(matching, OTHER_SUITE)
    return [replace(run, suite=suites.get(run.directory, "bbob")) if run.suite == "bbob" else run for run in runs]


def _is_verifiable(run: Run) -> bool:
    """Return whether `run` is assumed to be bbob, and has a solution that COCO can evaluate in both suites."""
    return (
        run.suite == "bbob"
        and run.solution is not None
        and 2 <= len(run.solution) == run.dimension <= max(_BOXED_DIMENSIONS)
        and 1 <= run.instance <= _MAX_INSTANCE
        and all(abs(coordinate) <= 5 for coordinate in run.solution)
        and len(run.trace) > 0
    )


def _matches_suite(run: Run, suite: str) -> bool:
    """Return whether the function of `suite` has the logged error at the solution of `run`."""
    import cocoex

    bbob_problem = cocoex.BareProblem("bbob", run.function_id, run.dimension, run.instance)
    if suite == "bbob":
        value = bbob_problem(run.solution)
    elif run.dimension in _BOXED_DIMENSIONS:
        options = f"dimensions: {run.dimension} function_indices: {run.function_id}"
        problems = cocoex.Suite(suite, f"instances: {run.instance}", options)
        with problems.get_problem(0) as problem:
            value = problem(run.solution)
    else:
        return False
    error = value - bbob_problem.best_value()  # the optimal values of the two suites are equal
    return math.isclose(error, get_final_value(run.trace), rel_tol=_TOLERANCE / 100, abs_tol=_TOLERANCE)
