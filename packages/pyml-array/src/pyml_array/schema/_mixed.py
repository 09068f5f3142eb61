"""The input of models that take numbers and categories side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyml_array.checks import as_array, is_sparse, match_columns
from pyml_array.errors import InputError
from pyml_array.schema._column import Column, Kind
from pyml_array.schema._frames import (
    Columns,
    array_columns,
    column_names,
    has_only_numbers,
    read_columns,
)


def is_frame(X: Any) -> bool:
    """Return whether `X` has named columns."""
    return isinstance(X, Columns) or hasattr(type(X), "columns")


def mixed_columns(X: Any, categorical_features: Any) -> list[Column] | None:
    """Return the columns of training input, or None if it is all numbers."""
    wish = categorical_features
    if wish is None or (isinstance(wish, str) and wish == "from_dtype"):
        wish = []
    if not np.size(wish) and (not is_frame(X) or has_only_numbers(X)):
        return None
    if is_sparse(X):
        raise InputError("a sparse X can't have categorical_features: give a data frame")
    if is_frame(X):
        names = column_names(X)
    else:
        X = np.asarray(X, None if isinstance(X, np.ndarray) else object)
        names = [f"x{index}" for index in range(X.shape[1] if X.ndim == 2 else 1)]
    kinds: dict[str, Kind | None] = dict.fromkeys(names)
    for position in _named_categories(wish, names):
        kinds[names[position]] = "category"
    return read_columns(X, kinds) if is_frame(X) else array_columns(X, kinds, "X")


def _named_categories(wish: object, names: Sequence[str]) -> list[int]:
    """Return the positions of the columns that `categorical_features` lists."""
    listed = as_array(wish, "categorical_features")
    kind = listed.dtype.kind if listed.ndim == 1 else ""
    if kind and (kind in "OU" or not listed.size):
        return match_columns(listed.tolist(), names)
    if kind == "b" and len(listed) == len(names):
        return np.flatnonzero(listed).tolist()
    if kind in ("i", "u") and listed.min() >= 0 and listed.max() < len(names):
        return listed.tolist()  # type: ignore[no-any-return]
    raise InputError(
        "categorical_features must be 'from_dtype', or list columns by name, by position from 0 "
        f"to {len(names) - 1}, or as {len(names)} booleans; got {wish!r}"
    )
