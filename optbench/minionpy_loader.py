"""Imports minionpy without changing how the other extension modules of the process report errors.

minionpy registers a global pybind11 exception translator that converts every C++ exception to RuntimeError. All
modules built with one pybind11 ABI share a list of translators, so after a plain import matplotlib raises RuntimeError
in place of AttributeError, and its backends fail to import.

The list is in pybind11's "internals", which a module looks up once, on import, in the interpreter's state dictionary.
A module that finds none there creates its own.
"""

import contextlib
import ctypes
import importlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from optbench.errors import InputError, require_module

_INTERNALS_KEY_PREFIX = "__pybind11_internals_"
_import_lock = threading.Lock()


def import_minionpy() -> ModuleType:
    """Import minionpy with pybind11 internals of its own.

    Returns:
        The module. One that was already imported is returned unchanged.

    Raises:
        ModuleNotFoundError: If minionpy is not installed.
    """
    with _import_lock:
        if "minionpy" in sys.modules:
            return importlib.import_module("minionpy")
        importlib.import_module("numpy")  # minionpy's dependency must not be isolated with it
        state = _get_interpreter_state()
        shared_internals = _pop_internals(state)
        try:
            return importlib.import_module("minionpy")
        finally:
            # Releasing a capsule would free the internals that minionpy points to, so it stays under another key.
            state |= {f"minionpy{key}": capsule for key, capsule in _pop_internals(state).items()} | shared_internals


def require_minionpy(extra: str) -> None:
    """Check that minionpy is installed, without importing it.

    Args:
        extra: The extra of optbench that installs it.

    Raises:
        InputError: If it is not installed.
    """
    if sys.version_info >= (3, 15) and not importlib.util.find_spec("minionpy"):
        version = "{}.{}".format(*sys.version_info)
        raise InputError(
            f"this needs minionpy, which has no build for Python {version}. It works on Python 3.14: "
            f'there, run `pip install ".[{extra}]"` in optbench\'s checkout.'
        )
    require_module("minionpy", extra)


@contextlib.contextmanager
def propagate_exceptions[Argument, Result](
    callback: Callable[[Argument], Result],
) -> Iterator[Callable[[Argument], Result]]:
    """Raise the exceptions of `callback` as they are, where minionpy would convert them to RuntimeError.

    Args:
        callback: The function for minionpy to call.

    Yields:
        The wrapper to pass to minionpy in its place.
    """
    exceptions: list[BaseException] = []

    def call_callback(argument: Argument) -> Result:
        try:
            return callback(argument)
        except BaseException as exception:
            exceptions.append(exception)
            raise

    try:
        yield call_callback
    except RuntimeError:
        if not exceptions:
            raise
    if exceptions:
        raise exceptions.pop()


def _get_interpreter_state() -> dict[Any, Any]:
    """Return the dictionary in which extension modules store their per-interpreter data."""
    get_interpreter = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyInterpreterState_Get", ctypes.pythonapi))
    # The reference is borrowed, and a result type of py_object would release it.
    get_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(("PyInterpreterState_GetDict", ctypes.pythonapi))
    return ctypes.cast(get_address(get_interpreter()), ctypes.py_object).value


def _pop_internals(state: dict[Any, Any]) -> dict[str, object]:
    return {key: state.pop(key) for key in list(state) if str(key).startswith(_INTERNALS_KEY_PREFIX)}
