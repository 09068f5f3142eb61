"""The sums of `dense_kernels` for a CSR matrix, given as its row ends, columns and values.

Indices are unsigned, which spares each access the test for a negative one.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel, subroutine
from pyml_array.machine.vector import load, native, splat, store
from pyml_data._linear.link import BLOCK, LANES, residuals_in_place

Floats = NDArray[np.float64]
Csr = tuple[NDArray[Any], NDArray[Any], Floats]


@kernel
def add_column_sums(X: Csr, weights: Floats, start: int, stop: int, out: Floats) -> None:
    ends, columns, values = X
    for i in range(start, stop):
        weight = weights[i] if len(weights) else 1.0
        for a in range(ends[i], ends[i + 1]):
            out[0, columns[a]] += weight * values[a]
            out[1, columns[a]] += weight * values[a] * values[a]


@kernel
def add_products(
    X: Csr, Y: Floats, y_shift: Floats, weights: Floats, start: int, stop: int, out: Floats
) -> None:
    """Each row's columns must ascend."""
    ends, columns, values = X
    ones = len(out) - 2
    for i in range(start, stop):
        weight, end = weights[i] if len(weights) else 1.0, ends[i + 1]
        for a in range(ends[i], end):
            sums, value = out[columns[a]], weight * values[a]
            for b in range(a, end):
                sums[columns[b]] += value * values[b]
            sums[ones] += value
            for k in range(len(y_shift)):
                sums[ones + 1 + k] += value * (Y[i, k] - y_shift[k])
        out[ones, ones] += weight
        for k in range(len(y_shift)):
            out[ones, ones + 1 + k] += weight * (Y[i, k] - y_shift[k])
            out[ones + 1, ones + 1 + k] += weight * (Y[i, k] - y_shift[k]) ** 2


@kernel
def add_normal_product(
    X: Csr, vector: Floats, offset: float, weights: Floats, start: int, stop: int, out: Floats
) -> None:
    """Add X' W (X·vector - offset) to `out`."""
    for i in range(start, stop):
        weight = weights[i] if len(weights) else 1.0
        _add_row(X, i, weight * (_dot(X, i, vector) - offset), out)


@kernel
def add_gradient(
    X: Csr,
    coef: Floats,
    labels: NDArray[np.intp],
    weights: Floats,
    chances: Floats,
    start: int,
    stop: int,
    out: Floats,
) -> None:
    ends, columns, values = X
    kind, (width, outputs) = native(out), coef.shape
    scores, own = np.zeros(outputs * BLOCK), np.zeros(outputs)
    flat, gradient = coef.ravel(), out.ravel()
    for top in range(start, stop, BLOCK):
        depth = min(BLOCK, stop - top)
        for i in range(depth):
            if outputs == 1:
                scores[i] = _dot(X, top + i, flat) + flat[width - 1]
                continue
            for k in range(0, outputs, LANES):
                sums = load(kind, flat, (width - 1) * outputs + k, outputs - k)
                for a in range(ends[top + i], ends[top + i + 1]):
                    sums += values[a] * load(kind, flat, columns[a] * outputs + k, outputs - k)
                store(own, k, sums, outputs - k)
            for k in range(outputs):
                scores[k * BLOCK + i] = own[k]
        out[width, 0] += residuals_in_place(scores, labels, weights, chances, top, depth)
        for i in range(depth):
            for k in range(outputs):
                own[k] = scores[k * BLOCK + i]
                out[width - 1, k] += own[k]
            if outputs == 1:
                _add_row(X, top + i, own[0], gradient)
                continue
            for k in range(0, outputs, LANES):
                residuals = load(kind, own, k, outputs - k)
                for a in range(ends[top + i], ends[top + i + 1]):
                    place = columns[a] * outputs + k
                    step = splat(kind, values[a]) * residuals
                    store(
                        gradient,
                        place,
                        load(kind, gradient, place, outputs - k) + step,
                        outputs - k,
                    )


@subroutine
def _dot(X: Csr, i: int, vector: Floats) -> float:
    ends, columns, values = X
    product = 0.0
    for a in range(ends[i], ends[i + 1]):
        product += values[a] * vector[columns[a]]
    return product


@subroutine
def _add_row(X: Csr, i: int, factor: float, out: Floats) -> None:
    ends, columns, values = X
    for a in range(ends[i], ends[i + 1]):
        out[columns[a]] += factor * values[a]
