"""The GA with edge assembly crossover (EAX), after Nagata and Kobayashi, INFORMS J. Computing 25 (2013).

The edges of two parents decompose into alternating AB-cycles (`cycles`). A child is the first parent with the edges of
one cycle exchanged and the resulting subtours merged (`child`). The child with the highest gain in length per loss of
edge entropy (`diversity`) replaces that parent (`generation`).

Departures from the paper:
- The initial tours are local optima of `lin-kernighan`, not of 2-opt.
- The population size is fitted to the budget, not 300.
- There is no second stage with larger exchanges. A converged population is followed by a new one, and a remaining
  budget that is too small for that is used for the kicks of `lin-kernighan`.
"""

import math

import numpy as np
from pydantic import Field

from optbench.algorithms.ga_eax.child import create_workspace
from optbench.algorithms.ga_eax.cycles import create_cycles
from optbench.algorithms.ga_eax.generation import (
    EaxPopulation,
    count_population_edges,
    create_population,
    run_generation,
)
from optbench.algorithms.ga_eax.graph import EaxGraph, convert_to_links, create_graph
from optbench.algorithms.lin_kernighan import LinKernighan
from optbench.algorithms.lin_kernighan.kicks import restart_tour, run_local_search
from optbench.algorithms.lin_kernighan.tour import LkTour
from optbench.compiled.arrays import Array, Rng
from optbench.core.algorithm import Algorithm
from optbench.core.metrics import register_metrics
from optbench.core.settings import PopulationSize, PositiveCount
from optbench.spaces.tours.space import Tours

_MIN_POPULATION = 10
_MAX_POPULATION = 300
_MIN_CITIES = 8
_MAX_TOTAL_NODES = 20_000_000  # in a population, at 8 bytes each
_MAX_STALL_GENERATIONS = 20  # generations without a shorter tour
_INITIAL_BUDGET_FRACTION = 0.25  # of the remaining budget, for the initial population
_INITIAL_DEPTH = 5  # of the Lin-Kernighan chains that optimise the initial population


class GaEax(Algorithm):
    """A genetic algorithm that assembles tours from its parents' edges: the shortest tours, given a few seconds."""

    source = "Ours, after Nagata and Kobayashi (2013)."
    kinds = ("tours",)
    libraries = ("scipy",)

    population: PopulationSize | None = Field(None, description="number of tours; by default fitted to the budget")
    children: PositiveCount = Field(30, description="maximum number of children of each pair of parents")

    def depends_on_budget(self) -> bool:
        return True

    def run(self, space: Tours, rng: Rng) -> None:
        graph = create_graph(space)
        lin_kernighan = LinKernighan.model_validate({})
        tour = lin_kernighan.create_initial_tour(space, rng)
        while True:
            population = self._create_initial_population(tour, graph, rng)
            self._evolve_population(population, graph, rng)
            if len(population.lengths) < (self.population or _MIN_POPULATION) or not space.counter.is_running():
                break
        lin_kernighan.improve_tour(tour, rng)

    def _create_initial_population(self, tour: LkTour, graph: EaxGraph, rng: Rng) -> EaxPopulation:
        """Create local optima: `population` of them, or by default as many as a fraction of the budget allows."""
        counter = tour.space.counter
        links = list[Array]()
        lengths = list[int]()
        max_size = min(self.population or _MAX_POPULATION, _MAX_TOTAL_NODES // len(graph.neighbours))
        end_progress = (
            math.inf if self.population else 1 - (1 - counter.get_progress()) * (1 - _INITIAL_BUDGET_FRACTION)
        )
        while (
            len(links) < max_size
            and counter.get_progress() < end_progress
            and counter.is_running()
            and len(tour.x) >= _MIN_CITIES
        ):
            is_patched_assignment = not links and not tour.space.cities.symmetric and tour.state.queue_length > 0
            if not is_patched_assignment:
                restart_tour(tour, rng)
            run_local_search(tour, _INITIAL_DEPTH)
            links.append(convert_to_links(graph, tour.x))
            lengths.append(tour.state.length)
        population = create_population(links, lengths, len(graph.neighbours))
        count_population_edges(population)
        return population

    def _evolve_population(self, population: EaxPopulation, graph: EaxGraph, rng: Rng) -> None:
        """Run generations until the population converges or stalls, or the budget ends."""
        lengths = population.lengths
        stall_generations = 0
        n = len(graph.neighbours)
        register_metrics(graph.space.best, mean_length=lambda: lengths.sum() / max(len(lengths), 1))
        cycles = create_cycles(n)
        workspace = create_workspace(n)
        best_length = math.inf
        while stall_generations < _MAX_STALL_GENERATIONS:
            run_generation(population, rng.permutation(len(lengths)), self.children, graph, cycles, workspace, rng)
            if not graph.space.counter.is_running() or len(np.unique(lengths)) <= 1:
                return
            if lengths.min() < best_length:
                best_length = lengths.min()
                stall_generations = 0
            else:
                stall_generations += 1
