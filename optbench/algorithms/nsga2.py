"""NSGA-II (Deb et al., 2002), the population-based search for Pareto optima with which the lecture ends.

The defaults are the paper's. Departures:
- Each child has a separate pair of parents.
- Crossover clips a child to the bounds.
- A child that equals its parent is mutated again.
"""

from pydantic import Field

from optbench.compiled.arrays import Rng, are_equal, copy_array
from optbench.compiled.decorators import kernel
from optbench.core.algorithm import Algorithm
from optbench.core.settings import NonNegative, PopulationSize, Probability
from optbench.operators.crossover import cross_simulated_binary
from optbench.operators.mutation import Polynomial
from optbench.operators.pareto import ParetoPool, create_pool, evaluate_rows, select_parent, select_survivors
from optbench.spaces.pareto.space import ParetoBox

_MAX_MUTATION_ATTEMPTS = 8


class Nsga2(Algorithm):
    """A genetic algorithm for several objectives: the least dominated and least crowded survive."""

    source = "Deb, Pratap, Agarwal and Meyarivan, A fast and elitist multiobjective genetic algorithm (2002)."
    kinds = ("pareto",)

    population: PopulationSize = Field(100, description="number of individuals that survive a generation")
    crossover_rate: Probability = Field(0.9, description="probability that a child has two parents")
    crossover_index: NonNegative = Field(20.0, description="a larger value keeps a child nearer to its parents")
    mutation_rate: Probability | None = Field(
        None, description="probability that a gene mutates; by default 1 / dimension"
    )
    distribution_index: NonNegative = Field(20.0, description="a larger value gives smaller mutations")

    def run(self, space: ParetoBox, rng: Rng) -> None:
        mutation_rate = 1 / len(space.best) if self.mutation_rate is None else self.mutation_rate
        mutation = Polynomial(mutation_rate, self.distribution_index)
        population = create_pool(space, self.population, rng)
        _run_nsga2(space, population, self.crossover_rate, self.crossover_index, mutation, rng)


@kernel
def _run_nsga2(
    space: ParetoBox, population: ParetoPool, crossover_rate: float, eta: float, mutation: Polynomial, rng: Rng
) -> None:
    """Run generations until the budget ends. `population.order` lists the parents' rows, then the children's."""
    size = len(population.order) // 2
    evaluate_rows(population.ranks, population.order[:size], space, population.x)

    while space.counter.is_running():
        select_survivors(population)  # non-dominated sorting and crowding distance
        for row in population.order[size:]:
            child = population.x[row]
            parent = population.x[select_parent(population, rng)]  # selection
            if rng.random() < crossover_rate:  # crossover
                second_parent = population.x[select_parent(population, rng)]
                cross_simulated_binary(space.variables, parent, second_parent, child, eta, rng)
            else:
                copy_array(parent, child)
            for _ in range(_MAX_MUTATION_ATTEMPTS):  # mutation
                mutation.mutate_point(space, child, 0.0, rng)
                if not are_equal(child, parent):
                    break
        evaluate_rows(population.ranks, population.order[size:], space, population.x)
