"""The GA's encodings of a solution as a genome, each with its crossover and mutation operators."""

from typing import Any, NamedTuple, Protocol

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import inlined, interface
from optbench.compiled.rng import draw_index
from optbench.operators.crossover import (
    cross_blend,
    cross_greedy_edges,
    cross_linear_order,
    cross_one_point,
    cross_uniform,
    draw_locus,
)
from optbench.operators.mutation import Polynomial, draw_mutation_gap
from optbench.spaces.box.space import Box
from optbench.spaces.box.variables import interpolate_bounds
from optbench.spaces.discrete.space import Discrete
from optbench.spaces.spins.space import Spins, sample_spins
from optbench.spaces.tours.space import Tours, reverse_array


@interface
class GenomeEncoding(Protocol):
    """The operations that the GA applies to genomes. Each writes its result in place."""

    def initialize_genome(self, space: Any, genome: Array, rng: Rng) -> None:
        """Fill `genome` with an initial individual."""

    def cross_genomes(self, space: Any, parent_a: Array, parent_b: Array, child: Array, rng: Rng) -> None:
        """Write the crossover of the two parents to `child`."""

    def mutate_genome(self, space: Any, genome: Array, rng: Rng) -> None:
        """Mutate `genome`."""

    def evaluate_genome(self, space: Any, genome: Array) -> float:
        """Decode `genome`, and return its objective value."""

    def prefetch_genome(self, space: Any, genome: Array) -> None:
        """Decode `genome`, and submit it to the workers ahead of `evaluate_genome`."""


class RealEncoding(NamedTuple):
    """The genome is a point of a box. Blend crossover (BLX-alpha) and polynomial mutation."""

    mutation: Polynomial
    alpha: float

    def initialize_genome(self, space: Box, genome: Array, rng: Rng) -> None:
        space.start(genome, rng)

    def cross_genomes(self, space: Box, parent_a: Array, parent_b: Array, child: Array, rng: Rng) -> None:
        cross_blend(space.variables, parent_a, parent_b, child, self.alpha, rng)

    def mutate_genome(self, space: Box, genome: Array, rng: Rng) -> None:
        self.mutation.mutate_point(space, genome, 0.0, rng)

    def evaluate_genome(self, space: Box, genome: Array) -> float:
        return space.evaluate(genome)

    def prefetch_genome(self, space: Box, genome: Array) -> None:
        space.prefetch_point(genome)


class BinaryEncoding(NamedTuple):
    """Genes are +1 and -1. One-point crossover and bit-flip mutation.

    On a box, each variable is `bits` genes in Gray code. On spins, the genes are the spins.
    """

    mutation_rate: float
    bits: int
    x: Array | None  # buffer for the decoded point on a box; None on spins

    def initialize_genome(self, space: Box | Spins, genome: Array, rng: Rng) -> None:
        sample_spins(genome, rng)

    def cross_genomes(self, space: Box | Spins, parent_a: Array, parent_b: Array, child: Array, rng: Rng) -> None:
        cross_one_point(parent_a, parent_b, child, draw_locus(child, rng))

    def mutate_genome(self, space: Box | Spins, genome: Array, rng: Rng) -> None:
        i = draw_mutation_gap(self.mutation_rate, rng)
        while i < len(genome):
            genome[i] *= -1
            i += 1 + draw_mutation_gap(self.mutation_rate, rng)

    def evaluate_genome(self, space: Any, genome: Array) -> float:
        return _evaluate_binary(space, genome, self.bits, self.x)

    def prefetch_genome(self, space: Any, genome: Array) -> None:
        _prefetch_binary(space, genome, self.bits, self.x)


@inlined
def _evaluate_binary(space: Any, genome: Array, bits: int, x: Array | None) -> float:
    """Evaluate `genome`, after decoding it into `x` unless `x` is None."""
    if x is None:
        return space.evaluate(genome)
    else:  # numba compiles only the branch that applies
        _decode_gray(space, genome, bits, x)
        return space.evaluate(x)


@inlined
def _prefetch_binary(space: Any, genome: Array, bits: int, x: Array | None) -> None:
    """Prefetch `genome`, after decoding it into `x` unless `x` is None."""
    if x is None:
        space.prefetch_point(genome)
    else:
        _decode_gray(space, genome, bits, x)
        space.prefetch_point(x)


@inlined
def _decode_gray(space: Box, genome: Array, bits: int, x: Array) -> None:
    """Write to `x` the point that `genome` encodes, with `bits` genes for each variable."""
    for axis in range(len(x)):
        number = 0
        for gene in genome[axis * bits : (axis + 1) * bits]:
            # Each binary digit is the previous digit, inverted if the gene is +1.
            number = 2 * number + ((number & 1) ^ (gene > 0))
        x[axis] = interpolate_bounds(space.variables, axis, number / ((1 << bits) - 1))


