"""Sixteen float32 lanes as a Numba type.

LLVM will not vectorise a loop that unpacks mask bits and calls exp, so the vectors are written out.
The IR is portable: it lowers to AVX-512, AVX2, SSE or NEON, whichever the machine has.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
LOG2_E = np.float32(math.log2(math.e))

# No reference counting in a helper: its atomic operations would cost more than the arithmetic.
helper = njit(_nrt=False, error_model="numpy", forceinline=True)
allocating = njit(error_model="numpy")
kernel = njit(error_model="numpy", nogil=True, cache=True)
parallel_kernel = njit(parallel=True, nogil=True, cache=True)

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="float32x16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_vector = _VectorType()


def _floats(value: float) -> Any:
    return ir.Constant(_FLOATS, [value] * LANES)


def _ints(value: int) -> Any:
    return ir.Constant(_INTS, [value] * LANES)


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_INTS, lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, pointee: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def _from_float16(builder: Any, bits: Any) -> Any:
    # By hand, since fpext needs a run-time library on processors without half-precision instructions.
    magnitude = builder.shl(builder.and_(bits, _ints(0x7FFF)), _ints(13))
    finite = builder.bitcast(builder.fmul(builder.bitcast(magnitude, _FLOATS), _floats(2.0**112)), _INTS)
    is_special = builder.icmp_signed(">=", magnitude, _ints(0x7C00 << 13))
    unsigned = builder.select(is_special, builder.or_(magnitude, _ints(0x7F800000)), finite)
    return builder.or_(unsigned, builder.shl(builder.and_(bits, _ints(0x8000)), _ints(16)))


def _widen(builder: Any, dtype: Any, raw: Any) -> Any:
    if dtype == types.float32:
        return raw
    bits = builder.zext(raw, _INTS)
    wide = builder.shl(bits, _ints(16)) if dtype == types.int16 else _from_float16(builder, bits)
    return builder.bitcast(wide, _FLOATS)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Sixteen elements from `index`. Numba has no half types: int16 is bfloat16, and uint16 float16."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), LANES)
        raw = builder.load(_address(context, builder, array, args[0], args[1], stored), align=1)
        return _widen(builder, array.dtype, raw)

    return _vector(array, types.intp), build


@intrinsic
def load_one(typing: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored, first = context.get_data_type(array.dtype), ir.IntType(32)(0)
        raw = builder.load(_address(context, builder, array, args[0], args[1], stored))
        lanes = builder.insert_element(ir.Constant(ir.VectorType(stored, LANES), None), raw, first)
        return builder.extract_element(_widen(builder, array.dtype, lanes), first)

    return types.float32(array, types.intp), build


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], _FLOATS), align=1)

    return types.void(array, types.intp, _vector), build


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """A hint only, so `index` may lie past the end."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, word = _address(context, builder, array, args[0], args[1], ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, word(0), word(3), word(1)])  # for reading, into every cache, as data

    return types.void(array, types.intp), build


