"""Microseconds per evaluation of every built-in algorithm on every space, on inputs that were not used for tuning.

Each is compared with the objective alone, on complete solutions, and with the fastest known library of the same kind.
"""

import functools
from typing import Any, NamedTuple

import dimod
import numpy as np
import pygmo
from dwave.samplers import SimulatedAnnealingSampler
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import ElementwiseProblem
from pymoo.operators.crossover.ox import OrderCrossover
from pymoo.operators.mutation.inversion import InversionMutation
from pymoo.operators.sampling.rnd import PermutationRandomSampling
from pymoo.optimize import minimize

import optbench
from benchmarks.continuous import measure_pygmo
from benchmarks.harness import (
    ROOT,
    compute_microseconds,
    measure_min_seconds,
    measure_seconds,
    print_header,
    print_row,
    run_config,
)
from benchmarks.overhead import measure_objective
from benchmarks.python_calls import cheap_objective
from optbench.adapters.library import LibraryMethod
from optbench.compiled.arrays import Array
from optbench.compiled.decorators import kernel
from optbench.compiled.rng import create_rng
from optbench.core.controller import TrialController
from optbench.core.space import Space
from optbench.operators.sampling import sample_starts
from optbench.problems.coco.problem import CocoProblem
from optbench.problems.instance_suite import SearchProblem
from optbench.problems.spins.ising import Lattice
from optbench.registry import ALGORITHMS, SUITES
from optbench.spaces.tours.cities import compute_distance_table

FULL_EVALUATION_ALGORITHMS = ("opt-ia", "random-search", "ga")  # on tours and spins, the others evaluate moves
POPULATION_SIZE = 40
MOVE_COUNT = 5 * 10**7


class Baseline(NamedTuple):
    """A library's time per evaluation."""

    name: str
    microseconds: float


def list_builtin_algorithms(kind: str) -> list[str]:
    """Return the built-in algorithms that support `kind`, except opt-ia-plus, which has the benchmark `plus`."""
    algorithms = {name: ALGORITHMS.load_entry(name) for name in ALGORITHMS if name != "opt-ia-plus"}
    return [name for name, entry in algorithms.items() if kind in entry.kinds and not issubclass(entry, LibraryMethod)]


def print_result(name: str, input_name: str, builtin_us: float, objective_us: float | None, baseline: Baseline) -> None:
    ratio = builtin_us / objective_us if objective_us else ""
    print_row(name, input_name, builtin_us, ratio, *baseline, baseline.microseconds / builtin_us)


def print_bbob_rows(dimension: int) -> None:
    """Measure the algorithms on bbob, against the fastest of three pygmo methods."""
    instances = "201-202"
    pygmo_us = min(measure_pygmo(name, dimension, instances)[0] for name in ("simulated-annealing", "ga", "pso"))
    names = list_builtin_algorithms("box")
    config = {"dimensions": dimension, "instances": instances, "budget": 2000, "algorithms": names}
    _, results = run_config(config, warm_up=False)
    for name, trials in results.group_by_algorithm().items():
        algorithm = ALGORITHMS.load_entry(name)()
        seconds = 0.0
        for trial in trials:
            problem = CocoProblem(trial.problem, trial.number, dimension, trial.instance, "bbob")
            seconds += measure_objective(algorithm, problem, trial.seed, trial.evaluations, trial.evaluations)
        objective_us = 1e6 * seconds / sum(trial.evaluations for trial in trials)
        print_result(
            name, f"bbob {dimension}-D", compute_microseconds(trials), objective_us, Baseline("pygmo", pygmo_us)
        )


def measure_pygmo_ga(function: Any, lower: list[int], upper: list[int], integer_count: int, generations: int) -> float:
    """Return the microseconds per evaluation of pygmo's GA on `function`."""

    class PygmoProblem:
        def fitness(self, x: Array) -> tuple[float]:
            return (function(x),)

        def get_bounds(self) -> tuple[list[int], list[int]]:
            return lower, upper

        def get_nix(self) -> int:
            return integer_count

    population = pygmo.population(PygmoProblem(), POPULATION_SIZE, seed=1)
    seconds = measure_seconds(lambda: pygmo.algorithm(pygmo.sga(generations, seed=1)).evolve(population))
    return 1e6 * seconds / (POPULATION_SIZE * generations)


def print_minimize_rows(dimension: int) -> None:
    """Measure the algorithms through `minimize`, as the minimum over seven interleaved rounds."""
    points = list(np.random.default_rng(1).random((100_000, dimension)))
    bounds = [(-5, 5)] * dimension
    names = list_builtin_algorithms("box")
    calls = [lambda: list(map(cheap_objective, points))]
    calls += [functools.partial(optbench.minimize, cheap_objective, bounds, name, len(points), 1) for name in names]
    rounds = []
    for _ in range(7):
        pygmo_us = measure_pygmo_ga(cheap_objective, [-5] * dimension, [5] * dimension, 0, generations=1000)
        rounds.append([pygmo_us, *(1e6 * measure_seconds(call) / len(points) for call in calls)])
    pygmo_us, objective_us, *builtin_times = np.min(rounds, axis=0)
    for name, builtin_us in zip(names, builtin_times, strict=True):
        print_result(name, f"minimize {dimension}-D", builtin_us, objective_us, Baseline("pygmo", pygmo_us))


