"""Quantum annealing, simulated by path-integral Monte Carlo.

The lecture notes give only the idea; the method is that of Martonak, Santoro and Tosatti (2002). A transverse field
Gamma is equivalent to P copies (slices) of the spins at temperature PT, in which each spin is coupled to itself in the
adjacent slices by J = -(PT/2) ln tanh(Gamma / PT). As Gamma decreases to zero, J grows and the slices become equal.

Departures from their settings, which are for one lattice:
- There are fewer slices.
- The field and the temperature are in units of the problem's couplings.
- No move flips a spin in all slices at once.
"""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import kernel
from optbench.compiled.rng import draw_index, hash_counter
from optbench.core.algorithm import Algorithm
from optbench.core.metrics import register_metrics
from optbench.core.settings import Positive
from optbench.operators.dynamics import is_accepted
from optbench.spaces.spins.neighbourhood import SpinNeighbourhood, create_spin_neighbourhood, invalidate_flip_log
from optbench.spaces.spins.space import Spins


class QuantumAnnealing(Algorithm):
    """Simulated quantum annealing: a transverse field decreases at a fixed low temperature."""

    source = "Lecture notes; Martonak, Santoro and Tosatti, Phys. Rev. B 66 (2002)."
    kinds = ("spins",)

    slices: Annotated[int, Field(ge=2, le=256)] = Field(8, description="P, the number of copies of the spins")
    gamma: Positive = Field(0.5, description="initial transverse field, in units of a spin's typical local field")
    temperature: Positive = Field(0.3, description="PT, in the same units")

    def depends_on_budget(self) -> bool:
        return True

    def run(self, space: Spins, rng: Rng) -> None:
        n = len(space.best)
        couplings = space.couplings
        typical_field = math.sqrt((np.square(couplings.strengths).sum() + np.square(couplings.h).sum()) / n) or 1.0
        gamma = self.gamma * typical_field
        spins = np.ones((self.slices, n), np.int8)
        local_fields = np.zeros((self.slices, n))
        energies = np.zeros(self.slices)
        template = create_spin_neighbourhood(space)
        register_metrics(spins[0], transverse_field=lambda: gamma * (1 - space.counter.get_progress()))
        _run_quantum_annealing(template, spins, local_fields, energies, gamma, self.temperature * typical_field, rng)


@kernel
def _run_quantum_annealing(
    template: SpinNeighbourhood,
    spins: Array,
    local_fields: Array,
    energies: Array,
    initial_gamma: float,
    pt: float,
    rng: Rng,
) -> None:
    """Sweep each slice with the Metropolis rule until the budget ends. The arrays have one row for each slice."""
    space, _, _, flip_log, state = template
    slice_count = len(spins)
    is_initialized = False
    rng_counter = draw_index(1 << 62, rng)

    while space.counter.is_running():
        gamma = initial_gamma * max(1 - space.counter.get_progress(), 1e-15)
        slice_coupling = -pt / 2 * math.log(math.tanh(gamma / pt))  # J
        for k in range(slice_count):
            neighbourhood = SpinNeighbourhood(space, spins[k], local_fields[k], flip_log, state)
            previous_slice = spins[k - 1]
            next_slice = spins[(k + 1) % slice_count]
            invalidate_flip_log(neighbourhood)
            if not is_initialized:
                energies[k] = neighbourhood.restart(rng)
                continue
            for i in range(spins.shape[1]):
                rng_counter += 1
                energy = neighbourhood.evaluate_move(i, energies[k])
                coupling_delta = 2 * slice_coupling * neighbourhood.x[i] * (previous_slice[i] + next_slice[i])
                if is_accepted((energy - energies[k] + coupling_delta) / pt, 0, hash_counter(rng_counter)):
                    neighbourhood.apply_move(i)
                    energies[k] = energy
        is_initialized = True
