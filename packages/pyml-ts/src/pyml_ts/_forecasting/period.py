"""Finding the length of a series' season."""

from typing import Any

import numpy as np

from pyml_ts._forecasting.base import require_values
from pyml_ts._forecasting.batches import standardized
from pyml_ts._series import Floats, as_panel
from pyml_ts._statistics.correlation import only_series

_ALWAYS_TRIED = 60
_PEAKS = 4
_FAMILIAR = 4, 7, 12, 24, 48, 52, 96, 144, 168, 288, 336, 365, 1440
_MOST_VALUES = 100_000
_ROUNDING = 1e-20


def find_period(y: Any) -> int:
    """Return the number of steps in the season of a series, or 1 if it shows none.

    A length must explain enough of the series, beyond its trend, to pay for a
    mean at each of its steps. One that the dates suggest pays less, and must fit in twice. Any
    other must fit in three times.

    >>> find_period([4, 0, 6, 9] * 4), find_period(range(30))
    (4, 1)
    """
    panel = only_series(as_panel(y, gaps=True))
    require_values(panel, 1, "finding a period")
    values = standardized(panel).values[0]
    rows = np.flatnonzero(~np.isnan(values))[-_MOST_VALUES:]
    values = values[rows[0] : rows[-1] + 1]
    timeline, count = panel.form.timeline, len(values)
    natural = [each for each in (timeline.periods if timeline else ()) if 2 * each <= count]
    if count < 6:
        return 1
    changes = np.diff(np.interp(np.arange(count), rows - rows[0], values[rows - rows[0]]))
    tried = {
        *_FAMILIAR,
        *range(_ALWAYS_TRIED + 1),
        *(_long_cycles(changes) if count > _ALWAYS_TRIED else ()),
    }
    # A steep trend drowns a season in the values, and differences drown a gentle one in noise.
    views = [np.array([each[1:], each[:-1]]) for each in (values, np.diff(values))]

    def misfits(period: int) -> Floats:
        beyond_last = min(_unexplained(view, period) for view in views)
        variances = np.array([beyond_last, _unexplained(values[np.newaxis], period)])
        return np.asarray(len(rows) * np.log(variances + _ROUNDING))

    gains, plain = {1: 0.0}, misfits(1)
    for period in sorted({*natural, *(each for each in tried if 1 < each <= count // 3)}):
        price = period + (3 if period in natural else 10 if period in _FAMILIAR else 14)
        # The values alone show a season that the last value would hide, but their errors are
        # correlated, so they count for half.
        with np.errstate(invalid="ignore"):
            gains[period] = np.fmax.reduce((plain - misfits(period)) * [1, 0.5]) - price
    best = max(gains, key=gains.__getitem__)
    # A few smooth cycles can't tell 365 from 355.
    for period in (*natural, *_FAMILIAR) if best not in natural else ():
        drift_in_cycles = abs(period - best) * count / best**2
        if drift_in_cycles < 1 / 6 and gains.get(period, 0) > 0.7 * gains[best]:
            return period
    return best


def _long_cycles(changes: Floats) -> set[int]:
    """Return the lengths near the highest peaks of the spectrum and of the autocorrelation."""
    count, changes = len(changes), changes - changes.mean()
    size = 1 << (8 * count).bit_length()
    power, level_power = (
        np.abs(np.fft.rfft(each, size)) ** 2 for each in (changes, changes.cumsum())
    )
    lengths = _highest_peaks(np.fft.irfft(power)[: count // 3], _ALWAYS_TRIED)
    cycles = level_power * np.sqrt(np.arange(len(power)))
    lengths += [round(size / at) for at in _highest_peaks(cycles, 3 * size // count)]
    return {length + step for length in lengths for step in (-1, 0, 1)}


def _highest_peaks(heights: Floats, start: int) -> list[int]:
    inner = heights[1:-1]
    peaks = 1 + np.flatnonzero((inner > heights[:-2]) & (inner >= heights[2:]))
    peaks = peaks[peaks >= start]
    return list(peaks[np.argsort(-heights[peaks])[:_PEAKS]].tolist())


def _unexplained(view: Floats, period: int) -> float:
    """Return the variance of row 0 given any other rows, the time, and a mean per phase."""
    times = np.flatnonzero(~np.isnan(view.sum(axis=0)))
    phases, spare = times % period, len(times) - period - 2
    if spare < 2:
        return np.inf
    counts = np.maximum(np.bincount(phases), 1)
    columns = [*view[:, times], times / view.shape[1]]
    target, *others = (each - (np.bincount(phases, each) / counts)[phases] for each in columns)
    design = np.transpose(others)
    residuals = target - design @ np.linalg.lstsq(design, target)[0]
    return float(residuals @ residuals / spare)
