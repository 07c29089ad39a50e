"""Detection of table layouts, delimiters and decimal marks."""

import csv
import itertools
import random
from pathlib import Path

import numpy as np
import pytest
from helpers import run_cli, write_config

import optbench
from optbench.errors import InputError
from optbench.problems.tsp.csv_reader import read_stops
from optbench.problems.tsp.distances import read_distances
from optbench.problems.tsp.options import TableOptions
from optbench.problems.tsp.suite import read_tsp_file
from optbench.tables import Row, read_table

POINTS = [[1200, 3400], [2500, 100], [900, 4100]]
DEGREES = [[50.1, 8.6], [50.9, 6.9], [48.7, 9.1]]
MATRIX = [[0, 7, 3], [7, 0, 5], [3, 5, 0]]
GERMAN = "Ort,Breite,Länge\nA,50.1,8.6\nB,50.9,6.9\nC,48.7,9.1\n"
GERMAN_COLUMNS = {"latitude": "Breite", "longitude": "Länge"}
HASH_ROW = "name,x,y\n# 12 High Street,9,9\na,1200,3400\nb,2500,100\nc,900,4100\n"
NAME_LISTS = [["Depot", "b c", "Müller, A", "x", "y", "# 4", "7th"], list("1234567"), list("ABCDEFG")]
NUMBERED = "0,1,2,3\n1,0,7,3\n2,7,0,5\n3,3,5,0\n"


def read_text(text, **keys):
    Path("t.csv").write_text(text, encoding="utf-8")
    return read_tsp_file(Path("t.csv"), TableOptions(**keys))


def test_read_table_gives_header_line_numbers_delimiter_and_decimal_mark():
    Path("t.csv").write_text('a;b\n\n"x\ny";1,5\n;\nz;2\n')
    table = read_table("t.csv").split_header()
    assert table.header == Row(1, ["a", "b"])
    assert table.rows == [Row(3, ["x\ny", "1,5"]), Row(6, ["z", "2"])]
    assert (table.delimiter, table.detect_decimal([1])) == (";", ",")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,7,3\n7,0,5\n3,5,0\n", MATRIX),
        ("0,4,6,4\n4,0,7,3\n6,7,0,5\n4,3,5,0\n", [[0, 4, 6, 4], [4, 0, 7, 3], [6, 7, 0, 5], [4, 3, 5, 0]]),
        ("0\n7,0\n3,5,0\n", MATRIX),
        ("miles,,A,B,C\nA,Oak St,0,7,3\nB,Elm St,7,0,5\nC,Ash St,3,5,0\n", MATRIX),
        ("A,B,notes,C,stop\n3,5,x,0,C\n0,7,,3,A\n7,0,y,5,B\n", MATRIX),
        ("A,B,C\nA,0,7,3\nB,7,0,5\nC,3,5,0\n", MATRIX),
        (",A,B,K\u00f6ln\nA,0,7,3\nB,7,0,5\nKo\u0308ln,3,\uff15\uff0e\uff10,0\n", MATRIX),
        ("A,0,7,3\nB,7,0,5\nC,3,5,0\n", MATRIX),
        (",1,2,3\n1,0,7,3\n2,7,0,5\n3,3,5,0\n", MATRIX),
        (",A,B,C\nA,-1,7,3\nB,7,-1,5\nC,3,5,-1\n", MATRIX),
        ("name,x,y,z_score\na,1200,3400,1\nb,2500,100,2\nc,900,4100,3\n", POINTS),
        ("name;x;y\na;1.200,0;3.400\nb;2.500;100\nc;900;4 100\n", POINTS),
        ('name,x,y\n"# 12 High Street",1200,3400\n# a note\nb,2500,100\nc,900,4100\n', POINTS),
        ("long name;lat;lon\na;50.100;8.600\nb;50.900;6.900\nc;48.700;9.100\n", DEGREES),
    ],
)
def test_unambiguous_layout_is_read(text, expected):
    assert read_text(text).data.tolist() == expected


@pytest.mark.parametrize(
    ("text", "keys", "expected"),
    [
        ("name;x;y\na;1.200;3.400\nb;2.500;100\nc;900;4.100\n", {"decimal": ","}, POINTS),
        ("x\ty\n1,200\t3,400\n2,500\t100\n900\t4,100\n", {"decimal": "."}, POINTS),
        (HASH_ROW, {"comments": True}, POINTS),
        (HASH_ROW, {"comments": False}, [[9, 9], *POINTS]),
        (GERMAN, {"columns": GERMAN_COLUMNS}, DEGREES),
        (GERMAN.split("\n", 1)[1], {"columns": {"latitude": 2, "longitude": 3}}, DEGREES),
        ('n,c\nA,"8.6, 50.1"\nB,"6.9,50.9"\nC,(9.1 48.7)\n', {"columns": {"longitude_latitude": "c"}}, DEGREES),
        ("x,y,z_order\n1200,3400,1\n2500,100,2\n900,4100,3\n", {"columns": {"x": "x", "y": "y"}}, POINTS),
        (",A,B,C,demand\nA,0,7,3,9\nB,7,0,5,9\nC,3,5,0,9\n", {"columns": {"ignore": "demand"}}, MATRIX),
        (NUMBERED, {"header": True}, MATRIX),
        (NUMBERED, {"header": False}, [[0, 1, 2, 3], [1, 0, 7, 3], [2, 7, 0, 5], [3, 3, 5, 0]]),
        ("0,7,3\n0,0,5\n0,0,0\n", {"symmetric": True}, MATRIX),
        ("0,-1,3\n7,0,5\n3,5,0\n", {"negative_distances": True}, [[0, -1, 3], *MATRIX[1:]]),
        ("n,x,y\na;b,1200,3400\nc;d,2500,100\ne;f,900,4100\n", {"delimiter": ","}, POINTS),
    ],
)
def test_ambiguous_table_error_names_the_option_that_resolves_it(text, keys, expected):
    with pytest.raises(InputError, match=f"`{next(iter(keys))}"):
        read_text(text)
    assert read_text(text, **keys).data.tolist() == expected


