"""Ising lattices: E = -sum J_ij s_i s_j - h sum s_i, over each pair of neighbours once."""

import functools
import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_validator

from optbench.compiled.arrays import Array
from optbench.core.settings import Count, PositiveCount
from optbench.problems.instance_suite import Instance, create_gap_reference, create_instances_validator, digest_of
from optbench.problems.spins.exact import MAX_EXACT_SPINS, find_ground_state
from optbench.problems.spins.problem import MAX_SPINS, SpinProblem, SpinSuite
from optbench.spaces.spins.space import create_couplings, list_lattice_pairs


class Lattice(Instance):
    """An entry of `instances` in the `ising` suite."""

    lattice: tuple[PositiveCount, ...] = Field(min_length=1, max_length=4, description="side lengths, such as [16, 16]")
    couplings: Literal["ferromagnetic", "antiferromagnetic", "glass", "gaussian"] = "ferromagnetic"
    field: Annotated[float, Field(ge=-1e9, le=1e9)] = 0.0
    periodic: bool = True
    seed: Count = 1

    @field_validator("lattice", mode="before")
    @classmethod
    def _parse_sides(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else re.split(r"\s*[x,]\s*", str(value))

    @field_validator("lattice")
    @classmethod
    def _check_spin_count(cls, sides: tuple[int, ...]) -> tuple[int, ...]:
        spin_count = math.prod(sides)
        if not 2 <= spin_count <= MAX_SPINS:
            raise ValueError(f"must have from 2 to {MAX_SPINS:,} spins, but has {spin_count:,}")
        return sides

    def generate_bonds(self) -> tuple[Array, Array]:
        """Return the pairs of neighbours and the coupling J of each pair."""
        pairs = list_lattice_pairs(self.lattice, self.periodic)
        rng = np.random.RandomState(divmod(self.seed, 2**32))
        if self.couplings == "gaussian":
            return pairs, rng.standard_normal(len(pairs))
        choices = {"ferromagnetic": [1.0], "antiferromagnetic": [-1.0], "glass": [-1.0, 1.0]}[self.couplings]
        return pairs, rng.choice(choices, len(pairs))

    def format_name(self) -> str:
        """Return the default instance name, such as `glass-16x16-1`."""
        parts = [self.couplings, "x".join(map(str, self.lattice))]
        if not self.periodic:
            parts.append("open")
        if self.field:
            parts.append(f"h{self.field:g}")
        if self.couplings in ("glass", "gaussian"):
            parts.append(str(self.seed))
        return "-".join(parts)


class Ising(SpinSuite):
    """Ground states of Ising lattices: ferromagnets, antiferromagnets and spin glasses."""

    instances: Annotated[tuple[Lattice, ...], create_instances_validator("lattice")] = Field(
        description="each like {lattice: [16, 16], couplings: glass, field: 0, periodic: true, seed: 1}"
    )

    def load_instance(self, entry: Lattice, config_directory: Path) -> SpinProblem:
        pairs, strength = entry.generate_bonds()
        h = np.full(math.prod(entry.lattice), entry.field)
        optimum = _find_optimum(entry.lattice, pairs, strength, h)
        digest = digest_of("ising", pairs, strength, h)
        reference = create_gap_reference(entry.best_known, optimum)
        couplings = create_couplings(pairs, strength, h)
        energy = functools.partial(compute_energy, pairs, strength, h)
        return SpinProblem(
            name=entry.format_name(),
            number=0,
            dimension=len(h),
            instance=1,
            digest=digest,
            reference=reference,
            optimum=optimum,
            couplings=couplings,
            lattice=entry.lattice,
            energy=energy,
        )


def compute_energy(pairs: Array, strength: Array, h: Array, x: Array) -> float:
    """Return the energy of the spins `x`, summed without rounding errors."""
    return 0 - math.fsum(np.append(strength * x[pairs[:, 0]] * x[pairs[:, 1]], h * x).tolist())


def _find_optimum(sides: tuple[int, ...], pairs: Array, strength: Array, h: Array) -> float | None:
    """Return the ground energy if the lattice is small or an ordered state satisfies every term, else None."""
    if len(h) <= MAX_EXACT_SPINS:
        return compute_energy(pairs, strength, h, find_ground_state(pairs, strength, h))
    checkerboard = (-1.0) ** np.indices(sides).sum(axis=0).ravel()
    for x in (np.ones(len(h)), -np.ones(len(h)), checkerboard):
        if (strength * x[pairs].prod(axis=1) >= 0).all() and (h * x >= 0).all():
            return compute_energy(pairs, strength, h, x)
    return None
