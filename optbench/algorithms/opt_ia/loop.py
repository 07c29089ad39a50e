"""Opt-IA's generation loop, for every variant. Without Search, `grid` is None and its branches are compiled away."""

import math
from typing import Any, NamedTuple

from optbench.algorithms.opt_ia.evaluators import Cells, FitnessEvaluator
from optbench.algorithms.opt_ia.grid import VisitGrid, find_unexplored_region, sample_unexplored_region
from optbench.compiled.arrays import Rng, copy_array
from optbench.compiled.decorators import inlined, kernel
from optbench.operators.mutation import Mutation
from optbench.operators.selection import find_extremes, normalise_fitness


class OptIaParameters(NamedTuple):
    """The parameters of cloning, ageing and selection."""

    mu: int  # the population size
    dup: int  # clones per cell
    max_age: int
    death_rate: float
    reset_age: bool


@kernel
def run_generations(
    space: Any,
    cells: Cells,
    parameters: OptIaParameters,
    mutation: Mutation,
    grid: VisitGrid | None,
    evaluator: FitnessEvaluator,
    rng: Rng,
) -> None:
    """Evolve `cells`, whose first mu rows are the initial population, until the budget is exhausted."""
    x, values, ages, order = cells
    mu, dup = parameters.mu, parameters.dup
    survivor_count = 0
    generation = 0
    while space.counter.is_running():
        # Birth: evaluate the initial population, or fill the population up to mu with random cells.
        for cell in order[survivor_count:mu]:
            if generation > 0:
                space.start(x[cell], rng)
            values[cell] = math.nan
            ages[cell] = 0
        evaluator.assign_fitness(space, cells, order[survivor_count:mu], grid)

        generation += 1
        evaluator.begin_generation(space.counter, generation)
        is_exploring = False
        if grid is not None:
            is_exploring = find_unexplored_region(grid, rng)

        # 1. Cloning, and 2. hypermutation
        best, worst = find_extremes(values, order[:mu])
        for k, parent in enumerate(order[:mu]):
            for clone in order[mu + k * dup : mu + (k + 1) * dup]:
                if grid is not None and is_exploring:
                    sample_unexplored_region(grid, space.variables, x[clone], rng)
                else:
                    copy_array(x[parent], x[clone])
                    mutation.mutate_point(space, x[clone], normalise_fitness(values[parent], best, worst), rng)
                evaluator.register_clone(cells, clone, parent)
        evaluator.assign_fitness(space, cells, order[mu:], grid)
        for k, parent in enumerate(order[:mu]):
            for clone in order[mu + k * dup : mu + (k + 1) * dup]:
                ages[clone] = 0 if values[clone] < values[parent] else ages[parent]

        # 3. Hybrid ageing, and 4. selection
        survivor_count = select_survivors(cells, parameters, rng)


@inlined
def select_survivors(cells: Cells, parameters: OptIaParameters, rng: Rng) -> int:
    """Age the cells, sort the best mu survivors to the front of `cells.order`, and return their count."""
    _, values, ages, order = cells
    elite = -1  # the cell whose age is reset
    if parameters.reset_age:
        elite = order[0]
        for cell in order:
            elite = cell if values[cell] < values[elite] else elite

    count = 0
    for k in range(len(order)):
        cell = order[k]
        if count == parameters.mu and values[cell] >= values[order[count - 1]]:
            continue  # not selected, regardless of its age
        ages[cell] = 0 if cell == elite else ages[cell] + 1
        if ages[cell] > parameters.max_age and rng.random() < parameters.death_rate:
            continue

        # Insertion sort
        count = min(count + 1, parameters.mu)
        index = count - 1
        order[k] = order[index]
        while index > 0 and values[order[index - 1]] > values[cell]:
            order[index] = order[index - 1]
            index -= 1
        order[index] = cell
    return count
