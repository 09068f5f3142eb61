"""From the sums left of each cut to the cuts' gains."""

import math
from typing import Any

from pyml_array.formula import Value, floor, log, maximum, where
from pyml_array.jit import inlined
from pyml_array.machine.pointers import advance
from pyml_array.machine.vector import traced
from pyml_trees._cart.work import (
    BOTH,
    COUNT,
    ENTROPY,
    GINI,
    NO_CUT,
    PACKING_BASE,
    VARIANCE,
    Limits,
    Node,
    Work,
)
from pyml_trees._lanes import LANES, filled, pick, read, write


def _information(weight: Value) -> Value:
    return weight * log(maximum(weight, 1e-300))


traced(_information)


@inlined
def absorb(work: Work, at: int, left: Any, role: int, whole: float, before: float) -> None:
    """Add a channel's left sums to the scores of the cuts from `at` on.

    `whole` is its sum over the node, and `before` that of the channels before it.
    """
    weights = advance(work.tallies, 4 * at)
    lefts, rights = advance(weights, LANES), advance(weights, 2 * LANES)
    weight, right = read(weights, 0), whole - left
    if role == GINI:  # products of two classes, which stay exact beside a very rare one
        write(lefts, 0, read(lefts, 0) - 2 * weight * left)
        write(rights, 0, read(rights, 0) - 2 * (before - weight) * right)
        write(weights, 0, weight + left)
    elif role == BOTH:
        weight = floor(left * (1 / PACKING_BASE) + 0.5)
        square = (left - weight * PACKING_BASE) * (left - weight * PACKING_BASE)
        write(lefts, 0, square)
        write(rights, 0, square)
        write(weights, 0, weight)
    elif role == VARIANCE:
        write(lefts, 0, read(lefts, 0) + left * left)
        write(rights, 0, read(rights, 0) + right * right)
    elif role == COUNT:
        write(weights, 3 * LANES, left)
    else:
        if role == ENTROPY:
            write(lefts, 0, read(lefts, 0) + _information(left) + _information(right))
        write(weights, 0, weight + left)


@inlined
def judge(work: Work, limits: Limits, node: Node, width: int, is_limited: bool) -> tuple[Any, Any]:
    """Return the best gain in each lane of `work.cuts`, and its cut. This clears the scores."""
    base = 0.0 if limits.criterion == VARIANCE else node.weight * node.impurity
    best, best_cuts = filled(work.tallies, -math.inf), filled(work.cuts, NO_CUT)
    margin, least = slack(limits, node), limits.min_weight if is_limited else 1e-30
    for at in range(0, width if limits.criterion == ENTROPY else 0, LANES):
        left, score = read(work.tallies, 4 * at), read(work.tallies, 4 * at + LANES)
        score -= _information(left) + _information(node.weight - left)
        write(work.tallies, 4 * at + LANES, score * left)
    for at in range(0, width, LANES):
        tallies = advance(work.tallies, 4 * at)
        cuts, left = read(work.cuts, at), read(tallies, 0)
        right = node.weight - left
        gains = (read(tallies, LANES) * right + read(tallies, 2 * LANES) * left) / (left * right)
        allowed = (cuts > NO_CUT) & (left >= least) & (right >= least)
        if limits.min_leaf > 1 and is_limited:
            rows = read(tallies, 3 * LANES)
            allowed = allowed & (rows >= limits.min_leaf) & (rows <= node.size - limits.min_leaf)
        better = allowed & (gains - margin > best)
        best, best_cuts = where(better, gains, best), pick(better, cuts, best_cuts)
        for section in range(3):
            write(tallies, section * LANES, 0)
    return best + base, best_cuts


@inlined
def headroom(limits: Limits, node: Node, heaviest: float, spread: float) -> float:
    """Return how much more a cut inside a bin can gain than the better of the bin's edges.

    Moving a unit of weight across a cut changes its gain by at most 2 for Gini's index, and for
    the variance by `spread`, the targets' squared range. One edge is within half the bin.
    """
    if limits.criterion == ENTROPY:
        return heaviest * (1 + math.log(node.channels * node.weight / heaviest))
    return heaviest * (spread / 2 if limits.criterion == VARIANCE else 1.0)


@inlined
def slack(limits: Limits, node: Node) -> float:
    """Return how far apart rounding may put two equal gains."""
    scale = 1.0 if limits.criterion == ENTROPY else node.impurity
    return limits.tolerance * node.weight * scale
