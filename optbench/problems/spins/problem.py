"""The base classes of Ising, max-cut and QUBO problems."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from optbench.compiled.arrays import Array
from optbench.core.controller import TrialController
from optbench.core.metadata import SuiteMetadata
from optbench.problems.instance_suite import InstanceSuite, SearchProblem
from optbench.spaces.spins.couplings import Couplings
from optbench.spaces.spins.space import Spins, create_spins

MAX_SPINS = 1_000_000


@dataclass(frozen=True, eq=False)
class SpinProblem(SearchProblem):
    """An energy of spins to minimise. `lattice` contains the side lengths, if the spins form a lattice."""

    couplings: Couplings
    lattice: tuple[int, ...] | None
    energy: Callable[[Array], float]
    """Computes the energy of a state without accumulated rounding errors."""

    def describe_problem(self) -> dict[str, Any]:
        return super().describe_problem() | ({"picture": "lattice", "lattice": self.lattice} if self.lattice else {})

    def create_space(self, controller: TrialController) -> Spins:
        return create_spins(controller.counter, self.couplings)

    def compute_exact_value(self, x: Array, accumulated_value: float) -> float:
        return self.energy(x)

    def export_solution(self, x: Array, value: float) -> tuple[float, list[Any]]:
        return self.reference.to_user_sign(value), x.tolist()


class SpinSuite(InstanceSuite):
    """A suite of spin problems."""

    kinds = ("spins",)

    def get_metadata(self, name: str) -> SuiteMetadata:
        return SuiteMetadata(name, is_priced_unevenly=True)
