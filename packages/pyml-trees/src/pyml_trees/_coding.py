"""Replacing each value by the number of its level, which is all that growing a tree looks at."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import Pointer, advance
from pyml_array.memory import read_only, require_memory
from pyml_array.threads import parallel_for, threads_for
from pyml_trees._table import Table

_CELLS_WORTH_A_THREAD = 50_000
_GROUP_CELLS = 2**21
_GROUP_COLUMNS = 8  # a cache line of a row
_SEARCHES = 64  # that run side by side, to hide each other's waits


@dataclass(frozen=True, eq=False)
class Coded:
    """A table's codes, column by column: 0 for a gap, and otherwise 1 + the number of the level.

    Attributes:
        entry_rows: If the table is sparse, the row of each code; others have `zero_codes`.
        lows: The smallest value of each level, and `highs` the largest.
        smallest_steps: The least distance between two values of each column; inf without two.
    """

    codes: NDArray[np.unsignedinteger[Any]]
    column_starts: NDArray[np.int64]
    entry_rows: NDArray[np.int32]
    zero_codes: NDArray[np.int64]
    lows: NDArray[np.float64]
    highs: NDArray[np.float64]
    level_starts: NDArray[np.int64]
    smallest_steps: NDArray[np.float64]
    has_gaps: NDArray[np.bool_]
    is_category: NDArray[np.bool_]
    is_sparse: bool

    def by_row(self) -> NDArray[Any]:
        """Return a dense table's codes row by row, followed by room for a vector's load."""
        codes = np.zeros(len(self.codes) + 16, self.codes.dtype)
        columns = len(self.is_category)
        codes[:-16].reshape(-1, columns)[:] = self.codes.reshape(columns, -1).T
        return codes


def encode(
    table: Table,
    order: NDArray[np.intp] | None,
    max_bins: int = 0,
    weights: NDArray[Any] | None = None,
) -> Coded:
    """Code the rows `order` of a table, or all.

    Each distinct value is a level, unless a column has more than `max_bins`, which is below 256.
    Its bins then hold about the same share of the rows, or of `weights`, whose mean must be 1.
    """
    rows, columns = table.shape[0] if order is None else len(order), table.shape[1]
    matrix = table.matrix
    if table.is_sparse:
        matrix = (matrix if order is None else matrix[order]).tocsc()
        matrix.sum_duplicates()
        starts, entry_rows = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
    else:
        starts, entry_rows = np.arange(columns + 1) * rows, np.empty(0, np.int32)
    cells = int(starts[-1])
    job = f"growing trees on {rows:,} rows of {columns:,} columns"
    require_memory(cells * (2 if max_bins else 14), job, "Use fewer rows or columns.")
    codes: NDArray[Any] = np.empty(
        cells, np.uint8 if max_bins else np.uint16 if rows < 2**16 else np.uint32
    )
    counts, zero_codes = np.zeros(columns, np.int64), np.zeros(columns, np.int64)
    steps, has_gaps = np.empty(columns), np.zeros(columns, bool)
    threads = threads_for(cells, _CELLS_WORTH_A_THREAD)
    width = max(_GROUP_COLUMNS, _GROUP_CELLS * columns // max(cells, 1))
    groups = np.array_split(np.arange(columns), min(columns, max(threads, -(-columns // width))))
    found: list[Any] = [None] * len(groups)

    def code_group(index: int) -> None:
        first, stop = groups[index][0], groups[index][-1] + 1
        bounds = starts[first : stop + 1] - starts[first]
        stored, masses = slice(starts[first], starts[stop]), np.empty(0)
        if table.is_sparse:
            values = matrix.data[stored].astype(np.float64)
            ranking = np.lexsort((values, np.repeat(groups[index], np.diff(bounds))))
            ordered = values[ranking]
            masses = masses if weights is None else weights[entry_rows[stored][ranking]]
        else:
            values = _transposed(matrix, order, first, stop)
            ordered = np.sort(values, axis=1)
            masses = masses if weights is None else weights[np.argsort(values, axis=1)]
        room = min(values.size + stop - first, (stop - first) * (max_bins or rows))
        levels = np.empty((2 if max_bins else 1, room + 1), values.dtype)
        summary = tuple(each[first:stop] for each in (counts, zero_codes, steps, has_gaps))
        own = ordered.ravel().view(np.uint32)[: values.size]  # a column's are free by then
        flat = values.ravel(), ordered.ravel(), masses.ravel()
        scratch = (
            np.empty(rows + 1, values.dtype),
            np.empty(rows + 1),
            np.empty(_SEARCHES, np.int64),
        )
        _code_columns(*flat, bounds, rows, max_bins, levels, summary, scratch, own)
        codes[stored], found[index] = own, levels[:, : summary[0].sum()]

    parallel_for(len(groups), code_group, threads)
    levels = np.concatenate(found, axis=1, dtype=np.float64)
    if codes.dtype == np.uint32 and counts.max() < 2**16:
        codes = codes.astype(np.uint16)
    level_starts = np.concatenate([[0], np.cumsum(counts)])
    return Coded(
        codes=codes,
        column_starts=starts,
        entry_rows=entry_rows,
        zero_codes=zero_codes,
        lows=levels[0],
        highs=levels[-1],
        level_starts=level_starts,
        smallest_steps=steps,
        has_gaps=has_gaps,
        is_category=table.is_category,
        is_sparse=table.is_sparse,
    )


def power_of_two_near(size: float) -> float:
    """Return a divisor that brings `size` near 1, so that squares are safe, and rounds nothing."""
    return math.ldexp(1.0, math.frexp(size)[1] - 1)


def _transposed(matrix: NDArray[Any], order: NDArray[Any] | None, first: int, stop: int) -> Any:
    order = np.arange(len(matrix)) if order is None else order
    columns = np.empty((stop - first, len(order)), matrix.dtype)
    _copy_columns(read_only(matrix).ravel(), matrix.shape[1], first, order, columns)
    return columns


@kernel
def _copy_columns(
    cells: NDArray[Any], width: int, first: int, order: NDArray[np.intp], columns: NDArray[Any]
) -> None:
    source, rows = advance(cells, first), advance(order, 0)
    for start in range(0, len(order), 256):
        for column in range(len(columns)):
            target = advance(columns, column * len(order))
            for index in range(start, min(start + 256, len(order))):
                target[index] = source[rows[index] * width + column]


@kernel
def _code_columns(
    values: NDArray[Any],
    ordered: NDArray[Any],
    masses: NDArray[np.float64],
    bounds: NDArray[np.int64],
    rows: int,
    max_bins: int,
    levels: NDArray[Any],
    summary: tuple[NDArray[Any], ...],
    scratch: tuple[NDArray[Any], NDArray[np.float64], NDArray[np.int64]],
    codes: NDArray[Any],
) -> None:
    """`ordered` holds each column's `values` sorted, with gaps last, and `masses` any weights."""
    counts, zero_codes, steps, has_gaps = summary
    distinct, ends, used = advance(scratch[0], 0), advance(scratch[1], 0), 0
    for column in range(len(counts)):
        start, stored = bounds[column], bounds[column + 1] - bounds[column]
        present = stored
        while present and np.isnan(ordered[start + present - 1]):
            present -= 1
        own_masses, zeros = masses[start : start + stored], float(rows - stored)
        if zeros and len(own_masses):
            zeros = max(rows - own_masses.sum(), 1e-300)
        count = _runs(advance(ordered, start), own_masses, present, zeros, distinct, ends)
        step = np.inf
        for level in range(1, count):
            step = min(step, np.float64(distinct[level]) - distinct[level - 1])
        steps[column] = step
        lows, highs = advance(levels, used), advance(levels, levels.size - levels.shape[1] + used)
        if 0 < max_bins < count:
            count = _merge(distinct, ends, count, max_bins, lows, highs)
        else:
            for level in range(count):
                lows[level] = highs[level] = distinct[level]
        own = advance(codes, start)
        _look_up(advance(values, start), stored, highs, count, advance(scratch[2], 0), own)
        zero_codes[column] = 1
        for level in range(count if stored < rows else 0):
            zero_codes[column] += highs[level] < 0
        counts[column], has_gaps[column] = count, present < stored
        used += count


