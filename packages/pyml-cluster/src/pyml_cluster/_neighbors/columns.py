"""Tables with category columns, as rows of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_array, as_floats, is_sparse, match_columns
from pyml_array.errors import InputError
from pyml_array.memory import require_memory
from pyml_array.schema import (
    Column,
    Kind,
    Schema,
    array_columns,
    column_names,
    has_only_numbers,
    read_columns,
)
from pyml_cluster._distances.tiles import Floats

MISSING, UNSEEN = -1, -2  # the codes that are no label's


def is_frame(X: Any) -> bool:
    return not isinstance(X, np.ndarray) and hasattr(X, "columns")


def mixed_columns(X: Any, wish: Any) -> list[Column] | None:
    """Return the columns of training input, or None if it is all numbers.

    `wish` is the argument `categorical_features`.
    """
    is_default = wish is None or (isinstance(wish, str) and wish == "from_dtype")
    listed = as_array([] if is_default else wish, "categorical_features")
    if not listed.size and (not is_frame(X) or has_only_numbers(X)):
        return None
    if is_sparse(X):
        raise InputError("a sparse X can't have categorical_features: give a data frame")
    if is_frame(X):
        names = np.array(column_names(X))
    else:
        X = np.asarray(X, None if isinstance(X, np.ndarray) else object)
        names = np.array([f"x{place}" for place in range(X.shape[1] if X.ndim == 2 else 1)])
    if listed.ndim == 1 and (listed.dtype.kind in "OU" or not listed.size):
        listed = np.array(match_columns(listed.tolist(), names.tolist()), int)
    try:
        chosen = names[listed] if listed.ndim == 1 else None
    except IndexError:
        chosen = None
    if chosen is None:
        raise InputError(
            f"categorical_features must be 'from_dtype', or list some of the {len(names)} columns "
            f"by name, by position or as booleans; got {wish!r}"
        )
    kinds: dict[str, Kind | None] = dict.fromkeys(names.tolist())
    kinds.update(dict.fromkeys(chosen.tolist(), "category"))
    return read_columns(X, kinds) if is_frame(X) else array_columns(X, kinds, "X")


def category_mask(schema: Schema) -> NDArray[np.bool_]:
    return np.array([kind == "category" for kind in schema.kinds.values()])


def coded(schema: Schema, columns: Sequence[Column]) -> Floats:
    """Return a number or a label's code for each cell. Only a label may be missing."""
    if not len(columns[0].values):
        raise InputError("X has no rows")
    rows = schema.raw(columns)
    for place in np.flatnonzero(category_mask(schema)).tolist():
        lacking = np.where(columns[place].present, UNSEEN, MISSING)
        rows[:, place] = np.where(np.isnan(rows[:, place]), lacking, rows[:, place])
    return np.asarray(as_floats(rows, "X", columns=list(schema.kinds)), np.float64)


def class_profiles(codes: Floats, classes: NDArray[np.intp]) -> Floats:
    """Return P(class | label), indexed by a label's code. It is NaN for one that never occurs."""
    labels, width = int(codes.max()) + 1 - UNSEEN, int(classes.max()) + 1
    job = f"value differences for {len(codes):,} rows of {width:,} classes"
    require_memory(32 * len(codes) * width, job, "Use category_distance='overlap'.")
    counts = np.zeros((labels, width))
    np.add.at(counts, (codes.astype(np.intp), classes), 1)
    totals = counts.sum(axis=1, keepdims=True)
    return np.asarray(counts / np.where(totals > 0, totals, np.nan))


def with_profiles(codes: Floats, profiles: Sequence[Floats]) -> Floats:
    """Return each label's profile, and then for each column whether its label is unseen.

    Distances skip the NaN of an unseen label's profile, so its flag alone adds 1.
    """
    parts = [table[column.astype(np.intp)] for table, column in zip(profiles, codes.T, strict=True)]
    return np.column_stack([*parts, *(np.isnan(part[:, 0]) for part in parts)])
