"""Partial application of a kernel to one large argument, which is converted to native form only once."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from optbench.compiled.calls import intrinsic_for
from optbench.compiled.decorators import kernel
from optbench.compiled.kernels import IS_JIT_ENABLED, get_numba_type

_MAX_PACKED_WORDS = 1024


def bind_argument(function: Any, bound_tuple: Any, *example_arguments: Any) -> Callable[..., Any]:
    """Return the kernel `function(address, layout, ...)` as a function of its remaining arguments.

    The kernel recovers `bound_tuple` with `unpack_argument(address, layout)`. Converting a tuple of arrays and
    selecting a specialisation take microseconds per call. This does both once, so the arguments of later calls must
    have exactly the types of `example_arguments`.
    """
    if not IS_JIT_ENABLED:
        return functools.partial(function, 0, bound_tuple)
    buffer = np.zeros(_MAX_PACKED_WORDS, np.int64)
    _pack_argument(buffer.ctypes.data, bound_tuple)
    signature = types.intp, types.TypeRef(get_numba_type(bound_tuple)), *map(get_numba_type, example_arguments)
    specialisation = function.overloads.get(signature)
    entry_point = specialisation.entry_point if specialisation else function.compile(signature)
    # The kernel never reads the value of `layout`, so that argument serves to keep the memory alive.
    return functools.partial(entry_point, buffer.ctypes.data, (buffer, bound_tuple))


@intrinsic_for(lambda address, bound_tuple: bound_tuple)
def unpack_argument(typing_context: Any, address: Any, layout: Any) -> Any:
    """Return the tuple that `bind_argument` stored at `address`."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.inttoptr(args[0], context.get_value_type(signature.return_type).as_pointer()))

    return layout.instance_type(types.intp, layout), emit_code


@intrinsic_for(lambda address, value: None)
def _store_value(typing_context: Any, address: Any, value: Any) -> Any:
    """Write the native representation of `value` to `address`."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[1], builder.inttoptr(args[0], args[1].type.as_pointer()))
        return context.get_dummy_value()

    return types.none(types.intp, value), emit_code


@kernel
def _pack_argument(address: int, value: Any) -> None:
    _store_value(address, value)
