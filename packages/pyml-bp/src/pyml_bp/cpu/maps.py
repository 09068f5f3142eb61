"""Kernels generated from element-wise formulas."""

from functools import cache
from typing import Any

from pyml_array.machine.pointers import Pointer, advance
from pyml_array.machine.sweep import Sweep
from pyml_array.machine.vector import native_vector
from pyml_array.products import share_block
from pyml_bp.cpu import calling
from pyml_bp.cpu.calling import PART, PARTS, compiled, extent
from pyml_bp.plan import operations

_FACTS = {
    getattr(operations, name): getattr(calling, name)
    for name in ("SEED", "STEP", "POSITION", "BATCH_ROWS", "PASS", "PASS_ROWS", "FIRST_ROW")
}


@cache
def map_kernel(sweep: Sweep) -> Any:
    """Arguments: rows, columns; then address and stride of each operand and each result."""
    run, size = sweep.instruction(_FACTS), native_vector(sweep.real).lanes

    def kernel(arguments: Pointer, context: Pointer) -> None:
        rows, columns = extent(arguments[0], context), extent(arguments[1], context)
        block = share_block(rows, columns, size, context[PART], context[PARTS])
        run(advance(arguments, 2), context, block)

    return compiled(kernel, sweep)
