"""The CEC suites against published bounds and values."""

import math
from pathlib import Path

import numpy as np
import pytest

import optbench
from optbench.errors import InputError
from optbench.minionpy_loader import import_minionpy
from optbench.registry import SUITES

pytestmark = pytest.mark.needs_minionpy

OPTIMAL_VALUES = {
    "cec2014": range(100, 3001, 100),
    "cec2017": range(100, 3001, 100),
    "cec2020": (100, 1100, 700, 1900, 1700, 1600, 2100, 2200, 2400, 2500),
    "cec2022": (300, 400, 600, 800, 900, 1800, 2000, 2200, 2300, 2400, 2600, 2700),
}
CEC2020_FILE_NUMBERS = (1, 2, 3, 7, 4, 16, 6, 22, 24, 25)


def get_problem(suite, number, **settings):
    (problem,) = SUITES.load_entry(suite)(functions=number, **settings).load_problems(Path())
    return problem


def read_minimiser(suite, number, dimension):
    """Return the shift vector, except where the organisers' code has its minimum elsewhere."""
    if (suite, number) == ("cec2020", 4):
        return np.zeros(dimension)
    directory = Path(import_minionpy().__file__).parent / "cec_input_data" / f"input_data_{suite[3:]}"
    file_number = CEC2020_FILE_NUMBERS[number - 1] if suite == "cec2020" else number
    shift = np.array((directory / f"shift_data_{file_number}.txt").read_text().split()[:dimension], float)
    if (suite, number) == ("cec2017", 9):  # Levy's minimum is at z = 1
        return shift + np.linalg.solve(np.loadtxt(directory / f"M_9_D{dimension}.txt"), np.ones(dimension))
    return shift


@pytest.mark.parametrize("suite", OPTIMAL_VALUES)
@pytest.mark.integration
def test_every_function_attains_its_published_optimum_inside_the_bounds(suite):
    suite_class = SUITES.load_entry(suite)
    for dimension in suite_class.valid_values["dimensions"]:
        for number, expected in enumerate(OPTIMAL_VALUES[suite], 1):
            if number in suite_class.undefined_functions.get(dimension, ()):
                continue
            loaded = get_problem(suite, number, dimensions=dimension).load_function()
            minimiser = read_minimiser(suite, number, dimension)
            assert loaded.function(minimiser) == pytest.approx(expected, abs=1e-8), (number, dimension)
            assert loaded.optimum == expected
            assert np.abs(minimiser).max() < 100
            assert loaded.lower.tolist() == [-100] * dimension
            assert loaded.upper.tolist() == [100] * dimension


@pytest.mark.parametrize("suite", OPTIMAL_VALUES)
def test_every_function_has_a_title_and_one_group(suite):
    metadata = SUITES.load_entry(suite)().get_metadata(suite)
    numbers = list(range(1, len(OPTIMAL_VALUES[suite]) + 1))
    assert list(metadata.titles) == [f"f{number}" for number in numbers]
    assert [number for group in metadata.groups.values() for number in group] == numbers


@pytest.mark.parametrize(
    ("number", "expected"), [(1, 2163523439.6748734), (11, 5327.748518864204), (30, 20356838.16686806)]
)
def test_cec2014_agrees_with_pagmo(number, expected):
    function = get_problem("cec2014", number, dimensions=10).load_function().function
    assert function(np.arange(-45.0, 50, 10)) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("suite", "number", "dimension"), [("cec2014", 17, 2), ("cec2020", 5, 2), ("cec2020", 7, 5)])
def test_undefined_function_is_rejected(suite, number, dimension):
    with pytest.raises(InputError, match=f"no function {number} in dimension {dimension}"):
        get_problem(suite, number, dimensions=dimension)


def test_cec2011_dimensions():
    expected = [6, 30, 1, 1, 30, 30, 20, 7, 126, 12, 120, 240, 6, 13, 15, 40, 140, 96, 96, 96, 26, 22]
    assert [problem.dimension for problem in SUITES.load_entry("cec2011")().load_problems(Path())] == expected


@pytest.mark.parametrize("number", [2, 5, 6])
def test_cec2011_cluster_bounds(number):
    loaded = get_problem("cec2011", number).load_function()
    half_widths = np.repeat([4, 4.25, 4.5, 4.75, 5, 5.25, 5.5, 5.75, 6], 3)
    assert loaded.lower.tolist() == [0, 0, 0, *-half_widths]
    assert loaded.upper.tolist() == [4, 4, math.pi, *half_widths]


def test_cec2011_messenger_bounds():
    assert get_problem("cec2011", 21).load_function().upper[:4].tolist() == [2300, 4.05, 1, 1]


def test_cec2011_f2_agrees_with_minionpy_where_atoms_are_distinct():
    points = np.random.default_rng(1).uniform(-2, 2, (20, 30))
    function = get_problem("cec2011", 2).load_function().function
    assert list(map(function, points)) == pytest.approx(import_minionpy().CEC2011Functions(2)(points.tolist()))


def test_cec2011_f2_is_infinite_where_atoms_coincide():
    triangle = np.array([[0, 0, 0], [1, 0, 0], [0.5, 0.75**0.5, 0]])
    assert (
        get_problem("cec2011", 2).load_function().function(np.repeat(triangle, (3, 3, 4), axis=0).ravel()) == math.inf
    )


@pytest.mark.integration
def test_cec2011_f3_ends_at_the_published_best():
    config = {"suite": "cec2011", "functions": 3, "evaluations": 2000, "algorithms": ["random-search"]}
    (trial,) = optbench.run(config).trials
    assert trial.best == pytest.approx(1.151489e-5, rel=1e-4)


@pytest.mark.parametrize(("control", "expected"), [(0.9597098738449384, 13.770762), (1.2134293338811524, 14.329113)])
def test_cec2011_f4_has_the_published_minima(control, expected):
    function = get_problem("cec2011", 4).load_function().function
    assert function(np.array([control])) == pytest.approx(expected, abs=1e-5)


def test_cec2011_f4_is_never_below_the_published_best():
    function = get_problem("cec2011", 4).load_function().function
    assert np.nanmin([function(x) for x in np.linspace([0], [5], 500)]) > 13.77


def test_only_corrected_cec2011_problems_have_a_new_identity():
    problems = SUITES.load_entry("cec2011")().load_problems(Path())
    assert [problem.number for problem in problems if problem.get_fingerprint().compute_baseline_digests()] == [
        2,
        3,
        4,
        5,
        6,
        21,
    ]
