"""Validation of the paths that optbench writes or deletes, and atomic replacement of a file.

The output directory is the user's choice, and may be a symbolic link. Its content is not trusted: a record, a manifest
or a link in it may come from someone else.
"""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from optbench.errors import InputError

DRAFT_SUFFIX = ".draft"


def resolve_output_path(output_directory: Path, name: str) -> Path:
    """Return the path of `name` in `output_directory`, which need not exist.

    Raises:
        InputError: If `name` is empty, absolute, or has a `..` component or an unprintable character, or if one of its
            components is a symbolic link.
    """
    parsed = PureWindowsPath(name)  # recognises the separators and roots of every platform
    if parsed.anchor or not parsed.parts or ".." in parsed.parts or not name.isprintable():
        raise InputError(f"an output path must be printable, relative and inside the output directory, got {name!r}.")
    path = output_directory
    for part in parsed.parts:
        path = reject_link(path / part)
    return path


def reject_link(path: Path) -> Path:
    """Return `path`, or raise InputError if its last component is a symbolic link or a junction."""
    if path.is_symlink() or path.is_junction():
        raise InputError(f"{path} is a symbolic link, and optbench does not write through links. Remove or replace it.")
    return path


def reject_links_in_tree(directory: Path) -> None:
    """Raise InputError if `directory` or any path below it is a symbolic link or a junction."""
    if not reject_link(directory).is_dir():
        return
    with os.scandir(directory) as entries:
        for entry in entries:
            if not entry.is_file(follow_symlinks=False):
                reject_links_in_tree(Path(entry))


def detach_hard_link(path: Path) -> None:
    """Replace a file that has other hard links with a copy, so that writing to it in place does not change those."""
    if path.is_file() and path.stat().st_nlink > 1:
        target = path.resolve()
        with _replace_on_exit(target) as draft:
            shutil.copy2(target, draft)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with a file of `content`, and create its parents. A link at `path` is replaced, not followed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _replace_on_exit(path) as draft:
        draft.write_bytes(content)


@contextlib.contextmanager
def _replace_on_exit(path: Path) -> Iterator[Path]:
    """Yield an unused path next to `path`, and rename it to `path` unless the block raises."""
    draft = path.with_name(f".{os.urandom(8).hex()}{DRAFT_SUFFIX}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
