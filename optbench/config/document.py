"""Parse YAML into plain data, and record the line of every value for error messages."""

import contextlib
import re
import reprlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from optbench.errors import InputError, create_unknown_name_error
from optbench.objective.variables import VerbatimText, format_variable_value

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000
MAX_DEPTH = 30

Location = tuple[str | int, ...]

_TAG_PREFIX = "tag:yaml.org,2002:"
_INTEGER = re.compile(r"[-+]?\d(_?\d){0,30}")
_DECIMAL = re.compile(r"[-+]?(\d(_?\d)*+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class _Scalar:
    """An unquoted scalar. Whether its text or its value applies is known only once `<<` keys are merged."""

    text: str
    value: Any


@dataclass
class Document:
    """A config's data, with its source name, base directory and line numbers."""

    data: Any
    name: str = "config"
    directory: Path = field(default_factory=Path.cwd)
    lines: dict[Location, int] = field(default_factory=dict)

    def make_error(self, location: Location, message: object) -> InputError:
        """Return an error that names the line of `location`, or of its nearest ancestor that has a line."""
        while location and not self.lines.get(location):
            location = location[:-1]
        line = f", line {self.lines[location]}" if location else ""
        return InputError(f"{self.name}{line}: {message}")

    def check_keys(self, location: Location, data: dict[str, Any], kind: str, valid_keys: Collection[str]) -> None:
        """Raise InputError for a key of `data` that is not in `valid_keys`. `kind` names such keys in the message."""
        for key in data:
            if key not in valid_keys:
                raise self.make_error((*location, key), create_unknown_name_error(kind, key, valid_keys))

    def validate_model[S: BaseModel](self, location: Location, model: type[S], data: dict[str, Any]) -> S:
        """Build `model` from the keys of `data` that are its fields.

        Raises:
            InputError: For the first invalid or missing field, with its line. `location` is that of `data`.
        """
        fields = {key: value for key, value in data.items() if key in model.model_fields}
        try:
            return model.model_validate(fields)
        except ValidationError as errors:
            error = errors.errors()[0]
        error_location = (*location, *error["loc"])
        key = next((part for part in reversed(error["loc"]) if isinstance(part, str)), "")
        if error["type"] == "missing":
            field_info = model.model_fields.get(key)
            hint = f": {field_info.description}" if field_info else ""
            raise self.make_error(error_location, f"`{key}` is missing. Add it{hint}.")
        reason = error["msg"].removeprefix("Value error, ").removeprefix("Input ").split(", unable to parse")[0]
        if not reason.endswith((".", "?")):
            reason += "."
        prefix = f"`{key}: {reprlib.repr(error['input'])}`: " if key else ""
        raise self.make_error(error_location, prefix + reason)

    @contextlib.contextmanager
    def locate_errors(self, location: Location, prefix: str = "") -> Iterator[None]:
        """Prefix each InputError raised in the block with the line of `location` and with `prefix`."""
        try:
            yield
        except InputError as error:
            raise self.make_error(location, f"{prefix}{error}") from None


def read_document(path: Path) -> Document:
    """Read the YAML file at `path`. Raise InputError if it is unreadable, malformed or too large."""
    if path.suffix.lower() in (".tsp", ".atsp", ".csv"):
        command = "optbench init round" if path.suffix.lower() == ".csv" else "optbench init tsp"
        raise InputError(f"{path} is an instance, not a config. `{command}` writes a config that can list it.")
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    document = Document(None, str(path), path.parent)
    if len(content) > MAX_BYTES:
        raise document.make_error((), f"the config exceeds the limit of {MAX_BYTES:,} bytes.")
    try:
        root = yaml.compose(content, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else "Check the YAML syntax there."
        raise InputError(f"{path}, line {line}: {error.problem}. {hint}") from None
    except yaml.YAMLError:
        raise document.make_error((), "this is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except RecursionError:
        raise document.make_error((), f"values may be nested at most {MAX_DEPTH} deep.") from None
    except ValueError, OverflowError:
        raise document.make_error(
            (), "a \\U escape or the %YAML version is out of range. Check the YAML syntax."
        ) from None
    document.data = root and _resolve_scalars(_convert_node(root, (), document), ())
    return document


def read_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Parse command-line arguments such as `particles=5` into a dict. Each value is read as YAML."""
    values = {}
    for assignment in assignments:
        key, separator, text = assignment.partition("=")
        try:
            node = yaml.compose(text, yaml.SafeLoader)
        except yaml.YAMLError, RecursionError, ValueError, OverflowError:
            node = None
        if not separator or node is None:
            raise InputError(f"{assignment!r} must have the form name=value, such as particles=5.")
        values[key] = _resolve_scalars(_convert_node(node, (), Document(None, assignment)), ())
    return values


def _convert_node(node: yaml.Node, location: Location, document: Document) -> Any:
    """Convert `node` to lists, dicts, strings and `_Scalar`s, and record their lines in `document`."""
    document.lines.setdefault(location, node.start_mark.line + 1)
    if len(location) > MAX_DEPTH or len(document.lines) > MAX_VALUES:
        limits = f"{MAX_VALUES:,} values nested {MAX_DEPTH} deep"
        raise document.make_error(
            location, f"a config may contain at most {limits}, counting those that aliases repeat."
        )
    kind = node.tag.removeprefix(_TAG_PREFIX)
    if kind == "seq" and isinstance(node, yaml.SequenceNode):
        return [_convert_node(item, (*location, index), document) for index, item in enumerate(node.value)]
    if kind == "map" and isinstance(node, yaml.MappingNode):
        return _convert_mapping(node, location, document)
    if kind in ("str", "int", "float", "bool", "null", "timestamp", "value") and isinstance(node, yaml.ScalarNode):
        is_text = node.style or _is_literal_text(location, node.value, kind)
        return node.value if is_text else _Scalar(node.value, _parse_scalar(node.value, kind))
    raise document.make_error(
        location, f"the tag {node.tag.replace(_TAG_PREFIX, '!!')} is not allowed. Write a plain value."
    )


def _is_literal_text(location: Location, text: str, kind: str) -> bool:
    """Return whether a scalar stays a string: a command's argument, or a choice such as `on` or `007`."""
    if location[:1] != ("instances",):
        return False
    is_choice = "choice" in location[-2:] or "x0" in location[-2:]
    is_ambiguous = (kind == "bool" and text.lower() not in ("true", "false")) or bool(re.fullmatch(r"0\d+", text))
    return "command" in location[-2:] or (is_choice and is_ambiguous)


def _resolve_scalars(data: Any, location: Location, verbatim_locations: Collection[Location] = ()) -> Any:
    """Replace each `_Scalar` by its value or, under one of `verbatim_locations`, by text that the value would alter."""
    if isinstance(data, list):
        return [_resolve_scalars(item, (*location, index), verbatim_locations) for index, item in enumerate(data)]
    if isinstance(data, dict):
        is_instance = location[:1] == ("instances",) and all(isinstance(part, int) for part in location[1:])
        if is_instance and isinstance(data.get("command"), str | list):
            verbatim_locations = {(*location, *suffix) for suffix in _find_program_inputs(data)}
        return {key: _resolve_scalars(item, (*location, key), verbatim_locations) for key, item in data.items()}
    if not isinstance(data, _Scalar):
        return data
    is_verbatim = any(location[:length] in verbatim_locations for length in range(len(location) + 1))
    return VerbatimText(data.text) if is_verbatim and format_variable_value(data.value) != data.text else data.value


def _find_program_inputs(instance: dict[str, Any]) -> Iterator[Location]:
    """Yield the locations, relative to `instance`, of the values that are substituted into its command."""
    arguments = instance.get("args")
    variables = instance.get("variables")
    if isinstance(arguments, dict):
        yield from (("args", name) for name in arguments)
    if isinstance(variables, dict):
        for name, variable in variables.items():
            if isinstance(variable, _Scalar) or (isinstance(variable, dict) and "choice" in variable):
                yield from (("variables", name), ("x0", name))


def _convert_mapping(node: yaml.MappingNode, location: Location, document: Document) -> dict[str, Any]:
    """Convert a mapping and merge its `<<` bases. Keys stay strings, so that `no` and `1.0` can be labels."""
    mapping: dict[str, Any] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise document.make_error(location, "a key must be a scalar, not a list or a mapping.")
        key_location = (*location, key.value)
        document.lines[key_location] = key.start_mark.line + 1
        if key.value in mapping:
            raise document.make_error(key_location, f"{key.value!r} appears twice. Rename or remove one.")
        mapping[key.value] = _convert_node(value, key_location, document)
    inherited = mapping.pop("<<", [])
    for base in inherited if isinstance(inherited, list) else [inherited]:
        if not isinstance(base, dict):
            raise document.make_error((*location, "<<"), "`<<` must refer to a mapping, as in `<<: *base`.")
        mapping = base | mapping
    return mapping


def _parse_scalar(text: str, kind: str) -> Any:
    """Parse an unquoted scalar whose YAML tag is `kind`.

    Numbers are decimal, unlike in YAML 1.1, where 010 is eight, 1:30 is ninety and 5e4 is a string.
    """
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return float(text)
    if re.fullmatch(r"[-+]?\.(inf|nan)", text.lower()):
        return float(text.replace(".", ""))
    if kind == "bool":
        return text.lower() in ("true", "yes", "on")
    return None if kind == "null" else text
