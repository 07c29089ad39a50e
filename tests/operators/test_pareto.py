import json
from pathlib import Path

import cocoex
import moocore
import numpy as np
import pytest
from helpers import read_csv, run_cli, write_config
from hypothesis import given
from hypothesis import strategies as st

import optbench
from optbench.compiled.decorators import kernel
from optbench.operators.pareto import create_ranks, rank_rows
from optbench.spaces.pareto.front import compute_hypervolume

compiled_rank = kernel(rank_rows)


def rank_values(y):
    ranks = create_ranks(*y.shape)
    scores = np.zeros(len(y))
    ranks.y[:] = y
    compiled_rank(ranks, scores)
    return ranks, scores


@given(st.integers(1, 150), st.integers(2, 5), st.sampled_from([2, 6, 10**6]), st.integers(0, 999))
def test_fronts_match_moocore_including_ties(rows, objectives, levels, seed):
    y = np.random.default_rng(seed).integers(levels, size=(rows, objectives)).astype(float)
    expected = moocore.pareto_rank(y)
    assert np.array_equal(np.floor(rank_values(y)[1]), expected - expected.min())


def test_crowding_distances_match_manual_calculation():
    ranks, scores = rank_values(np.array([[0, 10], [1, 4], [4, 1], [8, 0], [5, 5], [np.inf, np.inf]]))
    assert ranks.crowding[:4].tolist() == pytest.approx([np.inf, 4 / 8 + 9 / 10, 7 / 8 + 4 / 10, np.inf])
    assert np.argsort(scores, kind="stable").tolist() == [0, 3, 1, 2, 4, 5]


@given(st.integers(1, 12), st.integers(2, 5), st.integers(0, 999))
def test_hypervolume_equals_count_of_dominated_grid_cells(rows, objectives, seed):
    y = np.random.default_rng(seed).integers(5, size=(rows, objectives)).astype(float)
    cells = np.indices([4] * objectives).reshape(objectives, -1).T
    count = (y[:, None] <= cells).all(axis=2).any(axis=0).sum()
    assert compute_hypervolume(y, [4] * objectives) == pytest.approx(count, rel=0.2 if objectives > 4 else 1e-12)


@pytest.mark.integration
def test_run_reports_non_dominated_set_with_its_hypervolume():
    Path("f.py").write_text(
        "def f(x):\n    y = x[0], 1 - x[0] + x[1], float('nan') if x[1] > 0.9 else x[2]\n"
        "    with open('evaluated', 'a') as file: print(*y, file=file)\n    return y"
    )
    instance = {"use": "./f.py:f", "bounds": [0, 1], "dimension": 3, "reference_point": [1, 2, 1]}
    run_cli("run", write_config(base={"suite": "custom", "instances": instance, "budget": 300, "algorithms": "nsga2"}))
    evaluated = np.loadtxt("evaluated")
    solution = json.loads(Path("results/c/solutions.jsonl").read_text())
    assert len(evaluated) == 900
    front = moocore.filter_dominated(evaluated[np.isfinite(evaluated).all(axis=1)])
    assert sorted(solution["values"]) == sorted(front.tolist())
    assert [x[0] for x in solution["solution"]] == [y[0] for y in solution["values"]]
    assert float(read_csv()[0]["best"]) == pytest.approx(moocore.hypervolume(front, ref=[1, 2, 1]))
    run_cli("report")


@pytest.mark.integration
@pytest.mark.parametrize("algorithm", ["nsga2", "pso", "opt-ia"])
def test_zdt1_front_is_approximated_with_bounded_archive(algorithm):
    """ZDT1 in three variables. Its front is 1 - sqrt(x), and encloses 2/3."""

    def evaluate_zdt1(x):
        assert 0 <= min(x) <= max(x) <= 1
        g = 1 + 4.5 * (x[1] + x[2])
        return [x[0], g * (1 - (x[0] / g) ** 0.5)]

    instance = {"use": evaluate_zdt1, "bounds": [0, 1], "dimension": 3, "reference_point": [1, 1], "best_known": 2 / 3}
    results = optbench.run({"suite": "custom", "instances": instance, "budget": 10_000, "algorithms": algorithm})
    (trial,) = results.trials
    assert trial.evaluations == 30_000
    assert 0 < trial.error < 0.002
    assert 500 < len(results.solution(trial)) <= 1000


@pytest.mark.integration
def test_coco_front_matches_coco_values_and_beats_random_search():
    algorithms = ["random-search", "nsga2", "pso", "opt-ia"]
    config = {"suite": "bbob-biobj", "functions": 1, "dimensions": 5, "instances": 1, "budget": 1000}
    results = optbench.run(config | {"algorithms": algorithms})
    suite = cocoex.Suite("bbob-biobj", "instances: 1", "dimensions: 5 function_indices: 1")
    with suite.get_problem(0) as function:
        for trial in results.trials[1:]:
            solution = results.found(trial)
            assert [function(x).tolist() for x in solution["solution"]] == solution["values"]
            assert trial.best > 0.7 > results.trials[0].best


@pytest.mark.integration
def test_wrong_objective_count_error_names_reference_point():
    Path("f.py").write_text("def f(x):\n    return x[0], -x[0]")
    custom = {"suite": "custom", "instances": {"use": "./f.py:f", "bounds": [0, 1]}, "budget": 5}
    assert "reference_point" in run_cli("run", write_config(base=custom, algorithms="nsga2"), code=2).stderr
    assert "reference_point" in run_cli("run", write_config(base=custom, algorithms="pso"), code=1).stderr


@pytest.mark.integration
def test_nsga2_with_default_parameters_solves_zdt4():
    def evaluate_zdt4(x):
        g = 91 + (x[1:] ** 2 - 10 * np.cos(4 * np.pi * x[1:])).sum()
        return x[0], g * (1 - (x[0] / g) ** 0.5)

    instance = {"use": evaluate_zdt4, "bounds": [[0, 1]] + [[-5, 5]] * 9, "reference_point": [1.1, 1.1]}
    results = optbench.run(
        {"suite": "custom", "instances": instance, "budget": 2500, "repeats": 3, "algorithms": "nsga2"}
    )
    assert np.median([trial.best for trial in results.trials]) > 0.85  # the optimum is 0.877
