"""Computing formulas into large arrays in one compiled pass, with no temporary arrays."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from pyml_array.formula import Expr, Value, evaluate, leaf, leaves, substitute, without_reductions
from pyml_array.jit import c_function
from pyml_array.machine.control import FLUSH_DENORMALS, swap_float_mode
from pyml_array.machine.pointers import Pointer, pointer
from pyml_array.machine.sweep import Spread, Sweep
from pyml_array.threads import parallel_for, threads_for

_WORTH_A_THREAD = 200_000  # elements


def assign(
    targets: Sequence[Sequence[NDArray[Any]]],
    formulas: Sequence[Sequence[Expr]],
    inputs: Mapping[Expr, Value],
) -> None:
    """Set each target to its formula, given a number or an array for each leaf.

    The targets of one group are C-ordered float arrays of one shape and type. They may be inputs
    of their own group's formulas and of any reduction, which see them as they were.
    """
    values = dict(inputs)
    reductions, groups = _prepared(tuple(map(tuple, formulas)))
    for stand_in, reduction in reductions:
        values[stand_in] = evaluate(reduction, values)
    for group, (numbered, operands) in zip(targets, groups, strict=True):
        _sweep(group, numbered, [values[operand] for operand in operands])


@lru_cache(maxsize=16)
def _prepared(
    formulas: tuple[tuple[Expr, ...], ...],
) -> tuple[list[tuple[Expr, Expr]], list[tuple[tuple[Expr, ...], list[Expr]]]]:
    stand_ins: dict[Expr, Expr] = {}
    groups = []
    for group in formulas:
        plain = without_reductions(group, lambda node: stand_ins.setdefault(node, leaf(node)))
        operands = leaves(plain)
        numbered = substitute(plain, {node: leaf(i) for i, node in enumerate(operands)})
        groups.append((tuple(numbered), operands))
    return [(stand_in, node) for node, stand_in in stand_ins.items()], groups


def _sweep(
    targets: Sequence[NDArray[Any]], formulas: tuple[Expr, ...], operands: Sequence[Value]
) -> None:
    shape, dtype, size = targets[0].shape, targets[0].dtype, targets[0].size
    arrays = [
        np.require(np.broadcast_to(each, shape) if np.ndim(each) else each, dtype, ["C", "A"])
        for each in operands
    ]
    spreads: tuple[Spread, ...] = tuple("element" if a.ndim else "constant" for a in arrays)
    call = _kernel(Sweep(numba.from_dtype(dtype), formulas, spreads)).ctypes
    matrices = np.array([(each.ctypes.data, 0) for each in (*arrays, *targets)], np.int64)
    parts = threads_for(size, _WORTH_A_THREAD)
    address = matrices.ctypes.data
    parallel_for(parts, lambda i: call(address, size * i // parts, size * (i + 1) // parts))


@cache
def _kernel(sweep: Sweep) -> Any:
    run = sweep.instruction({})

    def kernel(address: int, left: int, right: int) -> None:
        float_mode = swap_float_mode(FLUSH_DENORMALS)
        matrices: Pointer = pointer(address, types.int64)
        run(matrices, matrices, (0, 1, left, right))
        swap_float_mode(float_mode)

    return c_function(kernel, types.void(types.int64, types.int64, types.int64), str(sweep))
