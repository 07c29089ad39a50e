"""How new B cells get their values: by evaluation, by surrogate prediction, or by Pareto ranking."""

import math
from typing import Any, NamedTuple, Protocol

from optbench.algorithms.opt_ia.grid import VisitGrid, count_visit
from optbench.algorithms.opt_ia.surrogate import Surrogate, predict_cells, record_evaluation, update_surrogate
from optbench.compiled.arrays import Array, are_equal
from optbench.compiled.decorators import inlined, interface
from optbench.core.counter import EvaluationCounter
from optbench.operators.pareto import ParetoRanks, evaluate_rows, rank_rows


class Cells(NamedTuple):
    """B cells, one per row. `order` lists the population's rows first, so selection copies no genes."""

    x: Array
    values: Array
    ages: Array
    order: Array


@interface
class FitnessEvaluator(Protocol):
    """The hooks through which the generation loop obtains values."""

    def begin_generation(self, counter: EvaluationCounter, generation: int) -> None:
        """Prepare for the clones of `generation`."""

    def register_clone(self, cells: Cells, clone: int, parent: int) -> None:
        """Record that row `clone` has been derived from row `parent`."""

    def assign_fitness(self, space: Any, cells: Cells, rows: Array, grid: VisitGrid | None) -> None:
        """Set `cells.values` for these `rows`."""


class DirectEvaluator(NamedTuple):
    """Evaluates every cell."""

    unused: bool = False  # numba has no methods for an empty tuple

    def begin_generation(self, counter: EvaluationCounter, generation: int) -> None:
        pass

    def register_clone(self, cells: Cells, clone: int, parent: int) -> None:
        pass

    def assign_fitness(self, space: Any, cells: Cells, rows: Array, grid: VisitGrid | None) -> None:
        for cell in rows:
            space.prefetch_point(cells.x[cell])
        for cell in rows:
            cells.values[cell] = _evaluate_and_count(space, cells.x[cell], grid)


class SurrogateEvaluator(NamedTuple):
    """Evaluates only the cells whose prediction is rejected."""

    surrogate: Surrogate

    def begin_generation(self, counter: EvaluationCounter, generation: int) -> None:
        update_surrogate(self.surrogate, generation, counter)

    def register_clone(self, cells: Cells, clone: int, parent: int) -> None:
        is_unchanged = are_equal(cells.x[clone], cells.x[parent])
        cells.values[clone] = cells.values[parent] if is_unchanged else math.nan

    def assign_fitness(self, space: Any, cells: Cells, rows: Array, grid: VisitGrid | None) -> None:
        predict_cells(self.surrogate, cells.x, cells.values, rows)
        for cell in rows:
            if math.isnan(cells.values[cell]):
                space.prefetch_point(cells.x[cell])
        for cell in rows:
            if math.isnan(cells.values[cell]):
                cells.values[cell] = _evaluate_and_count(space, cells.x[cell], grid)
                record_evaluation(self.surrogate, cells.x[cell], cells.values[cell])


class ParetoRankEvaluator(NamedTuple):
    """Evaluates the objectives of every cell, and uses its Pareto rank as its value."""

    ranks: ParetoRanks

    def begin_generation(self, counter: EvaluationCounter, generation: int) -> None:
        pass

    def register_clone(self, cells: Cells, clone: int, parent: int) -> None:
        pass

    def assign_fitness(self, space: Any, cells: Cells, rows: Array, grid: VisitGrid | None) -> None:
        evaluate_rows(self.ranks, rows, space, cells.x)
        if len(rows):
            rank_rows(self.ranks, cells.values)


@inlined
def _evaluate_and_count(space: Any, x: Array, grid: VisitGrid | None) -> float:
    """Return the value of `x`, and count the visit if there is a `grid`."""
    value = space.evaluate(x)
    if grid is not None:
        count_visit(grid, space.variables, x, value)
    return value
