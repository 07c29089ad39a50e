"""The TSP suite and TSPLIB files."""

import itertools
import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import compute_tour_length, get_public_data, read_csv, run_cli, run_python, write_config
from hypothesis import given
from hypothesis import strategies as st

from optbench.errors import InputError
from optbench.problems.tsp.exact import compute_optimal_length
from optbench.problems.tsp.suite import Tsp
from optbench.problems.tsp.tsplib import read_tsplib
from optbench.spaces.tours.cities import compute_distance_table, create_cities

SQUARE = "NAME: square\nTYPE: TSP\nDIMENSION: 4\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n"
SQUARE += "1 0 0\n2 0 30\n3 40 0\n4 40 30\nEOF\n"
BASE_CONFIG = {"suite": "tsp", "instances": ["a.tsp"], "budget": 100, "algorithms": ["simulated-annealing"]}


def read_distance_table(text=None, path=Path("a.tsp")):
    if text is not None:
        path.write_bytes(text.encode())
    tsp_data = read_tsplib(path)
    return compute_distance_table(create_cities(tsp_data.metric, tsp_data.data))


def read_tour(path):
    return np.array(re.findall(r"(?<![-\d])\d+", path.read_text().split("TOUR_SECTION")[1]), int) - 1


@pytest.mark.integration
def test_optimal_tours_have_their_published_lengths():
    directory = get_public_data("tsplib")
    optima = {row["name"]: int(row["optimum"]) for row in read_csv(directory / "optima.csv")}
    tours = {path.name.split(".")[0]: read_tour(path) for path in directory.glob("*.opt.tour")}
    assert len(tours) == 20
    for name, tour in tours.items():
        assert compute_tour_length(read_distance_table(path=directory / f"{name}.tsp"), tour) == optima[name]
    for name, length in {"pcb442": 221440, "gr666": 423710, "att532": 309636}.items():
        table = read_distance_table(path=directory / f"{name}.tsp")
        assert compute_tour_length(table, np.arange(len(table))) == length
    for path in set(directory.glob("*tsp")) - {directory / "linhp318.tsp"}:
        assert Tsp(instances=path).load_problems(Path())[0].optimum == optima[path.stem]


def test_an_optimum_is_recognised_by_content():
    text = get_public_data("tsplib/berlin52.tsp").read_text()
    Path("renamed.tsp").write_text(text.replace("berlin52", "mine"))
    Path("edited.tsp").write_text(text.replace("565.0 575.0", "565.0 576.0"))
    renamed, edited = Tsp(instances=["renamed.tsp", "edited.tsp"]).load_problems(Path())
    assert (renamed.optimum, edited.optimum, edited.reference.origin) == (7542, None, "best found")


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("EUC_2D", 5),
        ("CEIL_2D", 6),
        ("MAN_2D", 8),
        ("MAX_2D", 5),
        ("ATT", 2),
        ("EUC_3D", 13),
        ("MAN_3D", 20),
        ("MAX_3D", 12),
    ],
)
def test_edge_weight_type_gives_expected_distance(metric, expected):
    points = ["0 0 0", "3 4.5 12", "9 9 9"] if "3D" in metric else ["0 0", "3 4.5", "9 9"]
    body = "".join(f"{i} {point}\n" for i, point in enumerate(points, 1))
    assert (
        read_distance_table(f"DIMENSION: 3\nEDGE_WEIGHT_TYPE: {metric}\nNODE_COORD_SECTION\n{body}")[0, 1] == expected
    )


@pytest.mark.parametrize(
    ("weight_format", "numbers"),
    {
        "FULL_MATRIX": "9 1 2 3 1 9 4 5 2 4 9 6 3 5 6 9",
        "UPPER_ROW": "1 2 3 4 5 6",
        "LOWER_COL": "1 2 3 4 5 6",
        "LOWER_ROW": "1 2 4 3 5 6",
        "UPPER_COL": "1 2 4 3 5 6",
        "UPPER_DIAG_ROW": "0 1 2 3 0 4 5 0 6 0",
        "LOWER_DIAG_COL": "0 1 2 3 0 4 5 0 6 0",
        "LOWER_DIAG_ROW": "0 1 0 2 4 0 3 5 6 0",
        "UPPER_DIAG_COL": "0 1 0 2 4 0 3 5 6 0",
    }.items(),
)
def test_edge_weight_formats_give_the_same_matrix(weight_format, numbers):
    text = f"DIMENSION: 4\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {weight_format}\nEDGE_WEIGHT_SECTION\n"
    table = read_distance_table(text + numbers.replace("3 ", "3\n"))
    assert table.tolist() == [[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("EOF\n", ""),
        ("\n", " \n\n  "),
        (": ", " : "),
        (" ", "\t"),
        (SQUARE, SQUARE.lower()),
        ("NAME", "\ufeffNAME"),
        ("1 0 0\n2 0 30", "0002 0 3e1\n1 0.0 -0"),
    ],
)
def test_formatting_variants_give_the_same_distances(old, new):
    assert np.array_equal(read_distance_table(SQUARE.replace(old, new)), read_distance_table(SQUARE))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4 40 30\n", "", "line 5: DIMENSION says 4"),
        ("4 40", "3 40", "line 9: city 3 appears twice"),
        ("1 0 0", "0 0 0", "line 6: there is no node 0"),
        ("40 30", "forty 30", "line 9: 'forty' is not a number"),
        ("40 30", "nan 30", "line 9: 'nan'"),
        ("TSP", "CVRP", "line 2: TYPE: CVRP"),
        ("EUC_2D", "XRAY1", "line 4"),
        ("EOF", "FIXED_EDGES_SECTION\n1 2\n-1", "line 10: FIXED_EDGES_SECTION"),
        ("DIMENSION: 4", "DIMENSION: 1000000000", "line 3"),
    ],
)
def test_invalid_tsplib_file_is_rejected(old, new, message):
    Path("a.tsp").write_text(SQUARE.replace(old, new))
    assert f"a.tsp, {message}" in run_cli("run", write_config(base=BASE_CONFIG), code=2).stderr
    assert not Path("results").exists()


