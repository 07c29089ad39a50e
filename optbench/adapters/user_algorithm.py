"""A user's optimiser: a plain function `optimize(problem, rng, **parameters)`."""

import copy
from typing import Any

from optbench.adapters.constrained_box import create_black_box
from optbench.compiled.arrays import Rng
from optbench.core.algorithm import Algorithm
from optbench.digests import Fingerprint
from optbench.fingerprint.object_hash import convert_to_json, fingerprint_parameters


class UserAlgorithm(Algorithm):
    """Calls the `function` of `code`, a `UserCode`, with `parameters`."""

    kinds = ("box", "pareto", "table", "tours", "spins", "bits", "orders")

    code: Any
    parameters: dict[str, Any]

    def describe_parameters(self) -> dict[str, Any]:
        return convert_to_json(self.parameters)

    def get_fingerprint(self) -> Fingerprint:
        return self.code.fingerprint | fingerprint_parameters(self.parameters)

    def get_user_code(self) -> list[Any]:
        return [self.code]

    def run(self, space: Any, rng: Rng) -> None:
        parameters = copy.deepcopy(self.parameters)  # the optimiser may modify them
        problem = create_black_box(space)
        if not space.counter.is_running():
            problem.warm_up(rng)
        problem.run_optimiser(lambda problem: self.code.function(problem, rng, **parameters), counts_restarts=True)
