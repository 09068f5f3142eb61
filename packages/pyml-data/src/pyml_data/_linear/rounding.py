"""How far rounding may have moved the columns, judged by their values.

Their type doesn't tell: a frame hands over float32 columns as float64 if it has others, and whole
numbers are exact in either.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_data._linear.design import EPSILON, Design, Floats

_SINGLE = np.finfo(np.float32)
_LAST_BITS = 0xF
# A constant rounds to a constant, so a column's variation is real however coarse its steps are.
_MOST_NOISE = 1e-3


def column_noise(
    design: Design, columns: NDArray[np.intp], means: Floats, squares: Floats
) -> Floats:
    """Return it as a share of each column's length, given its `squares` about its mean."""
    sizes = np.sqrt(1 + design.total_weight * np.square(means / np.sqrt(squares)))
    return np.asarray(np.minimum(_precisions(design)[columns] * sizes, _MOST_NOISE))


def _precisions(design: Design) -> Floats:
    """Columns were float32 if they fit in it and need all its digits. Counts are exact."""

    def of_block(rows: slice) -> Any:
        block = design.given[rows]
        values = block.data if design.is_sparse else block
        with np.errstate(over="ignore"):
            single = values.astype(np.float32)
        sizes, is_broken = np.abs(values), values != np.rint(values)
        signs = (
            single != values,
            single.view(np.uint32) & _LAST_BITS > 0,
            is_broken | (sizes > 2 / _SINGLE.eps),
            is_broken | (sizes > 1 / EPSILON),
        )
        if design.is_sparse:
            return [np.bincount(block.indices, sign, design.columns) for sign in signs]
        return [sign.any(axis=0) for sign in signs]

    stored = design.cells // design.rows + 1
    found = design.sum_blocks(of_block, (4, design.columns), stored) > 0
    is_finer, is_full, rounds_in_single, rounds_in_double = found
    was_single = ~is_finer & is_full & rounds_in_single
    return np.where(was_single, float(_SINGLE.eps), 4 * EPSILON * rounds_in_double)
