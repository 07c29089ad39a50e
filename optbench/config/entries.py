"""Parse the `algorithms` key of a config: labels, parameters, sweeps and tuning ranges."""

import itertools
import math
import reprlib
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from optbench.adapters.user_algorithm import UserAlgorithm
from optbench.config.document import Document, Location
from optbench.core.algorithm import Algorithm
from optbench.core.settings import Patterns, Settings
from optbench.errors import InputError
from optbench.objective.loading import is_user_code, load_user_code
from optbench.objective.variables import Variable, parse_variables
from optbench.registry import ALGORITHMS

MAX_LABEL_LENGTH = 200
MAX_SWEEP_POINTS = 10_000


@dataclass(frozen=True)
class AlgorithmEntry:
    """One labelled algorithm of a config, with its parameters."""

    label: str
    use: str
    algorithm: Algorithm
    location: Location
    sweep: dict[str, Any] = field(default_factory=dict)
    """For a point of a sweep: the sweep's `label` and this point's `values`."""
    raw_parameters: dict[str, Any] = field(default_factory=dict)
    """The keys from the config, except `sweep` and `tune`."""
    ranges: dict[str, Variable] = field(default_factory=dict)
    """The search range of each parameter that `optbench tune` sets."""

    def to_dict(self) -> dict[str, Any]:
        """Return `use` and every parameter as plain data, including defaults."""
        return {"use": self.use} | self.algorithm.describe_parameters()


class _Dependencies(Settings):
    depends: Patterns = ()


def parse_entries(document: Document, algorithms: Any) -> list[AlgorithmEntry]:
    """Parse the value of the `algorithms` key, with one entry for each point of a sweep."""
    entries: dict[str, AlgorithmEntry] = {}
    for location, label, value in _iterate_labels(document, algorithms):
        parameters = {"use": label} | (value if isinstance(value, dict) else {"use": value or label})
        for entry in _expand_entry(document, location, label, parameters):
            with document.locate_errors(location):
                _check_label(entry.label, entries)
            entries[entry.label] = entry
    return list(entries.values())


def parse_entry(document: Document, location: Location, label: str, given: dict[str, Any]) -> AlgorithmEntry:
    """Build the algorithm that the key `use` names, with the other keys as its parameters."""
    parameters = dict(given)
    with document.locate_errors((*location, "use")):
        use = parameters.pop("use")
        if is_user_code(use):
            depends = document.validate_model(location, _Dependencies, parameters).depends
            parameters.pop("depends", None)
            code = load_user_code(use, document.directory, depends)
            code.check_call("problem", "rng", **parameters)
            return AlgorithmEntry(
                label, code.name, UserAlgorithm(code=code, parameters=parameters), location, raw_parameters=given
            )
        use = ALGORITHMS.resolve_name(use)
    algorithm_type = ALGORITHMS.load_entry(use)
    document.check_keys(location, parameters, f"{use} parameter", algorithm_type.model_fields)
    return AlgorithmEntry(
        label, use, document.validate_model(location, algorithm_type, parameters), location, raw_parameters=given
    )


def _iterate_labels(document: Document, algorithms: Any) -> Iterator[tuple[Location, str, Any]]:
    """Yield the location, label and value of each item of `algorithms`.

    `algorithms` is a mapping from labels, a list of names or of such mappings, or a comma-separated string.
    """
    if not algorithms:
        raise document.make_error(("algorithms",), "no algorithms. Add a line such as `algorithms: [opt-ia]`.")
    if isinstance(algorithms, dict):
        for label, value in algorithms.items():
            yield ("algorithms", label), str(label), value
        return
    if isinstance(algorithms, str):
        algorithms = algorithms.split(",")
    elif not isinstance(algorithms, list | tuple):
        algorithms = [algorithms]
    for index, item in enumerate(algorithms):
        location = ("algorithms", index)
        if isinstance(item, dict) and "use" not in item:
            for label, value in item.items():
                yield (*location, label), str(label), value
        else:
            use = item["use"] if isinstance(item, dict) else item
            label = getattr(use, "__name__", type(use).__name__) if callable(use) else str(use).strip()
            yield location, label, item


def _expand_entry(
    document: Document, location: Location, label: str, parameters: dict[str, Any]
) -> Iterator[AlgorithmEntry]:
    """Yield one entry, or one for each point of the `sweep` grid."""
    if "tune" in parameters:
        yield _parse_tuned_entry(document, location, label, parameters)
        return
    if "sweep" not in parameters:
        yield parse_entry(document, location, label, parameters)
        return
    sweep = parameters.pop("sweep")
    sweep_location = (*location, "sweep")
    if not isinstance(sweep, dict) or not sweep:
        requirement = "`sweep` must map parameters to lists, as in `sweep: {particles: [10, 40]}`"
        raise document.make_error(sweep_location, f"{requirement}, but got {reprlib.repr(sweep)}.")
    for key, values in sweep.items():
        if key in parameters:
            raise document.make_error((*sweep_location, key), f"{key} is both set and swept. Remove one.")
        if isinstance(values, str | dict) or not hasattr(values, "__len__") or not len(values):
            raise document.make_error(
                (*sweep_location, key),
                f"`{key}` must be a non-empty list in brackets, such as [1, 2], but got {reprlib.repr(values)}.",
            )
        document.lines[*location, key] = document.lines.get((*sweep_location, key), 0)  # for errors in a value
    point_count = math.prod(map(len, sweep.values()))
    if point_count > MAX_SWEEP_POINTS:
        raise document.make_error(
            sweep_location, f"a sweep may have at most {MAX_SWEEP_POINTS:,} points, but got {point_count:,}."
        )
    for point in itertools.product(*sweep.values()):
        values = dict(zip(sweep, point, strict=True))
        name = " ".join([label, *(f"{key}={_format_value(value)}" for key, value in values.items())])
        entry = parse_entry(document, location, name, parameters | values)
        yield replace(entry, sweep={"label": label, "values": {key: entry.to_dict()[key] for key in values}})


def _parse_tuned_entry(
    document: Document, location: Location, label: str, parameters: dict[str, Any]
) -> AlgorithmEntry:
    """Parse an entry that has a `tune` key. Commands other than `optbench tune` ignore its ranges."""
    tune_location = (*location, "tune")
    if "sweep" in parameters:
        raise document.make_error(tune_location, "`sweep` and `tune` are mutually exclusive. Remove one.")
    try:
        ranges = parse_variables(parameters.pop("tune"))
    except ValueError as error:
        raise document.make_error(tune_location, f"{error}.") from None
    return replace(parse_entry(document, location, label, parameters), ranges=ranges)


def _format_value(value: object) -> str:
    """Format a swept value for a label."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(float(f"{value:.13g}"))  # 0.6, not 0.6000000000000001
    return getattr(value, "__name__", str(value))


def _check_label(label: str, entries: dict[str, AlgorithmEntry]) -> None:
    """Raise InputError unless `label` is a printable line that is not yet in `entries`."""
    if label in entries:
        raise InputError(f"the label {label!r} appears twice. Use unique labels, as in `fast: {{use: ...}}`.")
    if (
        not label.strip()
        or len(label) > MAX_LABEL_LENGTH
        or any(unicodedata.category(c) in ("Cc", "Cs") for c in label)
    ):
        raise InputError(
            f"the label {reprlib.repr(label)} must be one line of 1 to {MAX_LABEL_LENGTH} printable characters."
        )
