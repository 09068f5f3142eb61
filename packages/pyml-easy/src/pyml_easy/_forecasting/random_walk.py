"""Telling a series whose best forecast is its last value, whatever a short back-test says."""

import numpy as np
from numpy.typing import NDArray

# A true random walk passes each limit about one time in twenty.
_CHI_SQUARE_LIMIT, _DICKEY_FULLER_LIMIT = 6.0, -2.9
_MOST_PERSISTENCE = 0.8


def is_random_walk(values: NDArray[np.float64], horizon: int) -> bool:
    """Whether the changes show no drift, no pull to a mean, and no memory that lasts so long."""
    known = values[~np.isnan(values)]
    changes = np.diff(known) / (np.ptp(known) or 1)
    count, centred = len(changes), changes - changes.mean()
    if count < 4 or (variance := centred @ centred / (count - 1)) < 1e-24:
        return False
    memory = centred[1:] @ centred[:-1] / (centred @ centred) + 1 / count
    # Changes that persist look like a drift for a while, but say little about distant steps.
    persistence = np.clip(memory, 0, _MOST_PERSISTENCE)
    drift = count * changes.mean() ** 2 / variance * (1 - persistence) / (1 + persistence)
    lasting = memory if memory < 0 else memory ** max(1, horizon / 3)
    levels = np.append(0, changes[:-1].cumsum())
    pull = np.corrcoef(levels, centred)[0, 1] if np.ptp(levels) else 0
    is_pulled = pull * np.sqrt(count - 2) < _DICKEY_FULLER_LIMIT * np.sqrt(max(1 - pull**2, 0))
    return bool(drift + (count + 2) * lasting**2 < _CHI_SQUARE_LIMIT and not is_pulled)
