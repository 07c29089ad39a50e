"""A journal's CSV file as people, spreadsheets and other processes change it."""

import csv
import io
import math
import os
import random
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from optbench.errors import InputError
from optbench.objective.domains import NamedDomain, VectorDomain
from optbench.objective.functions import EvaluationResult
from optbench.objective.journal import Journal
from optbench.objective.sequences import SequenceDomain
from optbench.objective.variables import VerbatimText, parse_variables

PATH = Path("journal.csv")
HEADER = "a,b,value,seconds\n"


def create_domain(**specs):
    return NamedDomain(parse_variables(specs or {"a": [0, 10], "b": {"integer": [0, 9]}}))


def create_journal(text=None, domain=None, **options):
    if text is not None:
        PATH.write_bytes(text.encode())
    return Journal(PATH, domain or create_domain(), **options)


def create_result(value, constraint_values=()):
    return EvaluationResult([value], list(constraint_values), 0.0)


def read_values(journal):
    update = journal.read_new_rows()
    return [(*row, *result.values) for row, result in zip(update.rows, update.results, strict=True)]


def append_row(journal, row, result):
    journal.append(row, result)
    journal.close()


def append_text(text):
    with PATH.open("a", encoding="utf-8", newline="") as file:
        file.write(text)


def test_a_new_journal_has_format_1():
    journal = create_journal(domain=create_domain(a=[0, 1], b={"choice": ["=x", "y,z"]}), is_constrained=True)
    journal.append((0.125, "'=x"), EvaluationResult([1.234], [0.5, -1.0], 0.01))
    append_row(journal, (1.0, "y,z"), EvaluationResult([math.nan], None, 0.0))
    assert PATH.read_bytes() == (
        b'a,b,value,violation,constraints,seconds\n0.125,\'=x,1.234,0.5,[0.5 -1.0],0.010000\n1.0,"y,z",nan,,,0.000000\n'
    )


@pytest.mark.parametrize(
    ("text", "appended"),
    [
        ("a,b,value\n1.5,2,3\n", "1.234,4,0.5\n"),
        ("a,b,value,seconds\n1.5,2.0,3,0.1", "\n1.234,4,0.5,0.000000\n"),
        ("a,b,value,seconds\n1.50,2,3", "\n1.234,4,0.5,0.000000\n"),
        ("a,b,value,notes\n1.5,2,3", "\n1.234,4,0.5,\n"),
        ("\ufeffsep=;\r\n Value ;notes;B;A\r\n3;good, dry;2;1,5\r\n;;;\r\n", "0,5;;4;1,2340\r\n"),
        ("a;b;value\n1.5;2;3\n", "1.2340;4;0.5\n"),
        ('a,b,value\n"1,5",2,3\n', '"1,2340",4,"0,5"\n'),
        ("Batch 7\n\na\tb\tvalue\r1.5\t2\t3\r".replace("\n", "\r"), "1.2340\t4\t0.5\r"),
        ('a,b,value,notes\n1.5,2,3,"two\nlines"', "\n1.234,4,0.5,\n"),
        ("a,b,value,seconds\n1.5,2,3,0\n7.5,1,,\n7.5,2", "\n1.234,4,0.5,0.000000\n"),
    ],
)
def test_a_row_is_appended_in_the_dialect_of_the_file(text, appended):
    journal = create_journal(text)
    assert read_values(journal) == [(1.5, 2, 3)]
    assert PATH.read_bytes() == text.encode()
    append_row(journal, (1.234, 4), create_result(0.5))
    assert PATH.read_bytes() == (text + appended).encode()
    assert read_values(create_journal()) == [(1.5, 2, 3), (1.234, 4, 0.5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,value\n1,2\n", "line 1: .* no column b"),
        ("a,b,value,value\n1,2,3,4\n", "line 1: columns 3 and 4 are each named value"),
        ("a,b,value\n1,2,3\n\n1,2,n/a\n", "line 4: in column value, 'n/a' is not a number. Write nan"),
        ("a,b,value\n1,,3\n", "line 2: in column b, the cell is empty"),
        ("a,b,value\n1,5,2,3\n", "line 2: it has 4 fields, and the header has 3"),
        ("a,b,value\n1;2;3\n", "line 2: separate its fields with ','"),
        ("a;b;value\n1;2;1.250\n", "line 2: 1.250 may be thousands or a fraction. Remove"),
        ("a;b;value\n1,5;2;0.5\n", "line 2: 1,5 has a comma, and 0.5 has a point. Use one decimal mark, and"),
        ("a,b,value\n1,2,3x", "line 2: in column value"),
    ],
)
def test_an_ambiguous_or_unreadable_table_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        create_journal(text).read_new_rows()


