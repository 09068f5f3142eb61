"""The rows at which a finished series changed for good."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.parameters import real, whole
from pyml_ts._detectors.steps import sharp_steps, steps
from pyml_ts._series import Floats, Panel, as_panel

_LEVEL_WIDTHS = 5, 10, 20, 40, 80, 160, 320, 640
_SPREAD_WIDTHS = _LEVEL_WIDTHS[2:]
_RARITY = 300  # ordinary series pass the default threshold about once in so many
_ROUNDING = 1e-13
_NOISE_OF_SIZES = 0.8  # of the logarithms of the jumps in white noise, two of which share a value
_FEWEST_CYCLES = 3
_WILD = 30  # times the median jump nearby
_NEARBY = 15  # jumps on each side
_FEWEST_HOLDS = 20
_CLEAR = 3  # standard errors

_Sides = tuple[slice, slice]


class ChangePoint(NamedTuple):
    """A lasting change in one series.

    Attributes:
        row: The position of the first value after it.
        time: That row's label in a pandas index; for an array, the position again.
        column: The series' name, or its number.
        kind: "level" or "spread".
        before: The level, or the noise's standard deviation, just before. `after` likewise.
            A clear slope is followed up to the change.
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

    >>> (change,) = change_points([1] * 30 + [4] * 30)
    >>> change.row, change.after
    (30, 4.0)
    """
    panel = as_panel(y, gaps=True, regular=False)
    spaced = panel if period is None else as_panel(y, gaps=True)
    usual = math.sqrt(2 * math.log(_RARITY * panel.table.size))
    limit = usual if threshold is None else real(threshold, "threshold", 0, ends="()")
    panel.require_values(2 * _LEVEL_WIDTHS[0], "finding change points")
    if period is not None:
        period = whole(period, "period", 1)
        panel.require_values(_FEWEST_CYCLES * period, f"removing a season of {period} steps")
    changes, times = [], _times(panel)
    for number, values in enumerate(panel.values):
        column = number if panel.form.names is None else panel.form.names[number]
        rows = np.flatnonzero(~np.isnan(values))
        values = values[rows]
        if period is not None:
            adjusted = _without_season(spaced.values[number], period)
            values = adjusted[~np.isnan(adjusted)]
        fresh = _fresh(values)
        rows, values = rows[fresh], _without_spikes(values[fresh])
        unit = math.ldexp(1, min(math.frexp(np.abs(values).max())[1], 1000))
        for place, kind, before, after, strength in _changes(values / unit, times[rows], limit):
            row = int(rows[place])
            time = row if panel.index is None else panel.index[row]
            changes.append(
                ChangePoint(row, time, column, kind, before * unit, after * unit, strength)
            )
    return sorted(changes, key=lambda change: change.row)


def _times(panel: Panel) -> Floats:
    """Return a number for each row's time, rising. A repeated time counts as one more step."""
    rows = np.arange(panel.form.length, dtype=np.float64)
    if panel.index is None:
        return rows
    from pyml_ts._series.timeline import as_times, place_rows

    index = panel.index
    if as_times(index) is not None:
        try:
            return place_rows(index, panel.name)[1].astype(np.float64)
        except InputError:
            index = getattr(index, "asi8", index)
    gaps = np.diff(index) if index.dtype.kind in "iuf" else np.zeros(1)
    if not (gaps.any() and np.isfinite(gaps).all() and (gaps >= 0).all()):
        return rows
    return np.append(0.0, np.cumsum(np.where(gaps > 0, gaps / np.median(gaps[gaps > 0]), 1)))


