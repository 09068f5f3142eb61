"""Class probabilities from the decisions between pairs of classes."""

from typing import Any

import numpy as np

from pyml_svm._gram.points import Floats, Indices

_MOST_STEPS, _RIDGE = 50, 1e-9
_SUREST = 1e-7  # keeps the coupling's equations solvable
_LEAD = 1e-9


def fit_sigmoid(decisions: Floats, signs: Floats, weights: Floats) -> tuple[float, float]:
    """Return the slope and the offset of Platt's sigmoid, found by Newton's method."""
    from scipy.special import expit

    is_first = signs > 0
    firsts, seconds = (np.count_nonzero(weights[side]) for side in (is_first, ~is_first))
    if not firsts or not seconds:
        return 1.0, 0.0
    # Few rows are no ground for certainty.
    wanted, shares = (
        np.where(is_first, 1 - 1 / (firsts + 2), 1 / (seconds + 2)),
        weights / weights.sum(),
    )
    centre, scale = decisions.mean(), decisions.std() or 1
    inputs = np.stack([(decisions - centre) / scale, np.ones(len(signs))])

    def loss(point: Floats) -> float:
        odds = point @ inputs
        return float(shares @ (np.logaddexp(0, odds) - wanted * odds))

    point = np.zeros(2)
    for _ in range(_MOST_STEPS):
        chances, before = expit(point @ inputs), loss(point)
        curvature = (inputs * (shares * chances * (1 - chances))) @ inputs.T + _RIDGE * np.eye(2)
        step = np.linalg.solve(curvature, inputs @ (shares * (wanted - chances)))
        while np.abs(step).max() > 1e-4 and loss(point + step) > before:
            step /= 2
        point += step
        if np.abs(step).max() <= 1e-4:
            break
    if point[0] <= 0:  # the decisions say nothing, and must not be read backwards
        point[:] = _RIDGE, np.log((shares @ wanted) / (1 - shares @ wanted))
    return float(point[0] / scale), float(point[1] - point[0] * centre / scale)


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
