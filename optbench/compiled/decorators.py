"""The decorators that compile functions. With NUMBA_DISABLE_JIT=1 all functions remain Python, for debugging."""

import inspect
from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core.registry import CPUDispatcher
from numba.core.typing.templates import infer_global, make_overload_method_template
from numba.extending import infer_getattr, overload

from optbench.compiled.kernels import IS_JIT_ENABLED, Kernel
from optbench.compiled.linking import HelperCompiler, KernelCompiler, VectorisingCompiler

_JIT_OPTIONS: dict[str, Any] = {
    "_nrt": False,  # no allocation and hence no reference counting, which can slow an inner loop 100-fold
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # These two would be inherited from the caller if they were not set.
    "forceinline": False,
    "fastmath": False,
}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It cannot allocate, so the caller must pass all arrays."""
    if not IS_JIT_ENABLED:
        return function
    return Kernel(function, targetoptions=_JIT_OPTIONS | {"nopython": True}, pipeline_class=KernelCompiler)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Register a helper that is inlined into the compiled code that calls it."""
    return _register_helper(function, HelperCompiler, forceinline=True)


def outlined[F: Callable[..., Any]](function: F) -> F:
    """Register a helper that is too large, or too rarely called, to be worth inlining."""
    return _register_helper(function, HelperCompiler)


def vectorised[F: Callable[..., Any]](function: F) -> F:
    """Register a helper whose floating-point sums may be reordered, so that its loops can use SIMD."""
    return _register_helper(function, VectorisingCompiler, fastmath={"contract", "reassoc", "nsz"})


class _HelperDispatcher(CPUDispatcher):
    """A dispatcher that does not compile a separate specialisation for each constant argument."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


_helper_dispatchers: list[_HelperDispatcher] = []
"""Strong references to the dispatchers, to which numba's types refer only weakly."""


def _register_helper[F: Callable[..., Any]](function: F, compiler_class: type, **options: Any) -> F:
    """Make `function` callable from compiled code, and return it unchanged for Python callers.

    numba's `register_jitable` would instead recompile it with the options of each kind of caller.
    """
    if IS_JIT_ENABLED:
        options = _JIT_OPTIONS | {"nopython": True, "no_cpython_wrapper": True} | options
        dispatcher = _HelperDispatcher(function, targetoptions=options, pipeline_class=compiler_class)
        _helper_dispatchers.append(dispatcher)
        infer_global(function, types.Dispatcher(dispatcher))
    return function


_interface_method_names: set[str] = set()


def interface[T](protocol: type[T]) -> type[T]:
    """Let compiled code call the public methods of `protocol` on any NamedTuple that defines them.

    Raises:
        TypeError: Another interface declares a method of the same name. Method names are global in numba.
    """
    for name, stub in vars(protocol).items():
        if inspect.isfunction(stub) and not name.startswith("_"):
            if name in _interface_method_names:
                raise TypeError(f"method names must be unique among interfaces, but {protocol} repeats {name!r}")
            _interface_method_names.add(name)
            _register_method(name, stub)
    return protocol


def _register_method(name: str, stub: Callable[..., Any]) -> None:
    """Resolve the method `name` on the NamedTuples that define it.

    numba's `overload_method` would also shadow a field of that name in every other NamedTuple.
    """

    def find_method(self: Any, *args: Any) -> Any:
        method = getattr(self.instance_class, name, None)
        return method if inspect.isfunction(method) else None

    find_method.__signature__ = inspect.signature(stub)  # type: ignore[attr-defined]
    template = make_overload_method_template(types.BaseNamedTuple, name, find_method, inline="never")
    default_resolve = template._resolve

    def resolve_if_defined(self: Any, tuple_type: Any, attribute: str) -> Any:
        return default_resolve(self, tuple_type, attribute) if find_method(tuple_type) else None

    template._resolve = resolve_if_defined
    infer_getattr(template)
    options = _JIT_OPTIONS | {"forceinline": True, "pipeline_class": HelperCompiler}
    overload(find_method, strict=False, jit_options=options)(find_method)


def has_used_openmp() -> bool:
    """Return whether a user's parallel function has started GNU OpenMP, after which a forked process would abort."""
    try:
        return bool(numba.threading_layer() == "omp")
    except ValueError:  # no threads were started
        return False
