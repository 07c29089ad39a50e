"""`solve_tsp` and `solve_qubo`: the best built-in method for a time budget."""

import os
from collections import Counter
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError
from scipy.optimize import OptimizeResult
from scipy.sparse import coo_array

from optbench.api.search import convert_seed, create_algorithm, notify_on_compilation
from optbench.compiled.arrays import Array
from optbench.core.controller import TrialController
from optbench.core.counter import MAX_EVALUATIONS
from optbench.core.problem import Outcome
from optbench.core.search import run_search
from optbench.core.settings import Settings
from optbench.core.space import Kind
from optbench.errors import InputError
from optbench.problems.instance_suite import SearchProblem
from optbench.problems.spins.problem import MAX_SPINS
from optbench.problems.spins.qubo import create_qubo_problem
from optbench.problems.spins.qubo_files import QuboOptions, QuboTerms, find_term_columns, parse_terms, read_qubo
from optbench.problems.tsp.csv_reader import read_stops
from optbench.problems.tsp.distances import read_distances
from optbench.problems.tsp.options import TableOptions
from optbench.problems.tsp.suite import create_tsp_problem, read_tsp_file, rotate_to_first_city
from optbench.tables import read_table

_EAX_CITIES_PER_SECOND = 1100  # with less time than that, too small a population would converge


def solve_tsp(
    cities: str | os.PathLike[str] | ArrayLike | None = None,
    seconds: float = 2.0,
    *,
    distances: str | os.PathLike[str] | ArrayLike | None = None,
    columns: Mapping[str, Any] | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    comments: bool | None = None,
    symmetric: bool | None = None,
    negative_distances: bool = False,
    algorithm: Any = None,
    seed: Any = None,
    **parameters: Any,
) -> OptimizeResult:
    """Find a short round trip.

    Args:
        cities: A file, a DataFrame, or rows of x, y and optionally z.
        seconds: The time limit.
        distances: Instead of `cities`, a square table of distances from each row to each column.
        columns: Headings or column numbers (from 1) by role, as in `{"latitude": "Breite", "longitude": 3}`.
        decimal: The table's decimal mark, "." or ",".
        delimiter: The character between a file's cells.
        header: Whether the table's first row holds headings.
        comments: Whether lines that start with "# " are skipped.
        symmetric: Whether a triangle of zeros stands for the other triangle's distances.
        negative_distances: Whether negative numbers are real distances.
        algorithm: The method. By default it is chosen by `seconds` and the number of cities.
        seed: The random seed.
        **parameters: The algorithm's parameters.

    Returns:
        A result with the order `x` (counted from 0), its length `fun`, any names as `stops`, and `reading`, which
        states what was read.

    Raises:
        InputError: If the input is invalid or ambiguous.
    """
    if (cities is None) == (distances is None):
        raise InputError("give either cities, as a file or as rows of coordinates, or distances=, a square matrix.")
    options = _validate_options(
        TableOptions,
        columns=columns,
        decimal=decimal,
        delimiter=delimiter,
        header=header,
        comments=comments,
        symmetric=symmetric,
        negative_distances=negative_distances,
    )
    if distances is not None:
        content = read_distances(distances, options)
    elif isinstance(cities, str | os.PathLike):
        content = read_tsp_file(Path(cities), options)
    else:
        content = read_stops(cities, options)
    city_count = len(content.data)
    min_eax_seconds = city_count / _EAX_CITIES_PER_SECOND * max(1, city_count / 3000) ** 0.5
    default_algorithm = "ga-eax" if seconds >= min_eax_seconds else "lin-kernighan"
    outcome, result = _solve_problem(
        create_tsp_problem(content), "tours", algorithm or default_algorithm, seconds, seed, parameters
    )
    result.x = rotate_to_first_city(np.array(outcome.details.get("order", outcome.solution)) - 1)
    if content.stops:
        result.stops = outcome.solution
    return result


