"""The directory in which compiled code is cached between runs."""

import contextlib
import functools
import os
import re
import shutil
import time
from pathlib import Path

import platformdirs

from optbench.digests import hash_bytes, hash_source, hash_text

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_COMPILED_LAYERS = ("compiled", "core", "spaces", "operators", "neural", "algorithms")
_COMPILED_FUNCTION = re.compile(rb"^@(kernel|inlined|outlined|vectorised)$", re.MULTILINE)
_MAX_UNUSED_SECONDS = 14 * 86400


@functools.cache
def _read_sources() -> dict[Path, bytes]:
    """Return the source of each module of optbench, by its path inside the package."""
    paths = sorted(_PACKAGE_DIRECTORY.rglob("*.py"))
    return {path.relative_to(_PACKAGE_DIRECTORY): path.read_bytes() for path in paths}


@functools.cache
def hash_package() -> str:
    """Return a digest of the exact source of optbench, comments included."""
    return hash_bytes(b"\0".join(_read_sources().values()))


def _compute_compiled_digest() -> str:
    """Return a digest of the source that compiled code can depend on, without comments and docstrings."""
    digests = [
        (path.as_posix(), hash_source(source))
        for path, source in _read_sources().items()
        if path.parts[0] in _COMPILED_LAYERS or _COMPILED_FUNCTION.search(source)
    ]
    return hash_text(repr(digests))


@functools.cache
def get_cache_directory() -> Path | None:
    """Return the cache directory for this source, or None if it cannot be created.

    The directory is named after a digest of the source, because numba alone overlooks an edit to a callee in another
    file. Parsing the source takes longer than a small run, so an index file maps the exact source to that digest.
    """
    root = platformdirs.user_cache_path("optbench") / "compiled"
    index_path = root / hash_package() / "index"
    try:
        digest = index_path.read_text("ascii") if index_path.exists() else ""
        if not digest:
            digest = _compute_compiled_digest()
            index_path.parent.mkdir(parents=True, exist_ok=True)
            index_path.write_text(digest, "ascii")
        directory = root / digest
        directory.mkdir(exist_ok=True)
        os.utime(directory)
        os.utime(index_path.parent)
    except OSError:
        return None  # a read-only home directory: compile in every run
    for other in root.iterdir():
        with contextlib.suppress(OSError):
            if other.stat().st_mtime < time.time() - _MAX_UNUSED_SECONDS:
                shutil.rmtree(other)
    return directory


def get_cache_file(name: str) -> Path | None:
    """Return the path of a small file that is cached with the compiled code, or None if there is no cache."""
    directory = get_cache_directory()
    return directory and directory / hash_text(name)
