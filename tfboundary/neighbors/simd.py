"""Sixteen float32 lanes as one Numba value. LLVM maps them to whatever SIMD the processor has.

The compiler vectorises a sum by itself only if it may reorder it, and then equal points can get
unequal distances. Written out in lanes, a sum has the same order in every kernel.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import extending, types
from numba.core.base import BaseContext
from numba.core.typing import Signature

LANES = 16

# Callers leave out an intrinsic's first argument, which type checkers cannot know.
intrinsic: Any = extending.intrinsic

_INT = ir.IntType(32)
_LONG = ir.IntType(64)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="tfboundary.lanes")


@extending.register_model(_LanesType)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: object, numba_type: types.Type) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_lanes = _LanesType()


def _shuffle(builder: IRBuilder, vector: Value, order: Sequence[int]) -> Value:
    picks = ir.Constant(ir.VectorType(_INT, len(order)), list(order))
    return builder.shuffle_vector(vector, vector, picks)


def _repeat(builder: IRBuilder, value: Value) -> Value:
    blank = ir.Constant(ir.VectorType(value.type, LANES), None)
    return _shuffle(builder, builder.insert_element(blank, value, _INT(0)), [0] * LANES)


def _fold(builder: IRBuilder, vector: Value, combine: Callable[[Value, Value], Value]) -> Value:
    while (half := vector.type.count // 2) > 0:
        low, high = range(half), range(half, 2 * half)
        vector = combine(_shuffle(builder, vector, low), _shuffle(builder, vector, high))
    return builder.extract_element(vector, _INT(0))


def _pack(builder: IRBuilder, bits: Value, index: Value) -> Value:
    return builder.or_(builder.shl(builder.zext(bits, _LONG), _LONG(32)), index)


@intrinsic
def load(typing: object, array: types.Array, offset: types.Type) -> tuple | None:
    """The sixteen values from a flat offset of a C-contiguous float32 array."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: tuple) -> Value:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), _FLOATS.as_pointer())
        return builder.load(address, align=1)

    suitable = array.dtype == types.float32 and array.layout == "C"
    return (_lanes(array, types.int64), emit) if suitable else None


@intrinsic
def repeat(typing: object, value: types.Type) -> tuple:
    """One value in every lane."""
    return _lanes(types.float32), lambda context, builder, _, args: _repeat(builder, args[0])


@intrinsic
def lane(typing: object, vector: types.Type, index: types.Type) -> tuple:
    """The value in one lane."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: tuple) -> Value:
        return builder.extract_element(*args)

    return types.float32(_lanes, types.int32), emit


@intrinsic
def subtract(typing: object, left: types.Type, right: types.Type) -> tuple:
    """left - right in each lane."""
    return _lanes(_lanes, _lanes), lambda context, builder, _, args: builder.fsub(*args)


@intrinsic
def add_square(typing: object, sums: types.Type, gaps: types.Type) -> tuple:
    """sums + gaps ** 2 in each lane, fused where the processor can."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: tuple) -> Value:
        function_type = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        fused = builder.module.declare_intrinsic(f"llvm.fmuladd.v{LANES}f32", fnty=function_type)
        return builder.call(fused, [args[1], args[1], args[0]])

    return _lanes(_lanes, _lanes), emit


@intrinsic
def zero_first(typing: object, vector: types.Type, count: types.Type) -> tuple:
    """The vector with its first `count` lanes set to zero."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: tuple) -> Value:
        numbers = ir.Constant(_INTS, list(range(LANES)))
        kept = builder.icmp_signed(">=", numbers, _repeat(builder, args[1]))
        return builder.select(kept, args[0], ir.Constant(_FLOATS, None))

    return _lanes(_lanes, types.int32), emit


@intrinsic
def total(typing: object, vector: types.Type) -> tuple:
    """The sum of the lanes."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: tuple) -> Value:
        return _fold(builder, args[0], builder.fadd)

    return types.float32(_lanes), emit


@intrinsic
def make_key(typing: object, squared_distance: types.Type, index: types.Type) -> tuple:
    """A squared distance and an index as one key; see `keys`."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: tuple) -> Value:
        return _pack(builder, builder.bitcast(args[0], _INT), args[1])

    return types.int64(types.float32, types.int64), emit


@intrinsic
def lowest_key(typing: object, squared_distances: types.Type, first_index: types.Type) -> tuple:
    """The lowest of the lanes' keys, where lane i has the index `first_index + i`."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: tuple) -> Value:
        bits = builder.bitcast(args[0], _INTS)
        lowest = _fold(
            builder, bits, lambda a, b: builder.select(builder.icmp_signed("<", a, b), a, b)
        )
        matches = builder.icmp_signed("==", bits, _repeat(builder, lowest))
        flags = builder.zext(builder.bitcast(matches, ir.IntType(LANES)), _LONG)
        return _pack(builder, lowest, builder.add(args[1], builder.cttz(flags, ir.IntType(1)(1))))

    return types.int64(_lanes, types.int64), emit
