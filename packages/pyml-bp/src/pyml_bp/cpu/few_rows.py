"""Predicting for a few rows, where connecting a runner to them would take longer than the work."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from pyml_array.jit import c_function, subroutine
from pyml_array.machine.pointers import Pointer, advance, pointer
from pyml_array.scaling import Scaling
from pyml_bp._feeds import Feed, Results, unscaled
from pyml_bp.cpu import calling as at
from pyml_bp.cpu.lanes import integers
from pyml_bp.cpu.repeating import run_program
from pyml_bp.cpu.runner import Runner
from pyml_bp.cpu.workload import WORTH_A_THREAD, Workload

MOST_ROWS = 64
_MOST_CELLS = 2**15  # of the inputs; copying more would cost what is saved
Tables = Mapping[str, tuple[NDArray[Any], Scaling | None]]


class FewRows:
    """Keeps a runner of a forward plan connected to arrays of its own, for one caller at a time.

    Attributes:
        room: The most rows that it takes.
    """

    def __init__(self, runner: Runner, widths: Mapping[str, int], dtype: np.dtype) -> None:
        self._runner, self._real = runner, numba.from_dtype(dtype)
        self.room = self.room_for(runner.workload, widths)
        self._inputs = {name: np.zeros((self.room, width)) for name, width in widths.items()}
        self._results = {
            name: np.zeros((self.room, width), dtype)
            for name, (_, width) in runner.plan.results.items()
        }
        self._scalings: dict[str, Scaling | None] = dict.fromkeys(widths)
        self._connect()

    @staticmethod
    def room_for(workload: Workload, widths: Mapping[str, int]) -> int:
        """Return how many rows are too few to be worth a second thread, or to be read in place."""
        alone = (2 * WORTH_A_THREAD - workload.per_step) // max(1, workload.per_dense_row)
        return min(MOST_ROWS, alone, _MOST_CELLS // sum(widths.values()))

    def run(self, tables: Tables, rows: int, seed: int) -> Results | None:
        """Return the results, or None if an input or a result is not finite."""
        for name, (values, scaling) in tables.items():
            self._inputs[name][:rows] = values
            if scaling is not self._scalings[name]:
                self._scalings[name] = scaling
                self._connect()
        if self._call(rows, seed):
            return None
        return {name: values[:rows].copy() for name, values in self._results.items()}

    def _connect(self) -> None:
        self._feeds = {
            name: Feed(values, self.room, self._scalings[name] or unscaled(values.shape[1]))
            for name, values in self._inputs.items()
        }
        program, context = self._runner.connected(self._feeds, self._results)
        numbers = [program.ctypes.data, *program.shape, context.ctypes.data]
        numbers += len(self._inputs), len(self._results)
        for values in *self._inputs.values(), *self._results.values():
            numbers += values.ctypes.data, values.shape[1]
        self._numbers = np.array(numbers, np.int64)
        self._call = partial(_kernel(self._real).ctypes, self._numbers.ctypes.data)


@cache
def _kernel(real: Any) -> Any:
    def kernel(address: int, rows: int, seed: int) -> int:
        numbers = integers(address)
        context, inputs = integers(numbers[3]), advance(numbers, 6)
        if not _are_finite(inputs, numbers[4], rows, types.float64):
            return 1
        context[at.SEED], context[at.STEP] = seed, 1
        context[at.STOP] = context[at.ROWS] = context[at.BATCH_ROWS] = context[at.PASS_ROWS] = rows
        run_program(integers(numbers[0]), numbers[1], numbers[2], context)
        return 0 if _are_finite(advance(inputs, 2 * numbers[4]), numbers[5], rows, real) else 1

    return c_function(kernel, types.int64(types.int64, types.int64, types.int64), str(real))


@subroutine
def _are_finite(tables: Pointer, count: int, rows: int, real: Any) -> bool:
    """`tables` holds the address and the width of each."""
    wrong = 0
    for table in range(count):
        values = pointer(tables[2 * table], real)
        for i in range(rows * tables[2 * table + 1]):
            wrong += not abs(values[i]) < np.inf
    return wrong == 0
