"""Keeping a mistyped target from deciding the whole model."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyml_array.schema import Column

_FEWEST_VALUES = 20
_WILD_GAP = 10  # times the range of the other rows
_ROWS_PER_SLIP = 1000  # what happens more often than this, and more than twice, may be real


def tamed(target: Column) -> Column:
    """Move the odd number that lies far beyond all the others to the edge of their range."""
    if target.kind != "number" or len(target.distinct()[0]) < _FEWEST_VALUES:
        return target
    ordered = np.sort(target.values)
    most = max(2, len(ordered) // _ROWS_PER_SLIP)
    low, high = -_upper_edge(-ordered[::-1], most), _upper_edge(ordered, most)
    return replace(target, values=np.clip(target.values, low, high))


def _upper_edge(ordered: NDArray[np.float64], most: int) -> float:
    top = ordered[-most - 1 :]
    spans = top[:-1] - ordered[most]
    gaps = np.flatnonzero((np.diff(top) > _WILD_GAP * spans) & (spans > 0))
    return float(top[gaps[0]] if len(gaps) else top[-1])
