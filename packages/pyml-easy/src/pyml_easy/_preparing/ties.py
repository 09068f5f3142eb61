"""Finding the ties between rows that would let a random split flatter a model."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.schema import Column
from pyml_easy._examples.fingerprints import fingerprints
from pyml_easy._preparing.free_text import repeated_texts
from pyml_easy._preparing.roles import is_key

_FEW_VALUES = 20


def best_grouping(columns: Sequence[Column]) -> Column | None:
    """Return the coarsest column like `patient_id` that has many values, some of them repeated.

    A few shops will come again, but a model is seldom meant for the patients it was trained on.
    """
    counts = {column: column.distinct()[1] for column in filter(is_key, columns)}
    keys = [key for key, count in counts.items() if len(count) > _FEW_VALUES and count.max() > 1]
    return min(keys, key=lambda key: len(counts[key]), default=None)


def duplicate_groups(inputs: Sequence[Column], target: Column) -> NDArray[Any] | None:
    """Return a value that duplicate rows share, or None if no rows need to stay together.

    Where a few choices make up every row, as with ticket class and sex, new rows repeat old ones
    too. Holding out whole combinations would then test for something that never happens.
    """
    hashes = fingerprints(inputs)
    combinations = math.prod(len(np.unique(column.values)) for column in inputs)
    if all(map(_has_few_values, inputs)) and 2 * len(np.unique(hashes)) >= combinations:
        if _has_few_values(target):
            return None
        hashes = fingerprints([*inputs, target])
    return hashes if len(np.unique(hashes)) < len(hashes) else None


def with_copied_texts(column: Column, groups: NDArray[Any] | None) -> NDArray[Any] | None:
    """Also tie the rows that hold copies of one long text, whatever stands beside it."""
    is_copy = np.isin(column.values, repeated_texts(column)[1])
    if not is_copy.any():
        return groups
    copies = Column(column.name, "number", np.where(is_copy, column.values, np.nan))
    return joined_groups(copies, groups)


def joined_groups(group: Column, duplicates: NDArray[Any] | None) -> NDArray[Any]:
    """Number the groups, merging those that share a duplicate. A row without one is its own."""
    rows = len(group.values)
    own = np.where(group.present, group.values, -1.0 - np.arange(rows))
    codes = np.unique(own, return_inverse=True)[1]
    if duplicates is None:
        return codes
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    _, first, twin = np.unique(duplicates, return_index=True, return_inverse=True)
    links = coo_array((np.ones(rows), (codes, codes[first[twin]])), shape=(rows, rows))
    merged = connected_components(links, directed=False)[1][codes]
    # Rows that are alike by chance can chain all groups into one; the user's groups then win.
    chained = np.bincount(merged).max() > max(rows / 2, np.bincount(codes).max())
    return codes if chained else merged


def _has_few_values(column: Column) -> bool:
    values = len(column.distinct()[0])
    repeats = 2 * values <= len(column.values)
    return repeats and (column.kind == "category" or values <= _FEW_VALUES)
