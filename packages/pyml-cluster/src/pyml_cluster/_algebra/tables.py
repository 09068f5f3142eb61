"""Input as one whole matrix."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.features import Features


def dense_table(features: Features) -> NDArray[Any]:
    """Return all rows as a finite, C-ordered array. It may be the caller's: don't write to it."""
    table = features.in_place() if not features.is_on_gpu else None
    return features.as_matrix() if table is None else table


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
