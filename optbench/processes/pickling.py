"""Pickling user code for another process: cloudpickle, extended to deferred annotations and lazy imports."""

import contextlib
import io
import itertools
import sys
import threading
import types
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

import cloudpickle

LAZY_IMPORT_TYPE = getattr(types, "LazyImportType", None)
"""The type of an unresolved `lazy import`, from Python 3.15 on."""
_registry_lock = threading.Lock()


class FailedImport:
    """Replaces a lazy import that cannot be resolved. Like that import, it raises only when it is used."""

    def __init__(self, message: str) -> None:
        self._message = message

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise ImportError(self._message)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else ImportError(self._message)


def resolve_lazy_import(value: Any) -> Any:
    """Return the imported object if `value` is a lazy import, and otherwise `value`."""
    if type(value) is not LAZY_IMPORT_TYPE:
        return value
    try:
        return value.resolve()
    except ImportError as error:
        return FailedImport(str(error))


def serialize_object(value: object) -> bytes:
    """Return a pickle of `value`, which may contain lambdas and objects from `__main__`."""
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


@contextlib.contextmanager
def pickle_by_value(modules: Iterable[types.ModuleType]) -> Iterator[None]:
    """In the block, pickle the functions and classes of `modules` as they are in memory, instead of by name."""
    libraries = [cloudpickle, sys.modules.get("numba.cloudpickle")]  # numba pickles compiled functions with its copy
    with _registry_lock, contextlib.ExitStack() as stack:
        for library, module in itertools.product(filter(None, libraries), modules):
            if module.__name__ not in library.list_registry_pickle_by_value():
                library.register_pickle_by_value(module)
                stack.callback(library.unregister_pickle_by_value, module)
        yield


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if type(value) is LAZY_IMPORT_TYPE:
            return _get_first, ([resolve_lazy_import(value)],)
        if isinstance(value, types.GetSetDescriptorType) and value.__name__ in ("__dict__", "__weakref__"):
            return _get_first, (
                [None],
            )  # from a class namespace that its annotations refer to. It has no name to load.
        try:
            return super().reducer_override(value)
        except NameError:  # an annotation names a type that is imported under TYPE_CHECKING
            if not isinstance(value, types.FunctionType):
                raise
            return super().reducer_override(_copy_without_annotations(value))


def _get_first(values: list[Any]) -> Any:
    return values[0]


def _copy_without_annotations(function: types.FunctionType) -> types.FunctionType:
    copy = types.FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
        function.__kwdefaults__,
    )
    copy.__qualname__ = function.__qualname__
    vars(copy).update(vars(function))
    return copy
