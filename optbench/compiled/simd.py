"""SIMD operations on the replicas of a spin, which form the lanes of one 64-byte vector.

LLVM splits the vector if the processor's registers are shorter. A lane contains 0 for an up spin and -1 for a down
spin. Intermediate integer results may overflow, provided that the final sum fits.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from optbench.compiled.arrays import Array
from optbench.compiled.calls import intrinsic_for

VECTOR_BYTES = 64


def allocate_lanes(row_count: int, dtype: Any) -> Array:
    """Return zeros with one aligned vector per row. A row that spanned two cache lines would load half as fast."""
    buffer = np.zeros((row_count + 1) * VECTOR_BYTES, np.uint8)
    offset = -buffer.ctypes.data % VECTOR_BYTES
    return buffer[offset : offset + row_count * VECTOR_BYTES].view(dtype).reshape(row_count, -1)


def _compute_losses_in_python(
    spins: Array, i: int, neighbours: Array, weights: Array, all_up_field: Any, losses: Array
) -> None:
    losses[:] = (1 + 2 * spins[i]) * (all_up_field + 2 * (weights @ spins[neighbours]))


@intrinsic_for(_compute_losses_in_python)
def compute_losses(
    typing_context: Any, spins: Any, i: Any, neighbours: Any, weights: Any, all_up_field: Any, losses: Any
) -> Any:
    """Fill `losses` with spin `i` times its local field in each lane: half the energy change of flipping it.

    `all_up_field` is the local field when all `neighbours` are up, and `weights` are the couplings to them.
    """

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = _VectorBuilder(context, builder, signature.args[0].dtype)
        spin_array, neighbour_array, weight_array, loss_array = (
            context.make_array(signature.args[k])(context, builder, args[k]) for k in (0, 2, 3, 5)
        )
        total = cgutils.alloca_once_value(builder, ir.Constant(vectors.vector_type, None))
        with cgutils.for_range(builder, neighbour_array.nitems) as loop:
            neighbour = builder.zext(builder.load(builder.gep(neighbour_array.data, [loop.index])), ir.IntType(64))
            weight = vectors.broadcast_scalar(builder.load(builder.gep(weight_array.data, [loop.index])))
            down_weight = vectors.select_down_lanes(vectors.load_row(spin_array, neighbour), weight)
            builder.store(vectors.add(builder.load(total), down_weight), total)
        down_sum = builder.load(total)
        field = vectors.subtract(vectors.broadcast_scalar(args[4]), vectors.add(down_sum, down_sum))
        down_field = vectors.select_down_lanes(vectors.load_row(spin_array, args[1]), field)
        loss = vectors.subtract(field, vectors.add(down_field, down_field))
        builder.store(loss, builder.bitcast(loss_array.data, vectors.vector_type.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(spins, types.int64, neighbours, weights, spins.dtype, losses), emit_code


def _flip_in_python(spins: Array, i: int, losses: Array, thresholds: Array) -> None:
    spins[i] = np.where(losses <= thresholds[: len(losses)], -1 - spins[i], spins[i])


@intrinsic_for(_flip_in_python)
def flip_where_allowed(typing_context: Any, spins: Any, i: Any, losses: Any, thresholds: Any) -> Any:
    """Flip spin `i` in the lanes whose loss is at most their threshold."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = _VectorBuilder(context, builder, signature.args[0].dtype)
        spin_array, loss_array, threshold_array = (
            context.make_array(signature.args[k])(context, builder, args[k]) for k in (0, 2, 3)
        )
        loss = vectors.load_row(loss_array, ir.IntType(64)(0))
        threshold = vectors.load_row(threshold_array, ir.IntType(64)(0))
        current = vectors.load_row(spin_array, args[1])
        flipped = vectors.subtract(vectors.broadcast_scalar(vectors.vector_type.element(-1)), current)
        updated = builder.select(vectors.compare("<=", loss, threshold), flipped, current)
        builder.store(updated, vectors.get_row_pointer(spin_array, args[1]), align=1)
        return context.get_dummy_value()

    return types.none(spins, types.int64, losses, thresholds), emit_code


class _VectorBuilder:
    """Emits LLVM instructions for vectors of integers or of floats."""

    def __init__(self, context: Any, builder: Any, dtype: Any) -> None:
        self._builder = builder
        self._is_float = isinstance(dtype, types.Float)
        self.vector_type = ir.VectorType(context.get_value_type(dtype), 8 * VECTOR_BYTES // dtype.bitwidth)
        self.add = builder.fadd if self._is_float else builder.add
        self.subtract = builder.fsub if self._is_float else builder.sub
        self.compare = builder.fcmp_ordered if self._is_float else builder.icmp_signed

    def get_row_pointer(self, array: Any, row: Any) -> Any:
        return self._builder.gep(self._builder.bitcast(array.data, self.vector_type.as_pointer()), [row])

    def load_row(self, array: Any, row: Any) -> Any:
        return self._builder.load(self.get_row_pointer(array, row), align=1)

    def broadcast_scalar(self, scalar: Any) -> Any:
        """Return a vector with `scalar` in every lane."""
        first_lane = self._builder.insert_element(ir.Constant(self.vector_type, None), scalar, ir.IntType(32)(0))
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), self.vector_type.count), None)
        return self._builder.shuffle_vector(first_lane, first_lane, zeros)

    def select_down_lanes(self, spins: Any, values: Any) -> Any:
        """Return `values` in the lanes where `spins` is down, and 0 in the others."""
        if self._is_float:
            return self._builder.fmul(spins, self._builder.fneg(values))
        return self._builder.and_(spins, values)