def test_a_journal_with_more_variables_is_rejected():
    with pytest.raises(InputError, match="no variable x3"):
        create_journal("x1,x2,x3,value\n0,0,0,1\n", VectorDomain(np.zeros(2), np.ones(2))).read_new_rows()


def test_names_that_differ_only_in_case_match_exactly():
    assert read_values(create_journal("t,T,value\n1,2,3\n", create_domain(T=[0, 9], t=[0, 9]))) == [(2, 1, 3)]


def test_a_column_that_matches_two_variables_is_rejected():
    with pytest.raises(InputError, match="column AB may be ab or a_b"):
        create_journal("AB,value\n1,3\n", create_domain(ab=[0, 9], a_b=[0, 9])).read_new_rows()


def test_the_column_of_a_fixed_variable_may_be_absent():
    domain = create_domain(a=[0, 9], b=7, c={"choice": ["x"]}, d=[2, 2])
    assert read_values(create_journal("a,value\n1,3\n", domain)) == [(1, 7, "x", 2, 3)]


def test_choices_are_read_as_spreadsheets_write_them():
    domain = create_domain(a={"choice": [True, False]}, b={"choice": [5, 1 / 3, "-x", "auto"]})
    text = "a;b;value\nTRUE;5,0;1\nFalse;0,333333333333333;2\ntrue;-x;3\ntrue;other;4\n"
    expected = [("true", 5, 1), ("false", 1 / 3, 2), ("true", "'-x", 3), ("true", "other", 4)]
    assert read_values(create_journal(text, domain)) == expected


def test_a_choice_in_another_case_matches_only_if_it_is_unambiguous():
    domain = create_domain(a={"choice": ["water", "Co", "CO"]})
    text = "a,value\nWater,1\nCO,2\nco,3\n"
    assert read_values(create_journal(text, domain)) == [("water", 1), ("CO", 2), ("co", 3)]


def test_numbered_constraint_columns_are_read_and_written():
    journal = create_journal("a,b,Constraint 2,constraint1,value\n1,2,-4,3,5\n1,3,,,nan\n", is_constrained=True)
    append_row(journal, (1.0, 4), create_result(6.0, [7.0, 8.0]))
    assert PATH.read_text().endswith("\n1.0,4,8.0,7.0,6.0\n")
    assert [result.constraint_values for result in journal.read_new_rows().results] == [[3, -4], None, [7, 8]]


def test_a_constrained_problem_needs_constraint_columns():
    with pytest.raises(InputError, match="no column constraints"):
        create_journal("a,b,value\n1,2,3\n", is_constrained=True).read_new_rows()


def test_a_row_with_only_some_objective_values_is_rejected():
    with pytest.raises(InputError, match="line 3: in column value2, the cell is empty"):
        create_journal("a,b,value1,value2\n1,2,,\n1,2,3,\n", objectives=2).read_new_rows()


def test_no_prefix_of_a_line_is_read_as_another_evaluation():
    domain = create_domain(a=[0, 9], b={"choice": ["é,é", "z"]})
    result = EvaluationResult([1.5e-07], [0.25, -1.0], 0.0)
    append_row(create_journal(domain=domain, is_constrained=True), (0.125, "é,é"), result)
    content = PATH.read_bytes()
    for size in range(content.index(b"\n") + 1, len(content)):
        PATH.write_bytes(content[:size])
        append_row(create_journal(domain=domain, is_constrained=True), (2.0, "z"), result)
        update = create_journal(domain=domain, is_constrained=True).read_new_rows()
        complete_rows = [(0.125, "é,é")] if size > content.rindex(b",") else []
        assert update.rows == [*complete_rows, (2.0, "z")]
        assert update.results == [result] * len(update.rows)


def test_a_truncated_line_is_reported_and_kept_beside_the_journal(caplog):
    journal = create_journal(f"{HEADER}1.5,2,0.3")
    append_row(journal, (1.0, 4), create_result(6.0))
    assert "line 2 is ignored" in caplog.text
    assert "1.5,2,0.3" in journal.failures_path.read_text()


def test_later_reads_return_only_the_rows_of_others():
    first, second = create_journal(), create_journal()
    assert first.read_new_rows() == (True, [], [])
    append_row(first, (1.0, 1), create_result(1.0))
    append_row(second, (2.0, 2), create_result(2.0))
    append_row(first, (3.0, 3), create_result(3.0))
    append_row(second, (4.0, 4), create_result(4.0))
    assert first.read_new_rows() == (False, [(2, 2), (4, 4)], [create_result(2.0), create_result(4.0)])
    assert first.read_new_rows() == (False, [], [])
    assert first.row_count == 4


