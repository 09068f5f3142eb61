"""From counts of matching n-grams to scores."""

import math

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_nlp._text.spans import Indices

Floats = NDArray[np.float64]
SMOOTHINGS = ("none", "exp", "floor", "add-one")
_NONE, _EXP, _FLOORED, _ADD_ONE = range(len(SMOOTHINGS))
_FLOOR = 0.1


@kernel
def score_rows(
    hits: Indices,
    totals: Indices,
    wanted: Indices,
    smoothing: int,
    skips_long_orders: bool,
    scores: Floats,
    penalties: Floats,
) -> None:
    """Fill in each row's score and brevity penalty."""
    for row in range(len(hits)):
        length, penalty = totals[row, 0], 1.0
        if length < wanted[row]:
            penalty = math.exp(1 - wanted[row] / length) if length else 0.0
        logs, orders, stand_in, is_zero = 0.0, 0, 1.0, hits[row, 0] == 0
        for order in range(hits.shape[1]):
            added = 1 if smoothing == _ADD_ONE and order > 0 else 0
            hit, total = hits[row, order] + added, totals[row, order] + added
            if not total:
                is_zero |= not skips_long_orders
                continue
            if not hit:
                is_zero |= smoothing == _NONE
                stand_in = stand_in / 2 if smoothing == _EXP else _FLOOR
            logs += math.log((hit if hit else stand_in) / total)
            orders += 1
        scores[row] = 0.0 if is_zero else penalty * math.exp(logs / orders)
        penalties[row] = penalty
