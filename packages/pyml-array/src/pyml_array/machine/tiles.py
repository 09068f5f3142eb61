"""The two innermost pieces of a matrix product, which keep a whole block in registers."""

from typing import Any

from numba import types
from numba.core import cgutils

from pyml_array.machine.emitter import I32, I64, Emitter
from pyml_array.machine.host import VECTOR_REGISTERS
from pyml_array.machine.pointers import instruction
from pyml_array.machine.vector import emitter_for, native_vector

# The sums fill three quarters of the registers, and the operands the rest.
TILE_ROWS = 6
TILE_VECTORS = VECTOR_REGISTERS // 8


@instruction
def multiply_tile(typing: Any, c: Any, a: Any, b: Any, strides: Any, shape: Any, add: Any) -> Any:
    """Set C to A·B, or add that to C, summing in order of depth.

    `shape` is (rows, columns, depth), at most `TILE_ROWS` by `TILE_VECTORS` vectors. `strides`
    are (C's row, A's row, A's column, B's row). B's rows must be readable in whole vectors.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emitter = emitter_for(builder, native_vector(c.dtype))
        rows, columns, depth = cgutils.unpack_tuple(builder, args[4])
        vectors = builder.udiv(builder.add(columns, I64(emitter.lanes - 1)), I64(emitter.lanes))
        done = builder.append_basic_block()
        cases = builder.switch(builder.add(builder.mul(rows, I64(TILE_VECTORS)), vectors), done)
        for height in range(1, TILE_ROWS + 1):
            for width in range(1, TILE_VECTORS + 1):
                builder.position_at_end(builder.append_basic_block())
                cases.add_case(I64(height * TILE_VECTORS + width), builder.block)
                _emit_tile(emitter, height, width, args[:4], columns, depth, args[5])
                builder.branch(done)
        builder.position_at_end(done)

    sizes = types.UniTuple(types.int64, 4), types.UniTuple(types.int64, 3)
    return types.void(c, a, b, *sizes, types.boolean), generate


def _emit_tile(
    emitter: Emitter, height: int, width: int, operands: Any, columns: Any, depth: Any, add: Any
) -> None:
    builder, lanes = emitter.builder, emitter.lanes
    c, a, b, strides = operands
    c_row, a_row, a_column, b_row = cgutils.unpack_tuple(builder, strides)

    def at(base: Any, row: Any, stride: Any, column: Any) -> Any:
        return builder.gep(base, [builder.add(builder.mul(row, stride), column)])

    cells = [(i, j) for i in range(height) for j in range(width)]
    sums = {cell: cgutils.alloca_once_value(builder, emitter.zero) for cell in cells}
    last_mask = emitter.first_lanes(builder.sub(columns, I64((width - 1) * lanes)))

    def place(i: int, j: int) -> Any:
        return at(c, I64(i), c_row, I64(j * lanes))

    with builder.if_then(add):
        for i, j in cells:
            mask = last_mask if j == width - 1 else None
            builder.store(emitter.load(place(i, j), mask), sums[i, j])

    a_rows = [at(a, I64(i), a_row, I64(0)) for i in range(height)]
    with cgutils.for_range(builder, depth) as loop:
        right = [emitter.load(at(b, loop.index, b_row, I64(j * lanes))) for j in range(width)]
        for i in range(height):
            left = emitter.splat(builder.load(at(a_rows[i], loop.index, a_column, I64(0))))
            for j in range(width):
                summed = emitter.call("fmuladd", left, right[j], builder.load(sums[i, j]))
                builder.store(summed, sums[i, j])

    whole = builder.icmp_signed("==", columns, I64(width * lanes))
    with builder.if_else(whole) as branches:
        for branch, mask in zip(branches, (None, last_mask), strict=True):
            with branch:
                for i, j in cells:
                    value = builder.load(sums[i, j])
                    emitter.store(place(i, j), value, mask if j == width - 1 else None)


@instruction
def transpose_square(typing: Any, target: Any, source: Any, strides: Any, shape: Any) -> Any:
    """Write the transpose of a block of `shape`, at most one vector each way, in whole vectors.

    `strides` are (the target's row, the source's row). The target must have room for a square.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emitter = emitter_for(builder, native_vector(target.dtype))
        size = emitter.lanes
        target_row, source_row = cgutils.unpack_tuple(builder, args[2])
        rows, columns = cgutils.unpack_tuple(builder, args[3])
        mask, last = emitter.first_lanes(columns), builder.sub(rows, I64(1))
        vectors = []
        for i in map(I64, range(size)):
            row = builder.select(builder.icmp_signed("<", i, last), i, last)
            vectors.append(emitter.load(builder.gep(args[1], [builder.mul(row, source_row)]), mask))
        # Interleaving the two halves of the rows log2(size) times transposes them.
        halves = [
            emitter.vector(I32)([start + lane // 2 + size * (lane % 2) for lane in range(size)])
            for start in (0, size // 2)
        ]
        for _ in range(size.bit_length() - 1):
            pairs = zip(vectors[: size // 2], vectors[size // 2 :], strict=True)
            vectors = [builder.shuffle_vector(*pair, half) for pair in pairs for half in halves]
        for i, vector in enumerate(vectors):
            emitter.store(builder.gep(args[0], [builder.mul(I64(i), target_row)]), vector)

    pair = types.UniTuple(types.int64, 2)
    return types.void(target, source, pair, pair), generate
