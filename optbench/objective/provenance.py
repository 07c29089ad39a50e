"""Describe a user's code for results.sqlite: the source of the optimisers' files, and a digest of every file."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from optbench.digests import compute_sha256
from optbench.fingerprint.paths import is_installed
from optbench.objective.loading import UserCode


def collect_provenance(
    optimizers: Sequence[UserCode], objectives: Sequence[UserCode], config_directory: Path
) -> dict[str, Any]:
    """Return git's `commit`, and as `code` the `sha256` of each local source file, by its path from `config_directory`.

    Only the files that the config names as `optimizers` also have their `text`: any other may contain credentials.
    """
    optimizer_files = {_find_named_file(code) for code in optimizers}
    sources = [Path(name) for code in (*optimizers, *objectives) for name in code.sources]
    paths = {path.absolute() for path in sources if path.suffix == ".py" and path.is_file() and not is_installed(path)}
    files = {}
    for path in sorted(paths):
        content = path.read_bytes()
        entry = {"sha256": compute_sha256(content)}
        if path.resolve() in optimizer_files:
            entry["text"] = content.decode(errors="replace")
        files[Path(os.path.relpath(path, config_directory)).as_posix()] = entry
    return {"code": files, "commit": _get_git_commit(config_directory) if files and shutil.which("git") else ""}


def _find_named_file(code: UserCode) -> Path | None:
    """Return the file in `./file.py:function` or `package.module:function`. A function object names none."""
    location = code.name.strip().rpartition(":")[0]
    if location.endswith(".py"):
        return (code.config_directory / location).resolve()
    return code.imports.files[location].path.resolve() if location and location in code.imports.files else None


def _get_git_commit(directory: Path) -> str:
    """Return the abbreviated commit, with the suffix -dirty if files were modified, or "" outside a repository."""
    # --exclude=* ignores all tags, so that --always prints the commit hash.
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True).stdout.strip()
