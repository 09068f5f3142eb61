"""The loop that computes formulas over a block of matrices, a vector at a time."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Literal

from numba import types
from numba.core import cgutils

from pyml_array.formula import COLUMN, ROW, Expr, leaf, outline
from pyml_array.machine.emitter import I32, I64, Emitter
from pyml_array.machine.pointers import instruction
from pyml_array.machine.vector import emitter_for, native_vector

# How an operand varies: along each row, only from row to row, or not at all.
Spread = Literal["element", "row", "constant"]


@dataclass(frozen=True)
class Sweep:
    """One formula for each result, in which `leaf(i)` is an element of operand i.

    Attributes:
        real: numba's float type.
        guard: A condition on operands that vary by row at most. Rows that fail it are skipped.
    """

    real: Any
    formulas: tuple[Expr, ...]
    spreads: tuple[Spread, ...]
    guard: Expr | None = None

    def __str__(self) -> str:
        guards = () if self.guard is None else (self.guard,)
        return f"{self.real} {outline(self.formulas)} {outline(guards)} {self.spreads}"

    def instruction(self, facts: Mapping[Expr, int]) -> Any:
        """Return `sweep(matrices, numbers, (top, bottom, left, right))`, for a kernel to call.

        `matrices` holds the address and the stride of each operand, then of each result. `facts`
        tells where in `numbers` the value of each further leaf is.
        """

        def sweep(typing: Any, matrices: Any, numbers: Any, block: Any) -> Any:
            def generate(_: Any, builder: Any, signature: Any, values: Any) -> None:
                self._emit(emitter_for(builder, native_vector(self.real)), facts, *values)

            return types.void(matrices, numbers, block), generate

        return instruction(sweep)

    def _emit(
        self, emitter: Emitter, facts: Mapping[Expr, int], matrices: Any, numbers: Any, block: Any
    ) -> None:
        builder, size, spreads = emitter.builder, emitter.lanes, self.spreads
        top, bottom, left, right = cgutils.unpack_tuple(builder, block)

        def cell(array: Any, index: int) -> Any:
            return builder.load(builder.gep(array, [I64(index)]))

        def as_bits(number: Any) -> Any:
            return emitter.splat(builder.trunc(number, I32))

        def load_repeated(spread: Spread, addresses: list[Any]) -> None:
            for i in (i for i, each in enumerate(spreads) if each == spread):
                inputs[leaf(i)] = emitter.splat(builder.load(addresses[i]))

        def guarded() -> Any:
            if self.guard is None:
                return nullcontext()
            (holds,) = emitter.formula([self.guard], inputs)
            return builder.if_then(builder.extract_element(holds, I32(0)))

        def compute(rows: list[Any], column: Any, mask: Any) -> None:
            places = [builder.gep(row, [column]) for row in rows]
            inputs[COLUMN] = builder.add(as_bits(column), emitter.lane_numbers())
            for i in (i for i, each in enumerate(spreads) if each == "element"):
                inputs[leaf(i)] = emitter.load(places[i], mask)
            results = emitter.formula(self.formulas, inputs)
            for place, result in zip(places[len(spreads) :], results, strict=True):
                emitter.store(place, result, mask)

        # All that is fixed is loaded before the loops, so that LLVM can hoist what depends on it.
        each_matrix = range(len(spreads) + len(self.formulas))
        pointer_type = emitter.scalar.as_pointer()
        bases = [builder.inttoptr(cell(matrices, 2 * i), pointer_type) for i in each_matrix]
        strides = [cell(matrices, 2 * i + 1) for i in each_matrix]
        inputs = {fact: as_bits(cell(numbers, index)) for fact, index in facts.items()}
        load_repeated("constant", bases)
        ragged = builder.srem(builder.sub(right, left), I64(size))
        edge = builder.sub(right, ragged)
        with cgutils.for_range_slice(builder, top, bottom, I64(1), I64) as (row, _):
            rows = [builder.gep(bases[i], [builder.mul(row, strides[i])]) for i in each_matrix]
            inputs[ROW] = as_bits(row)
            load_repeated("row", rows)
            with guarded():
                with cgutils.for_range_slice(builder, left, edge, I64(size), I64) as (column, _):
                    compute(rows, column, None)
                with builder.if_then(builder.icmp_signed(">", ragged, I64(0))):
                    compute(rows, edge, emitter.first_lanes(ragged))
