"""Differential evolution for highly multimodal functions, after L-SHADE and jSO.

Sources: Tanabe and Fukunaga (CEC 2014), and Brest, Maučec and Bošković (CEC 2017). Departures:

- They shrink one population over the run's budget. Here that is unknown, so populations restart with growing budgets.
- The crossover rate has no lower bound, unlike in jSO.
- r1 is the better of two random individuals, so a difference vector tends to point to its better end.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from optbench.algorithms.opt_ia_plus.archive import EvaluationArchive, evaluate_batch, evaluate_point, prefetch_if_new
from optbench.compiled.arrays import Array, Rng, copy_array
from optbench.compiled.decorators import inlined, kernel
from optbench.compiled.numerics import sort_indices
from optbench.compiled.pointers import by_reference
from optbench.compiled.rng import draw_index
from optbench.compiled.state import State

_INITIAL_BUDGET = 100  # evaluations per variable
_BUDGET_GROWTH = 4  # from one population to the next
_ITERATIONS_PER_POPULATION = 10
_MIN_SIZE = 4
_MAX_COORDINATES = 2_000_000  # in a population, to bound its memory
_HISTORY_SIZE = 5  # H. As in jSO, one more entry is constant.
_CONSTANT_HISTORY_ENTRY = 0.9


class DeScalars(State):
    budget: int
    evaluations: int
    size: int
    replaced_count: int
    history_updates: int


@by_reference
class DePopulation(NamedTuple):
    """A population and its success history."""

    x: Array
    values: Array
    order: Array  # rows of `x`, best first. The first `state.size` are the current population.
    replaced: Array  # the external archive A of replaced parents
    trials: Array
    f: Array  # the scale factor of each trial vector
    cr: Array  # the crossover rate of each trial vector
    m_f: Array  # the success history of f
    m_cr: Array  # the success history of cr
    state: DeScalars


def iterate_differential_evolution(archive: EvaluationArchive, rng: Rng) -> Iterator[None]:
    """In each iteration, consume a tenth of the current population's budget."""
    budget = _INITIAL_BUDGET * len(archive.best)
    while True:
        population = _initialize_population(archive, budget, rng)
        for iteration in range(1, _ITERATIONS_PER_POPULATION + 1):
            max_evaluations = iteration * budget // _ITERATIONS_PER_POPULATION
            has_converged = _run_generations(archive, population, max_evaluations, rng)
            yield
            if has_converged:
                break
        budget *= _BUDGET_GROWTH


