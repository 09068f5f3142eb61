"""The rows at which a finished series changed for good."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pyml_array.parameters import real, whole
from pyml_ts._detectors.steps import steps
from pyml_ts._forecasting.base import require_values
from pyml_ts._series import Floats, as_panel

_LEVEL_WIDTHS = 5, 10, 20, 40, 80, 160, 320, 640
_SPREAD_WIDTHS = _LEVEL_WIDTHS[2:]
_RARITY = 300  # ordinary series pass the default threshold about once in so many
_ROUNDING = 1e-13
_NOISE_OF_SIZES = 0.8  # of the logarithms of the jumps in white noise, two of which share a value
_FEWEST_CYCLES = 3
_WILD = 30  # times the median jump


class ChangePoint(NamedTuple):
    """A lasting change in one series.

    Attributes:
        row: The position of the first value after it.
        time: That row's label in a pandas index; for an array, the position again.
        column: The series' name, or its number.
        kind: "level" or "spread".
        before: The mean level, or the noise's standard deviation, just before. `after` likewise.
        strength: The size of the change in standard errors.
    """

    row: int
    time: Any
    column: Any
    kind: str
    before: float
    after: float
    strength: float


def change_points(
    y: Any, *, period: int | None = None, threshold: float | None = None
) -> list[ChangePoint]:
    """Return the steps in the level or spread of a series, or of each column, in order of time.

    Unlike a detector, it looks at the rows on both sides. So it dates a change, and passes over
    single outliers, smooth trends and ordinary noise.

    Args:
        period: The length of a season whose pattern is removed first.
        threshold: In standard errors; by default from 4 to 6, growing with the size of `y`.

    >>> [(change.row, change.after) for change in change_points([1] * 30 + [4] * 30)]
    [(30, 4.0)]
    """
    panel = as_panel(y, gaps=True, regular=period is not None)
    usual = math.sqrt(2 * math.log(_RARITY * panel.table.size))
    limit = usual if threshold is None else real(threshold, "threshold", 0, ends="()")
    require_values(panel, 2 * _LEVEL_WIDTHS[0], "finding change points")
    if period is not None:
        period = whole(period, "period", 1)
        require_values(panel, _FEWEST_CYCLES * period, f"removing a season of {period} steps")
    changes = []
    for number, values in enumerate(panel.values):
        column = number if panel.form.names is None else panel.form.names[number]
        rows = np.flatnonzero(~np.isnan(values))
        values = _without_spikes(
            (values if period is None else _without_season(values, period))[rows]
        )
        unit = math.ldexp(1, min(math.frexp(np.abs(values).max())[1], 1000))
        for place, kind, before, after, strength in _changes(values / unit, limit):
            row = int(rows[place])
            time = row if panel.index is None else panel.index[row]
            changes.append(
                ChangePoint(row, time, column, kind, before * unit, after * unit, strength)
            )
    return sorted(changes, key=lambda change: change.row)


def _without_season(values: Floats, period: int) -> Floats:
    """Build the pattern from each phase's median difference, which a step leaves alone."""
    rows = np.arange(len(values))
    present = ~np.isnan(values)
    differences = np.diff(np.interp(rows, rows[present], values[present]), prepend=np.nan)
    padded = np.append(differences, np.full(-len(values) % period, np.nan))
    usual = np.nanmedian(padded.reshape(-1, period), axis=0)
    pattern = np.cumsum(usual - usual.mean())
    return np.asarray(values - (pattern - pattern.mean())[rows % period])


def _without_spikes(values: Floats) -> Floats:
    """Beside a wild jump, take the median of five. That keeps a step, and drops an outlier."""
    jumps = np.abs(np.diff(values))
    wild = np.flatnonzero(jumps > (_WILD * np.median(jumps) or np.inf))
    rows = np.union1d(wild, wild + 1)
    around = np.clip(rows, 2, len(values) - 3)[:, np.newaxis] + np.arange(-2, 3)
    tamed = values.copy()
    tamed[rows] = np.median(values[around], axis=1)
    return tamed


def _changes(values: Floats, threshold: float) -> Iterator[tuple[int, str, float, float, float]]:
    """Take `values` of at most 1. Of steps within each other's windows, keep the strongest."""
    count, jumps = len(values), np.abs(np.diff(values))
    widths = [width for width in _LEVEL_WIDTHS if 4 * width <= max(count, 4 * _LEVEL_WIDTHS[0])]
    found = [(*step, "level") for step in steps(values, widths, threshold, _ROUNDING)]
    sizes = np.log(jumps + (np.median(jumps) or jumps.mean()) / 4 + _ROUNDING)
    widths = [width for width in _SPREAD_WIDTHS if 3 * width <= count]
    for strength, place, width in steps(sizes, widths, threshold, _NOISE_OF_SIZES):
        first = max(place - width, 0)
        row = first + 1 + _variance_cut(jumps[first : place + width])
        found.append((strength, row, width, "spread"))
    taken, kept = np.zeros(count, bool), []
    for strength, place, width, kind in sorted(found, key=lambda each: (each[3], -each[0])):
        if not taken[max(place - width + 1, 0) : place + width].any():
            taken[place] = True
            kept.append((place, width, kind, strength))
    for place, width, kind, strength in kept:
        sides = values[max(place - width, 0) : place], values[place : place + width]
        before, after = (side.mean() if kind == "level" else _noise(side) for side in sides)
        yield place, kind, float(before), float(after), float(strength)


def _variance_cut(jumps: Floats) -> int:
    """Return the place at which two normal variances fit best."""
    squares = jumps**2 + (_ROUNDING**2 + np.mean(jumps**2) / 1e4)
    cuts = np.arange(1, len(jumps))
    before, after = np.cumsum(squares)[:-1], np.cumsum(squares[::-1])[-2::-1]
    costs = cuts * np.log(before / cuts) + cuts[::-1] * np.log(after / cuts[::-1])
    return 1 + int(np.argmin(costs))


def _noise(values: Floats) -> float:
    return math.sqrt((np.diff(values) ** 2).sum() / max(2 * len(values) - 2, 1))
