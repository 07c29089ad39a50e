"""The Ising and max-cut suites."""

import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest
from helpers import compute_energy, create_random_couplings, get_public_data, read_csv, run_cli, write_config
from hypothesis import given
from hypothesis import strategies as st

from optbench.errors import InputError
from optbench.problems.spins.exact import find_ground_state
from optbench.problems.spins.maxcut import Maxcut, read_edges

PENTAGON = "5 5\n1 2 1\n2 3 1\n3 4 1\n4 5 1\n5 1 3\n"
BASE_CONFIG = {"budget": 2000, "algorithms": ["simulated-annealing"]}


@given(st.integers(2, 8), st.integers(0, 99))
def test_ground_state_matches_brute_force(n, seed):
    couplings, j = create_random_couplings(n, seed)
    lowest = min(compute_energy(j, couplings.h, np.array(x)) for x in itertools.product([-1, 1], repeat=n))
    assert compute_energy(j, couplings.h, find_ground_state(np.argwhere(j), j[j != 0], couplings.h)) == pytest.approx(
        lowest
    )


@pytest.mark.integration
def test_trials_stop_at_known_lattice_ground_states():
    lattices = [
        {"lattice": [8, 8]},
        {"lattice": "6x6", "field": -0.1},
        {"lattice": [4, 4, 2], "couplings": "antiferromagnetic", "periodic": False},
        {"lattice": 5, "couplings": "antiferromagnetic"},
    ]
    run_cli("run", write_config(base=BASE_CONFIG, suite="ising", instances=lattices))
    for row, energy in zip(read_csv(), [-128, -72 - 3.6, -64, -3], strict=True):
        assert float(row["best"]) == pytest.approx(energy)
        assert float(row["error"]) == 0
        assert int(row["evaluations"]) < 2000 * int(row["dimension"])
    run_cli("report")
    assert Path("results/c/report/index.html").read_text().count("A tile is a layer. <button") == 4


@pytest.mark.integration
def test_maxcut_reports_the_positive_cut_weight():
    Path("g.txt").write_text(PENTAGON.replace("\n", "\r\n"))
    run_cli("run", write_config(base=BASE_CONFIG, suite="maxcut", instances="g.txt"))
    x = json.loads(Path("results/c/solutions.jsonl").read_text())["solution"]
    assert float(read_csv()[0]["best"]) == 6 == sum(w * (x[i] != x[i - 1]) for i, w in enumerate([3, 1, 1, 1, 1]))


@pytest.mark.integration
def test_best_known_cuts_are_recognised_and_do_not_stop_a_trial():
    for row in read_csv(get_public_data("gset/best_known.csv")):
        (problem,) = Maxcut(instances=get_public_data(f"gset/{row['name']}.txt")).load_problems(Path())
        assert (problem.reference.value, problem.optimum) == (-int(row["best_known"]), None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("5 5", "5 6", "line 1"),
        ("4 5 1", "4 6 1", "line 5"),
        ("4 5 1", "2 1 1", "twice"),
        ("4 5 1", "4 4 1", "line 5: an edge from a node to itself is never cut. If this is a QUBO"),
        ("5 5", "1e9 5", "1,000,000"),
    ],
)
def test_invalid_edge_list_is_rejected(old, new, message):
    Path("g.txt").write_text(PENTAGON.replace(old, new))
    assert message in run_cli("run", write_config(base=BASE_CONFIG, suite="maxcut", instances="g.txt"), code=2).stderr


@given(st.integers(0, len(PENTAGON)), st.integers(0, 8), st.text("0123456789-.e# \n", max_size=4))
def test_corrupted_edge_list_is_parsed_or_rejected(tmp_path_factory, start, removed_count, noise):
    path = tmp_path_factory.mktemp("graph") / "g.txt"
    path.write_text(PENTAGON[:start] + noise + PENTAGON[start + removed_count :])
    try:
        n, pairs, weights = read_edges(path)
    except InputError as error:
        assert "g.txt" in str(error)
    else:
        assert ((pairs >= 0) & (pairs < n)).all()
        assert np.isfinite(weights).all()


@pytest.mark.integration
def test_best_value_is_exact_despite_large_weights():
    edges = [(i, j, -1e12 if j == i + 1 and i % 3 == 0 else 0.1) for i, j in itertools.combinations(range(1, 31), 2)]
    Path("g.txt").write_text(f"30 {len(edges)}\n" + "".join(f"{i} {j} {w}\n" for i, j, w in edges))
    run_cli("run", write_config(base=BASE_CONFIG, suite="maxcut", instances="g.txt", repeats=5))
    for row, line in zip(read_csv(), Path("results/c/solutions.jsonl").read_text().splitlines(), strict=True):
        x = json.loads(line)["solution"]
        assert float(row["best"]) == math.fsum(w for i, j, w in edges if x[i - 1] != x[j - 1])
