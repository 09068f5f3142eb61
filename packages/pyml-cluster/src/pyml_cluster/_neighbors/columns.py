"""Tables with category columns, as rows of numbers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_floats
from pyml_array.errors import InputError
from pyml_array.memory import require_memory
from pyml_array.schema import (
    Column,
    Schema,
)
from pyml_cluster._distances.tiles import Floats

MISSING, UNSEEN = -1, -2  # the codes that are no label's


def coded(schema: Schema, columns: Sequence[Column]) -> Floats:
    """Return a number or a label's code for each cell. Only a label may be missing."""
    if not len(columns[0].values):
        raise InputError("X has no rows")
    rows = schema.raw(columns)
    for place in np.flatnonzero(schema.is_category).tolist():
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
