"""Centred moving averages."""

import math
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.checks import as_array, as_floats
from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import Pointer, advance
from pyml_array.parameters import whole
from pyml_ts._series import Floats, as_panel

_USUAL_HALF_WIDTH = 5
_MOST_DIRECT_WEIGHTS = 256  # beyond this, Fourier transforms are quicker


def moving_average(y: Any, half_width: int | None = None, *, weights: Any = None) -> Any:
    """Average each value with the `half_width` on either side: 5, unless `weights` imply another.

    `weights`, oldest first, need not sum to 1. At the ends and beside gaps, the weights of the
    values that exist are scaled up. A missing value stays missing.

    >>> moving_average([0, 3, 6, 0], 1)
    array([1.5, 3. , 3. , 3. ])
    """
    panel = as_panel(y, gaps=True)
    half = None if half_width is None else whole(half_width, "half_width", 0)
    result = np.empty(panel.values.shape)
    if weights is None:
        half = min(_USUAL_HALF_WIDTH if half is None else half, panel.form.length)
        _plain(panel.values, np.empty((2, 2 * half + 1)), result)
    else:
        checked = _checked_weights(weights, half)
        for row, series in zip(result, panel.values, strict=True):
            row[:] = _weighted(series, checked)
    return panel.labelled(result.T)


def _checked_weights(weights: Any, half: int | None) -> Floats:
    array = as_array(weights, "weights")
    if array.ndim != 1 or len(array) % 2 == 0 or half not in (None, len(array) // 2):
        wanted = "an odd number of" if half is None else 2 * half + 1
        raise InputError(f"weights must hold {wanted} values, got shape {array.shape}")
    floats = as_floats(array, "weights").astype(np.float64)
    if not floats.sum() > 0:
        raise InputError("weights must have a positive sum")
    return np.asarray(floats / floats.sum())


def _weighted(series: Floats, weights: Floats) -> Floats:
    convolve: Any = np.convolve
    if len(weights) > _MOST_DIRECT_WEIGHTS:
        from scipy.signal import oaconvolve as convolve
    half, missing = len(weights) // 2, np.isnan(series)
    sums, shares = (
        convolve(values, weights[::-1])[half : half + len(series)]
        for values in (np.where(missing, 0, series), 1.0 - missing)
    )
    return np.asarray(sums / np.where(missing | (shares < 1e-12), np.nan, shares))


@kernel
def _plain(table: Floats, tails: Floats, result: Floats) -> None:
    """A window is the tail of one block and the head of the next, so nothing is subtracted.

    A running sum would carry the rounding of one huge value through the rest of the series.
    """
    width, length = tails.shape[1], table.shape[1]
    half, sums, counts = width // 2, advance(tails, 0), advance(tails, width)
    for own in range(len(table)):
        for start in range(0, length, width):
            at = own * length + start
            block, means = advance(table, at - half), advance(result, at)
            inside = half - start, half - start + length
            if not (
                inside[0] <= 0 and inside[1] >= 2 * width and _whole(block, width, sums, means)
            ):
                _patchy(block, inside, width, sums, counts, means)


@inlined
def _whole(block: Pointer, width: int, tails: Pointer, means: Pointer) -> bool:
    """Average the windows that begin in `block`. Return False if one had a gap."""
    tail = head = 0.0
    for t in range(width - 1, -1, -1):
        tail += block[t]
        tails[t] = tail
    for t in range(width):
        means[t] = (tails[t] + head) / width
        head += block[width + t]
    return not math.isnan(head + tail)


@inlined
def _patchy(
    block: Pointer,
    inside: tuple[int, int],
    width: int,
    tails: Pointer,
    counts: Pointer,
    means: Pointer,
) -> None:
    """Like `_whole`, with gaps, and with values only at the offsets in the range `inside`."""
    tail = head = tail_count = head_count = 0.0
    for t in range(width - 1, -1, -1):
        if inside[0] <= t < inside[1] and not math.isnan(block[t]):
            tail, tail_count = tail + block[t], tail_count + 1
        tails[t], counts[t] = tail, tail_count
    for t in range(min(width, inside[1] - width // 2)):
        mean = (tails[t] + head) / (counts[t] + head_count)
        means[t] = math.nan if math.isnan(block[width // 2 + t]) else mean
        if width + t < inside[1] and not math.isnan(block[width + t]):
            head, head_count = head + block[width + t], head_count + 1
