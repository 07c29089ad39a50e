"""Test experiments with user-defined optimisers."""

from pathlib import Path

import numba
import numpy as np
import pytest
from helpers import TINY_CONFIG, compute_sphere, read_csv, write_config

import optbench

pytestmark = pytest.mark.integration


def test_logged_metrics_and_source_code_are_stored():
    code = "def walk(problem, rng):\n    problem(problem.start(rng))\n    problem.log(sigma=1 / problem.evaluations)\n"
    Path("mine.py").write_text(code)
    results = optbench.run(write_config(functions=1, instances=1, budget=5000, algorithms={"mine": "./mine.py:walk"}))
    rows = read_csv("results/c/states.csv")
    assert 100 < len(rows) < 500
    assert rows[-1]["evaluation"] == "10000"
    assert all(float(row["value"]) == 1 / int(row["evaluation"]) for row in rows)
    assert results.code["mine.py"]["text"] == code
    assert results.code["mine.py"]["sha256"][:12] in optbench.report(results).read_text("utf-8")


def sample_uniformly(problem, rng):
    x = np.empty(problem.dimension)
    while True:
        for i in range(problem.dimension):
            x[i] = rng.uniform(problem.lower[i], problem.upper[i])
        problem(x)


def test_compiled_optimiser_matches_the_interpreted_one():
    results = optbench.run(
        TINY_CONFIG | {"algorithms": {"plain": sample_uniformly, "compiled": numba.njit(sample_uniformly)}}
    )
    plain, compiled = (
        [(t.status, t.evaluations, t.best) for t in values] for values in results.group_by_algorithm().values()
    )
    assert plain == compiled
    assert optbench.minimize(compute_sphere, [(0, 2)], numba.njit(sample_uniformly), 500, seed=1).fun < 1e-3
