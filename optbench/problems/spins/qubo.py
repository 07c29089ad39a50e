"""QUBO: quadratic functions of bits, converted to spin energies by x = (1 + s) / 2."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.sparse import coo_array

from optbench.compiled.arrays import Array
from optbench.problems.instance_suite import Instance, create_gap_reference, create_instances_validator, digest_of
from optbench.problems.spins.exact import MAX_EXACT_SPINS, find_ground_state
from optbench.problems.spins.ising import compute_energy
from optbench.problems.spins.problem import SpinProblem, SpinSuite
from optbench.problems.spins.qubo_files import QuboOptions, QuboTerms, read_qubo
from optbench.spaces.spins.space import create_couplings


@dataclass(frozen=True, eq=False)
class QuboProblem(SpinProblem):
    """A spin problem whose solutions are exported as bits."""

    def export_solution(self, x: Array, value: float) -> tuple[float, list[Any]]:
        return self.reference.to_user_sign(value), (x > 0).astype(int).tolist()


def create_qubo_problem(name: str, terms: QuboTerms, best_known: float | None = None) -> SpinProblem:
    """Merge the terms of each pair and convert them to a spin problem. `best_known` has the user's sign."""
    variable_count = terms.variable_count
    sign = -1 if terms.maximize else 1
    merged = coo_array((sign * terms.weights, np.sort(terms.pairs, axis=1).T), (variable_count, variable_count)).tocsr()
    merged.eliminate_zeros()
    pairs = np.column_stack(merged.nonzero()).astype(np.int64)
    weights = merged.data

    is_bond = pairs[:, 0] != pairs[:, 1]
    bonds = pairs[is_bond]
    if terms.is_spin:
        strength = -weights[is_bond]
        h = np.zeros(variable_count)
        offset = 0.0
        h[pairs[~is_bond, 0]] = -weights[~is_bond]
        energy = functools.partial(compute_energy, bonds, strength, h)
    else:  # w x_i x_j = w (1 + s_i + s_j + s_i s_j) / 4, and s_i s_i = 1
        strength = -weights[is_bond] / 4
        h = -np.bincount(pairs.ravel(), weights.repeat(2), variable_count) / 4
        offset = float(weights.sum() + weights[~is_bond].sum()) / 4
        energy = functools.partial(_compute_value, pairs, weights)
    couplings = create_couplings(bonds, strength, h, offset)

    optimum = energy(find_ground_state(bonds, strength, h)) if variable_count <= MAX_EXACT_SPINS else None
    reference = create_gap_reference(None if best_known is None else sign * best_known, optimum, terms.maximize)
    digest = digest_of(f"{'spin' if terms.is_spin else 'qubo'} {variable_count} {sign}", pairs, weights)
    problem_type = SpinProblem if terms.is_spin else QuboProblem
    return problem_type(
        name=name,
        number=0,
        dimension=variable_count,
        instance=1,
        digest=digest,
        reference=reference,
        optimum=optimum,
        couplings=couplings,
        lattice=None,
        energy=energy,
        reading=terms.format_summary(),
    )


def _compute_value(pairs: Array, weights: Array, x: Array) -> float:
    """Return the sum of the weights whose two spins are both +1 in `x`."""
    return math.fsum(weights[(x[pairs] > 0).all(axis=1)].tolist())


class QuboInstance(Instance, QuboOptions):
    """An entry of `instances` in the `qubo` suite."""

    file: Path = Field(description="in qbsolv's or OR-Library's format, or lines of `i j weight`")
    maximize: bool | None = Field(None, description="by default, only OR-Library files are maximised")


class Qubo(SpinSuite):
    """Quadratic unconstrained binary optimisation."""

    instances: Annotated[tuple[QuboInstance, ...], create_instances_validator("file")] = Field(
        description="each a.qubo, or {file: bqp50.txt, problem: 1, best_known: 2098}"
    )

    def load_instance(self, entry: QuboInstance, config_directory: Path) -> SpinProblem:
        terms = read_qubo(config_directory / entry.file, entry)
        if entry.maximize is not None:
            terms = terms._replace(maximize=entry.maximize)
        name = f"{entry.file.stem}-{entry.problem}" if entry.problem else entry.file.stem
        return create_qubo_problem(name, terms, entry.best_known)
