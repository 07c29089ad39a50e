"""Restart strategies, after IPOP- and BIPOP-CMA-ES: the mean, step size and clone count of each new lineage."""

import itertools
import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from optbench.algorithms.opt_ia_plus.ageing import AgeingState, create_ageing_state, force_termination
from optbench.algorithms.opt_ia_plus.archive import EvaluationArchive, compute_integer_steps, is_constrained
from optbench.algorithms.opt_ia_plus.cma import INITIAL_SIGMA, CmaState, compute_max_std, create_cma_state, move_mean
from optbench.algorithms.opt_ia_plus.constrained import run_constrained_lineage
from optbench.algorithms.opt_ia_plus.local_model import compute_training_size, create_local_model
from optbench.algorithms.opt_ia_plus.loop import run_lineage_loop
from optbench.algorithms.opt_ia_plus.newton import create_newton_solver
from optbench.compiled.arrays import Array, Rng
from optbench.core.metrics import register_metrics

RestartKind = Literal["wide", "local", "near"]

_MAX_DOUBLINGS = 7  # of the clone count, after which the cycle repeats
_MAX_VISITED_POINTS = 200
_START_CANDIDATES = 8
# The surrogate is not worth its cost above this dimension, or above this multiple of the default clone count.
_SURROGATE_MAX_DIMENSION = 20
_SURROGATE_MAX_CLONE_FACTOR = 16


class LineageRunner:
    """Runs lineages, which share one archive and the surrogate's buffers."""

    def __init__(
        self, archive: EvaluationArchive, surrogate_budget: int, injects_minimum: bool, gap_fraction: float, rng: Rng
    ) -> None:
        n = len(archive.best)
        uses_surrogate = n <= _SURROGATE_MAX_DIMENSION and not is_constrained(archive)
        self._n = n
        self._archive = archive
        self._gap_fraction = gap_fraction
        self._rng = rng
        self._surrogate_budget = surrogate_budget * n if uses_surrogate else 0
        self._model = create_local_model(n, compute_training_size(n), len(archive.values))
        self._newton = create_newton_solver(n, is_enabled=injects_minimum)
        self._default_clone_count = 4 + int(3 * math.log(n))  # CMA-ES's default lambda
        self._min_std = compute_integer_steps(archive.box) * min(0.2, 2 / n)
        self._visited: list[Array] = []  # the initial and final means of recent lineages
        self._ageing: AgeingState | None = None  # of the latest lineage that has one
        self._has_external_best = False

    def run_first(self, start: Array, sigma: float = INITIAL_SIGMA, covariance: Array | None = None) -> None:
        """Run the first lineage, from `start`."""
        self._run_lineage(start, sigma, int(1.25 * self._default_clone_count), covariance)

    def notify_external_best(self) -> None:
        """Move the current lineage, after its generation, to the archive's best point, which is external."""
        self._has_external_best = True
        if self._ageing:
            force_termination(self._ageing)

    def refine_best(self) -> None:
        """Run a lineage with a small step size from the best point."""
        self._run_lineage(self._archive.best.copy(), sigma=1e-3, clone_count=self._default_clone_count)

    def iterate_restarts(self, kind: RestartKind) -> Iterator[None]:
        """Run one lineage of this `kind` in each iteration."""
        for doublings in itertools.cycle(range(1, _MAX_DOUBLINGS + 1)):
            clone_count = self._default_clone_count
            if kind == "wide":  # a growing population, which smooths out small basins
                mean = self._sample_unexplored_point()
                sigma = INITIAL_SIGMA
                clone_count = int(1.25 * clone_count * 2**doublings)
            elif kind == "local":  # a basin that no lineage has visited
                mean = self._sample_unexplored_point()
                sigma = 0.25 if is_constrained(self._archive) else 0.1
            else:  # a basin next to the best one
                mean = self._archive.best.copy()
                sigma = 10 ** self._rng.uniform(-2.5, -0.8)
            self._run_lineage(mean, sigma, clone_count)
            yield

    def _run_lineage(self, mean: Array, sigma: float, clone_count: int, covariance: Array | None = None) -> None:
        archive = self._archive
        workers = int(archive.box.count_workers())
        is_wide = clone_count >= 2 * self._default_clone_count
        if workers > 3:  # fill every batch
            clone_count = max(1, round(clone_count / workers)) * workers
        cma = create_cma_state(mean, sigma, clone_count, self._min_std, covariance)
        register_metrics(step_size=lambda: compute_max_std(cma), age=lambda: cma.state.generation)
        if is_constrained(archive) and not is_wide:
            run_constrained_lineage(archive, cma, lambda: self._follow_external_best(cma), self._rng)
        else:
            self._run_generations(cma)
        self._visited = [*self._visited[-_MAX_VISITED_POINTS:], mean, cma.mean]

    def _run_generations(self, cma: CmaState) -> None:
        """Run the loop of `loop.py`, and continue it whenever `notify_external_best` has ended it."""
        archive = self._archive
        clone_count = len(cma.clones)
        uses_surrogate = clone_count <= _SURROGATE_MAX_CLONE_FACTOR * self._default_clone_count
        surrogate_budget = self._surrogate_budget if uses_surrogate else 0
        scratch = np.zeros((2, clone_count))
        ageing = create_ageing_state(self._n, clone_count, 0 if archive.state.is_noisy else self._gap_fraction)
        self._ageing = ageing
        while True:
            run_lineage_loop(archive, cma, ageing, self._model, self._newton, surrogate_budget, scratch, self._rng)
            if not self._has_external_best or cma.state.is_singular:
                break
            self._follow_external_best(cma)
            ageing.state.best_value = archive.state.best_value
            ageing.state.stall_generations = 0
        self._has_external_best = False

    def _follow_external_best(self, cma: CmaState) -> bool:
        """Pass a new best point from elsewhere to `move_mean`, and return whether the mean has moved."""
        has_external_best, self._has_external_best = self._has_external_best, False
        return has_external_best and move_mean(cma, self._archive.best)

    def _sample_unexplored_point(self) -> Array:
        """Return the random candidate that is farthest from its nearest visited point."""
        candidates = self._rng.uniform(0.1, 0.9, (_START_CANDIDATES, self._n))
        squared_distances = np.square(candidates[:, None] - np.array(self._visited or [self._archive.best])).sum(axis=2)
        return candidates[squared_distances.min(axis=1).argmax()]
