"""The logistic loss of a block of scores, for the dense and the sparse kernels."""

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import exp, log, maximum, where
from pyml_array.jit import subroutine
from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.machine.vector import first, load, native, splat, store, total

Floats = NDArray[np.float64]
BLOCK = 128  # rows
LANES = VECTOR_BYTES // 8


@subroutine
def residuals_in_place(
    scores: Floats, labels: NDArray[np.intp], weights: Floats, chances: Floats, top: int, depth: int
) -> float:
    """Replace scores by the loss's weighted derivatives, and return the loss.

    `scores` has `BLOCK` cells for each class. Of two classes only the second has a score; that of
    the first is 0. `chances` gets each scored class's probabilities, unless it is empty.
    """
    kind, outputs = native(scores), len(scores) // BLOCK
    unscored = 1 if outputs == 1 else 0
    loss, losses = 0.0, splat(kind, 0.0)
    for i in range(depth):
        own = labels[top + i] - unscored
        weight = weights[top + i] if len(weights) else 1.0
        loss -= weight * (own >= 0) * scores[max(own, 0) * BLOCK + i]
    for i in range(0, depth, LANES):
        count = depth - i
        factor = where(first(kind, count), splat(kind, 1.0), 0.0)
        if len(weights):
            factor = load(kind, weights, top + i, count)
        peak = splat(kind, 0.0 if unscored else -np.inf)
        for k in range(outputs):
            peak = maximum(load(kind, scores, k * BLOCK + i, count), peak)
        mass = exp(-peak) if unscored else splat(kind, 0.0)
        for k in range(outputs):
            odds = exp(load(kind, scores, k * BLOCK + i, count) - peak)
            store(scores, k * BLOCK + i, odds, LANES)
            mass += odds
        losses += factor * (log(mass) + peak)
        share = 1.0 / mass
        for k in range(outputs):
            chance = load(kind, scores, k * BLOCK + i, LANES) * share
            if chances.size:
                store(chances, k * chances.shape[1] + top + i, chance, count)
            store(scores, k * BLOCK + i, chance * factor, LANES)
    for i in range(depth):
        own = labels[top + i] - unscored
        weight = weights[top + i] if len(weights) else 1.0
        scores[max(own, 0) * BLOCK + i] -= weight * (own >= 0)
    return loss + total(losses)  # type: ignore[no-any-return]
