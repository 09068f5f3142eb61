"""How much to add to estimated variances, so that intervals allow for their being estimates.

A short series often hides a slowly wandering slope altogether, and an interval that took the
estimate at its word would be far too narrow.
"""

from itertools import zip_longest
from typing import Any

import numpy as np

from pyml_ts._series import Floats

_SHARE_AT_ZERO = 0.4  # set by simulation, for coverage of 95%
_MOST_CELLS = 2**20


def margins(variances: Floats, is_free: Any, lags: list[Any], lengths: Any) -> Floats:
    """Return error² / variance as Student's t about does, or near 0 a share of the error.

    A series is the sum of parts, each of which its polynomial in `lags` turns into noise. Row i
    of `variances` holds those noises' variances for a series of `lengths[i]` values. The standard
    errors come from Whittle's form of the Fisher information.
    """
    errors, free = np.zeros(variances.shape), np.flatnonzero(is_free)
    for length in set(lengths.tolist()) if len(free) else ():
        shapes, step = _spectra(lags, length), _MOST_CELLS // length + 1
        rows = np.flatnonzero(lengths == length)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            shares = shapes[free] / (variances[some] @ shapes)[:, np.newaxis]
            errors[some[:, np.newaxis], free] = np.square(shares).sum(axis=2) ** -0.5
    return errors**2 / np.maximum(variances + errors / _SHARE_AT_ZERO, 1e-300)


def _spectra(lags: list[Any], length: int) -> Floats:
    """The damping blunts each peak to the width that `length` values can resolve."""
    table = np.array(list(zip_longest(*lags, fillvalue=0)), float).T
    damped = table * np.exp(np.arange(table.shape[1]) / -length)
    return np.asarray(np.maximum(np.abs(np.fft.rfft(damped, length)[:, 1:]), 1e-15) ** -2)
