"""The error for invalid input, and the matching of names that users type."""

import difflib
import importlib.util
from collections.abc import Iterable


class InputError(ValueError):
    """Invalid input. The message names the parameter, the condition and the value received."""


def normalize_name(name: str) -> str:
    """Return the canonical spelling of `name`: `Opt_IA` and `opt ia` both give `opt-ia`."""
    return name.strip().lower().replace("_", "-").replace(" ", "-")


def create_unknown_name_error(kind: str, name: object, valid_names: Iterable[str]) -> InputError:
    """Return the error for a `name` that is not in `valid_names`, with the closest match as a hint."""
    names = list(valid_names)
    if nearest := difflib.get_close_matches(str(name).lower(), names, n=1):
        hint = f"Did you mean {nearest[0]!r}?"
    else:
        hint = f"Choose from {', '.join(names)}." if names else "There are none to set."
    return InputError(f"unknown {kind} {name!r}. {hint}")


def match_name(kind: str, name: object, valid_names: Iterable[str]) -> str:
    """Return the element of `valid_names` that equals `name` up to spelling, or raise InputError."""
    names = {normalize_name(valid_name): valid_name for valid_name in valid_names}
    if normalize_name(str(name)) not in names:
        raise create_unknown_name_error(kind, name, names.values())
    return names[normalize_name(str(name))]


def require_module(module: str, extra: str) -> None:
    """Raise InputError if `module`, which `extra` installs, is missing."""
    if not importlib.util.find_spec(module):
        raise InputError(f'this needs {module}. Install it with `pip install ".[{extra}]"` in optbench\'s checkout.')
