"""Iterated racing, after irace (López-Ibáñez et al., 2016), with successive halving instead of its statistical tests.

In a race, all candidates run on the same few cases, the worse half is eliminated, and the others get twice as many
cases. The candidates of the next race are sampled around the elites of this one.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.stats import qmc

from optbench.compiled.arrays import Rng
from optbench.config.entries import AlgorithmEntry
from optbench.core.numbers import CHOICE
from optbench.core.reference import Floats
from optbench.errors import InputError
from optbench.objective.domains import Domain
from optbench.tuning.cases import Case

MIN_RUNS = 40
_RUNS_PER_RACE_UNIT = 60  # the number of races is log2(runs / this)
_MAX_RACES = 8
_RACE_SIZES = (4, 8, 16, 32, 64)
_MIN_CASES = 3  # before the first elimination
_INITIAL_SIGMA = 0.25
_SIGMA_DECAY = 0.7  # from one race to the next
_MAX_REJECTIONS = 200  # of sampled points whose parameters are invalid


@dataclass(frozen=True)
class Candidate:
    """An algorithm with one setting of its parameters."""

    entry: AlgorithmEntry
    point: Floats | None
    """The setting in the unit cube of the ranges, or None for the default setting."""


type EntryFactory = Callable[[Floats], AlgorithmEntry]
"""Returns the entry for a point of the unit cube, or raises InputError if the algorithm rejects its parameters."""
type EntryEvaluator = Callable[[list[AlgorithmEntry], list[Case]], Floats]
"""Returns the mean performance of each entry on the cases. Higher is better."""


def find_best_entry(
    default: AlgorithmEntry,
    domain: Domain,
    max_runs: int,
    create_entry: EntryFactory,
    evaluate_entries: EntryEvaluator,
    cases: Iterator[Case],
    rng: Rng,
) -> AlgorithmEntry:
    """Return the winner of the last race, which may be `default`. All races together use at most `max_runs` trials."""
    race_count = min(max(round(math.log2(max_runs / _RUNS_PER_RACE_UNIT)), 1), _MAX_RACES)
    affordable_sizes = (size for size in _RACE_SIZES if size * math.log2(size) * _MIN_CASES <= max_runs / race_count)
    race_size = max(affordable_sizes, default=_RACE_SIZES[0])
    elite_count = max(2, race_size // 4)

    winner = Candidate(default, None)
    sigma = _INITIAL_SIGMA
    points: Iterator[Floats] = itertools.chain.from_iterable(
        qmc.LatinHypercube(len(domain.lower), rng=rng).random(race_size - 1) for _ in itertools.count()
    )
    for _ in range(race_count):
        candidates = [winner, *_create_candidates(points, create_entry, race_size - 1)]
        ranking = _run_race(candidates, max_runs // race_count, evaluate_entries, cases)
        winner = ranking[0]
        elites = np.array([candidate.point for candidate in ranking if candidate.point is not None][:elite_count])
        points = _sample_around(elites, sigma, domain.variable_types == CHOICE, rng)
        sigma *= _SIGMA_DECAY
    return winner.entry


def _run_race(
    candidates: list[Candidate], max_runs: int, evaluate_entries: EntryEvaluator, cases: Iterator[Case]
) -> list[Candidate]:
    """Rank `candidates` by successive halving, with an equal number of trials in each stage. The winner is first."""
    stage_count = round(math.log2(len(candidates)))
    totals = np.zeros(len(candidates))
    eliminated: list[Candidate] = []
    for _ in range(stage_count):
        stage_cases = list(itertools.islice(cases, max_runs // stage_count // len(candidates)))
        means = evaluate_entries([candidate.entry for candidate in candidates], stage_cases)
        totals = totals + len(stage_cases) * means
        order = np.argsort(-totals, kind="stable")
        survivor_count = len(candidates) // 2
        eliminated = [candidates[index] for index in order[survivor_count:]] + eliminated
        candidates = [candidates[index] for index in order[:survivor_count]]
        totals = totals[order[:survivor_count]]
    return candidates + eliminated


def _sample_around(elites: Floats, sigma: float, is_categorical: Floats, rng: Rng) -> Iterator[Floats]:
    """Yield the weighted mean of `elites`, which averages out their noise, and then mutations of it or of an elite."""
    weights = np.log(len(elites) + 0.5) - np.log(np.arange(1, len(elites) + 1))
    mean = np.where(is_categorical, elites[0], np.average(elites, axis=0, weights=weights))
    yield mean
    dimension = len(mean)
    while True:
        parent = mean if rng.random() < 0.5 else rng.choice(elites, p=weights / weights.sum())
        resampled = np.where(rng.random(dimension) < 2 * sigma, rng.random(dimension), parent)
        perturbed = (parent + sigma * rng.standard_normal(dimension)).clip(0, 1)
        yield np.where(is_categorical, resampled, perturbed)


def _create_candidates(points: Iterator[Floats], create_entry: EntryFactory, count: int) -> list[Candidate]:
    """Return the candidates for the next `count` valid `points`. Re-raise the error after `_MAX_REJECTIONS`."""
    candidates: list[Candidate] = []
    rejection_count = 0
    while len(candidates) < count:
        point = next(points)
        try:
            candidates.append(Candidate(create_entry(point), point))
        except InputError:
            rejection_count += 1
            if rejection_count > _MAX_REJECTIONS:
                raise
    return candidates
