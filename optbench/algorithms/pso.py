"""Particle swarm optimisation, in the lecture notes' order: move, evaluate, update p, g and the velocity.

The notes give no constants, bounds or restarts. Our additions:
- The acceleration coefficients are Clerc and Kennedy's, with a lower inertia.
- A particle stops at a bound.
- A swarm that has stopped improving is reinitialised.
- With several objectives, any point that p does not dominate replaces p, and g is drawn for each move from the least
  dominated and least crowded points so far.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from pydantic import Field

from optbench.compiled.arrays import Array, Rng, copy_array
from optbench.compiled.decorators import interface, kernel
from optbench.compiled.rng import HIGH_HALF, LOW_HALF, draw_bits, extract_fraction, hash_counter
from optbench.core.algorithm import Algorithm
from optbench.core.metrics import register_metrics
from optbench.core.settings import NonNegative, PopulationSize, PositiveCount
from optbench.core.space import allocate_solutions
from optbench.operators.pareto import (
    ParetoPool,
    create_pool,
    evaluate_row,
    is_dominating,
    select_parent,
    select_survivors,
)
from optbench.spaces.box.space import Box
from optbench.spaces.box.variables import clip_coordinate, has_x0, interpolate_bounds
from optbench.spaces.pareto.space import ParetoBox

_DEFAULT_INERTIA = {"box": 0.65, "pareto": 0.4}


class Swarm(NamedTuple):
    """The notes' vectors. `x`, `v` and `p` have one row for each particle."""

    x: Array  # positions
    v: Array  # velocities
    p: Array  # personal best positions
    g: Array  # global best position


@interface
class SwarmBests(Protocol):
    """The objective values at p and g, and the rule that updates p and g."""

    def reset_swarm_bests(self) -> None:
        """Discard the values, at a restart."""

    def update_swarm_bests(self, space: Any, swarm: Swarm, k: int, rng: Rng) -> bool:
        """Run steps 4-2 to 4-4: evaluate particle `k`, and update its p and g. Return whether that was progress."""


class Pso(Algorithm):
    """Particles accelerate towards their personal best position and the swarm's best position."""

    source = "Lecture notes, after Furukawa et al., Metaheuristics and Natural Computing."
    kinds = ("box", "pareto")

    particles: PopulationSize = Field(20, description="N, the size of the swarm")
    inertia: NonNegative | None = Field(
        None, description="w, the factor of the previous velocity; by default 0.65, or 0.4 for several objectives"
    )
    cognitive: NonNegative = Field(1.49618, description="c1, the acceleration towards the personal best")
    social: NonNegative = Field(1.49618, description="c2, the acceleration towards the global best")
    patience: PositiveCount = Field(50, description="one objective: iterations without a better g before a restart")

    def run(self, space: Any, rng: Rng) -> None:
        spec = space.get_spec()
        x, v, p = (allocate_solutions(space, self.particles) for _ in range(3))
        bests: SwarmBests
        if spec.kind == "pareto":
            f_p = np.full((self.particles, spec.objectives), math.inf)
            bests = MultiObjectiveBests(f_p=f_p, leaders=create_pool(space, self.particles, rng))
        else:
            bests = SingleObjectiveBests(f_p=np.zeros(self.particles), f_g=np.zeros(1))
        inertia = _DEFAULT_INERTIA[spec.kind] if self.inertia is None else self.inertia
        register_metrics(mean_speed=lambda: float(abs(v).mean()))
        swarm = Swarm(x, v, p, g=space.best.copy())
        _run_pso(space, swarm, bests, inertia, self.cognitive, self.social, self.patience, rng)


@kernel
def _run_pso(
    space: Any, swarm: Swarm, bests: SwarmBests, w: float, c1: float, c2: float, max_stall_iterations: int, rng: Rng
) -> None:
    """Run steps 2 to 5, and restart after `max_stall_iterations` without progress. Step 1 sets the parameters."""
    x, v, p, g = swarm
    particle_count, dimension = x.shape

    while space.counter.is_running():
        bests.reset_swarm_bests()  # step 2
        for k in range(particle_count):  # step 3
            # A particle at the user's initial point has no velocity, so that this point is evaluated.
            is_initial_point = has_x0(space.variables)
            space.start(x[k], rng)
            for i in range(dimension):
                v[k, i] = (
                    0.0 if is_initial_point else (interpolate_bounds(space.variables, i, rng.random()) - x[k, i]) / 2
                )

        stall_iterations = 0
        while stall_iterations < max_stall_iterations and space.counter.is_running():  # step 5
            stall_iterations += 1
            # Step 4-1. The moves are independent, so all are made first and can be evaluated in parallel.
            for k in range(particle_count):
                for i in range(dimension):
                    unclipped = x[k, i] + v[k, i]
                    x[k, i] = clip_coordinate(space.variables, i, unclipped)
                    v[k, i] = v[k, i] if x[k, i] == unclipped else 0.0
                space.prefetch_point(x[k])

            for k in range(particle_count):
                if bests.update_swarm_bests(space, swarm, k, rng):  # steps 4-2 to 4-4
                    stall_iterations = 0
                rng_counter = draw_bits(rng)
                for i in range(dimension):  # step 4-5
                    bits = hash_counter(rng_counter + i)
                    r1 = extract_fraction(bits, HIGH_HALF)
                    r2 = extract_fraction(bits, LOW_HALF)
                    v[k, i] = w * v[k, i] + r1 * c1 * (p[k, i] - x[k, i]) + r2 * c2 * (g[i] - x[k, i])


class SingleObjectiveBests(NamedTuple):
    """The `SwarmBests` of the notes."""

    f_p: Array
    f_g: Array  # one element, so that it is mutable

    def reset_swarm_bests(self) -> None:
        self.f_g[0] = math.inf
        for k in range(len(self.f_p)):
            self.f_p[k] = math.inf

    def update_swarm_bests(self, space: Box, swarm: Swarm, k: int, rng: Rng) -> bool:
        value = space.evaluate(swarm.x[k])  # step 4-2
        if value < self.f_p[k] or self.f_p[k] == math.inf:  # step 4-3
            copy_array(swarm.x[k], swarm.p[k])
            self.f_p[k] = value
        if value < self.f_g[0] or self.f_g[0] == math.inf:  # step 4-4
            copy_array(swarm.x[k], swarm.g)
            self.f_g[0] = value
            return True
        return False


class MultiObjectiveBests(NamedTuple):
    """The `SwarmBests` for several objectives. Every evaluation counts as progress, so the swarm never restarts."""

    f_p: Array  # [particle, objective]
    leaders: ParetoPool  # the candidates for g

    def reset_swarm_bests(self) -> None:
        pass

    def update_swarm_bests(self, space: ParetoBox, swarm: Swarm, k: int, rng: Rng) -> bool:
        leaders = self.leaders
        x = swarm.x[k]
        row = leaders.order[len(swarm.x) + k]
        copy_array(x, leaders.x[row])
        evaluate_row(leaders.ranks, row, space, x)  # step 4-2
        if not is_dominating(self.f_p[k], leaders.ranks.y[row]):  # step 4-3
            copy_array(x, swarm.p[k])
            copy_array(leaders.ranks.y[row], self.f_p[k])
        if k == len(swarm.x) - 1:
            select_survivors(leaders)
        copy_array(leaders.x[select_parent(leaders, rng)], swarm.g)  # step 4-4
        return True