@inlined
def _runs(
    ordered: Pointer,
    masses: NDArray[Any],
    present: int,
    zeros: float,
    distinct: Pointer,
    ends: Pointer,
) -> int:
    """List the distinct values, with the weight up to each, counting unstored `zeros`."""
    count, seen, previous = 0, 0.0, np.nan
    for index in range(present + 1):
        if zeros and (index == present or ordered[index] >= 0):
            count, seen, zeros, previous = count + 1, seen + zeros, 0.0, 0.0
            distinct[count - 1], ends[count - 1] = 0, seen
        if index < present:
            count += ordered[index] != previous
            seen, previous = seen + (masses[index] if len(masses) else 1), ordered[index]
            distinct[count - 1], ends[count - 1] = previous, seen
    return count


@inlined
def _merge(
    distinct: Pointer, ends: Pointer, count: int, max_bins: int, lows: Pointer, highs: Pointer
) -> int:
    """Make bins of about equal weight. A very common value takes one bin, not the room of many."""
    share, heavy, light = ends[count - 1] / max_bins, 0, 0.0
    for level in range(count):
        size = ends[level] - (ends[level - 1] if level else 0)
        heavy += size >= share
        light += size if size < share else 0
    bins, held, opens = 0, 0.0, True
    for level in range(count):
        size = ends[level] - (ends[level - 1] if level else 0)
        if opens:
            lows[bins], opens = distinct[level], False
        held += size
        heavy -= size >= share
        light -= size if size < share else 0
        left = max_bins - bins
        is_full = size >= share or held * (left - heavy) >= light + held
        must_close = level + 1 < count and ends[level + 1] - ends[level] >= share
        if level + 1 == count or (left > 1 and (is_full or must_close or count - level <= left)):
            highs[bins] = distinct[level]
            bins, held, opens = bins + 1, 0.0, True
    return bins


@inlined
def _look_up(
    values: Pointer, size: int, highs: Pointer, count: int, places: Pointer, codes: Pointer
) -> None:
    for start in range(0, size, _SEARCHES):
        batch, chunk, span = min(_SEARCHES, size - start), advance(values, start), count
        for index in range(batch):
            places[index] = 0
        while span > 1:
            half = span >> 1
            for index in range(batch):
                places[index] += half * (highs[places[index] + half - 1] < chunk[index])
            span -= half
        for index in range(batch):
            codes[start + index] = (places[index] + 1) * (chunk[index] == chunk[index])
