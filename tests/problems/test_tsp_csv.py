"""TSP instances from CSV files."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from helpers import read_csv, run_cli, write_config
from hypothesis import given
from hypothesis import strategies as st

import optbench
from optbench.problems.tsp.suite import read_tsp_file

STOPS = {"Depot": (0.5, 0.25), "Müller, A": (0.1, 0.9), "=Bakery": (0.8, 0.85), "d": (0.15, 0.2), "e": (0.9, 0.1)}
PLAIN_CSV = "name,x,y\n" + "".join(f'"{name}",{x},{y}\n' for name, (x, y) in STOPS.items())
CSV_VARIANTS = {
    "semicolons": "Name;X;Y\r\n" + "".join(f"{n};" + f"{x};{y}\r\n".replace(".", ",") for n, (x, y) in STOPS.items()),
    "tabs": "name\tx\ty\n" + "".join(f"{name}\t{x}\t{y}\n" for name, (x, y) in STOPS.items()),
    "a mark and empty rows": "\ufeff" + PLAIN_CSV.replace("\n", "\n,,\n\n"),
    "a title": "Round of 4 January,,\nVan 2\n" + PLAIN_CSV,
    "other columns": "Y (km),notes,x_km,Name\n" + "".join(f'{y},,{x},"{name}"\n' for name, (x, y) in STOPS.items()),
}


def read_csv_text(text, encoding="utf-8"):
    Path("stops.csv").write_bytes(text.encode(encoding))
    return read_tsp_file(Path("stops.csv"))


def solve_csv_text(text):
    read_csv_text(text)
    results = optbench.run({"suite": "tsp", "instances": "stops.csv", "budget": 2000, "algorithms": ["tabu-search"]})
    return results.trials[0], results.solution(results.trials[0])


def brute_force_length(n, get_distance):
    tours = ((0, *rest, 0) for rest in itertools.permutations(range(1, n)))
    return min(sum(get_distance(a, b) for a, b in itertools.pairwise(tour)) for tour in tours)


@pytest.mark.parametrize("kind", CSV_VARIANTS)
def test_spreadsheet_variants_give_the_same_stops(kind):
    tsp_data = read_csv_text(CSV_VARIANTS[kind])
    assert tsp_data.stops == list(STOPS)
    assert tsp_data.data.tolist() == list(map(list, STOPS.values()))


@pytest.mark.integration
def test_results_keep_stop_names_and_real_distances():
    trial, solution = solve_csv_text(PLAIN_CSV)
    points = list(STOPS.values())
    assert trial.best == pytest.approx(brute_force_length(5, lambda a, b: math.dist(points[a], points[b])), rel=1e-14)
    assert trial.error == 0
    assert solution[0] == "Depot"
    assert sorted(solution) == sorted(STOPS)
    rows = read_csv("results/experiment/tours/tabu-search/stops.csv")
    assert [row["name"].lstrip("'") for row in rows] == [*solution, "Depot"]
    assert "'=Bakery" in str(rows)
    assert float(rows[-1]["total"]) == pytest.approx(trial.best)
    run_cli("report", "results/experiment")


@pytest.mark.integration
def test_geographic_distances_are_great_circles_in_kilometres():
    trial, _ = solve_csv_text("city,longitude,latitude\npole,0,90\na,170,0\nb,-100,0\n")
    assert trial.best == pytest.approx(3 * math.pi / 2 * 6371.0088)


@pytest.mark.parametrize("has_names", [True, False])
@pytest.mark.integration
def test_asymmetric_table_optimum_matches_brute_force(has_names):
    table = np.random.default_rng(0).uniform(1, 2, (7, 7)).round(3) * (1 - np.eye(7))
    names = "xyzabcd"
    lines = [",".join(map(str, row)) for row in table]
    if has_names:
        lines = ["," + ",".join(names), *reversed([f"{name},{line}" for name, line in zip(names, lines, strict=True)])]
    trial, solution = solve_csv_text("\n".join(lines))
    order = [names.index(stop) if has_names else stop - 1 for stop in solution]
    assert trial.best == pytest.approx(brute_force_length(7, table.item)) == table[order, np.roll(order, -1)].sum()


def test_triangular_and_headerless_tables_are_read():
    assert read_csv_text("km\tA\tb\tc\na\nb\t1.5\nc\t2\t3\n").data.tolist() == [[0, 1.5, 2], [1.5, 0, 3], [2, 3, 0]]
    assert read_csv_text("1  0.5 0\n2 0 1\n3 1 1\n4 1 0\n").data.tolist() == [[0.5, 0], [0, 1], [1, 1], [1, 0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,48.1,11.5\nb,48.2,11.6\nc,48.3,11.4\nd,48,11\n", "not clear what the columns are"),
        ("name,x,y\na,1,5,2,5\nb,1,2\nc,2,2\n", "line 2: there are 5 cells"),
        ("name,lat,lon\na,139.7,35.6\nb,1,2\nc,2,2\n", "line 2: lat cannot be 139.7"),
        ("name,x,y\na,1,3\nb,1,2\nc,2,2\nTotal,4,7\n", "line 5: 'Total' looks like a summary"),
        ("", "the file is empty"),
        ("name,x,y\na,1,\nb,1,2\nc,2,2\n", "line 2: a cell is empty"),
        ('name,x,y\na,"1,250",3\nb,1,2\nc,2,2\n', "thousands or a fraction"),
        ("name;x;y\na;1.5;3,5\nb;1;2\nc;2;2\n", "one decimal mark"),
        (",a,b,c\na,0,1,2\nb,1,0,2\nd ,1,2,0\n", "no column is called 'd'"),
        ("name,x,y\nMüller,1,3\nb,1,2\nc,2,2\n", "CSV UTF-8"),
    ],
)
def test_invalid_file_error_reports_cause(text, cause):
    Path("stops.csv").write_bytes(text.encode("cp1252"))
    config = write_config(base={"suite": "tsp", "instances": "stops.csv", "budget": 9, "algorithms": ["ga"]})
    assert cause in run_cli("run", config, code=2).stderr


@given(st.text(alphabet='xy0123,;.\t "\n-', max_size=60), st.sampled_from(["", "name,x,y\n"]))
def test_arbitrary_text_is_parsed_or_rejected(tmp_path_factory, text, header):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_text(header + text)
    try:
        assert np.isfinite(read_tsp_file(path).data).all()
    except optbench.InputError as error:
        assert "any.csv" in str(error)
