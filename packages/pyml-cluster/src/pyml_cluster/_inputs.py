"""Checks of the tables, weights and labels that several models take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_weights
from pyml_array.errors import InputError
from pyml_array.features import Features

LARGEST = 1e140  # its square can be summed over any table
_SMALLEST = np.float64(1e-140)


def float_rows(features: Features) -> NDArray[Any]:
    """Return finite rows, whose distances can be squared. Plain float32 is not copied."""
    rows = None if features.is_on_gpu else features.in_place()
    return squarable(features.dense(np.float64) if rows is None else rows, features.name)


def unchecked_rows(features: Features) -> NDArray[Any]:
    """Return `features.dense()`, but spare a plain array the pass that shows it to be finite.

    The caller must see from its own result whether the rows need checking after all.
    """
    is_array = features.sparse is None and features.names is None and not features.is_on_gpu
    if is_array and (table := features.as_matrix()).flags.c_contiguous:
        return table
    return features.dense()


def squarable(rows: NDArray[Any], name: str) -> NDArray[Any]:
    """Return finite rows, unless one is so large that squared distances would overflow."""
    if rows.dtype == np.float64 and not np.einsum("ij,ij", rows, rows) < LARGEST**2:
        row, column = np.unravel_index(np.abs(rows).argmax(), rows.shape)
        raise InputError(
            f"{name} holds {rows[row, column]:g} at row {row}, column {column}, which is too "
            "large to be squared. Scale the data"
        )
    return rows


def not_tiny(rows: NDArray[Any]) -> NDArray[Any]:
    """Return training rows, unless all are so small that squared distances would vanish."""
    if np.abs(rows[0]).max() < _SMALLEST and 0 < np.abs(rows).max() < _SMALLEST:
        raise InputError("the values of X are too small to be squared. Scale the data")
    return rows


def row_weights(sample_weight: Any, rows: int) -> NDArray[np.float64]:
    """Return checked weights, which are all 1 by default."""
    weights = as_weights(sample_weight, rows)
    return np.ones(rows) if weights is None else weights


def nonnegative_table(features: Features) -> Any:
    """Return the whole table, which must have no negative entry."""
    table = features.whole()
    if table.min() < 0:
        row, column = np.unravel_index(table.argmin(), table.shape)
        shown = repr(features.names[column]) if features.names else column
        raise InputError(
            f"Negative values in data: {features.name} must not be negative, but row {row}, "
            f"column {shown} is {table[row, column]:g}"
        )
    return table


def saved_integers(
    value: Any, name: str, size: int | None, bounds: tuple[int, int]
) -> NDArray[np.integer[Any]]:
    """Return `size` integers from a file, or any count for None, that lie in `range(*bounds)`."""
    is_whole = isinstance(value, np.ndarray) and value.dtype.kind == "i"
    if not (is_whole and value.ndim == 1 and len(value) and size in (None, len(value))):
        raise InputError(f"{name} must hold {size or 'some'} whole numbers")
    if value.min() < bounds[0] or value.max() >= bounds[1]:
        raise InputError(f"{name} must lie from {bounds[0]} to {bounds[1] - 1}")
    return np.asarray(value)
