"""The time of a Surrogate generation on a full archive, compared with scikit-learn's prediction of its 40 clones."""

import time

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from threadpoolctl import threadpool_limits

from benchmarks.harness import (
    ROOT,
    measure_seconds,
    print_header,
    print_row,
)
from optbench.algorithms.opt_ia import OptIA
from optbench.algorithms.opt_ia.surrogate import SurrogateTrainer
from optbench.compiled.rng import create_rng
from optbench.core.controller import TrialController
from optbench.problems.coco.problem import CocoProblem
from optbench.problems.coco.suites import Bbob

# The defaults of OptIA's `archive`, `gamma` and `gamma_halving`.
ARCHIVE_SIZE = 500
INITIAL_GAMMA = 3
GAMMA_HALVING = 5000
CLONE_COUNT = 40
PREDICTION_COUNT = 50


def measure_generations(problem: CocoProblem) -> tuple[float, int, float]:
    """Return the seconds and count of a trial's generations on a full archive, and scikit-learn's seconds for one."""
    checkpoints: list[tuple[float, int]] = []
    trainers: list[SurrogateTrainer] = []

    class InstrumentedOptIA(OptIA):
        def create_trainer(self, dimension: int) -> SurrogateTrainer:
            trainers.append(super().create_trainer(dimension))
            return trainers[0]

    class RecordingController(TrialController):
        def _poll_clock(self) -> None:
            super()._poll_clock()
            model = trainers[0].surrogate
            if model.posterior.fitted.count == ARCHIVE_SIZE and model.state.gamma > 0:
                generation = round(GAMMA_HALVING * (INITIAL_GAMMA / model.state.gamma - 1))  # inverts gamma's decay
                checkpoints.append((time.perf_counter(), generation))

    with threadpool_limits(1):
        algorithm = InstrumentedOptIA(init="sobol", surrogate=True)
        controller = RecordingController(50_000 * problem.dimension)
        problem.run_on_space(lambda box: algorithm.run(box, create_rng(1)), controller, 0)
    if len(checkpoints) < 2:
        return 0.0, 0, 0.0
    model = trainers[0].surrogate
    regressor = GaussianProcessRegressor(RBF(), optimizer=None).fit(model.x, model.y)
    clones = np.random.default_rng(1).uniform(-5, 5, (CLONE_COUNT, problem.dimension))
    seconds = measure_seconds(lambda: [regressor.predict(clones, return_std=True) for _ in range(PREDICTION_COUNT)])
    start_time, first_generation = checkpoints[0]
    end_time, last_generation = checkpoints[-1]
    return end_time - start_time, last_generation - first_generation, seconds / PREDICTION_COUNT


def main() -> None:
    print_header("D", "generations", "optbench, µs", "scikit-learn, µs", "speed-up", "on the worst function")
    for dimension in (2, 3):
        problems = Bbob(dimensions=dimension, instances=1).load_problems(ROOT)
        measures = np.array([measure_generations(problem) for problem in problems])
        seconds, counts, sklearn_seconds = measures[measures[:, 1] > 0].T
        builtin_us = 1e6 * seconds.sum() / counts.sum()
        sklearn_us = 1e6 * np.average(sklearn_seconds, weights=counts)
        min_speedup = min(sklearn_seconds * counts / seconds)
        print_row(dimension, int(counts.sum()), builtin_us, sklearn_us, sklearn_us / builtin_us, min_speedup)
