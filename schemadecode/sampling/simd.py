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

# Python calls none of these, and wrappers would take as long to compile as the functions.
_INNER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
# No reference counting in a helper: its atomic operations would cost more than the arithmetic.
helper = njit(_nrt=False, forceinline=True, **_INNER)
allocating = njit(**_INNER)

FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTS = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="float32x16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS)


VECTOR = _VectorType()


def _floats(value: float) -> Any:
    return ir.Constant(FLOATS, [value] * LANES)


def _ints(value: int) -> Any:
    return ir.Constant(INTS, [value] * LANES)


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(INTS, lanes))


def address_of(context: Any, builder: Any, array_type: Any, array: Any, index: Any, pointee: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def _from_float16(builder: Any, bits: Any) -> Any:
    # By hand, since fpext needs a run-time library on processors without half-precision instructions.
    magnitude = builder.shl(builder.and_(bits, _ints(0x7FFF)), _ints(13))
    finite = builder.bitcast(builder.fmul(builder.bitcast(magnitude, FLOATS), _floats(2.0**112)), INTS)
    is_special = builder.icmp_signed(">=", magnitude, _ints(0x7C00 << 13))
    unsigned = builder.select(is_special, builder.or_(magnitude, _ints(0x7F800000)), finite)
    return builder.or_(unsigned, builder.shl(builder.and_(bits, _ints(0x8000)), _ints(16)))


def _widen(builder: Any, dtype: Any, raw: Any) -> Any:
    if dtype == types.float32:
        return raw
    bits = builder.zext(raw, INTS)
    wide = builder.shl(bits, _ints(16)) if dtype == types.int16 else _from_float16(builder, bits)
    return builder.bitcast(wide, FLOATS)


def _narrow(builder: Any, dtype: Any, vector: Any) -> Any:
    """For uint8, of whole numbers that fit. int16 is bfloat16, which needs AVX-512 BF16."""
    if dtype == types.float32:
        return vector
    if dtype == types.uint8:
        return builder.trunc(builder.fptosi(vector, INTS), ir.VectorType(ir.IntType(8), LANES))
    assert dtype == types.int16
    kind = ir.FunctionType(ir.VectorType(ir.IntType(16), LANES), [FLOATS])
    name = "llvm.x86.avx512bf16.cvtneps2bf16.512"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Sixteen elements from `index`. Numba has no half types: int16 is bfloat16, and uint16 float16."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), LANES)
        raw = builder.load(address_of(context, builder, array, args[0], args[1], stored), align=1)
        return _widen(builder, array.dtype, raw)

    return VECTOR(array, types.intp), build


@intrinsic
def load_one(typing: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored, first = context.get_data_type(array.dtype), ir.IntType(32)(0)
        raw = builder.load(address_of(context, builder, array, args[0], args[1], stored))
        lanes = builder.insert_element(ir.Constant(ir.VectorType(stored, LANES), None), raw, first)
        return builder.extract_element(_widen(builder, array.dtype, lanes), first)

    return types.float32(array, types.intp), build


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        raw = _narrow(builder, array.dtype, args[2])
        builder.store(raw, address_of(context, builder, array, args[0], args[1], raw.type), align=1)

    return types.void(array, types.intp, VECTOR), build


@intrinsic
def scatter(typing: Any, array: Any, index: Any, stride: Any, vector: Any) -> Any:
    """Stores the lanes in pieces of four bytes, `stride` elements apart."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pieces = ir.VectorType(ir.IntType(32), LANES * array.dtype.bitwidth // 32)
        raw, at = builder.bitcast(_narrow(builder, array.dtype, args[3]), pieces), args[1]
        for piece in range(pieces.count):
            value = builder.extract_element(raw, ir.IntType(32)(piece))
            builder.store(value, address_of(context, builder, array, args[0], at, value.type))
            at = builder.add(at, args[2])

    return types.void(array, types.intp, types.intp, VECTOR), build


@intrinsic
def store_spaced(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Stores the lanes four bytes apart, and leaves what lies between them."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        raw, step = _narrow(builder, array.dtype, args[2]), 32 // array.dtype.bitwidth
        places = range(LANES * step)
        spread = builder.shuffle_vector(
            raw,
            raw,
            ir.Constant(ir.VectorType(ir.IntType(32), len(places)), [each // step for each in places]),
        )
        mask = ir.Constant(ir.VectorType(ir.IntType(1), len(places)), [not each % step for each in places])
        address, word = address_of(context, builder, array, args[0], args[1], spread.type), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [spread.type, address.type, word, mask.type])
        name = f"llvm.masked.store.v{len(places)}{raw.type.element.intrinsic_name}.p0"
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, name), [spread, address, word(1), mask]
        )

    return types.void(array, types.intp, VECTOR), build


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """A hint only, so `index` may lie past the end."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, word = address_of(context, builder, array, args[0], args[1], ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, word(0), word(2), word(1)])  # for reading, into the second level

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


def emit_splat(builder: Any, value: Any) -> Any:
    return _shuffle(builder, builder.insert_element(_floats(0), value, ir.IntType(32)(0)), [0] * LANES)


splat = _operation(VECTOR(types.float32))(emit_splat)


@_operation(VECTOR(VECTOR))
def from_integers(builder: Any, vector: Any) -> Any:
    """Of lanes whose bits are those of an int32."""
    return builder.sitofp(builder.bitcast(vector, INTS), FLOATS)


@_operation(VECTOR(VECTOR, types.uint16))
def masked(builder: Any, vector: Any, bits: Any) -> Any:
    """-inf in each lane whose bit is clear."""
    keep = builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES))
    return builder.select(keep, vector, _floats(-math.inf))


