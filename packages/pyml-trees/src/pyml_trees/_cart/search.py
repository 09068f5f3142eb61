"""Finding a node's best split among the columns."""

import math
from typing import NamedTuple

import numpy as np

from pyml_array.jit import inlined, subroutine
from pyml_array.machine.bits import lowest_one
from pyml_array.machine.pointers import Pointer, advance, widened
from pyml_array.machine.vector import largest
from pyml_array.shuffling import random_below
from pyml_trees._cart.across import fetch_rows, try_across
from pyml_trees._cart.along import try_along
from pyml_trees._cart.channels import squared_range
from pyml_trees._cart.gains import headroom, slack
from pyml_trees._cart.keys import (
    copy_channels,
    dense_codes,
    place_gaps,
    rank_categories,
    sparse_codes,
)
from pyml_trees._cart.work import (
    CATEGORY,
    MOST_BINS,
    NODES,
    PLAIN,
    SLOTS,
    SMALL_NODE,
    VARIANCE,
    Data,
    Limits,
    Node,
    Work,
)
from pyml_trees._lanes import LANES, as_bits, gather, lane_of, pick, ramp, read, write

_ENOUGH_TO_FILL_LANES = 6  # columns
_WORTH_SCREENING = 1024  # rows, and keys


class Split(NamedTuple):
    """A candidate.

    Attributes:
        gain: For the node's whole weight; -inf if there is no split.
        merit: The gain, less what it owes to chance.
        trial: Its number, which tells the slot of its keys; negative if they were never made.
    """

    gain: float
    merit: float
    column: int
    variant: int
    cut: int
    trial: int


@inlined
def best_split(data: Data, work: Work, limits: Limits, node: Node, seed: int) -> tuple[Split, int]:
    """Return the best split, and the number of trials.

    Columns are drawn until `max_features` have been, and one of them was not constant.
    """
    best = Split(-math.inf, -math.inf, 0, 0, 0, -SLOTS - 1)
    wanted = 1 if node.size == 2 else limits.max_features  # what parts two rows does so perfectly
    _shuffle(data, work, limits, node, wanted, seed)
    most = SMALL_NODE if wanted >= _ENOUGH_TO_FILL_LANES else LANES
    goes_across = node.size <= most and not (limits.is_exact or data.is_sparse)
    rows, stop = advance(work.rows, node.at), node.start + node.size
    if data.is_sparse:
        for place in range(node.size):
            work.listed[work.stride + rows[place]] = place
    # A small part of a large table stays in the cache only if it is read row by row.
    reads_rows = node.size <= data.few_rows and not goes_across
    if reads_rows:
        starts = advance(work.keys, (SLOTS + 2) * work.stride)
        for at in range(0, node.size, LANES):
            write(starts, at, read(rows, at) * data.columns)
        rows = starts
    may_screen = limits.is_exact and not data.is_sparse and node.size >= _WORTH_SCREENING
    spread = squared_range(data, work, node) if may_screen else 0.0
    hopeless = headroom(limits, node, _usual_heaviest(node), spread) if may_screen else math.inf
    drawn = trials = first = 0
    has_varied, due = False, np.uint64(0)  # a bit for each column from `first` on
    while due or (drawn < data.columns and (drawn < wanted or not has_varied)):
        if not due and goes_across:
            low, high = fetch_rows(data, work, node, drawn)
            first, varies = drawn, (low < high) & (ramp() < data.columns - drawn)
            until_one_varies = 0 if has_varied else lowest_one(as_bits(varies)) + 1
            drawn += min(max(wanted - drawn, until_one_varies), LANES, data.columns - drawn)
            varies = varies & (ramp() < drawn - first)
            is_plain = varies & (low > 0)
            if data.has_categories:
                is_plain = is_plain & (gather(data.kinds, work.order, first) < CATEGORY)
            has_varied |= as_bits(varies) != 0
            due = as_bits(varies) ^ as_bits(is_plain)
            if as_bits(is_plain):
                gains, cuts = try_across(work, limits, node, low, pick(is_plain, high, 0))
                gain: float = np.float64(largest(gains))
                lane = lowest_one(as_bits(gains >= gain))
                if gain > best.merit:
                    column, cut = widened(work.order[first + lane]), lane_of(cuts, lane)
                    best = Split(gain, gain, column, 0, cut, -SLOTS - 1)
            continue
        if due:
            column = widened(work.order[first + lowest_one(due)])
            due &= due - np.uint64(1)
        else:
            if drawn >= wanted and limits.max_features < data.columns:
                _draw(data, work, drawn, seed)
            column = widened(work.order[drawn])
            drawn += 1
        known = advance(work.constant_in, 2 * column)
        if (known[0] <= node.start) & (stop <= known[1]):
            continue
        kind, variant, variants = data.kinds[column], 0, 1
        if kind == CATEGORY:
            variant, variants = _orderings(limits, node, seed, column)
        while variant < variants:
            keys = advance(work.keys, trials % SLOTS * work.stride)
            if kind == PLAIN and not data.is_sparse:
                codes = data.codes_by_row if reads_rows else data.codes
                start = column if reads_rows else data.column_starts[column]
                least, greatest = dense_codes(data, codes, start, rows, node.size, keys)
                stored, has_gaps, noise = -1, False, 0.0
            else:
                made = special_keys(data, work, node, column, variant, keys)
                least, greatest, stored, has_gaps, noise = made
            if least == greatest:
                known[0], known[1] = node.start, stop
                break
            if stored >= 0:
                copy_channels(work, node, stored, data.outputs)
            # Bins are much quicker than ranks, and show that most columns can't beat the best.
            screens = best.merit > hopeless and greatest - least > _WORTH_SCREENING
            while True:
                span = least, greatest, stored
                gain, cut, heaviest = try_along(work, limits, node, keys, span, screens)
                if not screens:
                    break
                if max(gain, 0.0) + headroom(limits, node, heaviest, spread) < best.merit:
                    break
                screens = False
            merit = gain
            if not limits.is_exact and gain > 0:
                merit -= 2 * noise * gain  # what fits noise is no gain on new rows, but a loss
            if merit - slack(limits, node) > best.merit:
                best = Split(gain, merit, column, variant, cut, trials)
            has_varied, trials, variant = True, trials + 1, variant + 1
            variants = 2 if has_gaps else variants
    return best, trials


