"""The kernel that grows a tree, a slice of work at a time."""

import math
from typing import NamedTuple

import numpy as np

from pyml_array.formula import where
from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.bits import count_ones
from pyml_array.machine.pointers import Pointer, advance, unpacked, widened
from pyml_array.machine.vector import total
from pyml_array.shuffling import random_bits
from pyml_trees._cart.channels import set_channel, sum_classes, sum_targets
from pyml_trees._cart.gains import slack
from pyml_trees._cart.keys import dense_codes, fill_in_zeros
from pyml_trees._cart.search import Split, best_split, special_keys
from pyml_trees._cart.work import (
    CATEGORY,
    CHANNEL_SIZE,
    COUNT,
    HUGE_KEY,
    LABEL,
    NODES,
    PLAIN,
    POOL,
    SLOTS,
    VARIANCE,
    WAITING,
    Data,
    Limits,
    Node,
    Work,
)
from pyml_trees._lanes import LANES, as_bits, deal, filled, highest, lowest, pick, ramp, read
from pyml_trees._nodes import (
    FLAG_BITS,
    IN_POOL,
    LEAF,
    MISSING_RIGHT,
    between,
    write_category_split,
    write_node,
)

_SLICE = 2**24  # rows times columns


class Growth(NamedTuple):
    """The tree so far. `stats` holds each node's rows, weight and impurity."""

    nodes: Pointer
    stats: Pointer
    pool: Pointer
    pool_limit: int


@kernel
def grow(shared: Data, memory: Work, limits: Limits, growth: Growth, seed: int) -> None:
    """Split waiting nodes until none is left, the pool is nearly full, or the slice is over."""
    data, work, tree = unpacked(shared), unpacked(memory), unpacked(growth)
    state, effort = work.state, 0
    while state[WAITING] and state[POOL] <= tree.pool_limit and effort < _SLICE:
        state[WAITING] -= 1
        waiting = advance(work.stack, 4 * state[WAITING])
        number, start = widened(waiting[0]), widened(waiting[1])
        size, depth = widened(waiting[2]), widened(waiting[3])
        at = (depth & 1) * work.stride + start
        if limits.criterion == VARIANCE:
            node = sum_targets(data, work, limits.may_pack, start, size, at)
        else:
            node = sum_classes(data, work, limits.criterion, start, size, at)
        stats = advance(tree.stats, 3 * number)
        stats[0], stats[1], stats[2] = size, node.weight, node.impurity * node.unit
        channels = node.channels
        if node.impurity > 0 and size >= limits.min_split and depth < limits.max_depth:
            if limits.min_leaf > 1:
                set_channel(work, channels, COUNT, 2 * work.stride, 0, size, size)
                node = Node(start, size, at, channels + 1, node.weight, node.impurity, node.unit)
            own_seed = widened(random_bits(seed, number))
            best, trials = best_split(data, work, limits, node, own_seed)
            effort += (size + LANES) * (1 + trials) + limits.max_features
            gain, margin = best.gain * node.unit, slack(limits, node) * node.unit
            if (
                gain - margin > limits.min_gain * node.weight
                and gain + margin >= limits.min_decrease
            ):
                lefts = _split(data, work, tree, node, number, best, trials)
                waiting[0], waiting[1] = state[NODES] + 1, start + lefts
                waiting[2], waiting[3] = size - lefts, depth + 1
                waiting[4], waiting[5], waiting[6] = state[NODES], start, lefts
                waiting[7] = depth + 1
                state[WAITING] += 2
                state[NODES] += 2
                continue
        _write_leaf(data, work, tree, number, channels, node.weight)