def test_incompatible_algorithm_is_rejected():
    Path("a.tsp").write_text(SQUARE)
    assert "simulated-annealing" in run_cli("run", write_config(base=BASE_CONFIG, algorithms=["pso"]), code=2).stderr


@given(st.integers(0, len(SQUARE)), st.integers(0, 12), st.text("0123456789-.e: \n_EOF", max_size=5))
def test_corrupted_file_is_parsed_or_rejected(tmp_path_factory, start, removed_count, noise):
    try:
        table = read_distance_table(
            SQUARE[:start] + noise + SQUARE[start + removed_count :], tmp_path_factory.mktemp("tsp") / "a.tsp"
        )
    except InputError as error:
        assert "a.tsp" in str(error)
    else:
        assert np.array_equal(table, table.T)
        assert (table >= 0).all()


@given(st.integers(3, 7), st.integers(0, 99))
def test_held_karp_matches_brute_force(n, seed):
    table = np.random.default_rng(seed).integers(100, size=(n, n))
    assert compute_optimal_length(table) == min(
        compute_tour_length(table, [0, *rest]) for rest in itertools.permutations(range(1, n))
    )


@pytest.mark.integration
def test_experiment_writes_errors_tours_and_report():
    Path("a.tsp").write_text(SQUARE)
    instances = ["a.tsp", {"random": 30, "seed": 7}, {"random": 20, "best_known": 1e9, "name": "<i>$x"}]
    output = run_cli(
        "run", write_config(base=BASE_CONFIG, instances=instances, algorithms=["tabu-search", "boltzmann"])
    ).stdout
    assert "No optimum is known for random30-7" in output
    assert "found a solution" in output
    square, unknown, beaten, *_ = read_csv()
    assert (float(square["best"]), float(square["error"])) == (140, 0)
    assert int(square["evaluations"]) < 400
    assert (unknown["error"], unknown["evaluations"], beaten["evaluations"]) == ("0.0", "3000", "2000")
    assert math.isclose(float(beaten["error"]), float(beaten["best"]) / 1e9 - 1)
    solution = json.loads(Path("results/c/solutions.jsonl").read_text().splitlines()[0])["solution"]
    assert (read_tour(Path("results/c/tours/tabu-search/square.tour")) + 1).tolist() == solution
    run_cli("report")
    page = Path("results/c/report/index.html").read_text()
    assert "square: 140, by tabu-search" in page
    assert "No optimum is known" in page
    assert "<i>" not in page


@pytest.mark.integration
def test_memory_is_linear_in_the_cities():
    write_config(base=BASE_CONFIG, instances={"random": 100_000}, budget=2)
    code = "import resource as r, subprocess, sys; subprocess.run([sys.executable, *'-m optbench run c.yaml'.split()])"
    kilobytes = run_python("-c", code + "; print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)").split()[-1]
    assert int(kilobytes) < 700_000
    assert read_csv()[0]["evaluations"] == "200000"


def test_coordinates_whose_distances_round_to_zero_are_rejected():
    Path("a.tsp").write_text(
        "DIMENSION: 3\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 48.1 11.2\n2 48.3 11\n3 48 11"
    )
    with pytest.raises(InputError, match="Multiply"):
        read_tsplib(Path("a.tsp"))


def test_decimal_degrees_error_suggests_a_valid_metric():
    """Berlin, Potsdam and Oranienburg. Great circles between them are 27.2, 41.7 and 28.4 km long."""
    cities = "NODE_COORD_SECTION\n1 52.520 13.405\n2 52.391 13.064\n3 52.754 13.237"
    for metric in ("EUC_2D", "GEO"):
        with pytest.raises(InputError, match="EDGE_WEIGHT_TYPE: GEOM"):
            read_distance_table(f"DIMENSION: 3\nEDGE_WEIGHT_TYPE: {metric}\n{cities}")
    table = read_distance_table(f"DIMENSION: 3\nEDGE_WEIGHT_TYPE: GEOM\n{cities}")
    assert compute_tour_length(table, [0, 1, 2]) == pytest.approx(97_300, rel=0.01)
