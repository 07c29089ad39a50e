"""Terminal output prints users' text literally."""

import pytest
from helpers import run_cli, write_config

from optbench.cli.terminal import print_stderr, print_table, print_text

LABELS = ["a [fast]", "a [/s]", "a :smile:", "a \\[b]"]
CONFIG = {"suite": "tsp", "instances": [{"random": 6, "name": "[/p]"}, {"random": 7}], "evaluations": 9}


@pytest.mark.parametrize("text", LABELS)
def test_headings_and_fields_are_printed_literally(capsys, text):
    print_table([text], [[text]], left_aligned={0})
    assert capsys.readouterr().out.count(text) == 2


@pytest.mark.integration
def test_run_prints_labels_literally_as_headings():
    output = run_cli("run", write_config(base=CONFIG, algorithms=dict.fromkeys(LABELS, "random-search"))).stdout
    headings = next(line for line in output.splitlines() if line.startswith("median value"))
    assert [label for label in LABELS if label not in headings] == []


@pytest.mark.parametrize(
    "print_function", [print_text, print_stderr, lambda text: print_table([text], [], left_aligned={0})]
)
def test_escape_sequences_are_printed_literally(capsys, print_function):
    print_function("a\x1b[2J\rb")
    assert r"a\x1b[2J\x0db" in "".join(capsys.readouterr())


def test_an_error_prints_its_input_literally():
    assert r"[/s]\x1b[2J.yaml" in run_cli("run", "[/s]\x1b[2J.yaml", code=2).stderr
