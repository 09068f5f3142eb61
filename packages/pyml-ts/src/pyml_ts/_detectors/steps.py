"""Finding lasting steps in a series, by the contrast of the windows before and after each place.

A contrast is judged against the series' other contrasts of the same width. So trends, cycles and
correlated noise, which raise them all, are not taken for steps.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyml_ts._series import Floats

WIDTHS = 5, 10, 20, 40, 80, 160, 320, 640
_NOISE_WIDTH = 12  # the fewest differences that tell the noise on one side
_NOISE_PER_DIFFERENCE = np.sqrt(np.pi) / 2
_DEVIATION_PER_MEDIAN = 1.4826
_DOUBT = 6  # found by simulation, for random walks


class Step(NamedTuple):
    """A step just before `place`, seen with `width` values on each side."""

    strength: float
    place: int
    width: int


def steps(values: Floats, threshold: float, rounding: float) -> Iterator[Step]:
    """Yield the steps of `threshold` standard errors or more; one may show at several widths."""
    count = len(values)
    if count < 2 * WIDTHS[0]:
        return
    sums = _running_sums(values - np.median(values))
    roughness = _running_sums(np.abs(np.diff(values)) * _NOISE_PER_DIFFERENCE)
    least_noise = rounding + 1e-13 * np.abs(sums).max() + 1e-300
    for width in (width for width in WIDTHS if width == WIDTHS[0] or 4 * width <= count):
        contrast = sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]
        noise = np.maximum(_noise(roughness, width), least_noise)
        strength = _against_the_rest(contrast / (noise * np.sqrt(2 * width)), width)
        # A run of high contrasts is one step, unless it falls to half the threshold in between.
        signs = np.sign(strength) * (np.abs(strength) > threshold / 2)
        bounds = np.flatnonzero(np.diff(signs, prepend=2, append=2))
        tops = np.maximum.reduceat(np.abs(strength), bounds[:-1])
        for run in np.flatnonzero(tops > threshold):
            start = bounds[run] + np.argmax(np.abs(strength[bounds[run] : bounds[run + 1]]))
            yield Step(
                tops[run], int(start) + _best_cut(sums[start : start + 2 * width + 1]), width
            )


def _running_sums(values: Floats) -> Floats:
    return np.concatenate([[0], np.cumsum(values)])


def _noise(roughness: Floats, width: int) -> Floats:
    """Return the noise on each place's noisier side, leaving out the difference at the place."""
    last, reach = len(roughness) - 1, max(width, _NOISE_WIDTH)
    places = np.arange(width, last + 2 - width)
    first, stop = np.maximum(places - 1 - reach, 0), np.minimum(places + reach, last)
    before = (roughness[places - 1] - roughness[first]) / (places - 1 - first)
    after = (roughness[stop] - roughness[places]) / (stop - places)
    return np.asarray(np.maximum(before, after))


def _against_the_rest(contrasts: Floats, width: int) -> Floats:
    """Standardise contrasts, whose deviation would be 1 in white noise."""
    top = int(np.argmax(np.abs(contrasts)))
    rest = np.delete(contrasts, slice(max(top - width + 1, 0), top + width))
    if len(rest) < width:
        return contrasts / np.sqrt(width)  # more than a straight line can give
    rest = rest[:: 1 + width // 10]
    center = np.median(rest)
    spread = max(_DEVIATION_PER_MEDIAN * float(np.median(np.abs(rest - center))), 1)
    # Where the noise is not white, few windows give only a rough idea of the spread.
    doubt = 1 + _DOUBT * width / len(contrasts) * (1 - 1 / spread)
    return np.asarray((contrasts - center) / (spread * doubt))


def _best_cut(sums: Floats) -> int:
    """Return the place at which two levels fit best, given the values' running sums."""
    count = len(sums) - 1
    cuts = np.arange(1, count)
    excess = sums[1:-1] - sums[0] - cuts / count * (sums[-1] - sums[0])
    return 1 + int(np.argmax(np.abs(excess) / np.sqrt(cuts * (count - cuts))))
