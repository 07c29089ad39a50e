"""Name the dependencies of a trial, and compute their current digests.

A name is the path of a file that Python code read, or has a prefix that identifies another kind of dependency.
"""

import functools
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable
from importlib import metadata
from pathlib import Path

from optbench.digests import MISSING, hash_file, hash_text

FileDigests = dict[str, str]
"""Digests, by the name of a dependency."""

UNTRACKED = "<untracked>"
"""The key in `FileDigests`, and its digest, which records that a program may have read files unobserved."""

CONFIG_PREFIX = "<config>/"
"""Precedes a path that is relative to the config. Other paths are relative to the working directory."""
INDIRECT_PREFIX = "<indirect>/"
"""Precedes the name of a file that a program reads, or that is in shared memory."""
EXISTENCE_PREFIX = "<exists>/"
"""Precedes the name of a file whose existence was tested."""
VARIABLE_PREFIX = "<variable>/"
EXECUTABLE_PREFIX = "<executable>/"
LIBRARY_PREFIX = "<library>/"

_LABELS = {
    INDIRECT_PREFIX: "",
    EXISTENCE_PREFIX: "",
    VARIABLE_PREFIX: "the environment variable ",
    EXECUTABLE_PREFIX: "the program ",
    LIBRARY_PREFIX: "the library ",
}
_MAX_INTERIM_INPUTS = 100
_REQUIREMENT_NAME = re.compile(r"[\w.-]+")

original_variables: dict[str, str | None] = {}
"""The values that environment variables had before a user's code assigned them in this process."""


class InterimDigests:
    """The result of `collect_digests` for a journal's metadata, which is rewritten whenever it changes.

    That takes quadratic time if each evaluation reads a new file. So after `_MAX_INTERIM_INPUTS` new inputs, the
    digests include `UNTRACKED` and stay constant until the final update.
    """

    def __init__(self, collect_digests: Callable[[], FileDigests]) -> None:
        self._collect_digests = collect_digests
        self._initial_count: int | None = None
        self._frozen_digests: FileDigests | None = None

    def get_digests(self, is_final: bool = False) -> FileDigests:
        """Return the digests to store, which are complete if `is_final`."""
        if is_final:
            return self._collect_digests()
        if self._frozen_digests:
            return self._frozen_digests
        digests = self._collect_digests()
        if self._initial_count is None:
            self._initial_count = len(digests)
        if len(digests) > self._initial_count + _MAX_INTERIM_INPUTS:
            self._frozen_digests = digests | {UNTRACKED: UNTRACKED}
        return self._frozen_digests or digests


def _split_prefix(name: str) -> tuple[str, str]:
    prefix = next((prefix for prefix in _LABELS if name.startswith(prefix)), "")
    return prefix, name.removeprefix(prefix)


def select_content_files(digests: FileDigests) -> FileDigests:
    """Return the part of `digests` that identifies a problem in records and baselines: the files that Python read."""
    return {name: digest for name, digest in digests.items() if not name.startswith((UNTRACKED, *_LABELS))}


def format_dependency(name: str) -> str:
    """Return a key of `FileDigests` as it is displayed to the user."""
    prefix, remainder = _split_prefix(name)
    return _LABELS.get(prefix, "") + remainder.removeprefix(CONFIG_PREFIX)


def hash_variable_value(value: str | None) -> str:
    """Return the digest of an environment variable's `value`, which is None if it is unset."""
    return MISSING if value is None else hash_text(value)


def hash_existence(path: Path) -> str:
    """Return a digest that depends only on whether `path` exists."""
    return "present" if os.access(path, os.F_OK) else MISSING


def find_executable(name: str) -> str | None:
    """Return the path of the program `name` on the PATH or, failing that, in Python's directory."""
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)]))


def hash_executable(name: str) -> str:
    """Return the digest of the program that `find_executable` finds for `name`."""
    executable = find_executable(name)
    return hash_file(Path(executable)) if executable else MISSING


def get_library_version(name: str) -> str:
    """Return the version of the distribution `name`, or `MISSING`."""
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return MISSING


def find_indirect_versions(distributions: Iterable[str]) -> dict[str, str]:
    """Return the versions of the installed distributions that `distributions` transitively require, without extras."""
    return dict(_find_indirect_versions(frozenset(distributions)))


@functools.cache
def _find_indirect_versions(distributions: frozenset[str]) -> list[tuple[str, str]]:
    versions: dict[str, str] = {}
    pending = list(distributions)
    while pending:
        name = pending.pop()
        if name in versions:
            continue
        versions[name] = get_library_version(name)
        if versions[name] != MISSING:
            requirements = [text for text in metadata.requires(name) or () if "extra" not in text.partition(";")[2]]
            pending += [match[0] for text in requirements if (match := _REQUIREMENT_NAME.match(text))]
    return sorted(item for item in versions.items() if item[0] not in distributions and item[1] != MISSING)


def compute_current_digests(name: str, config_directory: Path) -> set[str]:
    """Return the stored digests with which the dependency `name` is unchanged.

    There are two for an environment variable that the user's code assigned, because a worker may inherit either value.
    """
    prefix, remainder = _split_prefix(name)
    if name == UNTRACKED:
        return {UNTRACKED}
    if prefix == VARIABLE_PREFIX:
        value = os.environ.get(remainder)
        return {hash_variable_value(value), hash_variable_value(original_variables.get(remainder, value))}
    if prefix == EXECUTABLE_PREFIX:
        return {hash_executable(remainder)}
    if prefix == LIBRARY_PREFIX:
        return {get_library_version(remainder)}
    path = Path(remainder)
    if remainder.startswith(CONFIG_PREFIX):
        path = Path(os.path.normpath(config_directory.absolute() / remainder.removeprefix(CONFIG_PREFIX)))
    return {hash_existence(path) if prefix == EXISTENCE_PREFIX else hash_file(path)}


def compute_digest_table(names: Iterable[str], config_directory: Path) -> dict[str, set[str]]:
    """Return the result of `compute_current_digests` for each of `names`."""
    return {name: compute_current_digests(name, config_directory) for name in names}
