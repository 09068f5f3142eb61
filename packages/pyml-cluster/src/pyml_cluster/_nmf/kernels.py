"""The inner loops of NMF.

A factor is a matrix with a row for each component and a column for each *item*: a row of X for W,
and a column of X for H. Vectors run across items, so any number of components fills them. A *panel*
is as many items as one tile is wide.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import log, maximum, minimum, where
from pyml_array.jit import kernel, subroutine
from pyml_array.machine.pointers import Pointer, advance, widened
from pyml_array.machine.tiles import TILE_ROWS, TILE_VECTORS, multiply_tile
from pyml_array.machine.vector import lanes, largest, load, native, splat, store, total
from pyml_array.products import Matrix

Array = NDArray[Any]
FLOOR = 1e-20  # under a model's value in a ratio, for data scaled to at most 1
SMALLEST = 1e-18  # below which an entry becomes 0, before its products turn into denormals
_DEPTH = 64  # so much of a panel stays in the first-level cache


@subroutine
def _times_panel(c: Matrix, a: Matrix, b: Matrix, shape: tuple[int, int, int], add: bool) -> None:
    """Set C to A·B, or add that to it, for a B that is at most one panel wide."""
    rows, columns, depth = shape
    tiles = (rows + TILE_ROWS - 1) // TILE_ROWS
    height = (rows + tiles - 1) // tiles
    for i in range(0, rows, height):
        multiply_tile(
            advance(c.data, i * c.row),
            advance(a.data, i * a.row),
            b.data,
            (c.row, a.row, a.column, b.row),
            (min(height, rows - i), columns, depth),
            add,
        )


@subroutine
def _columns(factor: Array, first: int) -> Matrix:
    return Matrix(advance(factor, first), factor.shape[1], widened(1))


@subroutine
def _rows(data: Pointer, width: int) -> Matrix:
    return Matrix(data, widened(width), widened(1))


@kernel
def fill_panels(panels: Array, table: Array, scale: float, start: int, stop: int) -> None:
    """Copy the scaled rows `start` to `stop` of a table, each of which is an item."""
    width = panels.shape[2]
    for first in range(start, stop, width):
        panel, count = panels[first // width], min(width, stop - first)
        for front in range(0, table.shape[1], 16):
            for i in range(count):
                for j in range(front, min(front + 16, table.shape[1])):
                    panel[j, i] = table[first + i, j] * scale


@kernel
def dense_products(panels: Array, other: Array, out: Array, start: int, stop: int) -> None:
    """Set some items of `out` to `other` times their data."""
    _, depth, width = panels.shape
    for first in range(start, stop, width):
        for front in range(0, depth, _DEPTH):
            data = _rows(advance(panels, first * depth + front * width), width)
            shape = len(other), min(width, stop - first), min(_DEPTH, depth - front)
            _times_panel(_columns(out, first), _columns(other, front), data, shape, front > 0)


@kernel
def dense_ratio_products(
    panels: Array, factors: tuple[Array, Array], out: Array, span: tuple[int, int], logs: bool
) -> float:
    """Like `dense_products`, for the data divided by the model.

    With `logs`, return the sum of the data times the logarithms of those ratios.
    """
    (own, other), (_, depth, width), kind = factors, panels.shape, native(panels)
    size, ratios, summed = lanes(kind), np.zeros(_DEPTH * width, panels.dtype), 0.0
    for first in range(span[0], span[1], width):
        count = min(width, span[1] - first)
        for front in range(0, depth, _DEPTH):
            deep, block = min(_DEPTH, depth - front), _rows(advance(ratios, 0), width)
            weights = Matrix(advance(other, front), widened(1), other.shape[1])
            _times_panel(block, weights, _columns(own, first), (deep, count, len(own)), False)
            data, terms = advance(panels, first * depth + front * width), splat(kind, 0.0)
            for k in range(0, deep * width, size):
                values = load(kind, data, k, size)
                ratio = values / maximum(load(kind, ratios, k, size), FLOOR)
                store(ratios, k, ratio, size)
                if logs:
                    terms += values * log(maximum(ratio, FLOOR))
            summed += total(terms)
            shape = len(own), count, deep
            _times_panel(_columns(out, first), _columns(other, front), block, shape, front > 0)
    return summed


@kernel
def sparse_ratios(
    stored: tuple[Array, ...], own: Array, other: Array, out: Array, start: int
) -> None:
    """Divide some rows' stored values by the model's. Here the factors have a row per item."""
    indptr, indices, data = stored[0], stored[1], stored[2]
    kind, width = native(own), own.shape[1]
    size = lanes(kind)
    for i in range(len(own)):
        first, last = widened(indptr[start + i]), widened(indptr[start + i + 1])
        for k in range(first, last):
            row, sums = widened(indices[k]) * width, splat(kind, 0.0)
            for j in range(0, width, size):
                sums += load(kind, own, i * width + j, size) * load(kind, other, row + j, size)
            out[k] = total(sums)
        for k in range(first, last, size):
            model = maximum(load(kind, out, k, last - k), FLOOR)
            store(out, k, load(kind, data, k, last - k) / model, last - k)


@kernel
def descend(
    factors: tuple[Array, Array, Array],
    products: Array,
    gram: Array,
    span: tuple[int, int],
    rules: tuple[float, float, int, float],
    sums: NDArray[np.float64],
) -> None:
    """Lower ½ FᵀGF - (P - l1)·F for some items of a factor, by one component at a time.

    `factors` are the start, which becomes the result pushed on by the momentum; the last result,
    which is replaced; and scratch for a panel and a row. `rules` are l1, the momentum, the most
    sweeps, and the relative change that ends them. `sums` gets the Gram matrix of the pushed
    factor, and a `Descent` in a last row.
    """
    (factor, last, scratch), (l1, momentum, sweeps, enough) = factors, rules
    kind, count = native(factor), len(factor)
    size, width, stride = lanes(kind), lanes(kind) * TILE_VECTORS, factor.shape[1]
    panel, pull = _rows(advance(scratch, 0), width), _rows(advance(scratch, count * width), width)
    sums[:] = 0
    for first in range(span[0], span[1], width):
        items = min(width, span[1] - first)
        for t in range(count):
            for j in range(0, width, size):
                store(
                    scratch,
                    t * width + j,
                    load(kind, factor, t * stride + first + j, items - j),
                    size,
                )
        violation = mass = cost = splat(kind, 0.0)
        is_settled = False
        for sweep in range(sweeps):
            excess = splat(kind, -1.0)
            for t in range(count):
                _times_panel(
                    pull, _columns(gram, t * count), panel, (widened(1), items, count), False
                )
                step = 1 / gram[t, t] if gram[t, t] > FLOOR else 0.0
                for j in range(0, items, size):
                    old = load(kind, scratch, t * width + j, size)
                    target = load(kind, products, t * stride + first + j, items - j)
                    slope = load(kind, pull.data, j, items - j) - target + l1
                    new = maximum(old - slope * step, 0.0) if step or not l1 else splat(kind, 0.0)
                    store(scratch, t * width + j, new, size)
                    excess = maximum(excess, abs(new - old) * gram[t, t] - enough * abs(target))
                    if sweep == 0:
                        violation += abs(where(old > 0.0, slope, minimum(slope, 0.0)))
                        mass += abs(target)
            is_settled = largest(excess) <= 0
            if is_settled:
                break
        for t in range(count):
            _times_panel(pull, _columns(gram, t * count), panel, (widened(1), items, count), False)
            for j in range(0, items, size):
                place, new = t * stride + first + j, load(kind, scratch, t * width + j, size)
                target = load(kind, products, place, items - j) - l1
                cost += new * (0.5 * load(kind, pull.data, j, items - j) - target)
                pushed = new + momentum * (new - load(kind, last, place, items - j))
                store(last, place, new, items - j)
                store(factor, place, maximum(pushed, 0.0), items - j)
        sums[count, 0] += total(violation)
        sums[count, 1] += total(mass)
        sums[count, 2] += total(cost)
        sums[count, 3] += not is_settled
    _add_gram(factor, span, scratch, sums)


@kernel
def rescale(
    factors: tuple[Array, Array, Array],
    products: Array,
    gram: Array,
    span: tuple[int, int],
    rules: tuple[float, float, int, float],
    sums: NDArray[np.float64],
) -> None:
    """Like `descend`, by one multiplicative update. Its one rule is l1, and it sums no cost."""
    (factor, _, scratch), l1 = factors, rules[0]
    kind, count = native(factor), len(factor)
    size, width, stride = lanes(kind), lanes(kind) * TILE_VECTORS, factor.shape[1]
    pulls = _rows(advance(scratch, 0), width)
    sums[:] = 0
    for first in range(span[0], span[1], width):
        items = min(width, span[1] - first)
        _times_panel(
            pulls, _columns(gram, widened(0)), _columns(factor, first), (count, items, count), False
        )
        for t in range(count):
            for j in range(0, items, size):
                place, rest = t * stride + first + j, items - j
                below = maximum(load(kind, scratch, t * width + j, rest) + l1, FLOOR)
                new = load(kind, factor, place, rest) * load(kind, products, place, rest) / below
                store(factor, place, where(new > SMALLEST, new, 0.0), rest)
    _add_gram(factor, span, scratch, sums)


@subroutine
def _add_gram(factor: Array, span: tuple[int, int], scratch: Array, gram: Array) -> None:
    """Add the products of all pairs of components, over some items."""
    count, width = len(factor), scratch.shape[1]
    turned, block = advance(scratch, 0), advance(scratch, _DEPTH * width)
    for first in range(span[0], span[1], _DEPTH):
        items = min(_DEPTH, span[1] - first)
        for left in range(0, count, width):
            wide = min(width, count - left)
            for t in range(wide):
                source = advance(factor, (left + t) * factor.shape[1] + first)
                for i in range(items):
                    turned[i * width + t] = source[i]
            shape = count, wide, items
            _times_panel(
                _rows(block, width),
                _columns(factor, first),
                _rows(turned, width),
                shape,
                False,
            )
            for t in range(count):
                for j in range(wide):
                    gram[t, left + j] += block[t * width + j]


def scratch_shape(count: int, panel: int) -> tuple[int, int]:
    """Return the shape of the scratch that `descend` needs."""
    return count + _DEPTH, panel
