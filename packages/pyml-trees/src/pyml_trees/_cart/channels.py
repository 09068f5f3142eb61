"""Summing up a node's targets, as the channels that its cuts are scored on."""

import math

import numpy as np

from pyml_array.formula import where
from pyml_array.jit import inlined
from pyml_array.machine.bits import count_ones
from pyml_array.machine.pointers import advance
from pyml_array.machine.vector import total
from pyml_trees._cart.work import (
    AT,
    BOTH,
    CHANNEL_SIZE,
    ENTROPY,
    LABEL,
    PACKING_BASE,
    ROLE,
    START,
    STOP,
    VARIANCE,
    WEIGHT,
    Data,
    Node,
    Work,
)
from pyml_trees._lanes import LANES, as_bits, filled, ramp, read


@inlined
def set_channel(
    work: Work, index: int, role: int, at: int, start: int, stop: int, whole: float
) -> None:
    channel = advance(work.channels, index * CHANNEL_SIZE)
    channel[AT], channel[START], channel[STOP], channel[ROLE] = at, start, stop, role
    work.totals[2 * index] = whole


@inlined
def squared_range(data: Data, work: Work, node: Node) -> float:
    """Return the sum over the outputs of the squared range of a node's standardised targets."""
    weights, squares = advance(work.amounts, node.at), 0.0
    for output in range(data.outputs):
        amounts, low, high = advance(work.amounts, (3 + output) * work.stride), 0.0, 0.0
        for index in range(node.size):
            target = amounts[index] / weights[index]
            low, high = min(low, target), max(high, target)
        squares += (high - low) * (high - low)
    return squares


@inlined
def sum_classes(data: Data, work: Work, criterion: int, start: int, size: int, at: int) -> Node:
    """Make a channel of each class that is present."""
    rows, weights = advance(work.rows, at), advance(work.amounts, at)
    channels = stop = 0
    weight = mixing = 0.0
    while stop < size:
        first, label = stop, data.labels[rows[stop]]
        end, sums = data.class_ends[label], filled(weights, 0)
        while stop + LANES < size and rows[stop + LANES] < end:
            sums += read(weights, stop)
            stop += LANES
        belongs = (read(rows, stop) < end) & (ramp() < size - stop)
        sums = where(belongs, sums + read(weights, stop), sums)
        stop += count_ones(as_bits(belongs))
        own = np.float64(total(sums))
        set_channel(work, channels, criterion, at, first, stop, own)
        work.channels[channels * CHANNEL_SIZE + LABEL] = label
        channels += 1
        mixing += 2 * own * weight  # unlike 1 - sum(p**2), this loses nothing to cancellation
        weight += own
    impurity = mixing / (weight * weight)
    if criterion == ENTROPY:
        impurity = 0.0
        for index in range(channels):
            share = work.totals[2 * index] / weight
            impurity -= share * math.log(share)
    unit = 1 / math.log(2) if criterion == ENTROPY else 1.0
    return Node(start, size, at, channels, weight, impurity, unit)


@inlined
def sum_targets(data: Data, work: Work, may_pack: bool, start: int, size: int, at: int) -> Node:
    """Make a channel of the weights, and one of each output's weighted, standardised targets.

    With `may_pack`, a light node gets one channel for `BOTH`: its targets are raised so far that
    a sum tells the weight as well. That needs whole weights.
    """
    rows, weights = advance(work.rows, at), advance(work.amounts, at)
    outputs = data.outputs
    weight = spread = 0.0
    for output in range(outputs):
        targets = advance(data.targets, output)
        origin = targets[rows[0] * outputs]
        weight = first = second = 0.0
        for index in range(size):
            distance = targets[rows[index] * outputs] - origin
            weighted = weights[index] * distance
            weight += weights[index]
            first += weighted
            second += weighted * distance
        work.means[output] = origin + first / weight
        spread += second - first * (first / weight)
    if not spread > 0:
        return Node(start, size, at, 1 + outputs, weight, 0.0, 0.0)
    set_channel(work, 0, WEIGHT, at, 0, size, weight)
    scale = math.sqrt(weight) / math.sqrt(spread)
    packs = may_pack and weight <= PACKING_BASE / 2
    lift = PACKING_BASE if packs else 0.0
    for output in range(outputs):
        targets, section = advance(data.targets, output), (3 + output) * work.stride
        amounts, mean, rest = advance(work.amounts, section), work.means[output], 0.0
        for index in range(size):
            amount = ((targets[rows[index] * outputs] - mean) * scale + lift) * weights[index]
            amounts[index] = amount
            rest += amount
        if packs:
            set_channel(work, 0, BOTH, section, 0, size, rest)
        else:
            set_channel(work, 1 + output, VARIANCE, section, 0, size, rest)
    return Node(
        start, size, at, 1 if packs else 1 + outputs, weight, 1.0, spread / weight / outputs
    )