def test_an_unchanged_file_is_not_opened(monkeypatch):
    journal = create_journal(f"{HEADER}1,2,3,0\n")
    journal.read_new_rows()
    append_row(journal, (1.0, 1), create_result(1.0))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", None)
        assert journal.read_new_rows() == (False, [], [])


@pytest.mark.parametrize(
    ("text", "values"),
    [("a,b,value\n1,2,4", [4]), ("a,b,value\n1,2,35", [35]), ("a,b,value\n1,2,4\n1,3,5\n", [4, 5]), ("", [])],
)
def test_an_edit_resets_the_rows(text, values):
    journal = create_journal("a,b,value\n1,2,3")
    journal.read_new_rows()
    PATH.write_text(text)
    os.utime(PATH, (1, 1))
    update = journal.read_new_rows()
    assert update.is_reset
    assert update.results == list(map(create_result, values))


def test_an_error_in_an_appended_row_names_its_line():
    journal = create_journal(f"{HEADER}1,2,3,0\n")
    journal.read_new_rows()
    append_text("1,x,3,0\n")
    with pytest.raises(InputError, match="line 3: in column b"):
        journal.read_new_rows()


def test_an_unreadable_row_does_not_prevent_appending():
    append_row(create_journal("value;a;b\n0,5;1;oops\n"), (1.5, 2), create_result(3.5))
    assert PATH.read_text() == "value;a;b\n0,5;1;oops\n3,5;1,5;2\n"


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be replaced")
@pytest.mark.parametrize(("replacement", "rows"), [("b;a;value\n2;0,5;3\n", [(0.5, 2, 3)]), (None, [])])
def test_append_follows_a_replaced_or_deleted_file(replacement, rows):
    journal = create_journal()
    journal.read_new_rows()
    journal.append((1.0, 1), create_result(1.0))
    PATH.unlink()
    if replacement:
        PATH.write_text(replacement)
    append_row(journal, (2.5, 3), create_result(4.0))
    assert read_values(journal) == [*rows, (2.5, 3, 4)]


@pytest.mark.parametrize("text", ["[1]", "null", "3", "{"])
def test_metadata_that_is_not_an_object_is_empty(text):
    Path(".journal.csv.json").write_text(text)
    assert create_journal(HEADER).read_metadata() == {}


def test_the_lock_is_reentrant_and_excludes_another_journal():
    journal = create_journal()
    is_acquired = threading.Event()

    def acquire_lock():
        with create_journal().lock():
            is_acquired.set()

    thread = threading.Thread(target=acquire_lock)
    with journal.lock():
        with journal.lock():
            thread.start()
        assert not is_acquired.wait(0.05)
    thread.join(10)
    assert is_acquired.is_set()