class PermutationEncoding(NamedTuple):
    """The genome is a tour. Greedy edge crossover and 2-opt mutation."""

    mutation_rate: float  # probability of one 2-opt move
    links: Array  # buffer for the crossover

    def initialize_genome(self, space: Tours, genome: Array, rng: Rng) -> None:
        space.start(genome, rng)

    def cross_genomes(self, space: Tours, parent_a: Array, parent_b: Array, child: Array, rng: Rng) -> None:
        cross_greedy_edges(space, parent_a, parent_b, child, self.links, rng)

    def mutate_genome(self, space: Tours, genome: Array, rng: Rng) -> None:
        if rng.random() < self.mutation_rate:
            space.perturb_point(genome, rng)

    def evaluate_genome(self, space: Tours, genome: Array) -> float:
        return space.evaluate(genome)

    def prefetch_genome(self, space: Tours, genome: Array) -> None:
        space.prefetch_point(genome)


class OrdinalEncoding(NamedTuple):
    """The notes' ordinal code, with one-point crossover, mutation and inversion.

    Gene k is the 0-based index of the k-th city of the tour among the cities not yet visited.
    """

    mutation_rate: float
    inversion_rate: float
    tour: Array  # buffer for the decoded tour

    def initialize_genome(self, space: Tours, genome: Array, rng: Rng) -> None:
        space.start(self.tour, rng)
        encode_ordinal(self.tour, genome)

    def cross_genomes(self, space: Tours, parent_a: Array, parent_b: Array, child: Array, rng: Rng) -> None:
        cross_one_point(parent_a, parent_b, child, draw_locus(child, rng))

    def mutate_genome(self, space: Tours, genome: Array, rng: Rng) -> None:
        n = len(genome)
        k = draw_mutation_gap(self.mutation_rate, rng)
        while k < n:
            genome[k] = draw_index(n - k, rng)
            k += 1 + draw_mutation_gap(self.mutation_rate, rng)
        if rng.random() < self.inversion_rate:
            # Reverse a segment of the tour, not of the genome: reversed genes are seldom a valid code.
            i = draw_index(n, rng)
            j = draw_index(n, rng)
            decode_ordinal(genome, self.tour)
            reverse_array(self.tour[min(i, j) : max(i, j) + 1])
            encode_ordinal(self.tour, genome)

    def evaluate_genome(self, space: Tours, genome: Array) -> float:
        decode_ordinal(genome, self.tour)
        return space.evaluate(self.tour)

    def prefetch_genome(self, space: Tours, genome: Array) -> None:
        decode_ordinal(genome, self.tour)
        space.prefetch_point(self.tour)


@inlined
def decode_ordinal(genome: Array, tour: Array) -> None:
    """Write to `tour` the permutation whose ordinal code is `genome`."""
    for k in range(len(genome) - 1, -1, -1):
        tour[k] = genome[k]
        later_cities = tour[k + 1 :]
        for i in range(len(later_cities)):
            later_cities[i] += later_cities[i] >= genome[k]


@inlined
def encode_ordinal(tour: Array, genome: Array) -> None:
    """Write to `genome` the ordinal code of `tour`: gene k counts the later cities that are smaller than city k."""
    for k in range(len(tour)):
        smaller_count = 0
        later_cities = tour[k + 1 :]
        for i in range(len(later_cities)):
            smaller_count += later_cities[i] < tour[k]
        genome[k] = smaller_count


class BitEncoding(NamedTuple):
    """The genome is a vector of 0 and 1. Uniform crossover and bit-flip mutation."""

    mutation_rate: float

    def initialize_genome(self, space: Discrete, genome: Array, rng: Rng) -> None:
        space.start(genome, rng)

    def cross_genomes(self, space: Discrete, parent_a: Array, parent_b: Array, child: Array, rng: Rng) -> None:
        cross_uniform(parent_a, parent_b, child, rng)

    def mutate_genome(self, space: Discrete, genome: Array, rng: Rng) -> None:
        i = draw_mutation_gap(self.mutation_rate, rng)
        while i < len(genome):
            genome[i] = 1 - genome[i]
            i += 1 + draw_mutation_gap(self.mutation_rate, rng)

    def evaluate_genome(self, space: Discrete, genome: Array) -> float:
        return space.evaluate(genome)

    def prefetch_genome(self, space: Discrete, genome: Array) -> None:
        space.prefetch_point(genome)


class OrderEncoding(NamedTuple):
    """The genome is a permutation. Order crossover, and mutation by one random move."""

    mutation_rate: float  # probability of one random move
    is_used: Array  # buffer for the crossover

    def initialize_genome(self, space: Discrete, genome: Array, rng: Rng) -> None:
        space.start(genome, rng)

    def cross_genomes(self, space: Discrete, parent_a: Array, parent_b: Array, child: Array, rng: Rng) -> None:
        cross_linear_order(parent_a, parent_b, child, self.is_used, rng)

    def mutate_genome(self, space: Discrete, genome: Array, rng: Rng) -> None:
        if rng.random() < self.mutation_rate:
            space.perturb_point(genome, rng)

    def evaluate_genome(self, space: Discrete, genome: Array) -> float:
        return space.evaluate(genome)

    def prefetch_genome(self, space: Discrete, genome: Array) -> None:
        space.prefetch_point(genome)
