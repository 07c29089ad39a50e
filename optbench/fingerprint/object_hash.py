"""Hash an object in memory, including the code of its functions and all that they refer to.

A function in a notebook has no source file. Its pickle is unsuitable, because that depends on line numbers, on the
order of sets and on random class identifiers.

Journals and records store these digests, which include the names of classes and of instance attributes. A class of
optbench that is hashed therefore fixes its name with `__digest_name__`, and must not rename its fields.
"""

import dis
import functools
import io
import json
import sys
import threading
import types
import uuid
from collections.abc import Iterator
from concurrent.futures import Executor
from multiprocessing.pool import Pool
from typing import Any

import numpy as np

from optbench.digests import DIGEST_LENGTH, Fingerprint, compute_sha256, hash_bytes
from optbench.fingerprint.paths import is_user_file
from optbench.processes.pickling import resolve_lazy_import

_SCALAR_TYPES = (type(None), bool, int, float, complex, str, bytes, type(Ellipsis))
_RESOURCE_TYPES = (io.IOBase, Executor, Pool, threading.Thread, type(threading.Lock()), type(threading.RLock()))
_IGNORED_ATTRIBUTES = {"__doc__", "__dict__", "__weakref__", "__module__", "__firstlineno__", "__slotnames__"}
_IGNORED_ATTRIBUTES |= {"_abc_impl", "__dataclass_fields__", "__dataclass_params__", "__orig_bases__"}
_IGNORED_ATTRIBUTES |= {"__annotations__", "__annotate_func__", "__annotations_cache__", "__annotate__"}
_PICKLE_PROTOCOL = 4
_MAX_LISTED_ARRAY_SIZE = 100


class ObjectHasher:
    """The digest of one object, and the code that the object refers to.

    Attributes:
        digest: The digest. It is random if a part cannot be hashed, so that results which depend on it are stale.
        sources: The file names of the user's functions in the object.
        modules: The names of all modules that the object refers to.
        unhashable_part: A description of a part that cannot be hashed, if there is one.
    """

    def __init__(self, value: object) -> None:
        self.sources: set[str] = set()
        self.modules: set[str] = set()
        self.unhashable_part: str | None = None
        self._visited: dict[int, tuple[int, object]] = {}  # retains each object, so that its id is not reused
        self._serialized = bytearray()
        try:
            self._add_value(value)
        except RecursionError:
            self.unhashable_part = "a deeply nested object"
        self.digest = uuid.uuid4().hex[:DIGEST_LENGTH] if self.unhashable_part else hash_bytes(self._serialized)

    def _add_value(self, value: Any) -> None:
        """Serialize `value`, or a reference to it if it was visited before."""
        value = resolve_lazy_import(value)
        if type(value) in _SCALAR_TYPES:
            self._serialized += f"{value!r},".encode(errors="backslashreplace")
            return
        if type(value) is not tuple:  # whether equal tuples are identical is an implementation detail
            if id(value) in self._visited:
                self._serialized += f"@{self._visited[id(value)][0]},".encode()
                return
            self._visited[id(value)] = len(self._visited), value
        self._serialized += f"{get_type_name(value)}(".encode()
        for part in self._iterate_parts(value):
            self._add_value(part)
        self._serialized += b")"

    def _iterate_parts(self, value: Any) -> Iterator[Any]:
        """Yield the objects that determine the behaviour of `value`."""
        if type(value) in (list, tuple):
            yield from value
        elif type(value) in (dict, types.MappingProxyType):
            yield from value.items()
        elif isinstance(value, set | frozenset):
            yield from sorted(value, key=lambda member: ObjectHasher(member).digest)
        elif type(value) is np.ndarray and not value.dtype.hasobject:
            yield str(value.dtype), value.shape, compute_sha256(value.tobytes())
        elif isinstance(value, types.FunctionType):
            yield from self._iterate_function_parts(value)
        elif isinstance(value, types.CodeType):
            yield value.co_argcount, value.co_kwonlyargcount, value.co_varnames, value.co_exceptiontable
            for instruction in dis.get_instructions(value):
                if instruction.opname != "NOP":
                    yield instruction.opname, instruction.argval
        elif isinstance(value, type):
            yield from self._iterate_class_parts(value)
        elif isinstance(value, types.ModuleType):
            yield from self._iterate_module_parts(value)
        elif isinstance(value, types.MethodType):
            yield value.__func__, value.__self__
        elif isinstance(value, property):
            yield value.fget, value.fset
        elif isinstance(value, staticmethod | classmethod) or _is_stateless_wrapper(value):
            yield value.__wrapped__  # also of numba's dispatchers and of cached functions
        elif _is_user_wrapper(value):  # its pickle may be a reference by name, which omits its state
            yield type(value), _get_attributes(value)
        elif not isinstance(value, (*_RESOURCE_TYPES, types.MemberDescriptorType)):
            yield from self._iterate_pickled_parts(value)

    def _iterate_function_parts(self, function: types.FunctionType) -> Iterator[Any]:
        """Yield the closure, and then a library function's name or a user function's code and globals."""
        yield [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]
        self.modules.add(function.__module__ or "")
        filename = function.__code__.co_filename
        if not is_user_file(filename) and filename != "<string>":
            yield function.__module__, function.__qualname__
            return
        self.sources.add(filename)
        yield function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)
        for instruction in _iterate_instructions(function.__code__):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                yield function.__globals__.get(instruction.argval)
            elif instruction.opname == "IMPORT_NAME":
                self.modules.add(instruction.argval)
                if _is_user_module(instruction.argval):
                    yield sys.modules[instruction.argval]

    def _iterate_class_parts(self, cls: type) -> Iterator[Any]:
        self.modules.add(cls.__module__)
        yield vars(cls).get("__digest_name__", cls.__qualname__)
        if cls.__module__ == "__main__" or _is_user_module(cls.__module__):
            yield cls.__bases__, _get_attributes(cls)

    def _iterate_module_parts(self, module: types.ModuleType) -> Iterator[Any]:
        self.modules.add(module.__name__)
        yield module.__name__
        if module.__name__ == "__main__" or _is_user_module(module.__name__):
            yield [(name, value) for name, value in _get_attributes(module).items() if not name.startswith("__")]

    def _iterate_pickled_parts(self, value: Any) -> Iterator[Any]:
        """Yield what pickle would store for `value`."""
        try:
            reduced = value.__name__ if isinstance(value, np.ufunc) else value.__reduce_ex__(_PICKLE_PROTOCOL)
        except Exception:  # it may run user code, which can raise anything
            self.unhashable_part = f"a {type(value).__name__}"
            return
        if isinstance(reduced, str):
            yield reduced
        else:  # (constructor, arguments, state, list items, dict items)
            yield type(value), reduced[:3], [list(items) for items in reduced[3:5] if items]


