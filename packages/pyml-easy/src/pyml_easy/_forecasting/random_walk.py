"""Telling a series whose best forecast is its last value, whatever a short back-test says."""

import numpy as np
from numpy.typing import NDArray

# A true random walk passes each limit about one time in twenty.
_CHI_SQUARE_LIMIT = 6.0
_DICKEY_FULLER_LIMITS = {1: (-2.86, -2.9), 2: (-3.41, -4.4)}  # a + b / count, by the terms fitted
# Terms and lags, for noise about a mean, for slow swings about it, and for noise about a line.
_PULLS = (1, 0), (1, 1), (2, 0)
_MOST_PERSISTENCE = 0.8


def is_random_walk(values: NDArray[np.float64], horizon: int) -> bool:
    """Whether the changes show no drift, no pull to a mean or line, and no memory so long."""
    known = values[~np.isnan(values)]
    changes = np.diff(known) / (np.ptp(known) or 1)
    count, centred = len(changes), changes - changes.mean()
    if count < 5 or (variance := centred @ centred / (count - 1)) < 1e-24:
        return False
    memory = centred[1:] @ centred[:-1] / (centred @ centred) + 1 / count
    # Changes that persist look like a drift for a while, but say little about distant steps.
    persistence = np.clip(memory, 0, _MOST_PERSISTENCE)
    drift = count * changes.mean() ** 2 / variance * (1 - persistence) / (1 + persistence)
    lasting = memory if memory < 0 else memory ** max(1, horizon / 3)
    is_pulled = any(_is_pulled(changes, *pull) for pull in _PULLS)
    return bool(drift + (count + 2) * lasting**2 < _CHI_SQUARE_LIMIT and not is_pulled)


def _is_pulled(changes: NDArray[np.float64], terms: int, lags: int) -> bool:
    """The augmented Dickey-Fuller test of whether values return to a polynomial of `terms`."""
    runs = np.lib.stride_tricks.sliding_window_view(changes, lags + 1)
    count, (limit, correction) = len(runs), _DICKEY_FULLER_LIMITS[terms]
    basis = np.linalg.qr(np.hstack([np.vander(np.arange(count), terms), runs[:, :-1]]))[0]
    table = np.array([np.append(0, runs[:-1, -1].cumsum()), runs[:, -1]])
    levels, rest = table - table @ basis @ basis.T
    pull = levels @ rest
    noise = max((levels @ levels) * (rest @ rest) - pull**2, 0) / (count - terms - lags - 1)
    return bool(pull < (limit + correction / count) * np.sqrt(noise))
