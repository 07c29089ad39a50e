"""The N x N network on TSPLIB: the Boltzmann machine after 2e8 updates, and single Hopfield descents."""

import numpy as np

from benchmarks.harness import (
    DATA_DIRECTORY,
    ROOT,
    compute_microseconds,
    print_header,
    print_row,
    run_config,
)
from optbench.algorithms.networks import Hopfield
from optbench.compiled.arrays import Rng
from optbench.compiled.decorators import kernel
from optbench.compiled.rng import create_rng
from optbench.core.controller import TrialController
from optbench.core.neighbourhood import Neighbourhood
from optbench.operators.dynamics import descend_to_minimum
from optbench.problems.instance_suite import SearchProblem
from optbench.problems.tsp.suite import Tsp
from optbench.spaces.tours.network import TourNetwork

NEEDS_DATA = True
TUNING_INSTANCES = ("burma14", "bays29", "att48")
TEST_INSTANCES = ("ulysses22", "fri26", "eil51")
UPDATE_COUNT = 200_000_000
DESCENT_COUNT = 500


@kernel
def run_descent(network: Neighbourhood, rng: Rng) -> None:
    """Update `network` from a random state until it is stable."""
    descend_to_minimum(network, network.restart(rng), rng)


def main() -> None:
    print_header("instance", "Boltzmann valid", "mean gap", "worst gap", "M updates/s", "Hopfield valid", "mean gap")
    for name in (*TUNING_INSTANCES, *TEST_INSTANCES):
        path = DATA_DIRECTORY / "tsplib" / f"{name}.tsp"
        (problem,) = Tsp(instances=path).load_problems(ROOT)
        assert isinstance(problem, SearchProblem)
        config = {"suite": "tsp", "instances": [str(path)], "budget": UPDATE_COUNT // problem.dimension, "seed": 2}
        _, results = run_config(config | {"repeats": 6, "algorithms": ["boltzmann"]}, cores=2, warm_up=False)
        gaps = np.array([trial.error for trial in results.trials])
        boltzmann_fields = f"{np.isfinite(gaps).mean():.0%}", f"{gaps.mean():.1%}", f"{gaps.max():.1%}"

        controller = TrialController(10**12)
        network = Hopfield().create_network(problem.create_space(controller))
        assert isinstance(network, TourNetwork)
        rng = create_rng(1)
        lengths = []
        for _ in range(DESCENT_COUNT):
            run_descent(network, rng)
            is_valid_tour = (network.activations.sum(axis=0) == 1).all() and (
                network.activations.sum(axis=1) == 1
            ).all()
            if is_valid_tour:
                lengths.append(network.state.length)
        hopfield_fields = f"{len(lengths) / DESCENT_COUNT:.1%}", f"{np.mean(lengths) / problem.optimum - 1:.0%}"
        print_row(name, *boltzmann_fields, 1 / compute_microseconds(results.trials), *hopfield_fields)
