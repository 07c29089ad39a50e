"""Constraints of a user's objective, in `minimize`, experiments and regression checks."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from helpers import BOX_ALGORITHMS, read_csv, run_cli, write_config
from hypothesis import given
from hypothesis import strategies as st

import optbench
from optbench.core.reference import decode_violation
from optbench.spaces.feasibility import encode_feasibility

POINTS = st.tuples(st.floats(-1e200, 1e200), st.just(0.0) | st.floats(1e-9, 1e100))
DISC_MODULE = """
def cost(x):
    return x[0] + x[1]

def both(x):
    return x[0], x[1]

def disc(x):
    return [x @ x - 1]

def never(x):
    return [1 + x @ x]

def outside(problem, rng):
    problem([-2, -2])
def randomly_outside(problem, rng):
    problem(rng.uniform(-2, -1.999, 2))
"""


@given(POINTS, POINTS)
def test_feasibility_encoding_preserves_order(a, b):
    def get_sort_key(value, violation):
        return violation, 0 if violation else value

    if get_sort_key(*a) < get_sort_key(*b) and not (a[1] and math.isclose(a[1], b[1], rel_tol=1e-6)):
        assert encode_feasibility(*a) < encode_feasibility(*b)
    assert decode_violation(encode_feasibility(*a)) == pytest.approx(a[1], rel=1e-6)


@pytest.mark.integration
@pytest.mark.parametrize("algorithm", BOX_ALGORITHMS)
def test_every_algorithm_returns_the_best_feasible_point_within_the_budget(algorithm):
    evaluated = []

    def compute_cost(x):
        evaluated.append(x)
        return x[0] + x[1]

    result = optbench.minimize(compute_cost, [(-2, 3)] * 2, algorithm, 1500, seed=1, constraints=lambda x: x @ x - 1)
    assert result.success
    assert result.nfev == len(evaluated) == 1500
    assert result.maxcv == 0
    assert result.fun == min(x.sum() for x in evaluated if x @ x <= 1) < -1.2
    assert result.constraints.tolist() == [result.x @ result.x - 1]
    if algorithm in ("scipy:slsqp", "scipy:cobyqa", "cma-es", "opt-ia-plus"):
        assert result.fun == pytest.approx(-math.sqrt(2), abs=1e-5)


@pytest.mark.integration
def test_equalities_are_satisfied_within_tolerance():
    result = optbench.minimize(lambda x: x @ x, [(-2, 3)] * 2, equalities=lambda x: x.sum() - 1, tolerance=0.01, seed=1)
    assert result.fun == pytest.approx(0.99**2 / 2)


@pytest.mark.integration
def test_an_infeasible_point_is_never_a_success():
    result = optbench.minimize(lambda x: x[0], [(-2, 3)], constraints=lambda x: [1 + x[0] ** 2, -1], seed=1, target=9)
    assert not result.success
    assert result.fun == math.inf
    assert not len(result.history)
    assert result.maxcv == pytest.approx(1)
    assert "Nothing feasible" in result.message


@pytest.mark.integration
def test_the_objective_need_not_be_defined_where_it_is_infeasible():
    result = optbench.minimize(lambda x: math.sqrt(x[0]), [(-3, 1)], constraints=lambda x: 0.25 - x[0], seed=1)
    assert result.fun == pytest.approx(0.5)


@pytest.mark.integration
@pytest.mark.parametrize(
    ("constraints", "message"),
    [(lambda x: [-1] * (1 + (x[0] > 0.7)), "number of constraints changed"), (lambda x: x[0] > 0, "must be numbers")],
)
def test_invalid_input_error_reports_cause(constraints, message):
    with pytest.raises((optbench.InputError, TypeError), match=message):
        optbench.minimize(lambda x: -x[0], [(0, 1)], constraints=constraints, seed=1)


def write_constrained_config(algorithms=("pso",), **instance):
    Path("f.py").write_text(DISC_MODULE)
    entry = {"use": "./f.py:cost", "constraints": "./f.py:disc", "bounds": [[-2, 3]] * 2} | instance
    return write_config(
        base={"suite": "custom", "instances": [entry], "budget": 200, "repeats": 8}, algorithms=algorithms
    )


@pytest.mark.integration
@pytest.mark.parametrize("reference", [{}, {"best_known": -math.sqrt(2)}])
def test_results_and_rankings_report_feasibility(reference):
    output = run_cli(
        "run", write_constrained_config({"lowest": "./f.py:outside", "random": "random-search"}, **reference)
    ).stdout
    assert "random ends best, significantly ahead of lowest" in output
    assert "infeasible by 7" in output
    assert "8 infeasible" in output
    assert "Found nothing feasible" in output
    rows = read_csv()
    assert {(row["best"], row["feasible"], row["score"]) for row in rows[:8]} == {("", "False", "0.0")}
    assert {row["feasible"] for row in rows[8:]} == {"True"}
    run_cli("report", "results/c")


@pytest.mark.integration
def test_summary_has_no_winner_without_a_feasible_solution():
    assert (
        "No trial found a feasible solution."
        in run_cli("run", write_constrained_config(["pso", "ga"], constraints="./f.py:never")).stdout
    )
    run_cli("report", "results/c")


@pytest.mark.integration
def test_regression_check_fails_on_lost_feasibility():
    run_cli("check", write_constrained_config({"mine": "pso"}), "--baseline", "b.json", "--update")
    assert (
        "infeasible by 7"
        in run_cli(
            "check", write_constrained_config({"mine": "./f.py:randomly_outside"}), "--baseline", "b.json", code=1
        ).stdout
    )


@pytest.mark.integration
def test_pareto_front_contains_only_feasible_points():
    run_cli("run", write_constrained_config(["nsga2", "pso", "opt-ia"], use="./f.py:both", reference_point=[1, 1]))
    for line in Path("results/c/solutions.jsonl").read_text().splitlines():
        radii = np.linalg.norm(json.loads(line)["solution"], axis=1)
        assert np.median(radii) > 0.5
        assert radii.max() <= 1


@pytest.mark.integration
def test_objective_and_constraints_at_one_point_count_as_one_evaluation():
    def optimize(problem, rng):
        a, b, c = rng.uniform(0, 1, (3, 2))
        assert (problem(a), problem.constraints(a).tolist()) == (a.sum(), [a[0] - 1, -1])
        assert problem.constraints([b, c]).shape == (2, 2)
        assert problem([b, c]).tolist() == [b.sum(), c.sum()]
        assert problem.is_constrained
        assert problem.evaluations % 3 == 0

    assert optbench.minimize(np.sum, [(0, 1)] * 2, optimize, 30, constraints=lambda x: [x[0] - 1, -1]).nfev == 30


@pytest.mark.integration
def test_the_objective_and_its_constraints_share_their_module():
    Path("g.py").write_text(
        "import functools\n"
        "@functools.cache\n"
        "def simulate(a):\n    with open('calls', 'a') as file:\n        file.write('.')\n    return a, 0.5 - a\n"
        "def cost(a):\n    return simulate(a)[0]\n"
        "def limits(a):\n    return simulate(a)[1]\n"
    )
    entry = {"use": "./g.py:cost", "constraints": "./g.py:limits", "variables": {"a": [0, 1]}}
    optbench.run({"suite": "custom", "instances": [entry], "evaluations": 20, "algorithms": ["random-search"]})
    assert Path("calls").read_text() == "." * 20
