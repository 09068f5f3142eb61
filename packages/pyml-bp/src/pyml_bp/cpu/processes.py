"""The kernel for a Gaussian's negative log likelihood, with a covariance matrix in each row."""

import math
from functools import cache
from typing import Any

from pyml_array.machine.pointers import Pointer, advance
from pyml_bp.cpu.calling import compiled, matrix_row, own_rows
from pyml_bp.plan.operations import GaussianCost


@cache
def gaussian_cost(real: Any) -> Any:
    """Arguments: rows, points; address and stride of the operation's two reads and four writes."""
    unit = GaussianCost.unit(real.bitwidth // 8)

    def kernel(arguments: Pointer, context: Pointer) -> None:
        top, bottom = own_rows(arguments[0], context)
        n = arguments[1]
        for r in range(top, bottom):
            errors, given = matrix_row(arguments, 2, r, real), matrix_row(arguments, 4, r, real)
            solved, work = matrix_row(arguments, 8, r, real), matrix_row(arguments, 10, r, real)
            pivots, cost = matrix_row(arguments, 12, r, real), 0.0
            for attempt in range(3):
                cost = 0.0
                for i in range(n):
                    solved[i] = errors[i]
                    for j in range(n):
                        work[i * n + j] = (given[i * n + j] + given[j * n + i]) / 2
                    work[i * n + i] *= 1 + (attempt > 0) * unit * (4 * n) ** (attempt / 2)
                for k in range(n):
                    pivot, error = work[k * n + k], solved[k]
                    if not pivot > unit * given[k * n + k]:
                        cost = math.nan
                        break
                    cost += math.log(2 * math.pi * pivot) + error * error / pivot
                    for j in range(n):
                        pivots[j], work[k * n + j], work[j * n + k] = work[j * n + k], 0, 0
                    pivots[k], solved[k] = -1, 0
                    for i in range(n):
                        factor, row = pivots[i] / pivot, advance(work, i * n)
                        solved[i] -= factor * error
                        for j in range(n):
                            row[j] -= factor * pivots[j]
                if cost == cost:
                    break
            for i in range(n):
                for j in range(n):
                    work[i * n + j] = (work[i * n + j] + solved[i] * solved[j]) / -2
            matrix_row(arguments, 6, r, real)[0] = cost / 2

    return compiled(kernel, real)
