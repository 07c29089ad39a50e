"""Mutation operators. Each changes one solution in place."""

import math
from typing import Any, NamedTuple, Protocol

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import inlined, interface
from optbench.compiled.rng import draw_index
from optbench.core.space import Space
from optbench.spaces.box.space import Box
from optbench.spaces.box.variables import Variables, clip_coordinate, get_width
from optbench.spaces.pareto.space import ParetoBox

_MAX_GAP = 10**15  # more genes than any genome has


@interface
class Mutation(Protocol):
    def mutate_point(self, space: Any, x: Array, fitness: float, rng: Rng) -> None:
        """Mutate `x` in place. `fitness` ranges from 0 for the worst of its population to 1 for the best."""


class Polynomial(NamedTuple):
    """Deb's bounded polynomial mutation. With eta = 0 a gene moves uniformly towards one of its bounds."""

    rate: float
    eta: float

    def mutate_point(self, space: Box | ParetoBox, x: Array, fitness: float, rng: Rng) -> None:
        if self.rate == 0:
            return
        if self.eta == 0:
            _mutate_towards_bounds(space.variables, x, self.rate, rng)
            return
        i = draw_mutation_gap(self.rate, rng)
        while i < len(x):
            x[i] = _mutate_gene(space.variables, i, x[i], self.eta, rng)
            i += 1 + draw_mutation_gap(self.rate, rng)


@inlined
def _mutate_towards_bounds(variables: Variables, x: Array, rate: float, rng: Rng) -> None:
    """Apply polynomial mutation with eta = 0, as in the paper's settings.

    There half of the genes mutate, so this avoids an unpredictable branch.
    """
    for i in range(len(x)):
        u = 2 * rng.random() / rate - 1  # uniform from -1 to 1 with probability `rate`, and above 1 otherwise
        fraction = u if u < 1 else 0.0
        upwards = max(fraction, 0.0) * (variables.upper[i] - x[i])
        downwards = min(fraction, 0.0) * (x[i] - variables.lower[i])
        x[i] = clip_coordinate(variables, i, x[i] + (upwards + downwards))


@inlined
def _mutate_gene(variables: Variables, i: int, gene: float, eta: float, rng: Rng) -> float:
    """Return `gene`, the coordinate on axis `i`, after one polynomial mutation."""
    u = 2 * rng.random() - 1  # its sign is the direction
    bound = variables.lower[i] if u < 0 else variables.upper[i]
    offset_to_bound = bound - gene
    span = get_width(variables, i)
    delta = 1 - (1 - abs(u) + abs(u) * (1 - abs(offset_to_bound) / span) ** (eta + 1)) ** (1 / (eta + 1))
    return clip_coordinate(variables, i, gene + math.copysign(delta * span, offset_to_bound))


@inlined
def draw_mutation_gap(rate: float, rng: Rng) -> int:
    """Draw the number of consecutive genes that do not mutate, if each mutates with probability `rate`."""
    if rate == 0:
        return _MAX_GAP
    exponential = rng.standard_exponential()
    return 0 if rate == 1 else int(min(exponential / -math.log1p(-rate), _MAX_GAP))


class MultiScale(NamedTuple):
    """Gaussian steps whose size is log-uniform, from the box's width down by `decades` powers of ten."""

    rate: float
    decades: float

    def mutate_point(self, space: Box | ParetoBox, x: Array, fitness: float, rng: Rng) -> None:
        scale = math.exp(-math.log(10) * self.decades * rng.random())
        forced_index = draw_index(len(x), rng)  # so that no evaluation is consumed by an unchanged copy
        for i in range(len(x)):
            if i == forced_index or rng.random() < self.rate:
                x[i] = clip_coordinate(
                    space.variables, i, x[i] + scale * get_width(space.variables, i) * rng.standard_normal()
                )


class InverselyProportional(NamedTuple):
    """Cutello's mutation potential: the fitter the solution, the fewer elementary changes it gets."""

    potential: int
    rho: float

    def mutate_point(self, space: Space, x: Array, fitness: float, rng: Rng) -> None:
        for _ in range(int(math.exp(-self.rho * fitness) * self.potential) + 1):
            space.perturb_point(x, rng)