@inlined
def _split(
    data: Data, work: Work, tree: Growth, node: Node, number: int, best: Split, trials: int
) -> int:
    """Write the split, move the node's rows to the other section, and return how many go left."""
    _, _, column, variant, cut, trial = best
    rows, weights = advance(work.rows, node.at), advance(work.amounts, node.at)
    keys = advance(work.keys, max(trial, 0) % SLOTS * work.stride)
    first = last = 0
    has_gaps = False
    if data.kinds[column] != PLAIN or data.is_sparse:
        first, last, stored, has_gaps, _ = special_keys(data, work, node, column, variant, keys)
        if data.is_sparse:
            fill_in_zeros(work, node.size, stored, keys)
    elif trials - trial >= SLOTS:
        dense_codes(data, data.codes, data.column_starts[column], rows, node.size, keys)
    lefts, weight, below, above = _measure(keys, weights, node.size, cut)
    left = 2 * node.start + work.stride - node.at
    right = left + lefts
    for at in range(0, node.size, LANES):
        count = min(LANES, node.size - at)
        goes_left = read(keys, at) <= cut
        deal(work.rows, (left, right), advance(rows, at), goes_left, count)
        deal(work.amounts, (left, right), advance(weights, at), goes_left, count)
        moved = count_ones(as_bits(goes_left))
        left, right = left + moved, right + LANES - moved
    missing_right = 2 * weight <= node.weight  # if this node saw no gaps, they join the majority
    levels = advance(data.levels, data.level_starts[column] - 1)
    if data.kinds[column] == CATEGORY:
        _write_categories(work, tree, (number, column, cut, last), levels, missing_right)
        return lefts
    if has_gaps:
        missing_right = variant == 1
    if has_gaps and (above == last if missing_right else below == first):
        threshold = math.inf if missing_right else -math.inf
    else:
        threshold = between(levels[below], levels[above])
    test = column << FLAG_BITS | MISSING_RIGHT * missing_right
    write_node(tree.nodes, number, threshold, test, work.state[NODES])
    return lefts


@inlined
def _measure(keys: Pointer, weights: Pointer, size: int, cut: int) -> tuple[int, float, int, int]:
    """Return the count and weight of the rows left of a cut, and the keys on its two sides."""
    below, above = filled(keys, 0), filled(keys, HUGE_KEY)
    count, sums = 0, filled(weights, 0)
    for at in range(0, size, LANES):
        found, inside = read(keys, at), ramp() < size - at
        left = inside & (found <= cut)
        below = pick(left & (found > below), found, below)
        above = pick(inside & (found > cut) & (found < above), found, above)
        count += count_ones(as_bits(left))
        sums = where(left, sums + read(weights, at), sums)
    return count, np.float64(total(sums)), highest(below), lowest(above)


@subroutine
def _write_categories(
    work: Work, tree: Growth, split: tuple[int, int, int, int], levels: Pointer, missing_right: bool
) -> None:
    number, column, cut, last = split
    for rank in range(last + 1):
        if work.listed[rank] == 0:
            missing_right = rank > cut
    start, stop = (0, cut + 1) if missing_right else (cut + 1, last + 1)
    at = work.state[POOL]
    tree.pool[at] = stop - start
    for rank in range(start, stop):
        tree.pool[at + 1 + rank - start] = levels[work.listed[rank]]
    test, link = column << FLAG_BITS | MISSING_RIGHT * missing_right, work.state[NODES]
    work.state[POOL] = write_category_split(tree.nodes, number, test, link, tree.pool, at)


@inlined
def _write_leaf(
    data: Data, work: Work, tree: Growth, number: int, channels: int, weight: float
) -> None:
    if data.outputs == 1:
        write_node(tree.nodes, number, work.means[0], LEAF, number)
    elif channels == 1 and not data.outputs:
        write_node(tree.nodes, number, 3.0 * work.channels[LABEL], LEAF | IN_POOL, number)
    else:
        at, count = work.state[POOL], data.outputs or channels
        write_node(tree.nodes, number, float(at), LEAF | IN_POOL, number)
        tree.pool[at] = count
        outputs, values = advance(tree.pool, at + 1), advance(tree.pool, at + 1 + count)
        for index in range(count):
            if data.outputs:
                outputs[index], values[index] = index, work.means[index]
            else:
                outputs[index] = work.channels[index * CHANNEL_SIZE + LABEL]
                values[index] = work.totals[2 * index] / weight
        work.state[POOL] += 1 + 2 * count
