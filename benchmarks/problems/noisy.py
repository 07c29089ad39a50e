"""Noisy problems whose true values are known. opt-ia-plus was not tuned on them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import poisson

PENALTY_WEIGHT = 5.0
"""Per unit of a constraint's violation. It exceeds the Lagrange multiplier, so the penalty is exact."""

_HARTMANN_WEIGHTS = np.array([1.0, 1.2, 3.0, 3.2])
_HARTMANN_SCALES = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
_HARTMANN_CENTRES = 1e-4 * np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]])
_DEMAND_RATES = np.array([6.0, 14.0, 23.0])
_SHORTAGE_COSTS = np.array([4.0, 2.0, 6.0])
_POLICY_COSTS = (1.0, 0.4, 1.5, 0.0, 0.8)
_POLICY_OPTIMA = ((0.5, 0.5), (0.2, 0.7), (0.8, 0.8), (0.7, 0.25), (0.3, 0.3))

Noise = Callable[[float, np.random.Generator], float]


class NoisyTask(NamedTuple):
    """A minimisation problem whose noise has a mean of zero."""

    name: str
    true_function: Callable[[Any], float]
    add_noise: Noise
    bounds: list[tuple[float, float]]
    budget: int
    optimum: float
    discrete_kinds: tuple[str, ...] = ()
    """The kind of each leading variable that is not real: "integer" or "choice"."""
    true_constraint: Callable[[Any], float] | None = None
    """It has the same kind of noise as the objective, drawn independently."""

    def compute_error(self, x: Any) -> float:
        """Return the true value at `x` less the optimum, with a penalty for a true violation."""
        violation = max(self.true_constraint(x), 0) if self.true_constraint else 0
        return float(self.true_function(x) + PENALTY_WEIGHT * violation - self.optimum)


def _create_additive_noise(std: float) -> Noise:
    return lambda value, rng: value + std * rng.standard_normal()


def _create_multiplicative_noise(log_std: float) -> Noise:
    return lambda value, rng: value * rng.lognormal(-(log_std**2) / 2, log_std)


def _create_student_noise(scale: float) -> Noise:
    return lambda value, rng: value + scale * rng.standard_t(2.5)


def _compute_branin(x):
    valley = x[1] - 5.1 * x[0] ** 2 / (4 * math.pi**2) + 5 * x[0] / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x[0]) + 10


def _compute_hartmann(x):
    return -_HARTMANN_WEIGHTS @ np.exp(-(_HARTMANN_SCALES * np.square(x - _HARTMANN_CENTRES)).sum(axis=1))


def _compute_schwefel(x):
    return np.square(np.cumsum(x - np.linspace(-2, 3, len(x)))).sum()


def _compute_dixon_price(x):
    return 1 + (x[0] - 1) ** 2 + np.arange(2, len(x) + 1) @ np.square(2 * x[1:] ** 2 - x[:-1])


def _compute_trid(x):
    return np.square(x - 1).sum() - x[1:] @ x[:-1]


def _compute_newsvendor_cost(x):
    demands = np.arange(100)[:, None]
    costs = np.maximum(x - demands, 0) + _SHORTAGE_COSTS * np.maximum(demands - x, 0)
    return (poisson.pmf(demands, _DEMAND_RATES) * costs).sum()


def _compute_policy_cost(x):
    policy = int(x[0])
    return _POLICY_COSTS[policy] + 6 * np.square(x[1:] - _POLICY_OPTIMA[policy]).sum()


_NEWSVENDOR_OPTIMUM = _compute_newsvendor_cost(poisson.ppf(_SHORTAGE_COSTS / (1 + _SHORTAGE_COSTS), _DEMAND_RATES))

TASKS = [
    NoisyTask("Branin, additive", _compute_branin, _create_additive_noise(2), [(-5, 10), (0, 15)], 100, 0.397887),
    NoisyTask("Hartmann, additive", _compute_hartmann, _create_additive_noise(0.3), [(0, 1)] * 3, 120, -3.86278),
    NoisyTask("Schwefel 1.2, additive", _compute_schwefel, _create_additive_noise(2), [(-5, 5)] * 6, 200, 0),
    NoisyTask(
        "Dixon-Price, multiplicative", _compute_dixon_price, _create_multiplicative_noise(0.3), [(-2, 4)] * 4, 200, 1
    ),
    NoisyTask("Trid, heavy-tailed", _compute_trid, _create_student_noise(2), [(-16, 16)] * 4, 150, -16),
    NoisyTask(
        "ball, noisy constraint",
        np.sum,
        _create_additive_noise(0.2),
        [(-2, 3)] * 3,
        150,
        -3,
        true_constraint=lambda x: x @ x - 3,
    ),
    NoisyTask(
        "newsvendor, integers",
        _compute_newsvendor_cost,
        _create_multiplicative_noise(0.2),
        [(0, 40)] * 3,
        150,
        _NEWSVENDOR_OPTIMUM,
        ("integer",) * 3,
    ),
    NoisyTask(
        "five policies, additive",
        _compute_policy_cost,
        _create_additive_noise(0.4),
        [(0, 4), (0, 1), (0, 1)],
        120,
        0,
        ("choice",),
    ),
]
