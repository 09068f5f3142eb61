"""Input as one whole matrix."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.features import Features
from pyml_array.memory import require_memory


def dense_table(features: Features) -> NDArray[Any]:
    """Return all rows as a finite, C-ordered array. It may be the caller's: don't write to it."""
    if not features.is_on_gpu and (table := features.in_place()) is not None:
        return table
    rows, columns = features.shape
    first = features.block(0, features.block_rows)
    if len(first) == rows:
        return first
    require_memory(
        rows * columns * first.itemsize, f"A dense copy of {features.name}", "Use fewer rows."
    )
    table = np.empty(features.shape, first.dtype)
    features.map_blocks(lambda start, block: np.copyto(table[start : start + len(block)], block))
    return table


def sparse_table(features: Features) -> Any:
    """Return a float64 copy of a sparse matrix, with no entry stored twice and no stored zero."""
    matrix = features.sparse.astype(np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def whole_table(features: Features) -> Any:
    """Return `sparse_table` or `dense_table`, as the input was."""
    return dense_table(features) if features.sparse is None else sparse_table(features)


def nonnegative_table(features: Features) -> Any:
    """Return `whole_table`, which must have no negative entry."""
    table = whole_table(features)
    if table.min() < 0:
        row, column = np.unravel_index(table.argmin(), table.shape)
        shown = repr(features.names[column]) if features.names else column
        raise InputError(
            f"Negative values in data: {features.name} must not be negative, but row {row}, "
            f"column {shown} is {table[row, column]:g}"
        )
    return table
