"""The one signature of all kernels: `kernel(arguments, context)`, two arrays of int64."""

from collections.abc import Callable
from typing import Any

from numba import types

from pyml_array.jit import c_function, subroutine
from pyml_array.machine.pointers import Pointer, advance, pointer
from pyml_array.products import share
from pyml_bp.plan.operations import BATCH

# The context, of which each thread has its own. These entries hold throughout a run, which takes
# the STOP rows that ORDER lists, or takes them as they come if that is 0. A batch has up to
# BATCH_SIZE rows, in PASSES passes of CAPACITY. ORIGIN rows and STEPS_BEFORE steps came earlier.
STOP, ORDER, SEED, ORIGIN, STEPS_BEFORE, BATCH_SIZE, PASSES, CAPACITY, SCRATCH = range(9)
# The call is to do share PART of PARTS, on the ROWS rows of the order from START on. The rest are
# the facts that `plan.operations` explains.
PART, PARTS, START, ROWS, STEP, POSITION, BATCH_ROWS, PASS, PASS_ROWS, FIRST_ROW = range(9, 19)
# In a loop, the rows are those of step TIME, from lane LANE on. Its calls' arguments lie at SPARE.
TIME, LANE, SPARE = range(19, 22)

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
def own_rows(rows: int, context: Pointer) -> tuple[int, int]:
    """Return the range of this call's share of the rows."""
    return share(extent(rows, context), 1, context[PART], context[PARTS])


@subroutine
def matrix_row(arguments: Pointer, at: int, row: int, real: Any) -> Pointer:
    """Return a row of the matrix whose address and stride are at `arguments[at]`."""
    return advance(pointer(arguments[at], real), row * arguments[at + 1])


@subroutine
def source_row(context: Pointer, position: int) -> int:
    """Return the row of the feeds that stands at `position` in the order."""
    return int(pointer(context[ORDER], types.int64)[position]) if context[ORDER] else position
