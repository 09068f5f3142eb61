"""Leading eigenvectors of a sparse graph, by Chebyshev filters (Zhou and Saad, 2007)."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance, widened
from pyml_array.machine.vector import lanes, load, native, store
from pyml_array.memory import require_memory, round_up
from pyml_array.slices import in_slices
from pyml_cluster._algebra.krylov import Eigenpairs, column_norms, orthonormal, without
from pyml_cluster._algebra.lapack import eigenpairs
from pyml_cluster._algebra.products import (
    PER_STEP,
    SPARSE_COST,
    Floats,
    padded,
    product,
    stored_arrays,
    weighted_rows,
)

_SPARE = 5
_MOST_GROWTH = 12.0  # the logarithm of what one filter may amplify by, lest vectors merge
_MOST_DEGREE = 200
_ROUNDING = 1e-13


def block_width(count: int) -> int:
    """Return how many vectors are filtered for `count` wanted ones."""
    return round_up(count + max(_SPARE, count // 4), 8)


def filtered_eigenpairs(
    matrix: Any,
    known: Floats,
    count: int,
    rng: np.random.Generator,
    tolerance: float,
    budget: float,
) -> Eigenpairs:
    """Return the `count` largest eigenpairs after the `known` ones, of a spectrum in [-1, 1].

    It gives up once it foresees more than `budget` further products.
    """
    size, width = matrix.shape[0], block_width(count)
    require_memory(64 * size * width, f"Finding {count:,} eigenvectors", "Ask for fewer clusters.")
    block, spent = _filtered(matrix, rng.random((size, width)) - 0.5, 0.3, 8), 0
    while True:
        block = orthonormal(block, known, rng)
        mapped = product(matrix, block)
        values, turns = eigenpairs(product(block.T, mapped))
        block, mapped = product(block, turns), product(mapped, turns[:, :count])
        residual = column_norms(without(mapped, known) - block[:, :count] * values[:count]).max()
        last = values[count - 1]
        cut = max(min(values[-1], last - 0.05 * (1 - last) - _ROUNDING), (last - 1) / 2)
        excess = residual / (tolerance * (last - cut) + _ROUNDING)
        needed = math.log(3 * max(excess, 1)) / _growth(last, cut)
        if excess <= 1 or (spent > _MOST_DEGREE / 2 and needed + spent / 4 > budget):
            return Eigenpairs(values[:count], block[:, :count], excess <= 1)
        degree = math.ceil(min(needed, _MOST_GROWTH / _growth(1, cut), _MOST_DEGREE))
        block, spent = _filtered(matrix, block, cut, degree), spent + degree


def _growth(value: float, cut: float) -> float:
    """Return the logarithm of what each degree amplifies an eigenvalue above the cut by."""
    return math.acosh(1 + max(2 * (value - cut) / max(cut + 1, _ROUNDING), _ROUNDING))


def _filtered(matrix: Any, block: Floats, cut: float, degree: int) -> Floats:
    """Apply the polynomial that stays small from -1 to `cut`, and grows fastest above it."""
    centre, radius = (cut - 1) / 2, max((cut + 1) / 2, _ROUNDING)
    stored, pair = stored_arrays(matrix), [padded(block), padded(block)]
    work = SPARSE_COST * matrix.nnz / len(block) * block.shape[1] / PER_STEP
    for step in range(degree):
        weights = (2 / radius, centre, 1.0) if step else (1 / radius, centre, 0.0)
        in_slices(len(block), work, partial(_recur, stored, pair[0], pair[1], weights))
        pair.reverse()
    return pair[0][:, : block.shape[1]]


@kernel
def _recur(
    stored: tuple[NDArray[Any], ...],
    current: Floats,
    previous: Floats,
    weights: tuple[float, float, float],
    start: int,
    stop: int,
) -> None:
    """Replace some rows of the previous term of Chebyshev's recurrence by those of the next."""
    indptr, indices, data = stored[0], advance(stored[1], 0), advance(stored[2], 0)
    (scale, centre, memory), kind, width = weights, native(current), current.shape[1]
    size = lanes(kind)
    for i in range(start, stop):
        first, last = widened(indptr[i]), widened(indptr[i + 1])
        for j in range(0, width, size):
            mapped = weighted_rows(indices, data, first, last, advance(current, j), width)
            shifted = mapped - centre * load(kind, current, i * width + j, size)
            older = memory * load(kind, previous, i * width + j, size)
            store(previous, i * width + j, scale * shifted - older, size)
