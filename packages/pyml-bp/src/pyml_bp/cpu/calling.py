"""The one signature of all kernels: `kernel(arguments, context)`, two arrays of int64."""

from collections.abc import Callable
from typing import Any

from numba import types

from pyml_array.jit import c_function, subroutine
from pyml_array.machine.pointers import Pointer, pointer
from pyml_bp.plan.operations import BATCH

# The context, of which each thread has its own. The call is to do share PART of PARTS, on the
# ROWS rows that ORDER lists from START on. ORDER is 0 where rows are taken as they come. The
# rows begin at FIRST_ROW of a batch of BATCH_ROWS, and no batch of this run goes beyond STOP.
START, STOP, ORDER, STEP, SEED, SCRATCH, PART, PARTS, ROWS, FIRST_ROW, BATCH_ROWS = range(11)
CONTEXT_SIZE = 11

# A port tells the kernels where a feed or a result lies during this run.
VALUES, STRIDE, ITEM_BYTES, SHIFT, FACTOR, INDICES, INDPTR = range(7)
PORT_SIZE = 7

_SIGNATURE = types.void(types.CPointer(types.int64), types.CPointer(types.int64))


def compiled(kernel: Callable[[Pointer, Pointer], None], variant: object) -> Any:
    """Return a kernel as a C function. `variant` must determine all that it closes over."""
    return c_function(kernel, _SIGNATURE, str(variant))


@subroutine
def extent(size: int, context: Pointer) -> int:
    """Return the length of an axis in the current step."""
    return int(context[ROWS]) if size == BATCH else size


@subroutine
def source_row(context: Pointer, position: int) -> int:
    """Return the row of the feeds that stands at `position` in the order."""
    return int(pointer(context[ORDER], types.int64)[position]) if context[ORDER] else position
