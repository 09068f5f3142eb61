"""Distances from a row to a panel of rows, in kernels.

A panel holds `PANEL` rows by column, so that each lane of a vector has a row of its own. Values
are subtracted before anything else, which keeps distances exact far from zero. A pair's sum runs
in column order, so it is the same both ways round and for any width of vector.

Kernels compare *reduced* distances, such as the squares of Euclidean ones, and `finish` few.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import maximum, power, sqrt, where
from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.machine.pointers import Pointer, advance
from pyml_array.machine.vector import load, native, splat, store
from pyml_array.memory import aligned_zeros, read_only

Floats = NDArray[np.float64]
LANES = VECTOR_BYTES // 8
PANEL = 4 * LANES
MANY = 32  # rows that `many_to_panel` is best given at once
_CACHED_COLUMNS = 2**11 // PANEL
FARTHEST = float(np.finfo(np.float64).max)  # all but the padding of a panel lies within it


class Norm(NamedTuple):
    """A distance: `scale` times the sum of the gaps to the `power`, or that sum's root.

    Attributes:
        power: Infinity stands for the largest gap.
        numeric: How many columns come first and hold numbers. In the others, a gap is 0 or 1.
        is_plain: Whether all columns hold numbers, and no row has NaN for a column to be skipped.
        is_relative: Whether each pair's gaps are divided by their largest, so that no power
            vanishes or overflows. Reduced distances are then real ones.
    """

    power: float
    rooted: bool
    scale: float
    columns: int
    numeric: int
    is_plain: bool
    is_relative: bool


def as_panels(rows: Floats, order: NDArray[np.int64] | None = None) -> Floats:
    """Return rows in the shape (panels, columns, `PANEL`), padded with infinitely distant ones."""
    order = np.arange(len(rows)) if order is None else order
    panels = aligned_zeros((-(-len(order) // PANEL), rows.shape[1], PANEL), np.float64)
    panels[-1] = np.inf
    _fill_panels(panels, read_only(rows), order)
    return panels


@kernel
def _fill_panels(panels: Floats, rows: Floats, order: NDArray[np.int64]) -> None:
    for slot in range(len(order)):
        for column in range(rows.shape[1]):
            panels[slot // PANEL, column, slot % PANEL] = rows[order[slot], column]


@inlined
def slot_start(slot: int, columns: int) -> int:
    """Return where a row starts in flat panels. Its values are `PANEL` apart."""
    return slot // PANEL * PANEL * columns + slot % PANEL


@inlined
def to_panel(norm: Norm, out: Pointer, row: Pointer, panel: Pointer) -> None:
    """Write the `PANEL` reduced distances from `row` to a panel."""
    if norm.is_plain and norm.power == 2:
        _sum_gaps(out, row, panel, (0, norm.columns), True)
    elif norm.is_plain and norm.power == 1:
        _sum_gaps(out, row, panel, (0, norm.columns), False)
    else:
        to_boxes(norm, out, row, panel, panel)


@subroutine
def many_to_panel(
    norm: Norm, out: Pointer, rows: Pointer, which: Pointer, count: int, panel: Pointer
) -> None:
    """Do `to_panel` for `count` rows. They share each piece of a wide panel while it is cached."""
    step = _CACHED_COLUMNS if norm.is_plain and norm.power in (1.0, 2.0) else norm.columns
    for first in range(0, norm.columns, step):
        piece = first, min(norm.columns, first + step)
        for place in range(count):
            found, row = advance(out, place * PANEL), advance(rows, which[place] * norm.columns)
            if step >= norm.columns:
                to_panel(norm, found, row, panel)
            elif norm.power == 2:
                _sum_gaps(found, row, panel, piece, True)
            else:
                _sum_gaps(found, row, panel, piece, False)


@inlined
def _sum_gaps(
    out: Pointer, row: Pointer, panel: Pointer, columns: tuple[int, int], squares: bool
) -> None:
    """Sum over a range of columns. If it is not the first, go on from the sums in `out`."""
    kind = native(out)
    a = b = c = d = splat(kind, 0.0)
    if columns[0]:
        a, b = load(kind, out, 0, LANES), load(kind, out, LANES, LANES)
        c, d = load(kind, out, 2 * LANES, LANES), load(kind, out, 3 * LANES, LANES)
    for column in range(columns[0], columns[1]):
        value, start = splat(kind, row[column]), column * PANEL
        e = load(kind, panel, start, LANES) - value
        f = load(kind, panel, start + LANES, LANES) - value
        g = load(kind, panel, start + 2 * LANES, LANES) - value
        h = load(kind, panel, start + 3 * LANES, LANES) - value
        if squares:
            a, b, c, d = a + e * e, b + f * f, c + g * g, d + h * h
        else:
            a, b, c, d = a + abs(e), b + abs(f), c + abs(g), d + abs(h)
    _store_four(out, a, b, c, d)


@subroutine
def to_boxes(norm: Norm, out: Pointer, row: Pointer, lows: Pointer, highs: Pointer) -> None:
    """Write the reduced distances from `row` to boxes, whose corners are two panels."""
    if norm.is_relative:
        _relative_to_boxes(norm, out, row, lows, highs)
        return
    kind = native(out)
    a = b = c = d = splat(kind, 0.0)
    for column in range(norm.columns):
        value, start = splat(kind, row[column]), column * PANEL
        e = _gap(value, lows, highs, start)
        f = _gap(value, lows, highs, start + LANES)
        g = _gap(value, lows, highs, start + 2 * LANES)
        h = _gap(value, lows, highs, start + 3 * LANES)
        if column >= norm.numeric:
            e, f, g, h = _mismatch(e), _mismatch(f), _mismatch(g), _mismatch(h)
        if norm.power == 2:
            a, b, c, d = a + e * e, b + f * f, c + g * g, d + h * h
        elif norm.power == 1:
            a, b, c, d = a + e, b + f, c + g, d + h
        elif norm.power == np.inf:
            a, b, c, d = maximum(a, e), maximum(b, f), maximum(c, g), maximum(d, h)
        else:
            _store_four(out, e, f, g, h)
            _raise(out, PANEL, norm.power)
            a, b = a + load(kind, out, 0, LANES), b + load(kind, out, LANES, LANES)
            c, d = c + load(kind, out, 2 * LANES, LANES), d + load(kind, out, 3 * LANES, LANES)
    _store_four(out, a, b, c, d)


@subroutine
def _relative_to_boxes(
    norm: Norm, out: Pointer, row: Pointer, lows: Pointer, highs: Pointer
) -> None:
    kind = native(out)
    for lane in range(0, PANEL, LANES):
        unit = sums = splat(kind, 0.0)
        for column in range(norm.columns):
            unit = maximum(unit, _column_gap(norm, row, lows, highs, column, lane))
        unit = where((unit > 0.0) & (unit < np.inf), unit, 1.0)
        for column in range(norm.columns):
            sums += _raised(_column_gap(norm, row, lows, highs, column, lane) / unit, norm.power)
        store(out, lane, unit * _raised(sums, 1 / norm.power), LANES)


@inlined
def _column_gap(
    norm: Norm, row: Pointer, lows: Pointer, highs: Pointer, column: int, lane: int
) -> Any:
    gap = _gap(splat(native(lows), row[column]), lows, highs, column * PANEL + lane)
    return _mismatch(gap) if column >= norm.numeric else gap


@inlined
def _raised(base: Any, exponent: float) -> Any:
    return where((base > 0.0) & (base < np.inf), power(base, exponent), base)


@inlined
def _gap(value: Any, lows: Pointer, highs: Pointer, start: int) -> Any:
    kind = native(lows)
    gap = maximum(load(kind, lows, start, LANES) - value, value - load(kind, highs, start, LANES))
    return where(gap > 0.0, gap, 0.0)


@inlined
def _mismatch(gap: Any) -> Any:
    return where((gap > 0.0) & (gap < np.inf), 1.0, gap)


@inlined
def _store_four(out: Pointer, a: Any, b: Any, c: Any, d: Any) -> None:
    store(out, 0, a, LANES)
    store(out, LANES, b, LANES)
    store(out, 2 * LANES, c, LANES)
    store(out, 3 * LANES, d, LANES)


@subroutine
def _raise(values: Pointer, count: int, exponent: float) -> None:
    for start in range(0, count, LANES):
        base = load(native(values), values, start, count - start)
        store(values, start, _raised(base, exponent), count - start)


@subroutine
def finish(norm: Norm, values: Pointer, count: int) -> None:
    """Turn reduced distances into real ones, in place."""
    kind = native(values)
    if norm.rooted and norm.power == 2:
        for start in range(0, count, LANES):
            store(values, start, sqrt(load(kind, values, start, count - start)), count - start)
    elif norm.rooted:
        _raise(values, count, 1 / norm.power)
    elif norm.scale != 1:
        for place in range(count):
            values[place] *= norm.scale


@kernel
def finish_all(norm: Norm, values: Floats) -> None:
    """`finish` a flat array."""
    finish(norm, advance(values, 0), len(values))


@subroutine
def to_panels(norm: Norm, out: Pointer, row: Pointer, panels: Pointer, count: int) -> None:
    """Write the real distances from `row` to the first `count` rows of panels, in whole panels."""
    for start in range(0, count, PANEL):
        to_panel(norm, advance(out, start), row, advance(panels, start * norm.columns))
    finish(norm, out, count)