def get_type_name(value: object) -> str:
    """Return the name that represents the type of `value` in a digest."""
    return str(vars(type(value)).get("__digest_name__", type(value).__name__))


def _is_user_wrapper(value: object) -> bool:
    """Return whether `value` is an instance of a user's class to which `functools.update_wrapper` was applied."""
    module = type(value).__module__
    return "__wrapped__" in getattr(value, "__dict__", ()) and (module == "__main__" or _is_user_module(module))


def _is_stateless_wrapper(value: object) -> bool:
    """Return whether `value` computes the same values as its `__wrapped__` function."""
    has_state = isinstance(value, functools.partial) or _is_user_wrapper(value)
    return "__wrapped__" in getattr(value, "__dict__", ()) and not has_state


def _get_attributes(namespace: object) -> dict[str, Any]:
    return {name: value for name, value in vars(namespace).items() if name not in _IGNORED_ATTRIBUTES}


def _iterate_instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of `code` and of its nested code objects."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _iterate_instructions(constant)


def _is_user_module(name: str) -> bool:
    module = sys.modules.get(name)
    paths = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
    return any(is_user_file(path) for path in paths if path)


def convert_to_json(parameters: dict[str, Any]) -> dict[str, Any]:
    """Return `parameters` as JSON data, in which a name or a summary replaces each value that JSON cannot represent."""
    converted: dict[str, Any] = json.loads(json.dumps(parameters, default=_summarize_value, skipkeys=True))
    return converted


def _summarize_value(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.size <= _MAX_LISTED_ARRAY_SIZE else f"an array of {value.size} values"
    return getattr(value, "__qualname__", type(value).__name__)


def fingerprint_parameters(parameters: dict[str, Any]) -> Fingerprint:
    """Return a fingerprint of the `parameters` that `convert_to_json` does not represent exactly."""
    converted = convert_to_json(parameters)
    inexact_names = [name for name, value in parameters.items() if repr(converted[name]) != repr(value)]
    return Fingerprint({f"the parameter {name}": ObjectHasher(parameters[name]).digest for name in inexact_names})
