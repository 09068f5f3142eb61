"""Taking one tiny step again and again, where even a few lines of Python would be most of it."""

from functools import cache, partial
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from pyml_array.jit import c_function, subroutine
from pyml_array.machine.control import FLUSH_DENORMALS, swap_float_mode
from pyml_array.machine.pointers import Pointer, advance, invoke, pointer
from pyml_bp.cpu.lanes import integers
from pyml_bp.plan.steps import ELAPSED, PIECE_SIZE


class Repeater:
    """Runs a forward program on this thread, and moves each of its `pieces` on by one step.

    `step()` returns 0 if all went well. It returns 1, and does nothing, if one of the `inputs` is
    outside its `limits`: rows of the least value, the greatest, and 1 if it must be whole. It
    returns 2 if one of the `outputs` is not finite. The caller keeps all these arrays alive.
    """

    def __init__(
        self,
        program: NDArray[np.int64],
        context: NDArray[np.int64],
        pieces: NDArray[np.int64],
        inputs: NDArray[np.float64],
        limits: NDArray[np.float64],
        outputs: NDArray[Any],
    ) -> None:
        arrays = program, context, pieces, inputs, limits, outputs
        sizes = *program.shape, len(pieces), inputs.size, outputs.size
        self._numbers = np.array([*(each.ctypes.data for each in arrays), *sizes], np.int64)
        self.step = partial(
            _kernel(numba.from_dtype(outputs.dtype)).ctypes, self._numbers.ctypes.data
        )


@subroutine
def run_program(program: Pointer, calls: int, width: int, context: Pointer) -> None:
    """Make each call of a program once, on this thread."""
    float_mode = swap_float_mode(FLUSH_DENORMALS)
    for call in range(calls):
        row = advance(program, call * width)
        invoke(row[0], advance(row, 1), context)
    swap_float_mode(float_mode)


@cache
def _kernel(real: Any) -> Any:
    def kernel(address: int) -> int:
        numbers = integers(address)
        inputs, limits = pointer(numbers[3], types.float64), pointer(numbers[4], types.float64)
        for i in range(numbers[9]):
            value = inputs[i]
            if not limits[3 * i] <= value <= limits[3 * i + 1] or (limits[3 * i + 2] and value % 1):
                return 1
        run_program(integers(numbers[0]), numbers[6], numbers[7], integers(numbers[1]))
        for i in range(numbers[8]):
            integers(numbers[2])[PIECE_SIZE * i + ELAPSED] += 1
        for i in range(numbers[10]):
            if not np.isfinite(pointer(numbers[5], real)[i]):
                return 2
        return 0

    return c_function(kernel, types.int64(types.int64), str(real))
