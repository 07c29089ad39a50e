"""A config that `tune` writes is read back with the same values, and gives programs the same text."""

from pathlib import Path

import pytest

from optbench.config.document import read_document
from optbench.objective.variables import format_variable_value
from optbench.tuning.yaml_writer import format_config

SCALARS = ["1e-05", "1e-5", "1.0e-05", "1e+16", "5e4", "1.10", "0.5", "007", "1_000", ".inf", "on", "true", "null"]
SCALARS += ["1:30", "2020-01-01", "1-15", "'1e-05'", "'5e4'", "'09'", "text"]


def read_yaml(text):
    Path("c.yaml").write_text(text)
    return read_document(Path("c.yaml")).data


@pytest.mark.parametrize("scalar", SCALARS)
def test_a_program_argument_keeps_its_text(scalar):
    original = read_yaml(f"instances:\n- command: [solver]\n  args:\n    tolerance: {scalar}")
    (instance,) = read_yaml(format_config(original))["instances"]
    assert format_variable_value(instance["args"]["tolerance"]) == scalar.strip("'")


@pytest.mark.parametrize("scalar", SCALARS)
def test_a_parameter_keeps_its_type_and_value(scalar):
    original = read_yaml(f"algorithms:\n  a:\n    rate: {scalar}")
    assert repr(read_yaml(format_config(original))) == repr(original)