def solve_qubo(
    q: Any,
    seconds: float = 2.0,
    *,
    maximize: bool | None = None,
    problem: int | None = None,
    symmetric: bool | None = None,
    decimal: str | None = None,
    algorithm: Any = None,
    seed: Any = None,
    **parameters: Any,
) -> OptimizeResult:
    """Find bits with a low x @ q @ x.

    Args:
        q: A matrix, a dict {(i, j): weight}, a model of dimod's, a DataFrame or a file.
        seconds: The time limit.
        maximize: The direction. By default only OR-Library's files are maximised.
        problem: Which problem of an OR-Library file, counted from 1.
        symmetric: Whether a line `i j weight` stands for (j, i) too.
        decimal: The file's decimal mark, "." or ",".
        algorithm: The method. By default replica-annealing.
        seed: The random seed.
        **parameters: The algorithm's parameters.

    Returns:
        A result with the value `fun`, `reading`, which states what was read, and `x`: an array of 0 and 1 (-1 and 1
        for spins), or for a dict or a model a dict by variable name.

    Raises:
        InputError: If the input is invalid or ambiguous.
    """
    options = _validate_options(QuboOptions, problem=problem, symmetric=symmetric, decimal=decimal)
    names = values = None
    offset = 0.0
    if hasattr(q, "to_qubo"):
        values = sorted(q.vartype.value)
        linear = {(name, name): 0 for name in q.variables}
        q, offset = q.to_qubo()
        q = linear | q
    if isinstance(q, str | os.PathLike):
        terms = read_qubo(Path(q), options)
    elif hasattr(q, "columns") and find_term_columns(list(map(str, q.columns))):
        terms = parse_terms(read_table(q, decimal=options.decimal), options)
    elif problem or symmetric:
        raise InputError(f"problem and symmetric apply to files and tables of terms, but q is a {type(q).__name__}.")
    elif isinstance(q, Mapping):
        names, terms = _convert_mapping(q)
    else:
        terms = _convert_matrix(q)
    if maximize is not None:
        terms = terms._replace(maximize=maximize)
    method = algorithm or "replica-annealing"
    outcome, result = _solve_problem(create_qubo_problem("given", terms), "spins", method, seconds, seed, parameters)
    x = np.array(values)[outcome.solution] if values else np.array(outcome.solution)
    result.update(x=dict(zip(names, x.tolist(), strict=True)) if names else x, fun=result.fun + offset)
    return result


def _validate_options[Options: Settings](model: type[Options], **keywords: Any) -> Options:
    try:
        return model(**keywords)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]}={keywords[str(first['loc'][0])]!r}: {first['msg']}.") from None


def _solve_problem(
    problem: SearchProblem, kind: Kind, algorithm: Any, seconds: float, seed: Any, parameters: dict[str, Any]
) -> tuple[Outcome, OptimizeResult]:
    if not 1e-3 <= seconds <= 1e8:
        raise InputError(f"seconds must be from 0.001 to 1e8, not {seconds}.")
    method = create_algorithm(problem.get_spec(kind), algorithm, parameters)
    controller = TrialController(MAX_EVALUATIONS)

    def search_space(space: Any, x0: Array | None = None) -> None:
        controller.add_previous_seconds(controller.get_elapsed())  # building the space counts towards `seconds`
        run_search(method, space, controller, convert_seed(seed), seconds=seconds)

    with notify_on_compilation(), controller.run_clock(seconds):
        outcome = problem.run_on_space(search_space, controller, 0)
    if outcome.solution is None:
        raise InputError(f"{algorithm} found no solution in {seconds:g} s. Give it more time.")
    is_optimal = problem.optimum is not None and problem.reference.compute_errors(outcome.trace[-1:, 1])[0] <= 0
    message = "It is optimal." if is_optimal else f"The best found in {seconds:g} s."
    return outcome, OptimizeResult(
        message=message, success=True, fun=outcome.best, nfev=controller.evaluations, reading=problem.reading
    )


def _as_matrix(rows: Any) -> Array:
    try:
        matrix = np.array(rows, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"expected rows of numbers, all of one length: {error}") from None
    if matrix.ndim != 2:
        raise InputError(f"expected rows of numbers, got the shape {matrix.shape}.")
    return matrix


def _check_finite(numbers: Array) -> None:
    if len(invalid := numbers[~(np.abs(numbers) < 1e100)]):
        raise InputError(f"every number must be finite and below 1e100, and one is {invalid[0]}.")


def _convert_matrix(q: Any) -> QuboTerms:
    if hasattr(q, "reindex") and q.index.is_unique and Counter(q.index) == Counter(q.columns):
        q = q.reindex(q.columns)  # a DataFrame's rows may be in another order than its columns
    matrix = coo_array(q if hasattr(q, "tocoo") else _as_matrix(q), dtype=float)
    if matrix.shape[0] != matrix.shape[1] or not 1 <= matrix.shape[0] <= MAX_SPINS:
        raise InputError(f"q must be a square of 1 to {MAX_SPINS:,} variables, not {matrix.shape}.")
    _check_finite(matrix.data)
    return QuboTerms(matrix.shape[0], np.column_stack(matrix.coords), matrix.data)


def _convert_mapping(q: Mapping[Any, float]) -> tuple[list[Hashable], QuboTerms]:
    if not q or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in q):
        raise InputError("q must have pairs as its keys, as in {('a', 'a'): -1, ('a', 'b'): 2}.")
    numbers = {name: number for number, name in enumerate(dict.fromkeys(name for pair in q for name in pair))}
    _check_finite(weights := _as_matrix([list(q.values())])[0])
    return list(numbers), QuboTerms(len(numbers), np.array([(numbers[i], numbers[j]) for i, j in q]), weights)
