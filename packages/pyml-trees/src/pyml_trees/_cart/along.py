"""Trying all cuts along one column."""

from typing import Any

import numpy as np

from pyml_array.formula import where
from pyml_array.jit import inlined
from pyml_array.machine.bits import count_ones, lowest_one
from pyml_array.machine.pointers import Pointer, advance, widened
from pyml_array.machine.vector import largest
from pyml_trees._cart.gains import absorb, judge, slack
from pyml_trees._cart.work import (
    AT,
    CHANNEL_SIZE,
    COPIES,
    COPY_STRIDE,
    HUGE_KEY,
    MOST_BINS,
    NO_CUT,
    ROLE,
    SLOTS,
    SMALL_NODE,
    START,
    STOP,
    Limits,
    Node,
    Work,
)
from pyml_trees._lanes import LANES, filled, lowest, pick, ramp, read, running_total, write

_ROWS_PER_BIN = 4


@inlined
def try_along(
    work: Work,
    limits: Limits,
    node: Node,
    keys: Pointer,
    span: tuple[int, int, int],
    screens: bool,
) -> tuple[float, int, float]:
    """Return the best gain of a trial, and the lowest cut that has it.

    `span` is the lowest key, the highest, and how many of a sparse column are stored, or else -1.
    With `screens`, it tries the edges of bins whatever the limits, and weighs the heaviest bin.
    """
    is_exact = limits.is_exact and not screens
    low, high, stored = span
    count = stored + 1 if stored >= 0 else node.size
    bins, shift, offset, width = keys, 0, 0, LANES
    if count <= LANES:
        cuts = read(keys, 0)
        write(work.cuts, 0, pick((ramp() < count) & (cuts < high), cuts, NO_CUT))
    elif high - low <= LANES or (count <= SMALL_NODE and not is_exact):
        cuts = ramp() * ((high - low + LANES - 1) // LANES) + low
        write(work.cuts, 0, pick(cuts < high, cuts, NO_CUT))
    elif is_exact and high - low > count:
        bins = advance(work.keys, (SLOTS + 1) * work.stride)
        if count <= SMALL_NODE:
            width = _rank_by_counting(work, keys, count, high, bins)
        else:
            width = _rank_by_marking(work, keys, count, low, high, bins)
    else:
        # The lowest key gets a bin of its own, since it is often a gap or a column's usual 0.
        wanted = min(count // _ROWS_PER_BIN, MOST_BINS)
        while not is_exact and (high - low - 1) >> shift >= wanted:
            shift += 1
        offset = (1 << shift) - 1 - low
        width = ((high + offset) >> shift) + 1
        for at in range(0, width, LANES):
            cuts = (ramp() + at) * (1 << shift) + low
            write(work.cuts, at, pick(ramp() < width - 1 - at, cuts, NO_CUT))
    copies = COPIES if width <= min(MOST_BINS, count // 4) else 1
    histogram, before = work.histogram, 0.0
    for index in range(node.channels):
        channel = advance(work.channels, (index + node.channels * (stored >= 0)) * CHANNEL_SIZE)
        amounts, rows = advance(work.amounts, channel[AT]), (channel[START], channel[STOP])
        role, whole, rest = channel[ROLE], work.totals[2 * index], work.totals[2 * index + 1]
        if width <= LANES:
            cuts = read(work.cuts, 0)
            left = _sums_by_comparing(keys, amounts, rows, cuts)
            if stored >= 0:
                left = where(keys[stored] <= cuts, left + rest, left)
            absorb(work, 0, left, role, whole, before)
        else:
            _scatter(bins, amounts, rows, offset, shift, histogram, COPY_STRIDE * (copies > 1))
            if stored >= 0:
                histogram[(bins[stored] + offset) >> shift] += rest
            carried = filled(histogram, 0)
            for at in range(0, width, LANES):
                cells = filled(histogram, 0)
                for copy in range(copies):
                    cells += read(histogram, copy * COPY_STRIDE + at)
                    write(histogram, copy * COPY_STRIDE + at, 0)
                sums, last = running_total(cells)
                absorb(work, at, sums + carried, role, whole, before)
                carried += last
        before += whole
    heaviest = earlier = 0.0
    for index in range(width if screens else 0):
        so_far = work.tallies[4 * (index & -LANES) + index % LANES]
        heaviest, earlier = max(heaviest, so_far - earlier), so_far
    gains, cuts = judge(work, limits, node, width, not screens)
    gain = np.float64(largest(gains))
    return gain, lowest(pick(gains >= gain - slack(limits, node), cuts, HUGE_KEY)), heaviest


@inlined
def _sums_by_comparing(keys: Pointer, amounts: Pointer, rows: tuple[int, int], cuts: Any) -> Any:
    row, stop = rows
    a = b = c = d = filled(amounts, 0)
    while row + 4 <= stop:
        a = where(keys[row] <= cuts, a + amounts[row], a)
        b = where(keys[row + 1] <= cuts, b + amounts[row + 1], b)
        c = where(keys[row + 2] <= cuts, c + amounts[row + 2], c)
        d = where(keys[row + 3] <= cuts, d + amounts[row + 3], d)
        row += 4
    a = where((keys[row] <= cuts) & (filled(keys, row) < stop), a + amounts[row], a)
    b = where((keys[row + 1] <= cuts) & (filled(keys, row + 1) < stop), b + amounts[row + 1], b)
    c = where((keys[row + 2] <= cuts) & (filled(keys, row + 2) < stop), c + amounts[row + 2], c)
    return (a + b) + (c + d)


@inlined
def _scatter(
    bins: Pointer,
    amounts: Pointer,
    rows: tuple[int, int],
    offset: int,
    shift: int,
    histogram: Pointer,
    apart: int,
) -> None:
    """Successive rows go to copies of the histogram, so that none waits for the one before."""
    row, stop = rows
    first, second = histogram, advance(histogram, apart)
    third, fourth = advance(second, apart), advance(second, 2 * apart)
    # Cells are worked out a round ahead: some processors load nothing past an unknown store.
    a, b, c, d = _cells(bins, row, offset, shift)
    while row + COPIES <= stop:
        following = _cells(bins, row + COPIES, offset, shift)
        first[a] += amounts[row]
        second[b] += amounts[row + 1]
        third[c] += amounts[row + 2]
        fourth[d] += amounts[row + 3]
        a, b, c, d = following
        row += COPIES
    for last in range(row, stop):
        histogram[(bins[last] + offset) >> shift] += amounts[last]


@inlined
def _cells(bins: Pointer, row: int, offset: int, shift: int) -> tuple[int, int, int, int]:
    return (
        (bins[row] + offset) >> shift,
        (bins[row + 1] + offset) >> shift,
        (bins[row + 2] + offset) >> shift,
        (bins[row + 3] + offset) >> shift,
    )


@inlined
def _rank_by_counting(work: Work, keys: Pointer, count: int, high: int, ranks: Pointer) -> int:
    """Give each key the number of lower ones, make it that cut, and return the number of cuts."""
    for at in range(0, count, LANES):
        own, lower = read(keys, at), filled(keys, 0)
        for index in range(count):
            lower = pick(keys[index] < own, lower + 1, lower)
        write(ranks, at, lower)
        write(work.cuts, at, NO_CUT)
    for index in range(count):
        work.cuts[ranks[index]] = keys[index] if keys[index] < high else NO_CUT
    return count


@inlined
def _rank_by_marking(
    work: Work, keys: Pointer, count: int, low: int, high: int, ranks: Pointer
) -> int:
    """Number the distinct keys in order, make them the cuts, and return how many there are.

    A bit for each key, and one for each word of those, take the place of a sort.
    """
    words = work.stride // 64 + 1
    fine, coarse = work.marks, advance(work.marks, words)
    before, one = advance(work.marks, 2 * words), np.uint64(1)
    for index in range(count):
        key = keys[index]
        fine[key >> 6] |= one << np.uint64(key & 63)
        coarse[key >> 12] |= one << np.uint64(key >> 6 & 63)
    distinct = 0
    for group in range(low >> 12, (high >> 12) + 1):
        while coarse[group]:
            word = (group << 6) + lowest_one(coarse[group])
            coarse[group] &= coarse[group] - one
            before[word] = distinct
            distinct += count_ones(fine[word])
    for index in range(count):
        key = keys[index]
        below = fine[key >> 6] & ((one << np.uint64(key & 63)) - one)
        ranks[index] = widened(before[key >> 6]) + count_ones(below)
        work.cuts[ranks[index]] = key
    for index in range(count):
        fine[keys[index] >> 6] = 0
    write(work.cuts, distinct - 1, NO_CUT)
    return distinct