@_operation(VECTOR(VECTOR, VECTOR, VECTOR, VECTOR))
def where_at_least(builder: Any, vector: Any, bound: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">=", vector, bound), then, otherwise)


@_operation(types.uint64(VECTOR, VECTOR))
def bits_at_least(builder: Any, vector: Any, bound: Any) -> Any:
    """Bit i is set if lane i reaches the bound."""
    bits = builder.bitcast(builder.fcmp_ordered(">=", vector, bound), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


@_operation(types.int64(types.uint64))
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(1))


def emit_multiply_add(builder: Any, first: Any, second: Any, addend: Any) -> Any:
    kind = ir.FunctionType(FLOATS, [FLOATS] * 3)
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(function, [first, second, addend])


multiply_add = _operation(VECTOR(VECTOR, VECTOR, VECTOR))(emit_multiply_add)


@_operation(VECTOR(VECTOR))
def hadamard(builder: Any, vector: Any) -> Any:
    """The Walsh-Hadamard transform of the lanes, unscaled."""
    for distance in (1, 2, 4, 8):
        partner = _shuffle(builder, vector, [lane ^ distance for lane in range(LANES)])
        signs = ir.Constant(FLOATS, [-1.0 if lane & distance else 1.0 for lane in range(LANES)])
        vector = emit_multiply_add(builder, vector, signs, partner)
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

    return _operation(types.float32(VECTOR))(emit)


_binary = _operation(VECTOR(VECTOR, VECTOR))
maximum, minimum = _binary(_larger), _binary(_smaller)  # both pass over a NaN in their second argument
largest, smallest, total = _reduction(_larger), _reduction(_smaller), _reduction(ir.IRBuilder.fadd)


def _overload_operator(python_operator: Any, emit: Callable[..., Any]) -> None:
    operation = _binary(emit)
    overload(python_operator)(lambda a, b: (lambda a, b: operation(a, b)) if a == b == VECTOR else None)


_overload_operator(operator.add, ir.IRBuilder.fadd)
_overload_operator(operator.sub, ir.IRBuilder.fsub)
_overload_operator(operator.mul, ir.IRBuilder.fmul)
_overload_operator(operator.truediv, ir.IRBuilder.fdiv)

# A least-squares fit of 2^x on [-0.5, 0.5], highest power first; the relative error is under 2e-7.
_EXP2_COEFFICIENTS = (0.00132186749, 0.00967170258, 0.05550893, 0.240222379, 0.693146856, 1.0)
# Adding this rounds a float32 to a whole number, and leaves that number in its lowest bits.
_ROUNDER = 1.5 * 2**23


@_operation(VECTOR(VECTOR))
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
        result = emit_multiply_add(builder, result, fraction, _floats(coefficient))
    return result, builder.bitcast(builder.shl(builder.bitcast(shifted, INTS), _ints(23)), FLOATS)


@_operation(VECTOR(VECTOR))
def exp2(builder: Any, power: Any) -> Any:
    """2^power for power <= 0: exactly 1 at 0, exactly 0 below -125, and NaN for NaN."""
    result = builder.fmul(*_exp2_factors(builder, power))
    return builder.select(builder.fcmp_ordered("<", power, _floats(-125)), _floats(0), result)


@_operation(VECTOR(VECTOR))
def rough_exp2(builder: Any, power: Any) -> Any:
    """For sums, to which it does not matter that a power below -125 gives not quite 0."""
    return builder.fmul(*_exp2_factors(builder, power))


@_operation(VECTOR(VECTOR, VECTOR, types.uint16))
def add_where(builder: Any, total: Any, vector: Any, bits: Any) -> Any:
    """Adds in each lane whose bit is set."""
    keep = builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES))
    return builder.select(keep, builder.fadd(total, vector), total)


@_operation(VECTOR(VECTOR, VECTOR))
def add_exp2(builder: Any, total: Any, power: Any) -> Any:
    """total + 2^power, in fewer instructions."""
    return emit_multiply_add(builder, *_exp2_factors(builder, power), total)


@helper
def share(count: int, part: int, parts: int) -> range:
    return range(count * part // parts, count * (part + 1) // parts)


@allocating
def aligned(rows: int, length: int) -> np.ndarray:
    """Zeros [rows, length] that begin on a cache line, so that no vector straddles two."""
    room = np.zeros(rows * length + LANES, np.float32)
    start = -(np.intp(room.ctypes.data) // room.itemsize) % LANES
    return room[start : start + rows * length].reshape(rows, length)