def _initialize_population(archive: EvaluationArchive, budget: int, rng: Rng) -> DePopulation:
    """Sample and evaluate a uniform population whose size suits `budget`."""
    n = len(archive.best)
    size = min(max(math.isqrt(budget) // 2, 2 * _MIN_SIZE), _MAX_COORDINATES // n)
    x = rng.random((size, n))
    return DePopulation(
        x=x,
        values=evaluate_batch(archive, x),
        order=np.arange(size),
        replaced=np.zeros((size, n)),
        trials=np.zeros((size, n)),
        f=np.zeros(size),
        cr=np.zeros(size),
        m_f=np.full(_HISTORY_SIZE, 0.4),
        m_cr=np.full(_HISTORY_SIZE, 0.8),
        state=DeScalars.create(budget=budget, evaluations=size, size=size),
    )


@kernel
def _run_generations(archive: EvaluationArchive, population: DePopulation, max_evaluations: int, rng: Rng) -> bool:
    """Run generations until the population has consumed `max_evaluations`. Return whether it has converged."""
    values, order, state = population.values, population.order, population.state
    initial_size = len(population.x)
    while state.evaluations < max_evaluations and archive.box.counter.is_running():
        # Linear population size reduction
        progress = state.evaluations / state.budget
        sort_indices(values, order)
        state.size = min(state.size, round(initial_size + (_MIN_SIZE - initial_size) * progress))
        for removed in order[state.size :]:
            values[removed] = math.inf
        if values[order[state.size - 1]] - values[order[0]] <= 1e-13 * abs(values[order[0]]):
            return True

        for rank in range(state.size):
            _create_trial_vector(population, rank, progress, rng)
            prefetch_if_new(archive, population.trials[rank])
        _select_survivors(archive, population, rng)
        state.evaluations += state.size
    return False


@inlined
def _create_trial_vector(population: DePopulation, rank: int, progress: float, rng: Rng) -> None:
    """Apply current-to-pbest-w/1 mutation and binomial crossover to the individual with this `rank`."""
    x, order = population.x, population.order
    size = population.state.size

    # Draw f from a Cauchy and cr from a normal distribution, around a random entry of the history.
    entry = draw_index(_HISTORY_SIZE + 1, rng)
    m_f = population.m_f[entry] if entry < _HISTORY_SIZE else _CONSTANT_HISTORY_ENTRY
    m_cr = population.m_cr[entry] if entry < _HISTORY_SIZE else _CONSTANT_HISTORY_ENTRY
    f = 0.0
    while f <= 0:
        f = m_f + 0.1 * math.tan(math.pi * (rng.random() - 0.5))
    f = min(f, 0.7 if progress < 0.6 else 1.0)
    f_w = f * (0.7 if progress < 0.2 else 0.8 if progress < 0.4 else 1.2)
    cr = min(max(m_cr + 0.1 * rng.standard_normal(), 0.0), 1.0)
    population.f[rank] = f
    population.cr[rank] = cr

    x_pbest = x[order[draw_index(max(2, int(size * 0.25 * (1 - progress / 2))), rng)]]
    r1 = min((rank + 1 + draw_index(size - 1, rng)) % size, (rank + 1 + draw_index(size - 1, rng)) % size)
    r2 = r1
    while r2 in (rank, r1):
        r2 = draw_index(size + min(population.state.replaced_count, size), rng)
    parent = x[order[rank]]
    x_r1 = x[order[r1]]
    x_r2 = x[order[r2]] if r2 < size else population.replaced[r2 - size]

    j_rand = draw_index(len(parent), rng)
    for j in range(len(parent)):
        u = parent[j]
        if j == j_rand or rng.random() < cr:
            u += f_w * (x_pbest[j] - u) + f * (x_r1[j] - x_r2[j])
        violated_bound = 1.0 if u > 1 else 0.0
        population.trials[rank, j] = u if 0 <= u <= 1 else (parent[j] + violated_bound) / 2


@inlined
def _select_survivors(archive: EvaluationArchive, population: DePopulation, rng: Rng) -> None:
    """Replace each parent by its trial vector unless that is worse, and update the success history."""
    x, values, state = population.x, population.values, population.state
    sum_f = sum_f2 = sum_cr = sum_cr2 = 0.0
    for rank in range(state.size):
        parent = population.order[rank]
        value = evaluate_point(archive, population.trials[rank])
        if value < values[parent]:
            row = state.replaced_count if state.replaced_count < state.size else draw_index(state.size, rng)
            copy_array(x[parent], population.replaced[row])
            state.replaced_count += 1
            improvement = min(values[parent] - value, 1e100)
            f, cr = population.f[rank], population.cr[rank]
            sum_f += improvement * f
            sum_f2 += improvement * f * f
            sum_cr += improvement * cr
            sum_cr2 += improvement * cr * cr
        if value <= values[parent]:
            copy_array(population.trials[rank], x[parent])
            values[parent] = value
    if sum_f > 0:  # average one entry with the Lehmer means, which are weighted by improvement
        entry = state.history_updates % _HISTORY_SIZE
        state.history_updates += 1
        population.m_f[entry] = (population.m_f[entry] + sum_f2 / sum_f) / 2
        population.m_cr[entry] = (population.m_cr[entry] + (sum_cr2 / sum_cr if sum_cr else 0.0)) / 2
