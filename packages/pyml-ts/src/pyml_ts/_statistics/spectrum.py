"""The periodogram."""

from typing import Any, NamedTuple

import numpy as np

from pyml_array import InputError
from pyml_array.parameters import choice, flag, whole
from pyml_ts._series import Floats, as_panel

_NEIGHBORS_WEIGHT = {"hanning": 0.25, "hamming": 0.23}
_USUAL_SEGMENTS = 4


class Periodogram(NamedTuple):
    """Frequencies from 0 to 1/2, in cycles per step, and the power at each."""

    frequency: Floats
    power: Floats


def periodogram(
    y: Any,
    smoothing: str | None = None,
    *,
    segment: int | None = None,
    demean: bool = True,
    pad: bool = False,
) -> Periodogram:
    """Return |DFT|² / N at the frequencies j / N, with a column for each series of a table.

    Args:
        smoothing: "hanning" and "hamming" mix each frequency with its two neighbours. "mean"
            averages the periodograms of disjoint segments.
        segment: The length of those, by default a quarter of the series. A shorter rest is dropped.
        demean: Remove the series' mean first.
        pad: Add zeros up to a power of two, which then is N.

    >>> periodogram([1, 0, -1, 0])
    Periodogram(frequency=array([0.  , 0.25, 0.5 ]), power=array([0., 1., 0.]))
    """
    from scipy import fft

    panel = as_panel(y)
    panel.require_values(2, "a periodogram")
    choice(smoothing, "smoothing", (None, "mean", *_NEIGHBORS_WEIGHT))
    values, length = panel.values, panel.form.length
    if smoothing == "mean":
        usual = max(length // _USUAL_SEGMENTS, 2)
        length = usual if segment is None else whole(segment, "segment", 2, length)
    elif segment is not None:
        raise InputError(f"segment belongs to smoothing='mean', but smoothing is {smoothing!r}")
    if flag(demean, "demean"):
        values = values - values[:, :1]  # leaves a constant exactly 0
        values -= values.mean(axis=1, keepdims=True)
    segments = values[:, : values.shape[1] // length * length].reshape(len(values), -1, length)
    size = 1 << (length - 1).bit_length() if flag(pad, "pad") else length
    parts = fft.rfft(segments, size).view(np.float64)
    parts *= parts
    power = (parts[..., ::2] + parts[..., 1::2]).sum(axis=1) / (size * segments.shape[1])
    if smoothing in _NEIGHBORS_WEIGHT:
        beyond = power[:, [size % 2 - 2]]  # the spectrum is symmetric about 0 and 1/2
        mirrored, weight = np.hstack([power[:, 1:2], power, beyond]), _NEIGHBORS_WEIGHT[smoothing]
        power = (1 - 2 * weight) * power + weight * (mirrored[:, :-2] + mirrored[:, 2:])
    frequency = np.arange(power.shape[1], dtype=np.float64) / size
    return Periodogram(frequency, power[0] if panel.form.single else power.T)
