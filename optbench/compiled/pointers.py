"""Passing large NamedTuples by reference in compiled code.

numba passes a tuple by value, and a tuple of a dozen arrays has a hundred machine words. Generating and optimising
those copies would take longer than compiling all the arithmetic.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.datamodel.models import PrimitiveModel
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, register_model, typeof_impl, unbox


def by_reference[T](tuple_class: type[T]) -> type[T]:
    """Make compiled code pass instances of `tuple_class` by reference.

    Compiled code can then read their fields by name, but cannot construct them, unpack them or call their methods.
    """
    infer_tuple_type = typeof_impl.dispatch(tuple)
    typeof_impl.register(tuple_class)(lambda value, context: _ReferenceType(infer_tuple_type(value, context)))
    return tuple_class


class _ReferenceType(types.Type):
    """The numba type of a pointer to a NamedTuple."""

    def __init__(self, tuple_type: Any) -> None:
        self.tuple_type = tuple_type
        super().__init__(f"Reference({tuple_type})")


@register_model(_ReferenceType)
class _ReferenceModel(PrimitiveModel):
    def __init__(self, models: Any, reference: _ReferenceType) -> None:
        super().__init__(models, reference, models.lookup(reference.tuple_type).get_value_type().as_pointer())


@unbox(_ReferenceType)
def _unbox_to_stack(reference: _ReferenceType, value: Any, context: Any) -> Any:
    """Unbox the tuple into the stack frame of the kernel, and return a pointer to it."""
    native = context.unbox(reference.tuple_type, value)
    return NativeValue(cgutils.alloca_once_value(context.builder, native.value), native.is_error, native.cleanup)


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = _ReferenceType

    def generic_resolve(self, reference: _ReferenceType, name: str) -> Any:
        field_names = reference.tuple_type.fields
        return reference.tuple_type[field_names.index(name)] if name in field_names else None


@lower_getattr_generic(_ReferenceType)
def _read_field(context: Any, builder: Any, reference: _ReferenceType, pointer: Any, name: str) -> Any:
    field = builder.load(cgutils.gep_inbounds(builder, pointer, 0, reference.tuple_type.fields.index(name)))
    field.set_metadata("invariant.load", builder.module.add_metadata([]))  # lets LLVM hoist the load out of loops
    return field
