"""Formatting of counts, lists and users' text."""

from collections.abc import Sequence


def format_count(number: int, noun: str) -> str:
    """Return `number` with `noun`, in the plural unless it is 1."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def format_list(names: Sequence[str], max_count: int = 8, conjunction: str = "and") -> str:
    """Return "a, b and c", or "a, b and 7 more" if there are more than `max_count` names."""
    if len(names) > max_count:
        names = [*names[:max_count], f"{len(names) - max_count:,} more"]
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if len(names) > 1 else "".join(names)


def escape_formula(field: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula."""
    return f"'{field}" if isinstance(field, str) and field.lstrip().startswith(("=", "+", "-", "@")) else field
