"""What a thread does with its share of the columns: join the histograms, and find the best cuts."""

import numpy as np

from pyml_array.jit import inlined, subroutine
from pyml_array.machine.pointers import Pointer, advance, recast
from pyml_trees._boosting.work import (
    COLUMN,
    CUT,
    FALLING,
    FOUND_SIZE,
    GAPS_LEFT,
    GAPS_RIGHT,
    LARGER,
    LEFT_PACKED,
    LEFT_SUM,
    PACKED,
    RECORD_SIZE,
    RISING,
    SCRATCH,
    SLOT,
    SMALLER,
    SUM,
    WAY,
    Data,
    Rules,
    Work,
)
from pyml_trees._nodes import sort_along

MIN_HESSIAN = 1e-3
_SMOOTHING = 10  # rows' worth of pull towards 0 in a category's rank; rarer ones aren't ranked
_ROUNDING = 1e-13
_BINS = 256


@inlined
def histogram_of(work: Work, record: Pointer) -> Pointer:
    """Return a node's running totals of gradients. Those of the hessians follow `cells` later."""
    return advance(work.histograms, 2 * record[SLOT] * work.cells)


@subroutine
def search(data: Data, rules: Rules, work: Work, part: int) -> None:
    """Make both children's histograms, the larger by subtraction, and note their best splits."""
    smaller = advance(work.records, work.orders[SMALLER] * RECORD_SIZE)
    larger = advance(work.records, work.orders[LARGER] * RECORD_SIZE)
    children = 1 if work.orders[LARGER] == work.orders[SMALLER] else 2
    scratch = advance(work.scratch, part * SCRATCH)
    gains = advance(work.found_gains, part * FOUND_SIZE)
    gains[0] = gains[1] = 0
    for column in range(work.column_shares[part], work.column_shares[part + 1]):
        start = data.cell_starts[column]
        size = data.cell_starts[column + 1] - start
        own = advance(histogram_of(work, smaller), start)
        _join(work, start, size, own)
        if data.is_sparse:  # the rows that store nothing
            rest = smaller[SUM] - own[size - 1], smaller[PACKED] - own[work.cells + size - 1]
            for cell in range(data.zero_codes[column], size):
                own[cell] += rest[0]
                own[work.cells + cell] += rest[1]
        if children == 2:
            other = advance(histogram_of(work, larger), start)
            for cell in range(size):
                other[cell] -= own[cell]
                other[work.cells + cell] -= own[work.cells + cell]
        for child in range(children):
            if not work.allowed[child * data.columns + column]:
                continue
            record = larger if child else smaller
            sums = advance(histogram_of(work, record), start)
            packed = advance(sums, work.cells)
            ways = GAPS_LEFT, GAPS_RIGHT + (packed[0] != 0)
            if data.is_category[column]:
                ways = RISING, FALLING + 1
            for way in range(ways[0], ways[1]):
                lefts, left_packed, cuts, gaps = sums, packed, size - 1, (0, 0)
                if way == GAPS_RIGHT:
                    gaps = sums[0], packed[0]
                elif way >= RISING:
                    lefts, left_packed = advance(scratch, 2 * _BINS), advance(scratch, 3 * _BINS)
                    cuts = (
                        rank_categories(rules, work, record, (start, size), way, scratch) + 1
                    ) // 2
                gain, cut = _best_cut(
                    rules, work, record, (lefts, left_packed), cuts, gaps, scratch, gains[child]
                )
                if cut >= 0:
                    found = advance(work.found, part * FOUND_SIZE + child * RECORD_SIZE)
                    gains[child], found[COLUMN], found[CUT], found[WAY] = gain, column, cut, way
                    found[LEFT_SUM], found[LEFT_PACKED] = (
                        lefts[cut] - gaps[0],
                        left_packed[cut] - gaps[1],
                    )


@inlined
def _join(work: Work, start: int, size: int, totals: Pointer) -> None:
    cells = advance(work.partial, 2 * start)
    for stripe in range(1, work.parts):
        others = advance(cells, 2 * stripe * work.cells)
        for index in range(2 * size):
            cells[index] += others[index]
    whole = packed = 0
    for cell in range(size):
        whole, packed = whole + cells[2 * cell], packed + cells[2 * cell + 1]
        totals[cell], totals[work.cells + cell] = whole, packed


@inlined
def _best_cut(
    rules: Rules,
    work: Work,
    record: Pointer,
    lefts: tuple[Pointer, Pointer],
    cuts: int,
    gaps: tuple[int, int],
    scratch: Pointer,
    bar: float,
) -> tuple[float, int]:
    """Return the best gain and the first cut that has it, or -1 if it isn't above `bar`."""
    sums, packed = lefts
    whole, all_packed, bits = record[SUM], record[PACKED], rules.count_bits
    mask, per_hessian = (1 << bits) - 1, 1 / work.units[1]
    most, l2, least = (
        (all_packed & mask) - rules.min_leaf,
        rules.l2 * per_hessian,
        MIN_HESSIAN * per_hessian,
    )
    scores = advance(scratch, 4 * _BINS)
    for cut in range(cuts):
        left, left_packed = sums[cut] - gaps[0], packed[cut] - gaps[1]
        a, b = np.float64(left), np.float64(whole - left)
        p, q = np.float64(left_packed >> bits), np.float64((all_packed - left_packed) >> bits)
        score = (a * a * (q + l2) + b * b * (p + l2)) / ((p + l2) * (q + l2))
        count = left_packed & mask
        allowed = (count >= rules.min_leaf) & (count <= most) & (p >= least) & (q >= least)
        recast(scores, np.float64)[cut] = score if allowed else 0.0
    top = 0
    for cut in range(cuts):  # positive floats sort as their bits do, and this loop vectorises
        top = max(top, scores[cut])
    scores[cuts] = top
    best = recast(scores, np.float64)[cuts]
    before = np.float64(whole) * np.float64(whole) / ((all_packed >> bits) + l2)
    gain = (best * (1 - _ROUNDING) - before) * work.units[0] * work.units[0] * per_hessian
    if not gain > bar:
        return bar, -1
    cut = 0
    while scores[cut] != top:
        cut += 1
    return gain, cut


@subroutine
def rank_categories(
    rules: Rules, work: Work, record: Pointer, cells: tuple[int, int], way: int, scratch: Pointer
) -> int:
    """Order a node's common categories by their mean gradient, and return how many there are.

    `scratch` gets their codes, and from its third section on their running totals.
    """
    sums = advance(histogram_of(work, record), cells[0])
    packed, mask = advance(sums, work.cells), (1 << rules.count_bits) - 1
    keys = recast(advance(scratch, _BINS), np.float64)
    smoothing = _SMOOTHING / work.units[1]
    count = 0
    for code in range(cells[1]):
        own, own_packed = _cell(sums, packed, code)
        if own_packed & mask >= min(_SMOOTHING, rules.min_leaf):
            mean = own / ((own_packed >> rules.count_bits) + smoothing)
            scratch[count], keys[count] = code, mean if way == RISING else -mean
            count += 1
    sort_along(keys, scratch, count)
    whole = all_packed = 0
    for rank in range(count):
        own, own_packed = _cell(sums, packed, scratch[rank])
        whole, all_packed = whole + own, all_packed + own_packed
        scratch[2 * _BINS + rank], scratch[3 * _BINS + rank] = whole, all_packed
    return count


@inlined
def _cell(sums: Pointer, packed: Pointer, code: int) -> tuple[int, int]:
    if code == 0:
        return sums[0], packed[0]
    return sums[code] - sums[code - 1], packed[code] - packed[code - 1]
