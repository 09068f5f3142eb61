"""Each column's origin and unit, so that a stabilizer means the same at any scale."""

import math

import numpy as np

from pyml_array.jit import kernel
from pyml_array.parameters import real
from pyml_ts._series import Floats

_ROUNDING = 1e-14  # of a value; a column that varies by less is constant
_FARTHEST = 1e30  # ChangeFinder takes fourth powers, and then their products


def stabilizer_of(value: object) -> float:
    """Check the amount that a detector adds to each variance."""
    return real(value, "stabilizer", 1e-30, 1e30, "[]")


def learn_units(rows: Floats, standardize: bool) -> dict[str, Floats]:
    """Return the "center" and "scale" of the complete rows. A constant column's scale is 0."""
    rows = rows[~np.isnan(rows).any(axis=1)]
    center = rows[0] + (rows - rows[0]).mean(axis=0)
    spread = (rows - center).std(axis=0)
    spread[spread <= _ROUNDING * np.abs(center)] = 0
    return {"center": center, "scale": spread if standardize else np.ones_like(center)}


def in_units(rows: Floats, state: dict[str, Floats]) -> Floats:
    """Return standardised rows, in which one with a gap is NaN throughout.

    A column that has been constant so far takes its first departure as its scale.
    """
    standard = np.array(rows, order="C")
    _standardize(standard, state["center"], state["scale"])
    return standard


@kernel
def _standardize(rows: Floats, center: Floats, scale: Floats) -> None:
    for t in range(len(rows)):
        has_gap = False
        for i in range(len(center)):
            has_gap |= math.isnan(rows[t, i])
        for i in range(len(center)):
            offset = math.nan if has_gap else rows[t, i] - center[i]
            if scale[i] == 0 and abs(offset) > _ROUNDING * abs(center[i]):
                scale[i] = abs(offset)
            value = offset / scale[i] if scale[i] else 0.0
            rows[t, i] = math.nan if has_gap else min(max(value, -_FARTHEST), _FARTHEST)
