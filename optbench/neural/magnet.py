"""The Ising ferromagnet in thermal equilibrium, which is ordered only below a critical temperature."""

from collections.abc import Iterator, Sequence
from typing import Literal, Self

import numpy as np

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import kernel
from optbench.compiled.rng import create_rng, draw_index, hash_counter
from optbench.core.controller import TrialController
from optbench.core.counter import MAX_EVALUATIONS
from optbench.operators.dynamics import is_accepted
from optbench.spaces.spins.neighbourhood import SpinNeighbourhood, create_spin_neighbourhood, recompute_fields
from optbench.spaces.spins.space import create_couplings, create_spins, list_lattice_pairs


class Magnet:
    """Monte Carlo sampling of a periodic square lattice with J = 1, at several temperatures.

    Args:
        side: The number of spins along each axis, at least 3.
        temperatures: The positive temperatures to simulate.
        rule: The acceptance rule of a spin flip.
        random_state: The seed.

    Attributes:
        energy_: The mean energy per spin, at each temperature.
        magnetisation_: The mean absolute magnetisation per spin, at each temperature.
        susceptibility_: The susceptibility per spin, at each temperature.

    Raises:
        ValueError: If `side`, `temperatures` or `rule` is invalid.
    """

    energy_: Array
    magnetisation_: Array
    susceptibility_: Array

    def __init__(
        self,
        side: int,
        temperatures: Sequence[float],
        rule: Literal["metropolis", "heat-bath"] = "metropolis",
        random_state: int | None = None,
    ) -> None:
        if side < 3:
            raise ValueError(f"side must be at least 3, but got {side}.")
        if not np.min(temperatures) > 0:
            raise ValueError(f"temperatures must be positive, but got {np.min(temperatures)}.")
        if rule not in ("metropolis", "heat-bath"):
            raise ValueError(f"rule must be 'metropolis' or 'heat-bath', but got {rule!r}.")
        self.side = side
        self.temperatures = np.array(temperatures, float)
        self.rule = rule
        self.random_state = random_state

    @property
    def critical_temperature_(self) -> float:
        """The temperature with the highest susceptibility."""
        return float(self.temperatures[self.susceptibility_.argmax()])

    def run(self, sweeps: int) -> Self:
        """Simulate from the state with all spins up.

        Args:
            sweeps: The number of updates of each spin.

        Returns:
            This object, with its estimates set.
        """
        for _ in self.iterate_sweeps(sweeps):
            pass
        return self

    def iterate_sweeps(self, sweeps: int) -> Iterator[Self]:
        """Run like `run`, and yield after each sweep. The first quarter to half of the sweeps are burn-in."""
        n = self.side**2
        t = self.temperatures
        pairs = list_lattice_pairs((self.side, self.side), periodic=True)
        # The lattices form one system at T = 1, in which each has the couplings J / T.
        bonds = np.concatenate([pairs + n * k for k in range(len(t))])
        couplings = create_couplings(bonds, np.repeat(1 / t, len(pairs)), np.zeros(n * len(t)))
        controller = TrialController(MAX_EVALUATIONS)
        rng = create_rng(self.random_state)
        system = create_spin_neighbourhood(create_spins(controller.counter, couplings))
        # Sums of 1, the energy, |m| and m^2, over two windows of sweeps that each start at a power of two.
        previous_sums, current_sums = np.zeros((2, 4, len(t)))
        spins = system.x.reshape(-1, n)
        field = system.field.reshape(-1, n)
        for sweep in range(1, sweeps + 1):
            _run_sweep(system, sweep == 1, int(self.rule == "heat-bath"), rng)
            if sweep & (sweep - 1) == 0:  # a power of two
                previous_sums = current_sums
                current_sums = np.zeros_like(current_sums)
            m = np.abs(spins.mean(axis=1))
            energy = -t * np.einsum("ij,ij->i", spins, field) / (2 * n)
            current_sums += np.ones(len(t)), energy, m, m * m
            count, *sums = previous_sums + current_sums
            self.energy_, self.magnetisation_, squares = np.array(sums) / count
            self.susceptibility_ = n * (squares - self.magnetisation_**2) / t
            yield self


@kernel
def _run_sweep(system: SpinNeighbourhood, is_first: bool, heat_bath: int, rng: Rng) -> None:
    """Attempt to flip each spin once. The first sweep computes the local fields."""
    if is_first:
        recompute_fields(system)
    rng_counter = draw_index(1 << 62, rng)
    for spin in range(len(system.x)):
        if is_accepted(system.evaluate_move(spin, 0.0), heat_bath, hash_counter(rng_counter + spin)):
            system.apply_move(spin)
