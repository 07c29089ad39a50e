"""Parent selection. Values are minimised."""

import math
from collections.abc import Iterable

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import inlined
from optbench.compiled.rng import draw_index
from optbench.core.reference import INFEASIBLE


@inlined
def find_extremes(values: Array, indices: Iterable[int]) -> tuple[float, float]:
    """Return the minimum of `values[indices]`, and their maximum among the feasible, or else the finite, ones."""
    best = math.inf
    worst_feasible = worst = -math.inf
    for i in indices:
        best = min(best, values[i])
        worst_feasible = max(worst_feasible, values[i]) if values[i] < INFEASIBLE else worst_feasible
        worst = max(worst, values[i]) if values[i] < math.inf else worst
    return best, worst_feasible if best < INFEASIBLE else worst


@inlined
def normalise_fitness(value: float, best: float, worst: float) -> float:
    """Map `value` linearly to 0 at `worst` and 1 at `best`."""
    if value == best:
        return 1.0
    return (worst - value) / (worst - best) if value < worst else 0.0


@inlined
def select_by_tournament(values: Array, size: int, rng: Rng) -> int:
    """Return the index of the best of `size` values drawn with replacement."""
    winner = draw_index(len(values), rng)
    for _ in range(size - 1):
        candidate = draw_index(len(values), rng)
        winner = candidate if values[candidate] < values[winner] else winner
    return winner


@inlined
def accumulate_fitness(values: Array, cumulative_fitness: Array) -> None:
    """Fill `cumulative_fitness` with the running sum of the normalised fitnesses, which are never negative."""
    best, worst = find_extremes(values, range(len(values)))
    total = 0.0
    for i, value in enumerate(values):
        total += normalise_fitness(value, best, worst)
        cumulative_fitness[i] = total


@inlined
def select_by_roulette(cumulative_fitness: Array, rng: Rng) -> int:
    """Return a random index, with probability proportional to its fitness."""
    threshold = rng.random() * cumulative_fitness[-1]
    low, high = 0, len(cumulative_fitness) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if threshold < cumulative_fitness[middle] else (middle + 1, high)
    return low
