"""Linkage by Lance and Williams's updates, with only the rows of the matrix that are in use.

A merge changes one row and one column. Columns are slow to write, so a row catches up on the
merges that it has missed when it is next read. A lone point's row is made when it is needed.
"""

from typing import Any, NamedTuple

import numpy as np

from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.pointers import Pointer, advance, unpacked
from pyml_array.memory import aligned_zeros, require_memory, round_up
from pyml_array.progress import progress
from pyml_array.slices import SLICE_WORK
from pyml_cluster._distances.lanes import first_least
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.pairwise import condensed_distances
from pyml_cluster._distances.sources import Stored, read_row, stored
from pyml_cluster._distances.tiles import PANEL, Floats, Norm, as_panels, slot_start, to_panels
from pyml_cluster._hierarchy.merges import Merges, room_for_merges
from pyml_cluster._neighbors.tree import Ints

_COMPLETE, _AVERAGE, _WEIGHTED, _WARD, _CENTROID, _MEDIAN = range(6)
_RULES = {"complete": _COMPLETE, "average": _AVERAGE, "weighted": _WEIGHTED, "ward": _WARD}
_RULES |= {"ward_unsquared": _WARD, "centroid": _CENTROID, "median": _MEDIAN}
SQUARED = ("ward", "centroid", "median")
_KEPT_LINKS = 16  # lone points further down the chain give their rows back
_NARROW = 24  # columns; with more, it pays to compute all pairs at once
_DONE, _FREE, _LENGTH, _FIRST_ALIVE = range(4)


class _Work(NamedTuple):
    """A cluster goes by its last row. Its distance to itself and to merged ones is infinite.

    Attributes:
        counters: The merges done, the free places, the chain's length and where it may start.
        places: Where each cluster's row is in `pool`, or -1.
        stamps: How many merges each cluster's row has seen.
        left, right: For each merge, the sizes of its clusters, or their weights in the update.
        links: The chain of nearest neighbours, or each cluster's partner.
        keys: How far each cluster is from its partner.
        marks: Whether each cluster is in the chain, or the size that its partner had.
    """

    rule: int
    squares: bool
    rows: int
    width: int
    counters: Ints
    panels: Floats
    row: Floats
    pool: Floats
    free: Ints
    places: Ints
    stamps: Ints
    sizes: Floats
    first: Ints
    second: Ints
    heights: Floats
    left: Floats
    right: Floats
    links: Ints
    keys: Floats
    marks: Ints


