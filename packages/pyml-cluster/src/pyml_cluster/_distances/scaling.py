"""What `normalize=True` does."""

import numpy as np

from pyml_array.errors import InputError
from pyml_cluster._distances.tiles import Floats

ROUNDING = 16 * float(np.finfo(np.float64).eps)  # values this close, for their size, are equal


def column_ranges(rows: Floats) -> Floats:
    """Return each column's least value and its span. A constant column gets 0 and 1.

    So does one that differs only by rounding, or its size for a span if that is above 1.
    """
    lows = rows.min(axis=0)
    with np.errstate(over="ignore"):
        spans = rows.max(axis=0) - lows
    varies = spans > ROUNDING * np.abs(lows)
    otherwise = np.maximum(np.abs(lows) * (spans > 0), 1)
    return np.array([np.where(varies, lows, 0), np.where(varies, spans, otherwise)])


def in_ranges(rows: Floats, ranges: Floats) -> Floats:
    """Return rows scaled so that each column's range is from 0 to 1."""
    with np.errstate(over="ignore", invalid="ignore"):
        scaled: Floats = rows - ranges[0]
        scaled /= ranges[1]
    if not np.isfinite(scaled).all():
        row, column = np.argwhere(~np.isfinite(scaled))[0]
        raise InputError(f"X is too large to normalize at row {row}, column {column}")
    return scaled
