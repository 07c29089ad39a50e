"""QUBO file formats against brute force."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from helpers import run_cli, write_config

import optbench

Q = np.triu(np.random.default_rng(1).integers(-20, 21, (9, 9)) / 4)
TERMS = [(i, j, Q[i, j]) for i, j in zip(*np.nonzero(Q), strict=True)]
STATES = np.array(list(itertools.product((0, 1), repeat=9)))
ZERO_BASED_LINES, ONE_BASED_LINES = ("".join(f"{i + k} {j + k} {w}\n" for i, j, w in TERMS) for k in (0, 1))
DIAGONAL_COUNT = np.count_nonzero(Q.diagonal())
SYMMETRIC = Q + np.triu(Q, 1).T


@pytest.mark.parametrize(
    ("text", "keys", "matrix", "best"),
    [
        (f"c a comment\np qubo 0 9 {DIAGONAL_COUNT} {len(TERMS) - DIAGONAL_COUNT}\n{ZERO_BASED_LINES}", {}, Q, min),
        (f" 2\n1 1\n1 1 5\n9 {len(TERMS)}\n{ONE_BASED_LINES}", {"problem": 2}, SYMMETRIC, max),
        (f"9 {len(TERMS)}\n{ONE_BASED_LINES}", {"symmetric": True}, SYMMETRIC, min),
        (ZERO_BASED_LINES, {}, Q, min),
        (ONE_BASED_LINES, {"maximize": True}, Q, max),
        ("\ufeffMy model\ni;j;w\n;;\n" + ONE_BASED_LINES.replace(" ", ";").replace(".", ","), {}, Q, min),
        ("weight,i,j,note\r\n" + "".join(f"{w},{i},{j},ok\r\n" for i, j, w in TERMS), {}, Q, min),
    ],
    ids=["qbsolv", "OR-Library", "Biq Mac", "from 0", "from 1", "a spreadsheet", "another order"],
)
@pytest.mark.integration
def test_file_format_optimum_matches_brute_force(text, keys, matrix, best):
    Path("q.txt").write_text(text, encoding="utf-8")
    instance = {"file": "q.txt"} | keys
    results = optbench.run({"suite": "qubo", "instances": instance, "budget": 900, "algorithms": ["tabu-search"]})
    x = np.array(results.solution(trial := results.trials[0]))
    assert trial.best == x @ matrix @ x == best(x @ matrix @ x for x in STATES)
    assert trial.error == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2 1\n1 2 3\n", "symmetric: true"),
        ("2\n1 1\n1 1 5\n1 1\n1 1 6\n", "problem: 1"),
        ("1\n2 2\n1 2 5\n2 1 5\n", "line 4: the pair 2 1 appears twice"),
        ("p qubo 0 2 1 1\n0 0 1\n0 2 1\n", "line 3: there is no variable 2"),
        ("p qubo 0 2 2 1\n0 0 1\n", "says 3 terms"),
        ("", "no lines"),
    ],
)
def test_invalid_file_error_reports_cause(text, cause):
    Path("q.txt").write_text(text)
    config = write_config(base={"suite": "qubo", "instances": "q.txt", "budget": 9, "algorithms": ["ga"]})
    assert cause in run_cli("run", config, code=2).stderr


@pytest.mark.parametrize(("maximize", "best"), [(False, min), (True, max)])
@pytest.mark.integration
def test_spin_vartype_optimum_matches_brute_force(maximize, best):
    Path("q.coo").write_text(f"# vartype=SPIN\n{ZERO_BASED_LINES}")
    result = optbench.solve_qubo("q.coo", maximize=maximize, algorithm="tabu-search", seed=1)

    def compute_energy(spins):
        return spins @ np.triu(Q, 1) @ spins + Q.diagonal() @ spins

    assert result.fun == compute_energy(result.x) == best(map(compute_energy, 2 * STATES - 1))
    assert result.reading.startswith(f"9 spins and {len(TERMS)} terms")


@pytest.mark.parametrize(("problem", "expected"), [(1, 5), (2, 6)])
@pytest.mark.integration
def test_solve_qubo_selects_a_problem(problem, expected):
    Path("q.txt").write_text("2\n2 1\n1 1 5\n2 1\n1 2 3\n")
    assert optbench.solve_qubo("q.txt", problem=problem, algorithm="tabu-search").fun == expected


@pytest.mark.integration
def test_data_frame_of_terms_is_read_as_its_csv():
    frame = pytest.importorskip("pandas").DataFrame({"i": [0, 0, 1], "j": [0, 1, 1], "weight": [-1, 5, -2]})
    assert optbench.solve_qubo(frame, algorithm="tabu-search").x.tolist() == [0, 1]
