"""Calls from compiled code to C functions, Python callables and the system clock.

Each intrinsic emits LLVM IR, and has a Python equivalent that runs under NUMBA_DISABLE_JIT=1. Python objects are passed
by `id`, so the caller must keep them alive. Python exceptions propagate.
"""

import ctypes
import sys
import time
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from optbench.compiled.kernels import IS_JIT_ENABLED

_IS_WINDOWS = sys.platform == "win32"
_C_TIME_UTC = 1
_LINUX_CLOCK_MONOTONIC_COARSE = 6
PRECISE_CLOCK = getattr(time, "CLOCK_MONOTONIC", _C_TIME_UTC)
COARSE_CLOCK = _LINUX_CLOCK_MONOTONIC_COARSE if sys.platform == "linux" else PRECISE_CLOCK
"""On Linux, a clock with a resolution of a few milliseconds that takes a fifth of the time to read."""

_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)


def intrinsic_for(python_equivalent: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return a decorator that defines a numba intrinsic, or substitutes `python_equivalent` if the JIT is disabled."""
    return lambda definition: intrinsic(definition) if IS_JIT_ENABLED else python_equivalent


def _get_object(object_id: int) -> Any:
    return ctypes.cast(int(object_id), ctypes.py_object).value


def _call_address_in_python(address: int, *pointers: int) -> None:
    prototype = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
    prototype(int(address))(*map(int, pointers))


@intrinsic_for(_call_address_in_python)
def call_address(typing_context: Any, address: Any, handle: Any, x: Any, y: Any) -> Any:
    """Call the C function `void f(void *handle, double *x, double *y)` at `address`."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer_type = ir.FunctionType(ir.VoidType(), [_INT64] * 3).as_pointer()
        builder.call(builder.inttoptr(args[0], pointer_type), args[1:])
        return context.get_dummy_value()

    return types.none(types.intp, types.intp, types.uintp, types.uintp), emit_code


@intrinsic_for(lambda function_id: _get_object(function_id)())
def call_python(typing_context: Any, function_id: Any) -> Any:
    """Call a Python callable without arguments, and discard its result."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.get_python_api(builder).decref(_emit_python_call(context, builder, args[0]))
        return context.get_dummy_value()

    return types.none(types.intp), emit_code


def _convert_in_python(result: Any, converter_id: int, always_converts: bool) -> float:
    return result if isinstance(result, float) and not always_converts else _get_object(converter_id)(result)


@intrinsic_for(lambda function_id, converter_id: _convert_in_python(_get_object(function_id)(), converter_id, False))
def call_for_float(typing_context: Any, function_id: Any, converter_id: Any) -> Any:
    """Return `function()`, passed through `converter` unless it is a float."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = _emit_python_call(context, builder, args[0])
        return _emit_float_conversion(context, builder, result, args[1], cgutils.false_bit)

    return types.float64(types.intp, types.intp), emit_code


def _call_with_copy_in_python(function_id: int, x: Any, arrays_id: int, converter_id: int, always: bool) -> float:
    argument = next(_get_object(arrays_id))
    argument[:] = x
    return _convert_in_python(_get_object(function_id)(argument), converter_id, always)


@intrinsic_for(_call_with_copy_in_python)
def call_with_copy(
    typing_context: Any, function_id: Any, x: Any, arrays_id: Any, converter_id: Any, always_converts: Any
) -> Any:
    """Copy the contiguous vector `x` into `next(arrays)`, and return the result of `function` for that copy.

    `arrays` is an endless iterator over contiguous arrays of the shape and dtype of `x`. The result is passed through
    `converter` if it is not a float or if `always_converts` is true.
    """

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        api = context.get_python_api(builder)
        argument = api.iter_next(builder.inttoptr(args[2], api.pyobj))
        _emit_exception_check(context, builder, argument)
        array_struct = context.make_array(x)
        source = array_struct(context, builder, args[1])
        target = array_struct(context, builder, api.to_native_value(x, argument).value)
        cgutils.memcpy(builder, target.data, source.data, source.nitems)
        result = _emit_python_call(context, builder, args[0], argument)
        return _emit_float_conversion(context, builder, result, args[3], args[4])

    return types.float64(types.intp, x, types.intp, types.intp, types.boolean), emit_code


@intrinsic_for(lambda clock: time.time() if _IS_WINDOWS else time.clock_gettime(clock))
def read_clock(typing_context: Any, clock: Any) -> Any:
    """Return the time in seconds on `PRECISE_CLOCK` or `COARSE_CLOCK`."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        clock_id = builder.trunc(args[0], _INT32)
        timespec = cgutils.alloca_once_value(builder, ir.Constant(ir.ArrayType(_INT64, 2), [0, 0]))
        if _IS_WINDOWS:
            _emit_c_call(builder, "timespec_get", timespec, clock_id)
        else:
            _emit_c_call(builder, "clock_gettime", clock_id, timespec)
        seconds, nanoseconds = (
            builder.sitofp(builder.extract_value(builder.load(timespec), field), ir.DoubleType()) for field in (0, 1)
        )
        return builder.fadd(seconds, builder.fmul(nanoseconds, ir.Constant(ir.DoubleType(), 1e-9)))

    return types.float64(types.int64), emit_code


def read_time() -> float:
    """Return the time in seconds on `PRECISE_CLOCK`. Callable from both Python and compiled code."""
    return time.time() if _IS_WINDOWS else time.clock_gettime(PRECISE_CLOCK)


@overload(read_time, jit_options={"_nrt": False})
def _overload_read_time() -> Callable[[], float]:
    return lambda: read_clock(PRECISE_CLOCK)


def _emit_c_call(builder: Any, name: str, *arguments: Any) -> Any:
    """Emit a call to the C function `name`, which returns an int."""
    prototype = ir.FunctionType(_INT32, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), arguments)


def _emit_python_call(context: Any, builder: Any, function_id: Any, *arguments: Any) -> Any:
    """Emit a call to a Python callable. It steals the references to `arguments`, and returns a new reference."""
    api = context.get_python_api(builder)
    result = api.call_function_objargs(builder.inttoptr(function_id, api.pyobj), arguments)
    for argument in arguments:
        api.decref(argument)
    _emit_exception_check(context, builder, result)
    return result


def _emit_exception_check(context: Any, builder: Any, result: Any) -> None:
    """Emit code that propagates the current Python exception if `result` is NULL."""
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
        context.call_conv.return_exc(builder)


def _emit_float_conversion(context: Any, builder: Any, result: Any, converter_id: Any, always_converts: Any) -> Any:
    """Emit the conversion of the Python object `result` to a double. It steals the reference to `result`."""
    api = context.get_python_api(builder)
    variable = cgutils.alloca_once_value(builder, result)
    is_float = _emit_c_call(builder, "PyType_IsSubtype", api.get_type(result), api.get_c_object("PyFloat_Type"))
    with cgutils.if_unlikely(builder, builder.or_(cgutils.is_null(builder, is_float), always_converts)):
        builder.store(_emit_python_call(context, builder, converter_id, result), variable)
    value = api.float_as_double(builder.load(variable))
    api.decref(builder.load(variable))
    return value