@kernel
def evaluate_repeatedly(space: Space, x: Array, count: int) -> None:
    for _ in range(count):
        space.evaluate(x)


def measure_full_evaluation(space: Space, dimension: int) -> float:
    """Return the microseconds that `space` takes to evaluate a complete random solution."""
    x = space.best.copy()
    sample_starts(space, x[None], create_rng(1))
    count = 10**7 // dimension
    return 1e6 * measure_min_seconds(lambda: evaluate_repeatedly(space, x, count)) / count


def measure_tour_baseline(distances: Array) -> Baseline:
    """Measure pymoo's GA on the tours of the matrix `distances`."""

    class PymooProblem(ElementwiseProblem):
        def _evaluate(self, x: Array, out: dict[str, Any], *_: object, **__: object) -> None:
            out["F"] = distances[x, np.roll(x, 1)].sum()

    ga = GA(
        POPULATION_SIZE,
        sampling=PermutationRandomSampling(),
        crossover=OrderCrossover(),
        mutation=InversionMutation(),
        eliminate_duplicates=False,
    )
    problem = PymooProblem(n_var=len(distances), xl=0, xu=len(distances) - 1)
    evaluations = 4000
    seconds = measure_seconds(lambda: minimize(problem, ga, ("n_eval", evaluations), seed=1))
    return Baseline("pymoo", 1e6 * seconds / evaluations)


def measure_spin_baselines(lattice: Lattice) -> tuple[Baseline, Baseline]:
    """Measure dwave-samplers' annealing, which evaluates flips, and pygmo's GA, which evaluates complete states."""
    pairs, couplings = lattice.generate_bonds()
    n = int(np.prod(lattice.lattice))
    model = dimod.BQM.from_numpy_vectors(np.zeros(n), (*pairs.T, -couplings), 0, "SPIN")
    sweeps = MOVE_COUNT // n
    sampler = SimulatedAnnealingSampler()
    seconds = measure_seconds(lambda: sampler.sample(model, num_sweeps=sweeps, beta_range=(0.7, 10), seed=1))
    first, second = pairs.T.copy()
    pygmo_us = measure_pygmo_ga(lambda x: couplings @ (x[first] != x[second]), [0] * n, [1] * n, n, generations=100)
    return Baseline("dwave", 1e6 * seconds / (sweeps * n)), Baseline("pygmo", pygmo_us)


def print_instance_rows(suite_name: str, instance: dict[str, Any], input_name: str) -> None:
    """Measure the algorithms on one `instance` of the suite `tsp` or `ising`."""
    suite = SUITES.load_entry(suite_name)
    (problem,) = suite(instances=instance).load_problems(ROOT)
    assert isinstance(problem, SearchProblem)
    controller = TrialController(10**12)  # the space points into its memory, so it must outlive the space
    space = problem.create_space(controller)
    if suite_name == "tsp":
        move_baseline = None  # no library evaluates single moves on tours: see tours.py
        full_baseline = measure_tour_baseline(compute_distance_table(space.cities))
    else:
        move_baseline, full_baseline = measure_spin_baselines(Lattice(**instance))
    for name in list_builtin_algorithms(suite.kinds[0]):
        is_full = name in FULL_EVALUATION_ALGORITHMS
        baseline = full_baseline if is_full else move_baseline
        if baseline is None:
            continue
        evaluations = 2 * 10**8 // problem.dimension if is_full else MOVE_COUNT
        budget = max(1, evaluations // problem.dimension)
        config = {"suite": suite_name, "instances": instance, "budget": budget, "algorithms": [name]}
        _, results = run_config(config, warm_up=False)
        objective_us = measure_full_evaluation(space, problem.dimension) if is_full else None
        print_result(name, input_name, compute_microseconds(results.trials), objective_us, baseline)
    assert controller.evaluations


def main() -> None:
    print_header("algorithm", "input", "µs", "ratio to objective", "baseline", "baseline, µs", "speed-up")
    for dimension in (3, 20):
        print_bbob_rows(dimension)
    for dimension in (3, 50):
        print_minimize_rows(dimension)
    for city_count in (60, 1000):
        print_instance_rows("tsp", {"random": city_count, "seed": 201}, f"{city_count} cities")
    for side in (10, 100):
        print_instance_rows("ising", {"lattice": [side, side], "couplings": "glass", "seed": 201}, f"{side**2} spins")
