"""Sampling of initial populations."""

import math

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import kernel
from optbench.core.space import Space
from optbench.spaces.box.space import Box
from optbench.spaces.box.variables import has_x0


@kernel
def sample_starts(space: Space, population: Array, rng: Rng) -> None:
    """Fill each row of `population` with a starting solution of `space`."""
    for i in range(len(population)):
        space.start(population[i], rng)


def sample_sobol(box: Box, population: Array, rng: Rng) -> None:
    """Fill `population` with the first points of a scrambled Sobol sequence. The first row is `x0`, if there is one."""
    from scipy.stats import qmc  # takes a second to import

    count, dimension = population.shape
    unit_points = qmc.Sobol(dimension, rng=rng).random_base2(math.ceil(math.log2(count)))[:count]
    population[:] = box.variables.lower + unit_points * (box.variables.upper - box.variables.lower)
    if has_x0(box.variables):
        sample_starts(box, population[:1], rng)
