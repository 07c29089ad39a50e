"""The genetic algorithm, from the lecture notes.

Departure: the notes maximise a positive fitness. We minimise, so in roulette selection an individual's fitness is the
difference between the worst value and its value.
"""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from optbench.algorithms.ga.encodings import (
    BinaryEncoding,
    BitEncoding,
    GenomeEncoding,
    OrderEncoding,
    OrdinalEncoding,
    PermutationEncoding,
    RealEncoding,
)
from optbench.compiled.arrays import Array, Rng, copy_array
from optbench.compiled.decorators import inlined, kernel
from optbench.core.algorithm import Algorithm
from optbench.core.metrics import register_metrics
from optbench.core.settings import Count, NonNegative, PopulationSize, Probability
from optbench.core.space import ProblemSpec, Space
from optbench.errors import InputError
from optbench.operators.mutation import Polynomial
from optbench.operators.selection import accumulate_fitness, select_by_roulette, select_by_tournament

_CODES_BY_KIND = {
    "box": ("real", "binary"),
    "tours": ("permutation", "ordinal"),
    "spins": ("binary",),
    "bits": ("binary",),
    "orders": ("permutation",),
}
"""The valid values of `code` for each kind of space. The first is the default."""


class GaSettings(NamedTuple):
    """The parameters that the compiled loop reads."""

    elite_count: int
    tournament_size: int  # 0 for roulette selection
    crossover_rate: float
    has_workers: bool


class Ga(Algorithm):
    """A genetic algorithm: selection, crossover and mutation, with elitism."""

    source = "Lecture notes, after Furukawa et al., Metaheuristics and Natural Computing."

    population: PopulationSize = Field(40, description="number of individuals in a generation")
    selection: Literal["tournament", "roulette"] = Field("tournament", description="how parents are selected")
    tournament_size: PopulationSize = Field(3, description="number of individuals in a tournament")
    elite: Count = Field(1, description="number of best individuals that survive unchanged")
    code: Literal["real", "binary", "permutation", "ordinal"] | None = Field(
        None, description="the encoding; by default real on a box, permutation on tours and orders, else binary"
    )
    crossover_rate: Probability = Field(0.9, description="probability that a child has two parents")
    mutation_rate: Probability | None = Field(
        None, description="probability that a gene mutates (permutation: a tour); by default at most one per child"
    )
    inversion_rate: Probability = Field(0.3, description="ordinal: probability that a segment of a tour is reversed")
    bits: Annotated[int, Field(ge=1, le=52)] = Field(32, description="binary, on a box: genes per variable")
    blend: NonNegative = Field(0.5, description="real: how far a child may lie outside its parents (BLX-alpha)")
    distribution_index: NonNegative = Field(10.0, description="real: a larger value gives smaller mutations")

    def check_problem(self, problem: ProblemSpec) -> None:
        valid_codes = _CODES_BY_KIND[problem.kind]
        if self.code is not None and self.code not in valid_codes:
            raise InputError(
                f"code must be {' or '.join(valid_codes)} on {problem.kind} problems, but got {self.code}."
            )
        if self.elite >= self.population:
            raise InputError(f"elite must be smaller than population ({self.population}), but got {self.elite}.")

    def run(self, space: Any, rng: Rng) -> None:
        encoding, template_genome = self._create_encoding(space)
        genomes = np.tile(template_genome, (2, self.population, 1))
        values = np.zeros((2, self.population))
        roulette_wheel = np.zeros(self.population)
        settings = GaSettings(
            elite_count=self.elite,
            tournament_size=self.tournament_size if self.selection == "tournament" else 0,
            crossover_rate=self.crossover_rate,
            has_workers=space.get_spec().workers > 1,
        )
        register_metrics(median_value=lambda: float(np.median(values)))
        _run_ga(space, encoding, genomes, values, roulette_wheel, settings, rng)

    def _create_encoding(self, space: Any) -> tuple[GenomeEncoding, Array]:
        """Return the encoding for `space`, and a genome of the right length and dtype."""
        kind = space.get_spec().kind
        x = space.best.copy()
        n = len(x)

        def get_rate(default: float) -> float:
            return default if self.mutation_rate is None else self.mutation_rate

        match kind, self.code or _CODES_BY_KIND[kind][0]:
            case "box", "real":
                return RealEncoding(Polynomial(get_rate(0.3 / n), self.distribution_index), self.blend), x
            case "box", "binary":
                gene_count = n * self.bits
                return BinaryEncoding(get_rate(1 / gene_count), self.bits, x), np.ones(gene_count, np.int8)
            case "tours", "permutation":
                return PermutationEncoding(get_rate(1.0), np.zeros((n, 4), np.int32)), x
            case "tours", "ordinal":
                return OrdinalEncoding(get_rate(0.2 / n), self.inversion_rate, x), x
            case "bits", _:
                return BitEncoding(get_rate(1 / n)), x
            case "orders", _:
                return OrderEncoding(get_rate(0.5), np.zeros(n, bool)), x
            case _:  # spins
                return BinaryEncoding(get_rate(1 / n), 1, None), x


@kernel
def _run_ga(
    space: Space, encoding: GenomeEncoding, genomes: Array, values: Array, wheel: Array, settings: GaSettings, rng: Rng
) -> None:
    """Run steps 1 to 4. `genomes` and `values` contain two generations, which alternate as parents and children."""
    parents, children = genomes[0], genomes[1]
    parent_values, child_values = values[0], values[1]
    elite_count = settings.elite_count

    for k in range(len(parents)):  # step 1
        if k < space.counter.get_remaining():
            encoding.initialize_genome(space, parents[k], rng)
    _evaluate_genomes(space, encoding, parents, parent_values, settings)

    while space.counter.is_running():  # step 4
        if settings.tournament_size == 0:
            accumulate_fitness(parent_values, wheel)
        for k in range(elite_count, len(children)):
            parent = parents[_select_parent(parent_values, wheel, settings, rng)]  # step 2
            if rng.random() < settings.crossover_rate:  # step 3
                second_parent = parents[_select_parent(parent_values, wheel, settings, rng)]
                encoding.cross_genomes(space, parent, second_parent, children[k], rng)
            else:
                copy_array(parent, children[k])
            encoding.mutate_genome(space, children[k], rng)
        _evaluate_genomes(space, encoding, children[elite_count:], child_values[elite_count:], settings)

        for k in range(elite_count):  # elitism
            best_index = 0
            for i, value in enumerate(parent_values):
                best_index = i if value < parent_values[best_index] else best_index
            copy_array(parents[best_index], children[k])
            child_values[k] = parent_values[best_index]
            parent_values[best_index] = np.inf  # exclude it from the next pass
        parents, children = children, parents
        parent_values, child_values = child_values, parent_values


@inlined
def _evaluate_genomes(
    space: Space, encoding: GenomeEncoding, genomes: Array, values: Array, settings: GaSettings
) -> None:
    """Write the value of each genome to `values`, while the budget lasts."""
    if settings.has_workers:
        for k in range(len(genomes)):
            encoding.prefetch_genome(space, genomes[k])
    for k in range(len(genomes)):
        if space.counter.is_running():
            values[k] = encoding.evaluate_genome(space, genomes[k])


@inlined
def _select_parent(values: Array, wheel: Array, settings: GaSettings, rng: Rng) -> int:
    """Return the index of a parent, by tournament or roulette selection."""
    return (
        select_by_tournament(values, settings.tournament_size, rng)
        if settings.tournament_size
        else select_by_roulette(wheel, rng)
    )
