"""Find the files that an external program is likely to read, without running it.

The result is incomplete, so the trials of a program also record `UNTRACKED`. Observing its reads would take ptrace,
which slows each call and breaks sanitizers and setuid programs, or inotify, which does not identify the process.
"""

import importlib
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from optbench.fingerprint.imports import scan_script
from optbench.fingerprint.paths import is_user_file

_WORD = re.compile(r"[\w./+-]+")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_MAX_SCRIPT_BYTES = 200_000


def find_named_files(arguments: Iterable[str]) -> list[Path]:
    """Return the user's files whose absolute path is one of `arguments`, or a word in one."""
    names = [name for argument in arguments for name in (argument.rpartition("=")[2], *_WORD.findall(argument))]
    return _select_user_files(Path(name) for name in names if name.startswith(os.sep))


def find_script_inputs(path: Path) -> list[Path]:
    """Return the local modules that the script at `path` imports, and the files that it names outside comments.

    A name is taken as absolute and as relative to the script. The result is empty if `path` is not a script.
    """
    if path.stat().st_size > _MAX_SCRIPT_BYTES:
        return []
    text = path.read_text("utf-8", errors="replace")
    if not text.startswith("#!") and path.suffix not in (".py", ".sh"):
        return []
    words = sorted(set(_WORD.findall(_COMMENT.sub("", text))))
    paths = [path.parent / name for word in words for name in (word, word.lstrip("/"))]
    if path.suffix == ".py" or "python" in text.partition("\n")[0]:
        paths += _find_local_modules(path)
    return _select_user_files(paths)


def _find_local_modules(script: Path) -> list[Path]:
    directory = str(script.resolve().parent)
    sys.path.insert(0, directory)
    importlib.invalidate_caches()
    try:
        return [file.path for file in scan_script(script).get_local_files().values()]
    finally:
        sys.path.remove(directory)


def _select_user_files(paths: Iterable[Path]) -> list[Path]:
    names = dict.fromkeys(map(os.path.normpath, paths))
    return [Path(name) for name in names if is_user_file(name) and os.path.isfile(name)]  # noqa: PTH113  (any text)
