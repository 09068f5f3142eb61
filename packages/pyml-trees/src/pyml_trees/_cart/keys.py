"""Giving a node's rows their keys for one trial."""

from typing import Any

import numpy as np

from pyml_array.jit import inlined, subroutine
from pyml_array.machine.pointers import Pointer, advance, recast, widened
from pyml_trees._cart.work import (
    AT,
    CHANNEL_SIZE,
    HUGE_KEY,
    ROLE,
    SLOTS,
    START,
    STOP,
    Data,
    Node,
    Work,
)
from pyml_trees._lanes import LANES, filled, gather, highest, lowest, pick, ramp, read, write
from pyml_trees._nodes import sort_along


@inlined
def gather_codes(data: Data, codes: Pointer, first: int, places: Pointer, at: int) -> Any:
    """Return `codes[first + places[at : at + LANES]]`, whatever their width."""
    if data.is_wide:
        return gather(advance(recast(codes, np.uint32), first), places, at)
    return gather(advance(codes, first), places, at)


@inlined
def _code(data: Data, place: int) -> Any:
    return recast(data.codes, np.uint32)[place] if data.is_wide else data.codes[place]


@inlined
def dense_codes(
    data: Data, codes: Pointer, first: int, rows: Pointer, size: int, keys: Pointer
) -> tuple[int, int]:
    """Copy `codes[first + rows]` to `keys`, and return the lowest and the highest."""
    low, high = filled(keys, HUGE_KEY), filled(keys, 0)
    for at in range(0, size, LANES):
        found = gather_codes(data, codes, first, rows, at)
        write(keys, at, found)
        inside = ramp() < size - at
        low = pick(inside & (found < low), found, low)
        high = pick(inside & (found > high), found, high)
    return lowest(low), highest(high)


@subroutine
def sparse_codes(
    data: Data, work: Work, node: Node, column: int, keys: Pointer
) -> tuple[int, int, int]:
    """Return how many stored codes were copied to `keys`, and the lowest and highest code.

    Their places in the node go to `work.listed`. If there are other rows, the code of 0 follows.
    """
    rows, place_of = advance(work.rows, node.at), advance(work.listed, work.stride)
    entry, end = data.column_starts[column], data.column_starts[column + 1]
    count = 0
    if end - entry < 16 * node.size:
        for stored in range(entry, end):
            row = data.entry_rows[stored]
            place = place_of[row]
            work.listed[count], keys[count] = place, _code(data, stored)
            count += (place < node.size) & (rows[min(place, node.size)] == row)
    else:
        for place in range(node.size):
            after = end
            while entry < after:
                middle = (entry + after) >> 1
                if data.entry_rows[middle] < rows[place]:
                    entry = middle + 1
                else:
                    after = middle
            if entry < end and data.entry_rows[entry] == rows[place]:
                work.listed[count], keys[count] = place, _code(data, entry)
                count += 1
    keys[count] = data.zero_codes[column] if count < node.size else keys[0]
    low = high = widened(keys[count])
    for index in range(count):
        low, high = min(low, keys[index]), max(high, keys[index])
    return count, low, high


@subroutine
def copy_channels(work: Work, node: Node, count: int, outputs: int) -> None:
    """Add a copy of each channel that holds only the `count` rows in `work.listed`."""
    entry = 0
    for index in range(node.channels):
        channel = advance(work.channels, index * CHANNEL_SIZE)
        copy = advance(channel, node.channels * CHANNEL_SIZE)
        at = (3 + outputs + channel[AT] // work.stride) * work.stride
        entry = entry if channel[START] else 0
        copy[AT], copy[START], copy[ROLE] = at, entry, channel[ROLE]
        rest = work.totals[2 * index]
        while entry < count and work.listed[entry] < channel[STOP]:
            work.amounts[at + entry] = work.amounts[channel[AT] + work.listed[entry]]
            rest -= work.amounts[at + entry]
            entry += 1
        copy[STOP] = entry
        work.totals[2 * index + 1] = rest if count < node.size else 0.0


@subroutine
def fill_in_zeros(work: Work, size: int, count: int, keys: Pointer) -> None:
    """Turn the keys of a sparse column's `count` stored values into a key for each row."""
    spare = advance(work.keys, SLOTS * work.stride)
    for entry in range(count + 1):
        spare[entry] = keys[entry]
    for place in range(size):
        keys[place] = spare[count]
    for entry in range(count):
        keys[work.listed[entry]] = spare[entry]


@subroutine
def place_gaps(keys: Pointer, count: int, high: int, last: int) -> tuple[int, int]:
    """Move the code of gaps to just before or after all others, and return the extreme keys."""
    least = filled(keys, high)
    for at in range(0, count, LANES):
        found = read(keys, at)
        least = pick((ramp() < count - at) & (found > 0) & (found < least), found, least)
    low = lowest(least)
    key = high + 1 if last else low - 1
    for at in range(0, count, LANES):
        found = read(keys, at)
        write(keys, at, pick(found == 0, key, found))
    return min(low, key), max(high, key)


@subroutine
def rank_categories(work: Work, node: Node, keys: Pointer, by: int) -> tuple[int, float]:
    """Replace codes by their rank in the mean of channel `by`, and return the highest.

    The codes are left in `work.listed`, in that order. It also returns the share of the spread of
    those means that noise explains, judged by the spread within categories. Two count as none.
    """
    channel = advance(work.channels, by * CHANNEL_SIZE)
    weights, amounts = advance(work.amounts, node.at), advance(work.amounts, channel[AT])
    sums, means = work.sums, advance(work.sums, 2 * work.stride)
    ranks = advance(work.listed, work.stride)
    count = 0
    for index in range(node.size):
        code = keys[index]
        work.listed[count] = code
        count += sums[2 * code] == 0
        sums[2 * code] += weights[index]
    whole = squares = between = 0.0
    for index in range(channel[START], channel[STOP]):
        amount = np.float64(amounts[index])
        sums[2 * keys[index] + 1] += amount
        whole, squares = whole + amount, squares + amount * amount / weights[index]
    for index in range(count):
        code = work.listed[index]
        means[index] = sums[2 * code + 1] / sums[2 * code]
        between += means[index] * sums[2 * code + 1]
        sums[2 * code] = sums[2 * code + 1] = 0
    sort_along(means, work.listed, count)
    for index in range(count):
        ranks[work.listed[index]] = index
    for index in range(node.size):
        keys[index] = ranks[keys[index]]
    # One more row, as noisy as the whole node, steadies the estimate where few rows share a label.
    within, between = squares - between, between - whole * whole / node.weight
    noise = (within + (within + between) / (node.size - 1)) / (node.size - count + 1)
    return count - 1, (count - 2) * noise / between if between > 0 else 0.0