def updated_merges(metric: Metric, X: Floats, count: int, method: str) -> Merges:
    """Return the merges for `count` prepared rows, or for a matrix of their distances.

    The methods in `SQUARED` have squared heights.
    """
    width, held = round_up(count, PANEL), count // 2 + _KEPT_LINKS + 4
    is_narrow = metric.is_compiled and X.shape[1] <= _NARROW
    size = 8 * width * held + 4 * count**2 * (not is_narrow and not metric.is_precomputed)
    way_out = "Ward, single, centroid and median linkage of vectors need no matrix."
    require_memory(size, f"{method} linkage of {count:,} rows", way_out)
    if not is_narrow and not metric.is_precomputed:
        X = condensed_distances(metric, X)
    matrix = stored(np.empty(0) if is_narrow else X)
    panels, merges = as_panels(X if is_narrow else np.empty((1, 0))), room_for_merges(count)
    work = _Work(
        rule=_RULES[method],
        squares=method in SQUARED,
        rows=count,
        width=width,
        counters=np.array([0, held, 0, 0]),
        panels=panels,
        row=np.empty(panels.shape[1]),
        pool=aligned_zeros(width * held, np.float64),
        free=np.arange(held)[::-1].copy(),
        places=np.full(count, -1),
        stamps=np.zeros(count, np.int64),
        sizes=np.ones(count),
        left=np.empty(count),
        right=np.empty(count),
        links=np.zeros(count + 1, np.int64),
        keys=np.full(width, np.inf),
        marks=np.zeros(count, np.int64),
        **merges._asdict(),
    )
    step = _follow_chain
    if method in ("centroid", "median"):
        step, work.keys[:count], work.marks[:] = _take_closest, -np.inf, -1
    norm, turns = metric.norm(max(1, panels.shape[1])), max(1, SLICE_WORK // 16 // count)
    with progress(count - 1, "linkage", "merge") as advanced:
        while (before := work.counters[_DONE]) < count - 1:
            step(norm if is_narrow else norm._replace(columns=0), matrix, work, turns)
            advanced(int(work.counters[_DONE] - before))
    return merges


@kernel
def _follow_chain(norm: Norm, matrix: Stored, packed: _Work, turns: int) -> None:
    """Go from each cluster to its nearest, and merge two that are each other's (Murtagh 1983)."""
    work = unpacked(packed)
    counters, chain = work.counters, work.links
    while turns > 0 and counters[_DONE] < work.rows - 1:
        turns -= 1
        if counters[_LENGTH] == 0:
            while work.sizes[counters[_FIRST_ALIVE]] == 0:
                counters[_FIRST_ALIVE] += 1
            chain[0], counters[_LENGTH] = counters[_FIRST_ALIVE], 1
            work.marks[chain[0]] = 1
        length = counters[_LENGTH]
        own, before = chain[length - 1], chain[max(0, length - 2)]
        row = _current_row(norm, matrix, work, own)
        nearest = first_least(row, work.width)
        # Only rounding can make a cluster further down the chain seem nearer.
        if length > 1 and (row[before] <= row[nearest] or work.marks[nearest]):
            _merge(norm, matrix, work, min(own, before), max(own, before), row[before])
            work.marks[own] = work.marks[before] = 0
            counters[_LENGTH] -= 2
        else:
            chain[length], work.marks[nearest] = nearest, 1
            counters[_LENGTH] += 1
            if length >= _KEPT_LINKS and work.sizes[chain[length - _KEPT_LINKS]] == 1:
                _release(work, chain[length - _KEPT_LINKS])


@kernel
def _take_closest(norm: Norm, matrix: Stored, packed: _Work, turns: int) -> None:
    """Merge the closest pair each time, for rules under which a merge can bring others nearer."""
    work = unpacked(packed)
    while turns > 0 and work.counters[_DONE] < work.rows - 1:
        turns -= 1
        own = first_least(work.keys, work.width)
        partner = work.links[own]
        if work.sizes[partner] == work.marks[own]:
            gone, kept = min(own, partner), max(own, partner)
            _merge(norm, matrix, work, gone, kept, work.keys[own])
            work.keys[gone], own = np.inf, kept
        row = _current_row(norm, matrix, work, own)
        partner = first_least(row, work.width)
        work.links[own], work.keys[own] = partner, row[partner]
        work.marks[own] = int(work.sizes[partner])
        if work.sizes[own] == 1:
            _release(work, own)


@inlined
def _updated(rule: int, x: Any, y: Any, left: float, right: float, gap: float, size: Any) -> Any:
    """Return the distance of a cluster of `size` to the union of two that are `gap` apart."""
    if rule == _COMPLETE:
        return max(x, y)
    if rule < _WARD:
        return left * x + right * y
    if rule == _WARD:
        return ((left + size) * x + (right + size) * y - size * gap) / (left + right + size)
    return left * x + right * y - left * right * gap


@subroutine
def _current_row(norm: Norm, matrix: Stored, work: _Work, own: int) -> Pointer:
    is_new = work.places[own] < 0
    if is_new:
        work.counters[_FREE] -= 1
        work.places[own], work.stamps[own] = work.free[work.counters[_FREE]], 0
    row = advance(work.pool, work.places[own] * work.width)
    if is_new:
        for column in range(norm.columns):
            work.row[column] = work.panels[slot_start(own, norm.columns) + column * PANEL]
        if norm.columns:
            to_panels(norm, row, work.row, work.panels, work.rows)
        else:
            read_row(matrix, own, row)
        for other in range(work.rows if work.squares else 0):
            row[other] *= row[other]
        for other in range(work.rows, work.width):
            row[other] = np.inf
        row[own] = np.inf
    rule, size = work.rule, work.sizes[own]
    for step in range(work.stamps[own], work.counters[_DONE]):
        gone, kept = work.first[step], work.second[step]
        left, right, gap = work.left[step], work.right[step], work.heights[step]
        row[kept] = _updated(rule, row[gone], row[kept], left, right, gap, size)
        row[gone] = np.inf
    work.stamps[own] = work.counters[_DONE]
    return row


@subroutine
def _merge(norm: Norm, matrix: Stored, work: _Work, gone: int, kept: int, gap: float) -> None:
    x, y = _current_row(norm, matrix, work, gone), _current_row(norm, matrix, work, kept)
    rule, sizes, step = work.rule, work.sizes, work.counters[_DONE]
    left, right = sizes[gone], sizes[kept]
    if rule in (_WEIGHTED, _MEDIAN):
        left = right = 0.5
    elif rule != _WARD:
        left, right = left / (left + right), right / (left + right)
    for other in range(work.rows):
        y[other] = _updated(rule, x[other], y[other], left, right, gap, sizes[other])
    work.first[step], work.second[step], work.heights[step] = gone, kept, gap
    work.left[step], work.right[step] = left, right
    sizes[gone], sizes[kept] = 0, sizes[gone] + sizes[kept]
    work.counters[_DONE] = work.stamps[kept] = step + 1
    _release(work, gone)


@inlined
def _release(work: _Work, own: int) -> None:
    if work.places[own] >= 0:
        work.free[work.counters[_FREE]], work.places[own] = work.places[own], -1
        work.counters[_FREE] += 1
