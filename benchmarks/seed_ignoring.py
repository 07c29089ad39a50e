"""Optimisers that ignore their seed, for the regression benchmark."""

import numpy as np
from scipy.optimize import minimize


def run_bfgs(problem, rng, variant):
    """Run BFGS from the centre of the box. `variant` changes only the rounding errors of the points."""
    scale = 1 + variant * np.finfo(float).eps
    minimize(lambda x: problem(x * scale), (problem.lower + problem.upper) / 2 + 0.1, method="BFGS")


def run_fixed_seed(problem, rng, variant):
    """Run an evolution strategy whose generator is seeded with `variant` on every problem."""
    _run_evolution_strategy(problem, np.random.default_rng(variant))


def run_seed_by_instance(problem, rng, variant):
    """Run the same strategy with a seed that also depends on the instance, so that all variants are equally good."""
    _run_evolution_strategy(problem, np.random.default_rng([variant, abs(hash(problem(problem.lower)))]))


def _run_evolution_strategy(problem, rng):
    mean = rng.uniform(problem.lower, problem.upper)
    step_size = 2.0
    while True:
        points = (mean + step_size * rng.standard_normal((10, problem.dimension))).clip(problem.lower, problem.upper)
        mean = points[problem(points).argsort()[:3]].mean(axis=0)
        step_size *= 0.85
