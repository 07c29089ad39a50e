"""`solve_tsp` compared with fast-tsp and LKH, on instances not used for tuning. The cities are shuffled by seed."""

import importlib.util
import time
from typing import NamedTuple

import numpy as np

import optbench
from benchmarks.harness import (
    DATA_DIRECTORY,
    ROOT,
    print_header,
    print_row,
    run_config,
)
from optbench.problems.tsp.data import TspData
from optbench.problems.tsp.suite import create_tsp_problem, read_tsp_file
from optbench.spaces.tours.cities import compute_distance_table

NEEDS_DATA = True
SEEDS = range(5)
OUTPUT_DIRECTORY = ROOT / "results" / "tours"
SIDE_LENGTH = 30_000


class Measurement(NamedTuple):
    """The results of one solver on one instance, over several seeds."""

    mean_length: float
    min_length: float
    mean_seconds: float


def generate_instance(city_count: int, cluster_count: int = 0) -> TspData:
    """Generate cities that are uniform in a square, or normally distributed around `cluster_count` centres."""
    rng = np.random.default_rng(city_count)
    xy = rng.uniform(0, SIDE_LENGTH, (city_count, 2))
    if cluster_count:
        centres = xy[rng.integers(cluster_count, size=city_count)]
        xy = centres + rng.normal(0, SIDE_LENGTH / city_count**0.5, (city_count, 2))
    return TspData(f"{'clustered' if cluster_count else 'uniform'} {city_count}", "EUC_2D", xy, None)


def measure_solver(instance: TspData, algorithm: str | None, seconds: float, seeds: range = SEEDS) -> Measurement:
    """Run `solve_tsp` on a shuffled TSPLIB file of `instance` for each of `seeds`."""
    path = OUTPUT_DIRECTORY / "shuffled.tsp"
    lengths = []
    start = time.perf_counter()
    for seed in seeds:
        rows = np.random.default_rng(seed).permutation(instance.data)
        cities = "".join(f"{number} {x} {y}\n" for number, (x, y) in enumerate(rows.tolist(), 1))
        path.write_text(f"DIMENSION: {len(rows)}\nEDGE_WEIGHT_TYPE: {instance.metric}\nNODE_COORD_SECTION\n{cities}")
        lengths.append(optbench.solve_tsp(path, seconds, algorithm=algorithm, seed=seed).fun)
    return Measurement(float(np.mean(lengths)), min(lengths), (time.perf_counter() - start) / len(seeds))


def measure_lkh(instance: TspData) -> Measurement:
    """Run LKH once, through the package elkai."""
    import elkai

    distances = compute_distance_table(instance.get_cities())
    start = time.perf_counter()
    tour = np.array(elkai.DistanceMatrix(distances.tolist()).solve_tsp(runs=1))
    length = float(distances[tour[:-1], tour[1:]].sum())
    return Measurement(length, length, time.perf_counter() - start)


def print_gaps(instance: TspData, *measurements: Measurement) -> None:
    """Print the mean gaps to the optimum or, if it is unknown, to the shortest tour in `measurements`."""
    best = create_tsp_problem(instance).optimum or min(measurement.min_length for measurement in measurements)
    print_row(
        instance.name, *(f"{100 * (length / best - 1):.3f} ({seconds:.1f})" for length, _, seconds in measurements)
    )


def main() -> None:
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    measure_solver(generate_instance(200), "ga-eax", 0.1, range(1))  # compiles the solver
    instances = [generate_instance(1200), generate_instance(1700, cluster_count=17), generate_instance(2400)]
    print_header("gap in % (seconds)", "optbench, 0.5 s", "fast-tsp", "optbench, 3 s", "fast-tsp")
    for instance in instances:
        settings = [(algorithm, seconds) for seconds in (0.5, 3) for algorithm in (None, "fast-tsp")]
        print_gaps(instance, *(measure_solver(instance, algorithm, seconds) for algorithm, seconds in settings))

    print_header("gap in % (seconds)", "optbench, 6.7 s", "fast-tsp, 20 s")
    for name in ("fnl4461", "pla7397"):
        instance = read_tsp_file(next(DATA_DIRECTORY.glob(f"*/{name}.*tsp")))
        builtin = measure_solver(instance, None, 6.7, range(3))
        print_gaps(instance, builtin, measure_solver(instance, "fast-tsp", 20, range(1)))

    if importlib.util.find_spec("elkai"):  # optional, because it has no wheel
        print_header("gap in % (seconds)", "optbench, in half the time", "LKH, one run")
        for instance in instances[:2]:
            lkh = measure_lkh(instance)
            print_gaps(instance, measure_solver(instance, None, lkh.mean_seconds / 2, range(3)), lkh)

    print_header("asymmetric", "runs that are optimal within 2 s")
    for name in ("ftv170", "kro124p", "rbg323"):
        path = next(DATA_DIRECTORY.glob(f"*/{name}.atsp"))
        optimum = create_tsp_problem(read_tsp_file(path)).optimum
        optimal_count = sum(optbench.solve_tsp(path, 2, seed=seed).fun == optimum for seed in SEEDS)
        print_row(name, f"{optimal_count} of {len(SEEDS)}")

    config = {"suite": "tsp", "instances": {"random": 100_000}, "seconds": 55, "algorithms": ["lin-kernighan"]}
    usage, results = run_config(config, warm_up=False)
    print_header("cities", "length / sqrt(N x area)", "seconds", "MB")
    print_row("100,000", f"{results.trials[0].best / 1e6 / 100_000**0.5:.4f}", usage.seconds, f"{usage.megabytes:.0f}")
