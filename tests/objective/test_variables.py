"""Named variables: parsing, encoding and search."""

import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest
from helpers import BOX_ALGORITHMS, read_csv, run_cli
from hypothesis import given
from hypothesis import strategies as st

import optbench
from optbench.objective.domains import NamedDomain
from optbench.objective.variables import parse_variables

MIXED = {
    "radius": [10, 200],
    "rate": {"log": [1e-5, 1]},
    "plates": {"integer": [1, 99]},
    "steel": {"choice": ["S235", "=S355", None]},
    "length": [3, 3],
}
START = {"radius": 50.1, "rate": 0.03, "plates": 10, "steel": "S235"}


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_params_round_trip_through_points_and_journal_fields(fractions):
    domain = NamedDomain(parse_variables(MIXED))
    x = np.minimum(domain.lower + np.array(fractions) * (domain.upper - domain.lower), domain.upper)
    params = domain.decode_params(x)
    assert 10 <= params["radius"] <= 200
    assert 1e-5 <= params["rate"] <= 1
    assert params["length"] == 3
    assert type(params["plates"]) is int
    assert 1 <= params["plates"] <= 99
    assert domain.decode_params(domain.encode_params(params)) == params == domain.parse_fields(domain.decode_fields(x))


@pytest.mark.integration
def test_random_params_are_uniform_over_integers_and_decades():
    evaluated = []
    variables = {"rate": {"log": [1e-3, 1]}, "n": {"integer": [1, 3]}}
    optbench.minimize(lambda rate, n: evaluated.append((rate, n)) or 0, variables, "random-search", 6000, seed=1)
    rates, integers = np.array(evaluated).T
    for counts in (np.bincount(integers.astype(int))[1:], np.histogram(rates, [1e-3, 1e-2, 1e-1, 1])[0]):
        assert counts == pytest.approx([2000] * 3, rel=0.07)


@pytest.mark.integration
@pytest.mark.parametrize("algorithm", BOX_ALGORITHMS)
def test_every_algorithm_maximises_from_one_evaluation_of_x0(algorithm):
    evaluated = []

    def compute_merit(radius, rate, plates, steel, length, bonus):
        evaluated.append({"radius": radius, "rate": rate, "plates": plates, "steel": steel})
        return bonus - (radius - 80) ** 2 - math.log10(rate * 1e3) ** 2 - abs(plates - 40) - (steel is None) - length

    result = optbench.minimize(compute_merit, MIXED, algorithm, 300, seed=1, x0=START, maximize=True, args={"bonus": 3})
    assert evaluated[0] == START
    assert evaluated[1] != START
    assert len(evaluated) == result.nfev == 300
    assert result.fun == compute_merit(**result.x, bonus=3) == result.history[-1, 1] > -300
    assert (np.diff(result.history, axis=0) > 0).all()


@pytest.mark.integration
@pytest.mark.parametrize("algorithm", BOX_ALGORITHMS)
def test_finite_domain_is_searched_without_duplicate_evaluations(algorithm):
    table = np.random.default_rng(0).permutation(12).reshape(4, 3)
    evaluated = []

    def get_entry(row, column):
        evaluated.append((row, column))
        return table[row, "abc".index(column)]

    result = optbench.minimize(
        get_entry, {"row": {"integer": [0, 3]}, "column": {"choice": list("abc")}}, algorithm, seed=1
    )
    assert len(set(evaluated)) == len(evaluated) == result.nfev
    if algorithm in ("opt-ia-plus", "opt-ia", "pso", "ga", "random-search"):
        assert sorted(evaluated) == list(itertools.product(range(4), "abc"))
        assert result.fun == 0


@pytest.mark.integration
def test_only_a_noisy_objective_is_reevaluated():
    assert optbench.minimize(lambda n: n, {"n": {"integer": [0, 3]}}, "pso", 50, noisy=True).nfev == 50
    result = optbench.minimize(lambda x: x.sum(), [(1, 1), (2, 2)])
    assert (result.nfev, result.fun, result.x.tolist()) == (1, 3, [1, 2])


def run_instance(instance, code=0, settings="evaluations: 30\nalgorithms: [pso, random-search]\nrepeats: 2"):
    Path("f.py").write_text("def f(a, b):\n    return (a - 1) ** 2 + len(str(b))\n")
    Path("c.yaml").write_text(f"suite: custom\ninstances:\n  - use: ./f.py:f\n    {instance}\n{settings}\n")
    return run_cli("run", "c.yaml", code=code)


@pytest.mark.integration
def test_choices_are_reported_verbatim():
    output = run_instance(
        "variables: {a: {integer: [0, 2]}, b: {choice: [off, on, 007]}}\n    x0: {a: 0, b: off}"
    ).stdout
    assert "Best on f: 2, a tie of pso and random-search, at a = 1, b = on." in output
    assert json.loads(Path("results/c/solutions.jsonl").read_text().splitlines()[0])["solution"] == {"a": 1, "b": "on"}
    assert {row["evaluations"] for row in read_csv()} == {"9"}


@pytest.mark.integration
def test_trials_that_reach_the_target_stop_and_rank_equally():
    output = run_instance("variables: {a: [-9, 9], b: 1}\n    target: 4").stdout
    assert "end equally well" in output
    assert "2/2" in output
    assert all(float(row["best"]) <= 4 and int(row["evaluations"]) < 30 for row in read_csv())


@pytest.mark.integration
@pytest.mark.parametrize(
    ("instance", "message"),
    [
        ("variables: {a: [1, 0], b: 1}", "a: a range must have low <= high"),
        ("variables: {a: [1, 2, 3], b: 1}", "{choice: [a, b, c]}"),
        ("variables: {a: {log: [0, 1]}, b: 1}", "above 0"),
        ("variables: {a: {int: [0, 1]}, b: 1}", "Did you mean 'integer'?"),
        ("variables: {a: {integer: [0.5, 3]}, b: 1}", "must be integers"),
        ("variables: {a: {choice: [1, 1.0]}, b: 1}", "must be distinct"),
        ("variables: {a: [0, 1], c: 1}", "unknown ./f.py:f parameter 'c'"),
        ("variables: {a: [0, 1], b: 1}\n    x0: {a: 2}", "x0: a: 2 is not a number from 0 to 1"),
        ("variables: {a: [0, 1], b: [0, 1]}\n    x0: {a: 1}", "x0: there is no value for b"),
        ("variables: {a: [0, 1], b: {choice: [p, q]}}\n    x0: {a: 1, b: r}", "'r' is not one of p or q"),
        ("bounds: {a: [0, 1], b: 1}", "go under `variables`"),
        ("name: f", "give either `bounds`"),
    ],
)
def test_invalid_input_error_reports_cause(instance, message):
    assert message in run_instance(instance, code=2).stderr
