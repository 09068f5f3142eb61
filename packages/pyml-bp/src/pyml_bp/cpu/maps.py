"""Kernels generated from element-wise formulas."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

from numba import types
from numba.core import cgutils

from pyml_array.formula import Expr, leaf, outline
from pyml_array.machine.emitter import I32, I64, Emitter
from pyml_array.machine.pointers import Pointer, instruction
from pyml_array.machine.vector import emitter_for, native_vector
from pyml_array.products import share_block
from pyml_bp.cpu import calling
from pyml_bp.cpu.calling import PART, PARTS, compiled, extent
from pyml_bp.plan import operations

# How an operand varies: along each row, only from row to row, or not at all.
Spread = Literal["element", "row", "constant"]
_STEP_FACTS = {
    operations.STEP: calling.STEP,
    operations.SEED: calling.SEED,
    operations.BATCH_ROWS: calling.BATCH_ROWS,
    operations.FIRST_ROW: calling.FIRST_ROW,
}


@cache
def map_kernel(real: Any, formulas: tuple[Expr, ...], spreads: tuple[Spread, ...]) -> Any:
    """Arguments: rows, columns; then address and stride of each operand and each result."""
    kind = native_vector(real)
    size = kind.lanes

    @instruction
    def sweep(typing: Any, arguments: Any, context: Any, block: Any) -> Any:
        def generate(_: Any, builder: Any, signature: Any, values: Any) -> None:
            _emit_sweep(emitter_for(builder, kind), formulas, spreads, *values)

        return types.void(arguments, context, block), generate

    def kernel(arguments: Pointer, context: Pointer) -> None:
        rows, columns = extent(arguments[0], context), extent(arguments[1], context)
        sweep(arguments, context, share_block(rows, columns, size, context[PART], context[PARTS]))

    return compiled(kernel, (real, outline(formulas), spreads))


def _emit_sweep(
    emitter: Emitter,
    formulas: Sequence[Expr],
    spreads: Sequence[Spread],
    arguments: Any,
    context: Any,
    block: Any,
) -> None:
    builder, size = emitter.builder, emitter.lanes
    top, bottom, left, right = cgutils.unpack_tuple(builder, block)

    def cell(array: Any, index: int) -> Any:
        return builder.load(builder.gep(array, [I64(index)]))

    def as_bits(number: Any) -> Any:
        return emitter.splat(builder.trunc(number, I32))

    def load_repeated(spread: Spread, addresses: Sequence[Any]) -> None:
        for i in (i for i, each in enumerate(spreads) if each == spread):
            inputs[leaf(i)] = emitter.splat(builder.load(addresses[i]))

    def compute(rows: Sequence[Any], column: Any, mask: Any) -> None:
        places = [builder.gep(row, [column]) for row in rows]
        inputs[operations.COLUMN] = builder.add(as_bits(column), emitter.lane_numbers())
        for i in (i for i, each in enumerate(spreads) if each == "element"):
            inputs[leaf(i)] = emitter.load(places[i], mask)
        results = emitter.formula(formulas, inputs)
        for place, result in zip(places[len(spreads) :], results, strict=True):
            emitter.store(place, result, mask)

    # All that is fixed is loaded before the loops, so that LLVM can hoist what depends on it.
    matrices = range(len(spreads) + len(formulas))
    pointer_type = emitter.scalar.as_pointer()
    bases = [builder.inttoptr(cell(arguments, 2 + 2 * i), pointer_type) for i in matrices]
    strides = [cell(arguments, 3 + 2 * i) for i in matrices]
    inputs = {fact: as_bits(cell(context, index)) for fact, index in _STEP_FACTS.items()}
    load_repeated("constant", bases)
    ragged = builder.srem(builder.sub(right, left), I64(size))
    edge = builder.sub(right, ragged)
    with cgutils.for_range_slice(builder, top, bottom, I64(1), I64) as (row, _):
        rows = [builder.gep(bases[i], [builder.mul(row, strides[i])]) for i in matrices]
        inputs[operations.ROW] = as_bits(row)
        load_repeated("row", rows)
        with cgutils.for_range_slice(builder, left, edge, I64(size), I64) as (column, _):
            compute(rows, column, None)
        with builder.if_then(builder.icmp_signed(">", ragged, I64(0))):
            compute(rows, edge, emitter.first_lanes(ragged))
