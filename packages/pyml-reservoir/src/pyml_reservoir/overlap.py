"""Telling whether samples are windows that slide along one series."""

from collections import Counter

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyml_array.sequences import Sequences
from pyml_reservoir._unshuffling import liveliest, steps_of, unshuffled
from pyml_reservoir._wiring import Floats, Indices

_PROBED_PAIRS, _PROBED_VALUES, _PROBED_STEPS = 15, 48, 256
_PROBED_CELLS = 2**16
_FEWEST_CHANGES = 4
_LEAST_CORRELATION = 0.999


def window_order(sequences: Sequences, rows: Indices) -> tuple[Indices, int]:
    """Return the order in which the rising `rows` slide along, and by how many steps.

    The shift is 0 if they don't overlap. Windows may be shuffled, and each scaled on its own.
    """
    order = np.arange(len(rows))
    if shift := _shift_between_neighbours(sequences, rows):
        return order[:: np.sign(shift)], abs(shift)
    return unshuffled(sequences, rows) or (order, 0)


def _shift_between_neighbours(sequences: Sequences, rows: Indices) -> int:
    """Return by how many steps each row lies beyond the one before: below 0 if they slide back."""
    if len(rows) < 3:
        return 0
    firsts = np.unique(np.linspace(0, len(rows) - 2, _PROBED_PAIRS).astype(int))
    times = slice(0, max(_PROBED_STEPS, _PROBED_CELLS // sequences.variables))
    upper, lower = (
        [steps_of(sequences, rows[at : at + 1], times) for at in positions]
        for positions in (firsts, firsts + 1)
    )
    # Among few distinct values a short match may be chance, unless it is always at one shift.
    is_varied = 2 * len(np.unique(upper[0][:_PROBED_VALUES])) > upper[0][:_PROBED_VALUES].size
    for direction, early, late in (1, upper, lower), (-1, lower, upper):
        shifts = [_exact_shift(a.ravel(), b.ravel()) for a, b in zip(early, late, strict=True)]
        shift = sorted(shifts)[(len(shifts) - 1) // 2]
        if shift and (is_varied or 2 * shifts.count(shift) > len(shifts)):
            return direction * max(1, shift // sequences.variables)
    return _scaled_shift(upper, lower)


def _exact_shift(early: Floats, late: Floats) -> int:
    """Return where in `early` the first values of `late` stand, if too varied to be chance."""
    for shift in 1 + np.flatnonzero(early[1:] == late[0])[:_PROBED_VALUES]:
        count = min(len(early) - shift, len(late), _PROBED_VALUES)
        is_change = np.append(True, late[1:count] != late[: count - 1])
        is_shared = (early[shift : shift + count] == late[:count])[is_change]
        if is_shared.sum() >= _FEWEST_CHANGES and is_shared.mean() > 0.75:
            return int(shift)
    return 0


def _scaled_shift(upper: list[Floats], lower: list[Floats]) -> int:
    """Return the one shift at which most pairs correlate best, and all but perfectly."""
    length = min(_PROBED_STEPS, *map(len, upper + lower))
    half = (length + 1) // 2
    if half <= _FEWEST_CHANGES:
        return 0
    variable = liveliest(upper[0])
    heads = np.array([[each[:length, variable] for each in side] for side in (upper, lower)], float)
    windows = sliding_window_view(heads, half, axis=-1)
    windows = windows - windows.mean(axis=-1, keepdims=True)
    norms = np.sqrt(np.einsum("...t,...t", windows, windows))
    norms[norms == 0] = np.inf
    on, back = np.einsum("apst,apt->aps", windows, windows[::-1, :, 0]) / norms / norms[::-1, :, :1]
    correlations = np.hstack([back[:, :0:-1], on])
    best = correlations.argmax(axis=1) - (length - half)
    for shift, pairs in Counter(best[correlations.max(axis=1) > _LEAST_CORRELATION]).items():
        if 2 * pairs > len(upper):
            return int(shift)
    return 0