@pytest.mark.integration
def test_processes_that_hold_the_lock_see_each_others_rows():
    script = """
from pathlib import Path
from optbench.objective.functions import EvaluationResult
from optbench.objective.journal import Journal
from optbench.objective.sequences import SequenceDomain
journal = Journal(Path("journal.csv"), SequenceDomain("bits", 1))
count = 0
print(flush=True)
input()
for _ in range(200):
    with journal.lock():
        count += len(journal.read_new_rows().rows)
        journal.append((0,), EvaluationResult([count], [], 0.0))
        count += 1
"""
    command = [sys.executable, "-c", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as first, subprocess.Popen(command, **pipes) as second:
        for process in (first, second):
            process.stdout.readline()
        for process in (first, second):
            process.stdin.write(b"\n")
            process.stdin.flush()
    assert read_values(create_journal(domain=SequenceDomain("bits", 1))) == [(0, count) for count in range(400)]


@pytest.mark.parametrize(
    ("domain", "inside", "outside"),
    [
        (
            VectorDomain(np.array([0, 0, 2.0]), np.array([2 / 3, 5, 2]), [False, True, False]),
            [(0.666666666666667, 5, 2), (0, 0, 2)],
            [(0.6667, 5, 2), (0, 1.5, 2), (0, 6, 2), (0, 1, 3), (math.nan, 1, 2), (math.inf, 1, 2), ("a", 1, 2)],
        ),
        (
            create_domain(a={"log": [1 / 3, 9]}, b={"integer": [1, 3]}, c={"choice": ["x", 2]}, d=4),
            [(0.333333333333333, 3, "x", 4), (9, 1, 2.0, 4)],
            [(0, 1, "x", 4), (-1, 1, "x", 4), (1, 1.5, "x", 4), (1, 1, "y", 4), (1, 1, "x", 5), ("x", 1, "x", 4)],
        ),
        (SequenceDomain("bits", 2), [(0, 1), (1.0, 1)], [(0, 2), (0.5, 1)]),
        (SequenceDomain("orders", 3), [(2, 0, 1)], [(0, 1, 1), (1, 2, 3), (0, 1, 2.5)]),
    ],
)
def test_encode_rows_masks_the_rows_outside_the_domain(domain, inside, outside):
    points, is_inside = domain.encode_rows(inside + outside)
    assert is_inside.tolist() == [True] * len(inside) + [False] * len(outside)
    assert np.array_equal(points, points.clip(domain.lower, domain.upper))
    assert domain.encode_rows([])[0].shape == (0, len(domain.lower))


SPECS = [
    [-2000, 2000],
    [1.125, 1.125],
    {"log": [1e-9, 1e3]},
    {"integer": [-5, 5000]},
    {"choice": [True, False, None]},
    {"choice": [1.125, 2, "auto"]},
    {"choice": ["a;b", "c,d", 'e"f', "=g", "# h", "é", "-inf"]},
    {"choice": ["", " ", " a", "a"]},
    {"choice": [VerbatimText("1.10"), VerbatimText("1.1")]},
]
DOMAINS = st.one_of(
    st.dictionaries(st.sampled_from(["a", "pH", "flow_rate", "größe"]), st.sampled_from(SPECS), min_size=1).map(
        lambda specs: create_domain(**specs)
    ),
    st.lists(st.booleans(), min_size=1, max_size=3).map(
        lambda flags: VectorDomain(np.zeros(len(flags)), np.full(len(flags), 9.0), flags)
    ),
    st.builds(SequenceDomain, st.sampled_from(["bits", "orders"]), st.integers(2, 4)),
)


def sample_evaluation(domain, objectives, is_constrained, rng):
    x = rng.uniform(domain.lower, domain.upper)
    if domain.kind != "box":
        x = x.round() if domain.kind == "bits" else x.argsort().astype(float)
    values = rng.choice([rng.normal(), 1.125, 5.0, math.inf, 1e-300], objectives).tolist()
    constraint_values = rng.normal(size=2).tolist() if is_constrained else []
    return domain.decode_fields(x), EvaluationResult(values, constraint_values, 0.0)


def save_as_spreadsheet(delimiter, decimal, rng):
    """Rewrite the journal with shuffled columns, a notes column, and random details of the dialect."""

    def convert_cell(cell):
        if cell in ("true", "false"):
            return cell.upper()
        try:
            float(cell)
        except ValueError:
            return cell
        cell = cell.removesuffix(".0") if "." in cell or "e" in cell or "n" in cell else f"{cell}.0"
        return ("1.1250" if cell == "1.125" else cell).replace(".", decimal)

    header, *rows = csv.reader(io.StringIO(PATH.read_text("utf-8")))
    header = [*(rng.choice([name, name.upper(), name.replace("_", " ")]) for name in header), "notes"]
    rows = [[*map(convert_cell, row), rng.choice(["", "1,5; 2.5", "two\nlines"])] for row in rows]
    columns = [column for column, name in enumerate(header) if name != "SECONDS"]
    rng.shuffle(columns)
    newline = rng.choice(["\n", "\r\n"])
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=newline)
    writer.writerows([row[column] for column in columns] for row in [header, *rows])
    writer.writerows([[""] * len(columns)] * rng.randrange(2))
    prefix = rng.choice(["", "\ufeff"]) + rng.choice(["", f"sep={delimiter}{newline}"])
    PATH.write_bytes((prefix + text.getvalue().removesuffix(rng.choice(["", newline]))).encode())


@pytest.mark.parametrize("dialect", [None, ",.", ",,", ";,", ";.", "\t.", "\t,"])
@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(domain=DOMAINS, objectives=st.integers(1, 2), is_constrained=st.booleans(), seed=st.integers(0, 2**32))
def test_evaluations_survive_a_save_and_an_append(dialect, domain, objectives, is_constrained, seed):
    PATH.unlink(missing_ok=True)
    rng = np.random.default_rng(seed)
    evaluations = [sample_evaluation(domain, objectives, is_constrained, rng) for _ in range(5)]
    rows, results = map(list, zip(*evaluations, strict=True))
    writer, reader = (Journal(PATH, domain, objectives, is_constrained) for _ in range(2))
    for evaluation in evaluations[:3]:
        append_row(writer, *evaluation)
    if dialect:
        save_as_spreadsheet(*dialect, random.Random(seed))
    assert reader.read_new_rows() == (True, rows[:3], results[:3])
    for evaluation in evaluations[3:]:
        append_row(writer, *evaluation)
    assert reader.read_new_rows() == (False, rows[3:], results[3:])
    update = Journal(PATH, domain, objectives, is_constrained).read_new_rows()
    assert repr(update.rows) == repr(rows)
    assert update.results == results
    points, is_inside = domain.encode_rows(update.rows)
    assert is_inside.all()
    assert list(map(domain.decode_fields, points)) == rows