@inlined
def _usual_heaviest(node: Node) -> float:
    """Return about the least that the heaviest bin of a column weighs."""
    return node.weight * max(12 / node.size, 2 / MOST_BINS)


@inlined
def _shuffle(data: Data, work: Work, limits: Limits, node: Node, wanted: int, seed: int) -> None:
    """Draw the first columns. If all are tried, their order only breaks ties, and may linger."""
    lingers = wanted == data.columns and node.size <= SMALL_NODE and work.state[NODES] > 1
    if limits.max_features < data.columns or not limits.is_exact:
        for position in range(1 if lingers else wanted):
            _draw(data, work, position, seed)


@inlined
def _draw(data: Data, work: Work, position: int, seed: int) -> None:
    other = position + random_below(seed, position, data.columns - position)
    work.order[position], work.order[other] = work.order[other], work.order[position]


@subroutine
def special_keys(
    data: Data, work: Work, node: Node, column: int, variant: int, keys: Pointer
) -> tuple[int, int, int, bool, float]:
    """Make the keys of any column. `variant` is the channel for categories, or the gaps' side.

    Returns the lowest and highest key, how many are stored or -1, whether gaps were placed, and
    how much of the order of categories is noise.
    """
    if data.is_sparse:
        stored, low, high = sparse_codes(data, work, node, column, keys)
    else:
        rows, stored = advance(work.rows, node.at), -1
        low, high = dense_codes(data, data.codes, data.column_starts[column], rows, node.size, keys)
    if low < high and data.kinds[column] == CATEGORY:
        high, noise = rank_categories(work, node, keys, variant)
        return 0, high, stored, False, noise
    if low < high and low == 0:
        low, high = place_gaps(keys, stored + 1 if data.is_sparse else node.size, high, variant)
        return low, high, stored, True, 0.0
    return low, high, stored, False, 0.0


@inlined
def _orderings(limits: Limits, node: Node, seed: int, column: int) -> tuple[int, int]:
    """Return the range of channels to order categories by. One will do for two classes."""
    first, stop = int(limits.criterion == VARIANCE), node.channels - (limits.min_leaf > 1)
    if stop <= 2:
        return stop - 1, stop
    if limits.is_exact:
        return first, stop
    first += random_below(seed, -1 - column, stop - first)
    return first, first + 1
