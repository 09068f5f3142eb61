"""Class probabilities from the decisions between pairs of classes."""

import math
from functools import partial
from typing import Any

import numpy as np

from pyml_array.jit import kernel, subroutine
from pyml_array.slices import in_slices
from pyml_svm._gram.points import Floats, Indices

_MOST_STEPS, _RIDGE = 100, 1e-9
_SUREST = 1e-7  # keeps the coupling's equations solvable
_LEAD = 1e-9
_ROUNDING = 1e-11  # of a held-out decision, which comes from a residual near 1
_CYCLES_PER_ROW = 500


def fit_sigmoids(decisions: Floats, weights: Floats, starts: Indices, pairs: Indices) -> Floats:
    """Return the slope and the offset of Platt's sigmoid for each pair of classes.

    Rows are sorted by class, and `decisions` has theirs against each class.
    """
    sigmoids = np.empty((len(pairs), 2))
    fit = partial(_fit_sigmoids, decisions, weights, starts, np.ascontiguousarray(pairs), sigmoids)
    in_slices(len(pairs), _CYCLES_PER_ROW * 2 * len(weights) / len(decisions), fit)
    return sigmoids


@kernel
def _fit_sigmoids(
    decisions: Floats,
    weights: Floats,
    starts: Indices,
    pairs: Indices,
    sigmoids: Floats,
    start: int,
    stop: int,
) -> None:
    rows = np.empty((len(weights), 3))
    for pair in range(start, stop):
        count, fewest = 0, len(weights)
        for side in range(2):
            own, before = pairs[pair, side], count
            for row in range(starts[own], starts[own + 1]):
                if weights[row] > 0:
                    rows[count, 0] = decisions[pairs[pair, 1 - side], row]
                    rows[count, 1] = weights[row]
                    count += 1
            doubt, fewest = 1 / (count - before + 2), min(fewest, count - before)
            for row in range(before, count):  # few rows are no ground for certainty
                rows[row, 2] = doubt if side else 1 - doubt
        sigmoids[pair, 0], sigmoids[pair, 1] = _sigmoid(rows[:count]) if fewest else (1.0, 0.0)


@subroutine
def _sigmoid(rows: Floats) -> tuple[float, float]:
    """Newton's method, on rows of a decision, a weight and the chance that is wanted."""
    centre = total = squares = usual = 0.0
    for i in range(len(rows)):
        centre, total = centre + rows[i, 0] / len(rows), total + rows[i, 1]
    for i in range(len(rows)):
        rows[i, 0], rows[i, 1] = rows[i, 0] - centre, rows[i, 1] / total
        squares, usual = squares + rows[i, 0] * rows[i, 0], usual + rows[i, 1] * rows[i, 2]
    scale, prior = math.sqrt(squares / len(rows)), math.log(usual / (1 - usual))
    if scale <= _ROUNDING * max(1.0, abs(centre)):
        return _RIDGE, prior
    slope = offset = turn = lift = 0.0
    lowest = math.inf
    for _ in range(_MOST_STEPS):
        loss = pull = push = cross = 0.0
        bend = flat = _RIDGE
        for i in range(len(rows)):
            x, share, wanted = rows[i, 0] / scale, rows[i, 1], rows[i, 2]
            odds = (slope + turn) * x + offset + lift
            small = math.exp(-abs(odds))
            loss += share * (max(odds, 0.0) + math.log1p(small) - wanted * odds)
            miss = share * (wanted - (1.0 if odds > 0 else small) / (1 + small))
            spread = share * small / ((1 + small) * (1 + small))
            pull, push = pull + miss * x, push + miss
            bend, cross, flat = bend + spread * x * x, cross + spread * x, flat + spread
        if loss > lowest:
            turn, lift = turn / 2, lift / 2
        else:
            slope, offset, lowest = slope + turn, offset + lift, loss
            area = bend * flat - cross * cross
            turn, lift = (flat * pull - cross * push) / area, (bend * push - cross * pull) / area
        if max(abs(turn), abs(lift)) <= 1e-4:
            slope, offset = slope + turn, offset + lift
            break
    if not slope > 0:  # the decisions say nothing, and must not be read backwards
        slope, offset = _RIDGE, prior
    return slope / scale, offset - slope * centre / scale


def probabilities(decisions: Floats, sigmoids: Floats, winners: Indices, classes: int) -> Floats:
    """Return a row of probabilities for each column of `decisions`, led by its winner."""
    from scipy.special import expit

    odds = decisions * sigmoids[:, :1] + sigmoids[:, 1:]
    if classes == 2:
        return _led_by(expit(np.stack([-odds[0], odds[0]], axis=1)), winners)
    return _led_by(_coupled(expit(odds.T).clip(_SUREST, 1 - _SUREST), classes), winners)


def _coupled(chances: Floats, classes: int) -> Floats:
    """The second method of Wu, Lin and Weng (2004), by solving its equations."""
    first, second = np.triu_indices(classes, 1)
    beats = np.zeros((len(chances), classes, classes))
    beats[:, first, second], beats[:, second, first] = chances, 1 - chances
    system: Any = 1 - beats * beats.mT  # the 1 makes it regular, and changes only the scale
    system[:, range(classes), range(classes)] += np.square(beats).sum(axis=1)
    shares = np.linalg.solve(system, np.ones(classes)).clip(0)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _led_by(shares: Floats, winners: Indices) -> Floats:
    """Where another class leads, level the leaders with the winner, and put that just ahead."""
    rows = np.arange(len(shares))
    rows = rows[(shares >= shares[rows, winners, np.newaxis]).sum(axis=1) > 1]
    part, own = shares[rows], (np.arange(len(rows)), winners[rows])
    lead = part[own]
    part[own] = 0
    pooled = lead[:, np.newaxis] + np.sort(part)[:, ::-1].cumsum(axis=1)
    level = (pooled / np.arange(2, shares.shape[1] + 2)).max(axis=1)
    part = np.minimum(part, level[:, np.newaxis])
    part[own] = level + _LEAD * (1 + 1000 * lead)  # which keeps such rows in their order
    shares[rows] = part / part.sum(axis=1, keepdims=True)
    return shares
