"""All terminal output. Users' text is printed literally, never as markup or as escape sequences."""

import re
import sys
from collections.abc import Container, Iterable, Sequence

import click

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
_PIPE_WIDTH = 1000  # columns; redirected output should not wrap


def print_text(text: str = "") -> None:
    """Print `text` to stdout."""
    click.echo(_escape_control_characters(text))


def print_stderr(text: str) -> None:
    """Print `text` to stderr."""
    click.echo(_escape_control_characters(text), err=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], left_aligned: Container[int]) -> None:
    """Print a table to stdout. Columns whose index is not in `left_aligned` are right-aligned."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(map(_escape_control_characters, headings)):
        table.add_column(heading, justify="left" if index in left_aligned else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(_escape_control_characters, row))
    width = None if sys.stdout.isatty() else _PIPE_WIDTH
    Console(width=width, markup=False, emoji=False, highlight=False).print(table)


def _escape_control_characters(text: str) -> str:
    """Replace each control character, except tabs and line ends, with its hexadecimal escape."""
    return _CONTROL_CHARACTERS.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
