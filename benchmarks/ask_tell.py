"""`minimize` on workers with uneven evaluations, and the cost of `Search` beside Optuna."""

import functools
import tempfile
import time
from pathlib import Path

import numpy as np

import optbench
from benchmarks.harness import measure_seconds, print_header, print_row

WORKERS = 8
SEEDS = range(3)
DURATIONS = (0.03, 0.3)  # seconds, uniformly distributed
CENTRE = np.array([1.3, -2.1, 0.7, 3.2, -0.4, 2.6])


def compute_valley(x: np.ndarray) -> float:
    z = x - CENTRE
    return float(np.log1p(np.cumsum(z) ** 2 @ np.arange(1, 7) + (z**4).sum()))


def compute_rosenbrock(x: np.ndarray) -> float:
    z = x[:4] / 2 - 0.2
    return float((100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2).sum())


def compute_constraints(x: np.ndarray) -> list[float]:
    return [float(x @ x) - 16]


PROBLEMS = {  # the objective, the dimension, the constraints and the target
    "valley, 6-D": (compute_valley, 6, None, 1e-4),
    "Rosenbrock, 4-D": (compute_rosenbrock, 4, None, 1e-3),
    "valley in a ball, 6-D": (compute_valley, 6, compute_constraints, 1.75),
}


def evaluate_slowly(objective, log_path: Path, x: np.ndarray) -> float:
    """Sleep for a random duration, and log the start and the end."""
    start_time = time.time()
    time.sleep(np.random.uniform(*DURATIONS))
    with log_path.open("a") as file:
        print(start_time, time.time(), file=file)
    return objective(x)


def measure_workers(directory: Path) -> None:
    """The serial time is the serial run's evaluations times their mean duration.

    The parallel time is from the first evaluation on. The busy fraction is from when all workers have started.
    """
    print_header("problem", "serial evaluations", "with 8 workers", "busy", "time / serial time")
    for name, (objective, dimension, constraints, target) in PROBLEMS.items():
        rows = []
        for seed in SEEDS:
            keywords = {"bounds": [(-5, 5)] * dimension, "constraints": constraints, "target": target, "seed": seed}
            serial = optbench.minimize(objective, **keywords)
            log_path = directory / f"{name}-{seed}.txt"
            function = functools.partial(evaluate_slowly, objective, log_path)
            parallel = optbench.minimize(function, workers=WORKERS, **keywords)
            start_times, end_times = np.loadtxt(log_path).T
            running_counts = [((start_times <= start) & (start < end_times)).sum() for start in start_times]
            first = start_times[np.equal(running_counts, WORKERS)].min()
            last = start_times.max()
            busy_seconds = (end_times.clip(first, last) - start_times.clip(first, last)).sum()
            busy_fraction = busy_seconds / (WORKERS * (last - first))
            seconds = end_times.max() - start_times.min()
            rows.append((serial.nfev, parallel.nfev, busy_fraction, seconds / (serial.nfev * np.mean(DURATIONS))))
        serial_count, parallel_count, busy_fraction, time_ratio = np.median(rows, axis=0)
        print_row(name, int(serial_count), int(parallel_count), f"{busy_fraction:.0%}", f"{time_ratio:.2f}")


def run_search(count: int, journal: Path | None) -> None:
    search = optbench.Search([(-5, 5)] * 6, max_evaluations=count, seed=1, journal=journal)
    for x in search:
        search.tell(x, compute_valley(x))


def run_optuna(count: int, journal: Path | None) -> None:
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(storage=journal and JournalStorage(JournalFileBackend(str(journal))))
    distributions = {f"x{axis}": optuna.distributions.FloatDistribution(-5, 5) for axis in range(6)}
    for _ in range(count):
        trial = study.ask(distributions)
        study.tell(trial, compute_valley(np.array(list(trial.params.values()))))


def measure_ask_and_tell(directory: Path, count: int = 500) -> None:
    print_header("ask and tell, 6-D", "ours, ms", "Optuna, ms", "ratio")
    run_search(count, None)
    run_optuna(20, None)
    for name, paths in {"in memory": (None, None), "in a file": (directory / "a.csv", directory / "b.log")}.items():
        seconds = measure_seconds(functools.partial(run_search, count, paths[0]))
        peer_seconds = measure_seconds(functools.partial(run_optuna, count, paths[1]))
        print_row(name, 1000 * seconds / count, 1000 * peer_seconds / count, f"{peer_seconds / seconds:.0f}x")


def measure_opening(directory: Path, count: int = 100_000) -> None:
    print_header("journal of 100,000 rows, 6-D", "to open, s", "first ask, s")
    points = np.random.default_rng(1).uniform(-5, 5, (count, 6))
    path = directory / "large.csv"
    rows = np.column_stack([points, list(map(compute_valley, points))])
    np.savetxt(path, rows, "%.17g", ",", header="x1,x2,x3,x4,x5,x6,value", comments="")
    start_time = time.perf_counter()
    search = optbench.Search([(-5, 5)] * 6, max_evaluations=2 * count, journal=path)
    assert search.result.nfev == count
    print_row("", time.perf_counter() - start_time, measure_seconds(search.ask))


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        for measure in (measure_ask_and_tell, measure_opening, measure_workers):
            measure(Path(directory))