def _fresh(values: Floats) -> NDArray[np.intp]:
    """Return the places of the readings, where each is held for about the same number of rows."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    if _FEWEST_HOLDS <= len(starts) <= len(values) * 2 // 3:
        holds = np.diff(starts) / np.median(np.diff(starts))
        if np.median(np.diff(starts)) > 1 and np.mean(np.abs(holds - 1) < 0.15) > 0.75:
            return starts
    return np.arange(len(values))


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
    from scipy.ndimage import median_filter

    jumps = np.abs(np.diff(values))
    if not jumps.any():
        return values
    padded = np.pad(jumps, _NEARBY, "symmetric")
    medians = median_filter(padded, _NEARBY)[_NEARBY // 2 :]
    # By the louder side, so that neither a loud stretch nor its edge is wild.
    nearby = np.maximum(medians[: len(jumps)], medians[_NEARBY + 1 :][: len(jumps)])
    nearby[nearby == 0] = np.median(jumps[jumps > 0])
    wild = np.flatnonzero(jumps / _WILD > nearby)
    rows = np.union1d(wild, wild + 1)
    around = np.clip(rows, 2, len(values) - 3)[:, np.newaxis] + np.arange(-2, 3)
    tamed = values.copy()
    tamed[rows] = np.median(values[around], axis=1)
    return tamed


def _changes(
    values: Floats, times: Floats, threshold: float
) -> Iterator[tuple[int, str, float, float, float]]:
    """Take `values` of at most 1. Of steps within each other's windows, keep the strongest."""
    count, times = len(values), (times - times[0]) / np.median(np.diff(times))
    widths = [width for width in _LEVEL_WIDTHS if 4 * width <= max(count, 4 * _LEVEL_WIDTHS[0])]
    found = [(*step, "level") for step in steps(values, times, widths, threshold, _ROUNDING)]
    sharp = sharp_steps(values, times, widths[0], _ROUNDING)
    found += [(*step, "level") for step in sharp if step.strength > threshold]
    ends = 1 + np.flatnonzero(np.diff(times) < 1.5)  # a jump across a gap tells nothing of noise
    jumps = np.abs(values[ends] - values[ends - 1])
    sizes = np.log(jumps + (np.median(jumps) or jumps.mean()) / 4 + _ROUNDING)
    widths = [width for width in _SPREAD_WIDTHS if 3 * width <= len(jumps) + 1]
    order = np.arange(len(sizes), dtype=np.float64)
    for strength, place, width in steps(sizes, order, widths, threshold, _NOISE_OF_SIZES):
        first = max(place - width, 0)
        row = int(ends[first + _variance_cut(jumps[first : place + width])])
        found.append((strength, row, width, "spread"))
    taken, kept = np.zeros(count, bool), []
    for strength, place, width, kind in sorted(found, key=lambda each: (each[3], -each[0])):
        if not taken[max(place - width + 1, 0) : place + width].any():
            taken[place] = True
            kept.append((place, width, kind, strength))
    kept.sort()
    bounds = [0, *(each[0] for each in kept), count]
    for (place, width, kind, strength), first, last in zip(kept, bounds, bounds[2:], strict=False):
        near, far = (
            (slice(max(place - reach, first), place), slice(place, min(place + reach, last)))
            for reach in (width, max(width, _NEARBY))
        )
        if kind == "spread":
            yield place, kind, _noise(values[near[0]]), _noise(values[near[1]]), float(strength)
        elif levels := _levels(values, times, near, far, threshold):
            yield place, kind, *levels, float(strength)


def _levels(
    values: Floats, times: Floats, near: _Sides, far: _Sides, threshold: float
) -> tuple[float, float] | None:
    """Return the means `near` a step, moved up to it along any clear slope `far` around.

    If the slope explains the step, there is none.
    """

    def centred(series: Floats, sides: _Sides) -> Floats:
        return np.concatenate([series[side] - series[side].mean() for side in sides])

    def noise(sides: _Sides) -> float:
        errors = centred(values, sides) - slope * centred(times, sides)
        return math.sqrt(errors @ errors / max(len(errors) - 3, 1))

    offsets = centred(times, far)
    extent = math.sqrt(offsets @ offsets) or 1
    slope = offsets @ centred(values, far) / extent**2
    before, after = (float(values[side].mean()) for side in near)
    if abs(slope) * extent <= _CLEAR * noise(far):
        return before, after
    early, late = (times[side].mean() - times[near[1].start] for side in near)
    before, after = float(before - slope * early), float(after - slope * late)
    share = sum(1 / (side.stop - side.start) for side in near) + ((late - early) / extent) ** 2
    is_step = abs(after - before) > threshold * noise(near) * math.sqrt(share)
    return (before, after) if is_step else None


def _variance_cut(jumps: Floats) -> int:
    """Return the place at which two normal variances fit best."""
    squares = jumps**2 + (_ROUNDING**2 + np.mean(jumps**2) / 1e4)
    cuts = np.arange(1, len(jumps))
    before, after = np.cumsum(squares)[:-1], np.cumsum(squares[::-1])[-2::-1]
    costs = cuts * np.log(before / cuts) + cuts[::-1] * np.log(after / cuts[::-1])
    return 1 + int(np.argmin(costs))


def _noise(values: Floats) -> float:
    return math.sqrt((np.diff(values) ** 2).sum() / max(2 * len(values) - 2, 1))
