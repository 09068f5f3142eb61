"""The leading eigenvectors of strong components, by Noda's inverse iteration.

It serves cycles and road maps, whose eigenvalues lie too close together for ARPACK. Every step
rescales the matrix so that the vector so far is all ones. So tiny entries stay accurate, and the
least and the greatest row sum enclose the eigenvalue, however ill-conditioned it is.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pyml_array.threads import interruptible
from pyml_graph._adjacency import Floats

TIE = 1 - 1e-10
_MOST_FACTORINGS, _SOLVES_EACH = 2000, 16
_PLAIN_STEPS = 6  # after so many, every other step bisects the bounds
_MARGIN = 1e-12  # of a shift from the upper bound, well above rounding
_HUB = 200  # edges at a node, from which ordering by minimum degree is slow


def of_blocks(
    blocks: Any, sizes: Any, report: Callable[[int], object]
) -> tuple[Floats, Floats, bool]:
    """Solve all diagonal blocks at once. One that can't be the strongest gets an upper bound."""
    firsts, cells = np.cumsum(sizes) - sizes, blocks.tocoo()
    rows, columns, size = cells.row, cells.col, blocks.shape[0]
    owners = np.repeat(np.arange(len(sizes)), sizes)
    fractions, powers = np.ones(size), np.zeros(size, np.int64)  # beyond the range of a float
    lows, boldness = np.full(len(sizes), np.finfo(float).tiny), np.full(len(sizes), 0.5)
    earlier, is_open = np.full(len(sizes), np.inf), np.ones(len(sizes), bool)
    for step in range(_MOST_FACTORINGS):
        entries = cells.data * (fractions[columns] / fractions[rows])
        entries = np.ldexp(entries, powers[columns] - powers[rows])
        sums = np.bincount(rows, entries, size)
        highs = np.maximum.reduceat(sums, firsts)
        lows = np.maximum(lows, np.minimum.reduceat(sums, firsts))
        vector = np.ldexp(fractions, powers - np.maximum.reduceat(powers, firsts)[owners])
        residuals = np.maximum.reduceat(vector * (1 - sums / highs[owners]), firsts)
        at_rest = (residuals <= 1e-14) | ((earlier <= residuals) & (residuals <= 1e-11))
        is_open &= ~(at_rest & (lows >= highs * (1 - 2 * _MARGIN))) & (highs >= lows.max() * TIE)
        if not is_open.any():
            break
        # A small residual proves nothing, but a shift just below the eigenvalue does, by failing.
        shifts = highs * np.where(at_rest, 1 - _MARGIN, 1 + _MARGIN)
        bisects = (lows < highs * TIE) & (step >= _PLAIN_STEPS and step % 2 == 0)
        shifts = np.where(bisects, highs * (lows / highs) ** boldness, shifts)
        entries *= is_open[owners[rows]] / shifts[owners[rows]]
        growth, is_below = interruptible(partial(_iterate, entries, rows, columns, firsts, owners))
        lows[is_below] = np.maximum(lows, shifts)[is_below]
        has_grown = np.maximum.reduceat(growth, firsts) > 1
        boldness[bisects] *= np.where(has_grown | is_below, 2, 0.25)[bisects]
        boldness, earlier = boldness.clip(max=0.5), np.where(has_grown, residuals, earlier)
        fractions, gained = np.frexp(fractions * growth)
        powers += gained
        report(1)
    return vector, highs, not is_open.any()


def _iterate(entries: Floats, rows: Any, columns: Any, firsts: Any, owners: Any) -> tuple[Any, Any]:
    """Divide ones by 1 minus the matrix, again and again, while a block stays within range.

    Also return which blocks have an eigenvalue above 1. SuperLU's factors can't leave their thread.
    """
    from scipy.sparse import csc_array, eye_array
    from scipy.sparse.linalg import splu

    size = len(owners)
    system = eye_array(size, format="csc") - csc_array((entries, (rows, columns)), (size, size))
    has_hub = max(np.bincount(rows).max(), np.bincount(columns).max()) > _HUB
    growth, is_below = np.ones(size), np.zeros(len(firsts), bool)
    try:  # without pivoting, no solve subtracts
        order: Any = "COLAMD" if has_hub else "MMD_AT_PLUS_A"
        factors = splu(system, order, diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:  # singular: the next shift will differ
        return growth, is_below
    for solve in range(_SOLVES_EACH):
        new = factors.solve(growth)
        least, most = np.minimum.reduceat(new, firsts), np.maximum.reduceat(new, firsts)
        if not solve:
            is_below = (least < 0) & np.isfinite(least) & np.isfinite(most)
        if not (is_usable := (least > 0) & (most < 1e300)).any():
            break
        growth = np.where(is_usable[owners], new, growth)
    return growth, is_below
