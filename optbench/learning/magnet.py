"""Sampling the square Ising ferromagnet. The loss is the RMS error of its energy per spin, over the temperatures."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from optbench.compiled.arrays import Array
from optbench.core.reference import Reference
from optbench.learning.task import LearningProblem, LearningSuite
from optbench.problems.instance_suite import NamedInstance, create_instances_validator, digest_of


def compute_exact_energy(side: int, temperature: float) -> float:
    """Return the mean energy per spin of a periodic lattice, from Kaufman's partition function (1949)."""

    def compute_log_partition(k: float) -> float:
        gamma = np.arccosh(np.maximum(1, np.cosh(2 * k) / np.tanh(2 * k) - np.cos(np.pi * np.arange(2 * side) / side)))
        gamma[0] = 2 * k + np.log(np.tanh(k))  # this term changes sign at the critical temperature
        halves = side * gamma.reshape(side, 2) / 2  # the even terms, and the odd ones
        cosh_products = np.logaddexp(halves, -halves).sum(axis=0)
        total = np.exp(cosh_products - cosh_products.max()) @ (1 + np.tanh(halves).prod(axis=0))
        return side**2 / 2 * np.log(2 * np.sinh(2 * k)) + cosh_products.max() + np.log(total / 2)

    # The energy is -d(log Z)/dk, where k = 1 / T. Use a central difference.
    k = 1 / temperature
    h = 1e-5
    return float(compute_log_partition(k - h) - compute_log_partition(k + h)) / (2 * h * side**2)


@dataclass(frozen=True, eq=False)
class MagnetTask(LearningProblem):
    """One lattice, with its exact energy at each temperature."""

    picture = "transition"
    side: int
    temperatures: tuple[float, ...]
    energies: Array

    def describe_problem(self) -> dict[str, Any]:
        return super().describe_problem() | {"temperatures": self.temperatures}

    def get_training_data(self) -> tuple[int, tuple[float, ...]]:
        return self.side, self.temperatures

    def compute_loss(self, model: Any) -> float:
        return float(np.sqrt(np.mean((model.energy_ - self.energies) ** 2)))

    def describe_model(self, model: Any) -> dict[str, Any]:
        curves = {name: getattr(model, f"{name}_").tolist() for name in ("energy", "magnetisation", "susceptibility")}
        return {"critical_temperature": model.critical_temperature_} | curves


class MagnetEntry(NamedInstance):
    """One item of `instances`."""

    side: Annotated[int, Field(ge=3, le=256)]
    temperatures: tuple[Annotated[float, Field(ge=0.1, le=100)], ...] = Field(
        (1.5, 1.75, 2.0, 2.1, 2.15, 2.2, 2.25, 2.3, 2.35, 2.4, 2.45, 2.5, 2.6, 2.8, 3.0, 3.5),
        min_length=1,
        max_length=100,
    )


class Magnets(LearningSuite):
    """The Ising ferromagnet's equilibrium, across its phase transition."""

    kinds = ("magnet",)

    instances: Annotated[tuple[MagnetEntry, ...], create_instances_validator("side")] = Field(
        description="a side such as 32, or a mapping such as {side: 32, temperatures: [2, 2.3, 2.6]}"
    )

    def load_instance(self, entry: MagnetEntry, directory: Path) -> MagnetTask:
        side = entry.side
        temperatures = tuple(sorted(entry.temperatures))
        energies = np.array([compute_exact_energy(side, t) for t in temperatures])
        digest = digest_of(f"{side} {temperatures}")
        spin_count = side**2 * len(temperatures)
        return MagnetTask(
            name=f"{side}x{side}",
            number=0,
            dimension=spin_count,
            instance=1,
            digest=digest,
            reference=Reference(),
            optimum=None,
            side=side,
            temperatures=temperatures,
            energies=energies,
        )
