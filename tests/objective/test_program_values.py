"""Values reach a program verbatim, and its output is parsed unambiguously."""

import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import optbench
from optbench.config.document import read_document
from optbench.config.experiment import parse_config
from optbench.errors import InputError
from optbench.objective.domains import NamedDomain
from optbench.objective.journal import Journal
from optbench.objective.programs import parse_output_line
from optbench.objective.variables import parse_variables

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="the program is a shell script")


def write_program_config(keys, command='[./simulate, "{v}"]'):
    Path("simulate").write_text('#!/bin/sh\necho "$@" >> "$(dirname "$0")/arguments.log"\necho 1\n')
    Path("simulate").chmod(0o755)
    path = Path("c.yaml")
    path.write_text(
        f"suite: custom\ninstances:\n- {{command: {command}, {keys}}}\nevaluations: 40\nalgorithms: [random-search]\n"
    )
    return path


def load_problem(keys, **options):
    return parse_config(read_document(write_program_config(keys, **options))).problems[0]


@pytest.mark.integration
@posix_only
def test_program_receives_config_values_verbatim():
    keys = (
        "args: {code: 007, flag: on, sizes: [1.10, 2]}, x0: {v: 1.10},"
        " variables: {v: {choice: [1.1, 1.10, 1e3]}, fixed: 2.50}"
    )
    optbench.run(write_program_config(keys, '[./simulate, "{v}", 1e2, "{code} {flag} {sizes} {fixed}"]'), jobs=1)
    lines = Path("arguments.log").read_text().splitlines()
    assert set(lines) == {f"{choice} 1e2 007 on [1.10, 2] 2.50" for choice in ("1.1", "1.10", "1e3")}
    assert lines[0].startswith("1.10 ")


def test_args_inherited_through_a_merge_key_are_verbatim():
    Path("c.yaml").write_text("instances:\n- &a {use: f, args: {code: 1.10}}\n- {<<: *a, command: [program]}\n")
    instances = read_document(Path("c.yaml")).data["instances"]
    assert [instance["args"]["code"] for instance in instances] == [1.1, "1.10"]


@posix_only
@pytest.mark.parametrize("keys", ["variables: {{v: {{choice: [{}, 2]}}}}", "variables: {{v: [0, 1]}}, args: {{a: {}}}"])
def test_the_text_of_a_value_is_part_of_the_problem_digest(keys):
    assert load_problem(keys.format("1.10")).get_fingerprint() != load_problem(keys.format("1.1")).get_fingerprint()


@posix_only
def test_choices_without_verbatim_text_preserve_their_digest():
    problem = load_problem('variables: {v: {choice: [1.5, 2, 007, "1.10", on, true]}}')
    assert problem.definition.domain.format_digest_text() == "{'v': (1.5, 2, 7, 1.1, 'on', 'true')}"


@pytest.mark.parametrize("word", ["[1.10, 2]", '{"v": 1}'])
def test_an_unquoted_list_or_mapping_in_a_command_is_rejected(word):
    with pytest.raises(InputError, match="Put it in quotes"):
        load_problem("variables: {v: [0, 1]}", command=f'[./simulate, "{{v}}", {word}]')


@pytest.mark.parametrize("line", ["1,234.5", "-12,345,678.9 0.5", "1.234,5", "1,5", "1,5 2.0", "1,23,456.7"])
def test_an_ambiguous_comma_in_the_output_is_an_error(line):
    with pytest.raises(InputError, match="thousands separator"):
        parse_output_line(line)


@pytest.mark.parametrize("line", ["", "done", "1\u202f234.5", "1 " * 60_000], ids=range(4))
def test_other_output_is_an_error(line):
    with pytest.raises(InputError, match="last line of output"):
        parse_output_line(line)


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=5), st.sampled_from([" ", ", ", ";", "\t", ","]))
def test_printed_numbers_round_trip(numbers, separator):
    line = separator.join(f"{number:.17e}" for number in numbers)
    if separator != "," or "inf" not in line:
        assert parse_output_line(line) == numbers


def test_an_out_of_range_escape_in_a_config_is_an_input_error():
    Path("c.yaml").write_text(r'name: "\UFFFFFFFF"')
    with pytest.raises(InputError, match="out of range"):
        read_document(Path("c.yaml"))


def test_an_oversized_journal_field_is_an_input_error():
    Path("journal.csv").write_text(f"v,value,seconds\n{'a' * 200_000},1,0\n")
    with pytest.raises(InputError, match="line 2: field larger"):
        Journal(Path("journal.csv"), NamedDomain(parse_variables({"v": [0, 1]}))).read_results()
