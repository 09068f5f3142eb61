"""Finding lasting steps in a series, by the contrast of the windows before and after each place.

A contrast is judged against the series' other contrasts of the same width. So trends, cycles and
correlated noise, which raise them all, are not taken for steps.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pyml_ts._series import Floats

_NOISE_WIDTH = 15  # the fewest values that tell the noise on one side
_NOISE_PER_DIFFERENCE = np.sqrt(np.pi) / 2
_DEVIATION_PER_MEDIAN = 1.4826
_DOUBT = 8  # found by simulation, for correlated noise
_MOST_SHARP_STEPS = 8  # more are the series' habit, as are the edges of a cycle


class Step(NamedTuple):
    """A step just before `place`, seen with `width` values on each side."""

    strength: float
    place: int
    width: int


def steps(
    values: Floats, times: Floats, widths: Sequence[int], threshold: float, least_noise: float
) -> Iterator[Step]:
    """Yield the steps of `threshold` standard errors or more; one may show at several widths."""
    values = values - np.median(values)
    sums, squares = _running_sums(values), _running_sums(values * values)
    roughness = _running_sums(np.abs(np.diff(values)) * _NOISE_PER_DIFFERENCE)
    least_noise += 1e-13 * np.abs(sums).max()
    for width in widths:
        stretch = _stretch(times, width)
        windows = sums[width:] - sums[:-width]
        variances = (squares[width:] - squares[:-width] - windows * windows / width) / (width - 1)
        scatter = np.sqrt(np.maximum(variances[width:] + variances[:-width], 0) / 2)
        noise = np.maximum(_noise(roughness, width), least_noise)
        usual_noise = np.median(noise[::width])
        # Neighbours that are alike scatter more than their differences tell, and so do their sums.
        likeness = min(max(2 * (np.median(scatter[::width]) / usual_noise) ** 2 - 1, 1), width)
        errors = np.maximum(np.maximum(noise, scatter), usual_noise) * np.sqrt(2 * width)
        contrasts = windows[width:] - windows[:-width]
        strength, lifts = _against_the_rest(contrasts, errors, stretch, width, np.sqrt(likeness))
        for start in _peaks(strength, threshold):
            is_cut_off = width > widths[0] and start in (0, len(lifts) - 1)
            if not is_cut_off and not _is_ramp(lifts, start, width):
                place = start + _best_cut(sums[start : start + 2 * width + 1])
                yield Step(abs(strength[start]), place, width)


def sharp_steps(values: Floats, times: Floats, width: int, least_noise: float) -> list[Step]:
    """Return the few lasting jumps that tower over all others.

    In a short series they make up most contrasts, so `steps` takes them for ordinary.
    """
    values = values - np.median(np.diff(values) / np.diff(times)) * times
    jumps = np.abs(np.diff(values))
    count = min(_MOST_SHARP_STEPS + 1, len(jumps))
    largest = np.argpartition(-jumps, count - 1)[:count]
    largest = largest[np.argsort(-jumps[largest])]
    usual = max(_DEVIATION_PER_MEDIAN * float(np.median(jumps)), least_noise)
    is_last = jumps[largest[:-1]] > np.maximum(2 * jumps[largest[1:]], 5 * usual)
    found = []
    for place in largest[: np.flatnonzero(is_last).max(initial=-1) + 1] + 1:
        if width <= place <= len(values) - width and times[place] - times[place - 1] < 1.5:
            before, after = values[place - width : place], values[place : place + width]
            noise = max(before.std(ddof=1), after.std(ddof=1), usual / np.sqrt(2))
            if (size := abs(after.mean() - before.mean()) / noise) > 4:
                found.append(Step(size * np.sqrt(width / 2), int(place), width))
    return found


def _stretch(times: Floats, width: int) -> Floats:
    """Return the time between the two windows of each contrast, over the usual time."""
    if (np.diff(times) == 1).all():
        return np.ones(len(times) + 1 - 2 * width)
    lags = _running_sums(times[width:] - times[:-width])
    distances = lags[width:] - lags[:-width]
    return np.asarray(distances / np.median(distances[::width]))


def _running_sums(values: Floats) -> Floats:
    return np.concatenate([[0], np.cumsum(values)])


def _noise(roughness: Floats, width: int) -> Floats:
    """Return the noise on each place's rougher side, leaving out the difference at the place."""
    reach, last = max(width, _NOISE_WIDTH), len(roughness) - 1
    sums, counts = (np.pad(each, reach, "edge") for each in (roughness, np.arange(last + 1.0)))
    means = (sums[reach:] - sums[:-reach]) / np.maximum(counts[reach:] - counts[:-reach], 1)
    stop = last + 2 - width
    before, after = means[width - 1 : stop - 1], means[width + reach : stop + reach]
    return np.asarray(np.maximum(before, after))


def _against_the_rest(
    contrasts: Floats, errors: Floats, stretch: Floats, width: int, least: float
) -> tuple[Floats, Floats]:
    """Standardise contrasts, whose standard `errors` would hold in white noise.

    Also return how much steeper than usual the series is at each.
    """
    slopes = contrasts / stretch
    top = int(np.argmax(np.abs(slopes) / errors))
    rest = np.arange(0, len(contrasts), 1 + width // 10)
    rest = rest[np.abs(rest - top) >= width]
    if not len(rest):
        return contrasts / np.maximum(stretch, 1) / errors / 2, slopes
    lifts = slopes - np.median(slopes[rest])
    ratios = lifts * stretch / errors
    spread = max(_DEVIATION_PER_MEDIAN * float(np.median(np.abs(ratios[rest]))), least)
    # Where the noise is not white, few windows give only a rough idea of the spread.
    share = width / len(contrasts)
    doubt = 1 + _DOUBT * share * (1 - 1 / spread)
    # White noise is the same across a gap. All other movement grows, as does the slope's error.
    longer = np.maximum(stretch, 1)
    variances = 1 + (spread**2 - 1) * longer**2 + 2 * share * (longer - 1) ** 2
    return ratios / (np.sqrt(variances) * doubt), lifts


def _peaks(strength: Floats, threshold: float) -> Iterator[int]:
    """A run of high contrasts is one step, unless it falls to half the threshold in between."""
    sizes = np.abs(strength)
    bounds = np.flatnonzero(np.diff(np.sign(strength) * (sizes > threshold / 2), 1, -1, 2, 2))
    for run in np.flatnonzero(np.maximum.reduceat(sizes, bounds[:-1]) > threshold):
        yield int(bounds[run] + np.argmax(sizes[bounds[run] : bounds[run + 1]]))


def _is_ramp(contrasts: Floats, start: int, width: int) -> bool:
    """One window away, a step's contrast is gone, while a steeper slope's goes on."""
    beside = contrasts.take([start - width, start + width], mode="clip") / contrasts[start]
    return bool(beside.mean() > 0.6 or beside.max() > 1.2)


def _best_cut(sums: Floats) -> int:
    """Return the place at which two levels fit best, given the values' running sums."""
    count = len(sums) - 1
    cuts = np.arange(1, count)
    excess = sums[1:-1] - sums[0] - cuts / count * (sums[-1] - sums[0])
    return 1 + int(np.argmax(np.abs(excess) / np.sqrt(cuts * (count - cuts))))
