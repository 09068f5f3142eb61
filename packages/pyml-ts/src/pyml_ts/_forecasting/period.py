"""Finding the length of a series' season."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel, subroutine
from pyml_array.machine.vector import lanes, load, native, splat, total
from pyml_ts._forecasting.batches import standardized
from pyml_ts._series import Floats, as_panel

_ALWAYS_TRIED = 60
_PEAKS = 4
_FAMILIAR = 4, 7, 12, 24, 48, 52, 96, 144, 168, 288, 336, 365, 1440
_MOST_VALUES = 100_000
_ROUNDING = 1e-20
_NEGLIGIBLE = 1e-24  # the variance of a regressor that the others explain


def find_period(y: Any) -> int:
    """Return the number of steps in the season of a series, or 1 if it shows none.

    A length must explain enough of the series, beyond its trend, to pay for a
    mean at each of its steps. One that the dates suggest pays less, and must fit in twice. Any
    other must fit in three times.

    >>> find_period([4, 0, 6, 9] * 4), find_period(range(30))
    (4, 1)
    """
    panel = as_panel(y, gaps=True).only_series()
    panel.require_values(1, "finding a period")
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
    views = [_complete([each[1:], each[:-1]]) for each in (values, np.diff(values))]
    alone = _complete([values])

    def misfits(period: int) -> Floats:
        beyond_last = min(_unexplained(*view, period) for view in views)
        variances = np.array([beyond_last, _unexplained(*alone, period)])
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


def _complete(columns: list[Floats]) -> tuple[Floats, NDArray[np.intp]]:
    """Return the columns and then the time, as rows, where none has a gap; and those times."""
    table = np.array([*columns, np.arange(len(columns[0])) / len(columns[0])])
    times = np.flatnonzero(~np.isnan(table.sum(axis=0)))
    return table.take(times, axis=1), times


def _unexplained(table: Floats, times: NDArray[np.intp], period: int) -> float:
    """Return the variance of row 0 given the other rows, and a mean per phase."""
    spare = len(times) - period - 2
    return _squares_left(table.copy(), times, period) / spare if spare >= 2 else np.inf


@kernel
def _squares_left(table: Floats, times: NDArray[np.intp], period: int) -> float:
    """Take each phase's mean off the rows, and then each row off those above it."""
    phases, counts, sums = np.empty(len(times), np.uint32), np.zeros(period), np.empty(period)
    for at in range(len(times)):
        phases[at] = np.uint32(times[at]) % np.uint32(period)
        counts[phases[at]] += 1
    for row in table:
        for phase in range(period):
            sums[phase] = 0
        for at in range(len(row)):
            sums[phases[at]] += row[at]
        for phase in range(period):
            sums[phase] /= counts[phase]
        for at in range(len(row)):
            row[at] -= sums[phases[at]]
    for last in range(len(table) - 1, 0, -1):
        size = _dot(table[last], table[last])
        for other in range(last if size > _NEGLIGIBLE * len(times) else 0):
            share = _dot(table[other], table[last]) / size
            for at in range(len(times)):
                table[other, at] -= share * table[last, at]
    return _dot(table[0], table[0])


@subroutine
def _dot(a: Floats, b: Floats) -> float:
    kind = native(a)
    sums = splat(kind, 0.0)
    for at in range(0, len(a), lanes(kind)):
        sums += load(kind, a, at, len(a) - at) * load(kind, b, at, len(a) - at)
    return total(sums)  # type: ignore[no-any-return]
