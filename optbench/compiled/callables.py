"""Support for passing an optbench object to a user's `@njit` function, which can call it and read its fields."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import typing
from numba.core.datamodel.models import TupleModel
from numba.extending import lower_builtin, register_model, typeof_impl, unbox

from optbench.compiled.decorators import inlined
from optbench.compiled.kernels import get_numba_type


def register_callable_class(
    python_class: type, to_tuple: Callable[[Any], Any], implementation: Callable[[Any, Any], float]
) -> None:
    """Make the instances of `python_class` callable in compiled code.

    Args:
        python_class: The class to register with numba.
        to_tuple: The method of that class that returns the NamedTuple representing an instance in compiled code.
        implementation: The function that a call runs. It receives that NamedTuple and a one-dimensional array.
    """

    class CallableTuple(types.NamedTuple, types.Callable):
        def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
            is_vector = len(arguments) == 1 and isinstance(arguments[0], types.Array) and arguments[0].ndim == 1
            return typing.signature(types.float64, *arguments, recvr=self) if is_vector and not keywords else None

        def get_call_signatures(self) -> Any:
            return (), True

        def get_impl_key(self, signature: Any) -> Any:
            return CallableTuple

    def infer_type(instance: Any, context: Any) -> Any:
        tuple_type = get_numba_type(to_tuple(instance))
        return CallableTuple(tuple_type.types, tuple_type.instance_class)

    def unbox_instance(callable_type: Any, instance: Any, context: Any) -> Any:
        fields = context.pyapi.call_method(instance, to_tuple.__name__)
        native = context.unbox(types.NamedTuple(callable_type.types, callable_type.instance_class), fields)
        context.pyapi.decref(fields)  # the instance keeps the tuple's elements alive
        return native

    def lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = context.typing_context.resolve_value_type(implementation)
        call_signature = function.get_call_type(context.typing_context, signature.args, {})
        return context.get_function(function, call_signature)(builder, arguments)

    inlined(implementation)
    register_model(CallableTuple)(TupleModel)
    typeof_impl.register(python_class)(infer_type)
    unbox(CallableTuple)(unbox_instance)
    lower_builtin(CallableTuple, CallableTuple, types.Array)(lower_call)