def test_unclosed_quotation_mark_is_rejected():
    with pytest.raises(InputError, match=r"line 2: .*quotation mark"):
        read_text('name,x,y\n"a,0,0\nb,1,1\n"c",2,2\nd,3,4\ne,5,1\n')


def test_totals_of_a_distance_table_are_not_a_stop():
    with pytest.raises(InputError, match="line 5: 'Total' looks like a summary"):
        read_text(",A,B,C,Total\nA,0,7,3,10\nB,7,0,5,12\nC,3,5,0,8\nTotal,10,12,8,30\n")


def test_negative_sentinel_is_rejected_in_arrays_and_tsplib_files():
    with pytest.raises(InputError, match="from stop 1 to stop 2 is negative"):
        optbench.solve_tsp(distances=[[0, -1, 3], *MATRIX[1:]])
    header = "DIMENSION: 3\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: UPPER_ROW\nEDGE_WEIGHT_SECTION\n"
    with pytest.raises(InputError, match="from stop 1 to stop 2 is negative"):
        read_text(header + "-1 3 5")


def write_rows(rows, delimiter, decimal, number_format):
    separators = str.maketrans(".,", ".," if decimal == "." else ",.")
    with Path("t.csv").open("w", newline="", encoding="utf-8") as file:
        for row in rows:
            cells = [
                cell if isinstance(cell, str) else format(cell, number_format).translate(separators) for cell in row
            ]
            csv.writer(file, delimiter=delimiter).writerow(cells)


def generate_table(rng, layout, scale):
    """Return rows to write, and the coordinates or distances in them."""
    count = rng.randint(3, 7)
    names = rng.choice(NAME_LISTS)[:count]
    data = np.array([[rng.randint(1, rng.choice([9, 9999])) / scale for _ in range(count)] for _ in range(count)])
    if layout == "stops":
        return [["name", "x", "y"], *([name, *row[:2]] for name, row in zip(names, data, strict=True))], data[:, :2]
    if layout == "unnamed stops":
        return [["y", "x"], *data[:, 1::-1]], data[:, :2]
    np.fill_diagonal(data, 0)
    if rng.random() < 0.5:
        data = np.triu(data) + np.triu(data).T
    if layout == "named table":
        return [["", *names], *([names[index], *data[index]] for index in rng.sample(range(count), count))], data
    return ([names, *data] if layout == "headed table" else data), data


@pytest.mark.parametrize("layout", ["stops", "unnamed stops", "table", "headed table", "named table"])
def test_random_table_gives_the_same_distances_or_an_error(layout):
    rng = random.Random(layout)
    outcomes = []
    for delimiter, decimal, scale, _ in itertools.product(",;\t ", ".,", (1, 10, 1000), range(10)):
        rows, expected = generate_table(rng, layout, scale)
        is_grouped = delimiter + decimal in (",.", ";,", "\t.", "\t,", " .") and rng.random() < 0.3
        write_rows(rows, delimiter, decimal, ",g" if is_grouped else "g")
        try:
            actual = read_tsp_file(Path("t.csv")).data
        except InputError:
            outcomes.append(False)
        else:
            assert actual.tolist() == expected.tolist(), Path("t.csv").read_text()
            outcomes.append(True)
    assert np.mean(outcomes) > 0.25


def test_data_frame_is_read_as_its_csv():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(DEGREES, columns=["lat", "lon"], index=["A", "B", "C"])[["lon", "lat"]]
    tsp_data = read_stops(frame, TableOptions())
    assert (tsp_data.metric, tsp_data.data.tolist(), tsp_data.stops) == ("GLOBE", DEGREES, ["A", "B", "C"])
    assert tsp_data.reading == read_text(frame.to_csv()).reading


@pytest.mark.parametrize("labels", [["A", "B", "C"], [0, 1, 2], [30, 10, 20]])
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1]])
def test_data_frame_of_distances_is_aligned_by_label(labels, order):
    frame = pytest.importorskip("pandas").DataFrame(MATRIX, index=labels, columns=labels).iloc[order]
    assert read_distances(frame, TableOptions()).data.tolist() == MATRIX


def test_data_frame_with_unknown_headings_needs_columns():
    frame = pytest.importorskip("pandas").DataFrame(DEGREES, columns=["Breite", "Länge"])
    with pytest.raises(InputError, match="`columns"):
        optbench.solve_tsp(frame)


def test_invalid_keyword_is_an_input_error():
    with pytest.raises(InputError, match=r"columns=.*latitude and longitude"):
        optbench.solve_tsp("t.csv", columns={"latitude": "a"})


@pytest.mark.integration
def test_run_and_solver_summarise_the_parsed_input():
    Path("t.csv").write_text(GERMAN, encoding="utf-8")
    expected = "3 stops, with latitude from column 'Breite', longitude from column 'Länge', names from column 'Ort'"
    expected += "; degrees, and great circles in km"
    instance = {"file": "t.csv", "columns": GERMAN_COLUMNS, "decimal": "."}
    config = write_config(base={"suite": "tsp", "instances": instance, "budget": 9, "algorithms": ["tabu-search"]})
    assert f"Read t: {expected}." in run_cli("run", config).stdout
    assert optbench.solve_tsp("t.csv", columns=GERMAN_COLUMNS, algorithm="tabu-search").reading == expected
