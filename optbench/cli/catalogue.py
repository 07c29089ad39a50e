"""The output of `optbench list`."""

import json
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from optbench.cli.terminal import print_table, print_text
from optbench.config.experiment import RunSettings
from optbench.core.algorithm import Algorithm
from optbench.errors import match_name
from optbench.registry import ALGORITHMS, SUITES

_ALL_COLUMNS = range(3)


def print_catalogue() -> None:
    """Print a table of all algorithms and a table of all suites."""
    for heading, registry in (("algorithm", ALGORITHMS), ("suite", SUITES)):
        entries = {name: registry.load_entry(name) for name in registry}
        rows = [[name, ", ".join(entry.kinds), _get_summary(entry)] for name, entry in entries.items()]
        print_table([heading, "problem kinds", "description"], rows, left_aligned=_ALL_COLUMNS)
        print_text()
    print_text("`optbench list NAME` shows the parameters of an algorithm or a suite.")


def print_entry(raw_name: str) -> None:
    """Print the description and the parameters of the algorithm or suite that matches `raw_name`."""
    name = match_name("algorithm or suite", raw_name, [*ALGORITHMS, *SUITES])
    if name in SUITES:
        suite = SUITES.load_entry(name)
        print_text(f"{name}: {_get_summary(suite)}")
        fields = suite.model_fields | RunSettings.model_fields
    else:
        algorithm = ALGORITHMS.load_entry(name)
        print_text(f"{name}: {_get_summary(algorithm)}")
        print_text(f"Runs on: {', '.join(_find_supported_suites(algorithm))}")
        print_text(f"Source: {algorithm.source}")
        fields = algorithm.model_fields
    if fields:
        print_text()
        rows = [[key, _format_default(field), _format_description(field)] for key, field in fields.items()]
        print_table(["parameter", "default", "description"], rows, left_aligned=_ALL_COLUMNS)


def _get_summary(entry: type) -> str:
    """Return the first line of the docstring of `entry`."""
    return (entry.__doc__ or "").splitlines()[0]


def _find_supported_suites(algorithm: type[Algorithm]) -> list[str]:
    """Return the names of the suites that have a problem kind that `algorithm` supports."""
    return [name for name in SUITES if set(SUITES.load_entry(name).kinds) & set(algorithm.kinds)]


def _format_default(field: FieldInfo) -> str:
    """Format the default of `field` as it is written in a config."""
    if field.is_required():
        return "(required)"
    if isinstance(field.default, float):
        return f"{field.default:.6g}"
    return json.dumps(field.default).strip('"')


def _format_description(field: FieldInfo) -> str:
    """Return the description of `field`, followed by its choices if its type includes a `Literal`."""
    annotations = (field.annotation, *get_args(field.annotation))
    literals = [annotation for annotation in annotations if get_origin(annotation) is Literal]
    choices = [choice for literal in literals for choice in get_args(literal)]
    return (field.description or "") + (f" [{', '.join(choices)}]" if choices else "")