def _operation(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a Numba function of `emit(builder, *arguments)`."""

    def define(emit: Callable[..., Any]) -> Any:
        typed = signature, lambda context, builder, signature, args: emit(builder, *args)
        by_arity = [
            lambda typing, a: typed,
            lambda typing, a, b: typed,
            lambda typing, a, b, c: typed,
            lambda typing, a, b, c, d: typed,
        ]
        return intrinsic(by_arity[len(signature.args) - 1])

    return define


@_operation(_vector(types.float32))
def splat(builder: Any, value: Any) -> Any:
    return _shuffle(builder, builder.insert_element(_floats(0), value, ir.IntType(32)(0)), [0] * LANES)


@_operation(_vector(_vector, types.uint16))
def masked(builder: Any, vector: Any, bits: Any) -> Any:
    """-inf in each lane whose bit is clear."""
    keep = builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES))
    return builder.select(keep, vector, _floats(-math.inf))


@_operation(_vector(_vector, _vector, _vector, _vector))
def where_at_least(builder: Any, vector: Any, bound: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">=", vector, bound), then, otherwise)


@_operation(types.uint64(_vector, _vector))
def bits_at_least(builder: Any, vector: Any, bound: Any) -> Any:
    """Bit i is set if lane i reaches the bound."""
    bits = builder.bitcast(builder.fcmp_ordered(">=", vector, bound), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


@_operation(types.int64(types.uint64))
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(1))


def _multiply_add(builder: Any, first: Any, second: Any, addend: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(function, [first, second, addend])


multiply_add = _operation(_vector(_vector, _vector, _vector))(_multiply_add)


@_operation(_vector(_vector))
def hadamard(builder: Any, vector: Any) -> Any:
    """The Walsh-Hadamard transform of the lanes, unscaled."""
    for distance in (1, 2, 4, 8):
        partner = _shuffle(builder, vector, [lane ^ distance for lane in range(LANES)])
        signs = ir.Constant(_FLOATS, [-1.0 if lane & distance else 1.0 for lane in range(LANES)])
        vector = _multiply_add(builder, vector, signs, partner)
    return vector


def _larger(builder: Any, best: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", other, best), other, best)


def _smaller(builder: Any, best: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", other, best), other, best)


def _reduction(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        for distance in (8, 4, 2, 1):
            partner = _shuffle(builder, vector, [lane ^ distance for lane in range(LANES)])
            vector = combine(builder, vector, partner)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _operation(types.float32(_vector))(emit)


_binary = _operation(_vector(_vector, _vector))
maximum, minimum = _binary(_larger), _binary(_smaller)  # both pass over a NaN in their second argument
largest, smallest, total = _reduction(_larger), _reduction(_smaller), _reduction(ir.IRBuilder.fadd)


def _overload_operator(python_operator: Any, emit: Callable[..., Any]) -> None:
    operation = _binary(emit)
    overload(python_operator)(lambda a, b: (lambda a, b: operation(a, b)) if a == b == _vector else None)


_overload_operator(operator.add, ir.IRBuilder.fadd)
_overload_operator(operator.sub, ir.IRBuilder.fsub)
_overload_operator(operator.mul, ir.IRBuilder.fmul)
_overload_operator(operator.truediv, ir.IRBuilder.fdiv)

# A least-squares fit of 2^x on [-0.5, 0.5], highest power first; the relative error is under 2e-7.
_EXP2_COEFFICIENTS = (0.00132186749, 0.00967170258, 0.05550893, 0.240222379, 0.693146856, 1.0)
# Adding this rounds a float32 to a whole number, and leaves that number in its lowest bits.
_ROUNDER = 1.5 * 2**23


@_operation(_vector(_vector))
def rounded(builder: Any, vector: Any) -> Any:
    """To the nearest whole number, for magnitudes below 2^22."""
    return builder.fsub(builder.fadd(vector, _floats(_ROUNDER)), _floats(_ROUNDER))


def _exp2_factors(builder: Any, power: Any) -> tuple[Any, Any]:
    """2^fraction and 2^whole. The second is built from its bits, and at -127 those are the bits of 0."""
    power = _larger(builder, power, _floats(-127))
    rounder = _floats(_ROUNDER + 127)
    shifted = builder.fadd(power, rounder)
    fraction = builder.fsub(power, builder.fsub(shifted, rounder))
    result = _floats(_EXP2_COEFFICIENTS[0])
    for coefficient in _EXP2_COEFFICIENTS[1:]:
        result = _multiply_add(builder, result, fraction, _floats(coefficient))
    return result, builder.bitcast(builder.shl(builder.bitcast(shifted, _INTS), _ints(23)), _FLOATS)


@_operation(_vector(_vector))
def exp2(builder: Any, power: Any) -> Any:
    """2^power for power <= 0: exactly 1 at 0, exactly 0 below -125, and NaN for NaN."""
    result = builder.fmul(*_exp2_factors(builder, power))
    return builder.select(builder.fcmp_ordered("<", power, _floats(-125)), _floats(0), result)


@_operation(_vector(_vector))
def rough_exp2(builder: Any, power: Any) -> Any:
    """For sums, to which it does not matter that a power below -125 gives not quite 0."""
    return builder.fmul(*_exp2_factors(builder, power))


@_operation(_vector(_vector, _vector, types.uint16))
def add_where(builder: Any, total: Any, vector: Any, bits: Any) -> Any:
    """Adds in each lane whose bit is set."""
    keep = builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES))
    return builder.select(keep, builder.fadd(total, vector), total)


@_operation(_vector(_vector, _vector))
def add_exp2(builder: Any, total: Any, power: Any) -> Any:
    """total + 2^power, in fewer instructions."""
    return _multiply_add(builder, *_exp2_factors(builder, power), total)


@helper
def share(count: int, part: int, parts: int) -> range:
    return range(count * part // parts, count * (part + 1) // parts)


@allocating
def aligned(rows: int, length: int) -> np.ndarray:
    """Zeros [rows, length] that begin on a cache line, so that no vector straddles two."""
    room = np.zeros(rows * length + LANES, np.float32)
    start = -(np.intp(room.ctypes.data) // room.itemsize) % LANES
    return room[start : start + rows * length].reshape(rows, length)
