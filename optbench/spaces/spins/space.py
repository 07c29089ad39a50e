"""The space of spins of +1 and -1 on a graph, whose objective is an Ising energy."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, Rng, copy_array
from optbench.compiled.decorators import inlined
from optbench.compiled.rng import draw_index
from optbench.core.counter import EvaluationCounter
from optbench.core.neighbourhood import Neighbourhood, TabuNeighbourhood
from optbench.core.space import ProblemSpec
from optbench.spaces.spins.couplings import Couplings, compute_coupling_field
from optbench.spaces.spins.neighbourhood import create_spin_neighbourhood

_SPINS_PER_DRAW = 32


def create_couplings(pairs: Array, strength: Array, h: Array, offset: float = 0.0) -> Couplings:
    """Return the couplings with J = `strength[k]` between the spins `pairs[k]`. Each bond must appear once."""
    rows, columns = np.concatenate([pairs, pairs[:, ::-1]]).T
    order = np.lexsort((columns, rows))
    return Couplings(
        row_starts=np.searchsorted(rows[order], np.arange(len(h) + 1)).astype(np.uint32),
        neighbours=columns[order].astype(np.uint32),
        strengths=np.tile(strength, 2)[order].astype(float),
        h=h,
        offset=offset,
    )


def list_lattice_pairs(sides: tuple[int, ...], periodic: bool) -> Array:
    """Return each pair of adjacent sites of a lattice of shape `sides` once."""
    sites = np.arange(math.prod(sides)).reshape(sides)
    pairs_by_axis = []
    for axis, side in enumerate(sides):
        bond_count = side if periodic and side > 2 else side - 1
        pairs = np.stack([sites, np.roll(sites, -1, axis)], -1)
        pairs_by_axis.append(pairs.take(range(bond_count), axis).reshape(-1, 2))
    return np.concatenate(pairs_by_axis)


class Spins(NamedTuple):
    """A `Space` of spin configurations."""

    counter: EvaluationCounter
    couplings: Couplings
    best: Array
    external_point: Array  # scratch: a configuration from an external optimiser

    def evaluate(self, x: Array) -> float:
        if not self.counter.count_evaluation():
            return math.inf
        value = compute_energy(self.couplings, x)
        if self.counter.update_best(value):
            copy_array(x, self.best)
        return value

    def sample(self, x: Array, rng: Rng) -> None:
        sample_spins(x, rng)

    def start(self, x: Array, rng: Rng) -> None:
        self.sample(x, rng)

    def perturb_point(self, x: Array, rng: Rng) -> None:
        x[draw_index(len(x), rng)] *= -1

    def count_workers(self) -> int:
        return 1

    def prefetch_point(self, x: Array) -> None:
        pass

    def evaluate_external(self, x: Array, values: Array) -> None:
        for spin in x:
            if abs(spin) != 1:
                raise ValueError("each spin of x must be +1 or -1")
        copy_array(x, self.external_point)
        values[0] = self.evaluate(self.external_point)

    def get_spec(self) -> ProblemSpec:
        n = len(self.best)
        return ProblemSpec("spins", n, (np.full(n, -1), np.full(n, 1)))

    def create_neighbourhood(self, moves: Iterable[str] = ()) -> TabuNeighbourhood:
        return create_spin_neighbourhood(self)

    def create_network(self, *weights: float | None) -> Neighbourhood:
        """Return the Hopfield network in which each spin is a neuron. The couplings replace `weights`."""
        return self.create_neighbourhood()


def create_spins(counter: EvaluationCounter, couplings: Couplings) -> Spins:
    """Return a space whose `best` starts with all spins up."""
    all_up = np.ones(len(couplings.h), np.int8)
    return Spins(counter, couplings, best=all_up, external_point=all_up.copy())


@inlined
def sample_spins(x: Array, rng: Rng) -> None:
    """Fill `x` with uniformly random spins."""
    bits = 0
    for i in range(len(x)):
        if i % _SPINS_PER_DRAW == 0:
            bits = draw_index(1 << _SPINS_PER_DRAW, rng)
        x[i] = 2 * (bits & 1) - 1
        bits >>= 1


@inlined
def compute_energy(couplings: Couplings, x: Array) -> float:
    """Return the energy of the configuration `x`."""
    total = couplings.offset
    for i in range(len(x)):
        total -= x[i] * (compute_coupling_field(couplings, x, i) / 2 + couplings.h[i])
    return total
