"""Class probabilities from the decisions between pairs of classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_svm._gram.points import Floats, Indices

_FLATTEST, _STEEPEST = 1e-6, 1e6
_SUREST = 1e-7  # keeps the coupling's equations solvable
_LEAD = 1e-9


def fit_slopes(decisions: Floats, signs: Floats, weights: Floats) -> tuple[float, float]:
    """Return the slope of a sigmoid below a decision of 0, and above it.

    Platt's sigmoid has an offset instead, which makes it disagree with the decision.
    """
    sides = (decisions <= 0) & (weights > 0), (decisions > 0) & (weights > 0)
    is_right = (decisions > 0) == (signs > 0)
    below, above = (
        _slope(np.abs(decisions[side]), is_right[side], weights[side]) for side in sides
    )
    return below, above


def _slope(distances: Floats, is_right: NDArray[np.bool_], weights: Floats) -> float:
    from scipy.optimize import brentq
    from scipy.special import expit

    if not distances.any():
        return 1.0
    doubt = 1 / (len(distances) + 2)  # few rows are no ground for certainty
    hits = np.where(is_right, 1 - doubt, doubt)

    def gradient(log_slope: float) -> float:
        return float((weights * distances) @ (hits - expit(np.exp(log_slope) * distances)))

    low, high = np.log(_FLATTEST), np.log(_STEEPEST)
    if gradient(low) <= 0 or gradient(high) >= 0:
        return _FLATTEST if gradient(low) <= 0 else _STEEPEST
    return float(np.exp(brentq(gradient, low, high, xtol=1e-6)))


def probabilities(decisions: Floats, slopes: Floats, winners: Indices, classes: int) -> Floats:
    """Return a row of probabilities for each column of `decisions`, led by its winner."""
    from scipy.special import expit

    odds = decisions * np.where(decisions > 0, slopes[:, 1:], slopes[:, :1])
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
    part[own] = level + _LEAD
    shares[rows] = part / part.sum(axis=1, keepdims=True)
    return shares
