"""Computing formulas into arrays in one compiled pass, with no temporary arrays."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from pyml_array.cuda.arrays import on_gpu
from pyml_array.cuda.elementwise import GpuPass
from pyml_array.formula import Expr, Value, evaluate, leaf, leaves, substitute, without_reductions
from pyml_array.jit import c_function
from pyml_array.machine.control import FLUSH_DENORMALS, swap_float_mode
from pyml_array.machine.pointers import Pointer, pointer
from pyml_array.machine.sweep import Spread, Sweep
from pyml_array.threads import parallel_for, threads_for

_WORTH_A_THREAD = 200_000  # elements


class Assignment:
    """Sets each target to its formula, as often as it is called.

    The targets of one group are C-ordered float arrays of one shape and type, on the host or a
    GPU. They may be inputs of their own group's formulas and of any reduction, which see them as
    they were.

    Args:
        arrays: Each leaf that always stands for the same array.
        numbers: The leaves that stand for one number each, in the order in which calls give them.
    """

    def __init__(
        self,
        targets: Sequence[Sequence[NDArray[Any]]],
        formulas: Sequence[Sequence[Expr]],
        arrays: Mapping[Expr, NDArray[Any]],
        numbers: Sequence[Expr],
    ) -> None:
        self._arrays, self._numbers = arrays, numbers
        self._reductions: dict[Expr, Expr] = {}
        plain = [without_reductions(group, self._stand_in) for group in formulas]
        self._sums = [own for node, own in self._reductions.items() if node.label == (None,)]
        groups = zip(targets, plain, strict=True)
        kind = GpuPass if on_gpu(targets[0][0]) else _Pass
        self._passes = [kind(*group, arrays, [*numbers, *self._sums]) for group in groups]

    def __call__(self, numbers: Sequence[float], arrays: Mapping[Expr, Value]) -> None:
        """`arrays` has a value for each other leaf, which is repeated to fit its targets."""
        if self._reductions:
            arrays = {**self._arrays, **arrays, **dict(zip(self._numbers, numbers, strict=True))}
            with np.errstate(all="ignore"):
                for reduction, stand_in in self._reductions.items():
                    arrays[stand_in] = evaluate(reduction, arrays)
            numbers = [*numbers, *(arrays[each] for each in self._sums)]
        for each in self._passes:
            each(numbers, arrays)

    def _stand_in(self, reduction: Expr) -> Expr:
        return self._reductions.setdefault(reduction, leaf(reduction))


class _Pass:
    def __init__(
        self,
        targets: Sequence[NDArray[Any]],
        formulas: Sequence[Expr],
        arrays: Mapping[Expr, NDArray[Any]],
        numbers: Sequence[Expr],
    ) -> None:
        self._like, operands = targets[0], leaves(formulas)
        self._numbers = np.zeros(len(numbers), self._like.dtype)
        known = {**arrays, **{node: self._numbers[i:] for i, node in enumerate(numbers)}}
        self._varying = [(i, node) for i, node in enumerate(operands) if node not in known]
        placed = [*(known.get(node, self._like) for node in operands), *targets]
        self._matrices = np.array([(each.ctypes.data, 0) for each in placed], np.int64)
        self._address = self._matrices.ctypes.data
        numbered = substitute(formulas, {node: leaf(i) for i, node in enumerate(operands)})
        spreads: list[Spread] = ["constant" if each in numbers else "element" for each in operands]
        real = numba.from_dtype(self._like.dtype)
        self._kernel = _kernel(Sweep(real, tuple(numbered), tuple(spreads))).ctypes

    def __call__(self, numbers: Sequence[float], arrays: Mapping[Expr, Value]) -> None:
        like, size, alive = self._like, self._like.size, []
        self._numbers[:] = numbers
        for index, node in self._varying:
            values = np.asarray(arrays[node], like.dtype, order="C")
            if values.shape != like.shape or not values.flags.aligned:
                values = np.broadcast_to(values, like.shape).copy()
            alive.append(values)
            self._matrices[index, 0] = values.ctypes.data
        n = threads_for(size, _WORTH_A_THREAD)
        parallel_for(n, lambda i: self._kernel(self._address, size * i // n, size * (i + 1) // n))


@cache
def _kernel(sweep: Sweep) -> Any:
    run = sweep.instruction({})

    def kernel(address: int, left: int, right: int) -> None:
        float_mode = swap_float_mode(FLUSH_DENORMALS)
        matrices: Pointer = pointer(address, types.int64)
        run(matrices, matrices, (0, 1, left, right))
        swap_float_mode(float_mode)

    return c_function(kernel, types.void(types.int64, types.int64, types.int64), str(sweep))
