"""Flushing the files that user code has open. A worker exits without the interpreter's clean-up."""

import contextlib
import gc
import io
from collections.abc import Iterable

_FILE_BASE_CLASS = io.IOBase.__mro__[1]  # not abstract, so `issubclass` is several times as fast


def list_open_files() -> list[io.IOBase]:
    """Return all file objects, except those that `gc.freeze` has frozen."""
    return [instance for instance in gc.get_objects() if issubclass(type(instance), _FILE_BASE_CLASS)]


def flush_files(files: Iterable[io.IOBase]) -> None:
    """Flush each of `files`, ignoring errors."""
    for file in files:
        with contextlib.suppress(Exception):  # it may be closed, or of a user's class
            file.flush()
