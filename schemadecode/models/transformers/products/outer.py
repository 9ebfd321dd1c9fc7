"""A tile of sums that stays in registers, as a tuple of vectors, row by row, for products and attention."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from ....sampling.simd import FLOATS, INTS, LANES, VECTOR, address_of, emit_multiply_add, emit_splat

FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")  # that Numba compiles for
# With AVX-512 a vector is one of 32 registers. Elsewhere it takes two of 16, or four of 32.
ROWS, VECTORS = 6, 4 if "+avx512f" in FEATURES else 1
PANEL = VECTORS * LANES  # a tile's width
HAS_BYTE_PRODUCTS, HAS_HALF_PRODUCTS = "+avx512vnni" in FEATURES, "+avx512bf16" in FEATURES


def zeros(rows: int) -> Any:
    """A Numba function that gives a tile of so many rows."""
    tile = types.UniTuple(VECTOR, rows * VECTORS)
    return intrinsic(lambda typing: (tile(), lambda context, *_: context.get_constant_null(tile)))


@intrinsic
def load_row(typing: Any, array: Any, starts: Any, at: Any) -> Any:
    """A tile's width of vectors, as they are stored: from `at` after each start, or after the only one."""
    row = types.UniTuple(VECTOR, VECTORS)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(starts, types.Integer):
            step = LANES * 32 // array.dtype.bitwidth
            places = [builder.add(args[1], args[1].type(each * step)) for each in range(VECTORS)]
        else:
            places = cgutils.unpack_tuple(builder, args[1])[:VECTORS]
        addresses = (
            address_of(context, builder, array, args[0], builder.add(each, args[2]), FLOATS)
            for each in places
        )
        return cgutils.pack_array(builder, [builder.load(each, align=1) for each in addresses])

    return row(array, starts, types.intp), build


def _add_byte_products(builder: Any, unsigned: Any, signed: Any, sums: Any) -> Any:
    """Each lane holds four bytes of each factor, and an int32 of the sums."""
    kind = ir.FunctionType(INTS, [INTS] * 3)
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512.vpdpbusd.512")
    lanes = [builder.bitcast(each, INTS) for each in (sums, unsigned, signed)]
    return builder.bitcast(builder.call(function, lanes), FLOATS)


def _add_half_products(builder: Any, first: Any, second: Any, sums: Any) -> Any:
    """Each lane holds two bfloat16 of each factor. LLVM takes this older signature in every version."""
    kind = ir.FunctionType(FLOATS, [FLOATS, INTS, INTS])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512bf16.dpbf16ps.512")
    return builder.call(function, [sums, builder.bitcast(first, INTS), builder.bitcast(second, INTS)])


_ADDERS = {types.float32: emit_multiply_add, types.int16: _add_half_products, types.uint8: _add_byte_products}


@intrinsic
def add_outer(typing: Any, tile: Any, left: Any, at: Any, stride: Any, rows: Any, right: Any) -> Any:
    """Adds the products of the column of `left` from `at` with a row of vectors.

    Narrow numbers go as many at a time as fill a lane. Past its `rows`, the column repeats its first.
    """
    add = _ADDERS[left.dtype]

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, vectors = args[0], cgutils.unpack_tuple(builder, args[5])
        for row in range(len(tile) // VECTORS):
            number = args[4].type(row)
            offset = builder.select(builder.icmp_signed("<", number, args[4]), number, number.type(0))
            index = builder.add(args[2], builder.mul(offset, args[3]))
            factors = emit_splat(
                builder, builder.load(address_of(context, builder, left, args[1], index, ir.FloatType()))
            )
            for place, vector in enumerate(vectors, row * VECTORS):
                total = add(builder, factors, vector, builder.extract_value(sums, place))
                sums = builder.insert_value(sums, total, place)
        return sums

    return tile(tile, left, types.intp, types.intp, types.intp, right), build


@intrinsic
def store_tile(typing: Any, out: Any, at: Any, stride: Any, tile: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for place, vector in enumerate(cgutils.unpack_tuple(builder, args[3])):
            row, column = (args[1].type(each) for each in (place // VECTORS, place % VECTORS * LANES))
            index = builder.add(builder.add(args[1], builder.mul(args[2], row)), column)
            builder.store(vector, address_of(context, builder, out, args[0], index, FLOATS), align=1)

    return types.void(out, types.intp, types.intp, tile), build
