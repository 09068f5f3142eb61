"""Telling documents from a table of counts, and checking the counts."""

import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np

from pyml_array.checks import is_sparse
from pyml_array.errors import InputError
from pyml_array.features import Features, tidy_sparse

_MOST_COUNT = 2**53


def holds_documents(X: Any) -> bool:
    """Return whether `X` is texts or token lists. Rows of numbers are counts."""
    if is_sparse(X):
        return False
    if hasattr(X, "columns"):
        return len(X.columns) == 1 and holds_documents(X[X.columns[0]])
    if not hasattr(X, "__iter__") or getattr(X, "ndim", 1) == 0:
        return False
    for row in X:
        if isinstance(row, numbers.Real) and row == row:
            return False
        if isinstance(row, str | bytes | Iterator) or not hasattr(row, "__iter__"):
            return True
        for cell in row:
            if isinstance(cell, tuple) and all(isinstance(part, numbers.Real) for part in cell):
                raise InputError(
                    f"X holds pairs such as {cell!r:.40}, where words or counts belong. "
                    "Make a sparse matrix of pairs of a word's number and its count"
                )
            return isinstance(cell, str | bytes | tuple)
    return not hasattr(X, "shape") or len(X.shape) == 1


def require_even_rows(X: Any) -> None:
    """Refuse lists of numbers that can't be counts, since they differ in length."""
    if isinstance(X, list | tuple) or (getattr(X, "ndim", 0) == 1 and not is_sparse(X)):
        lengths = {len(row) for row in X if isinstance(row, list | tuple | np.ndarray)}
        if len(lengths) > 1:
            raise InputError(
                f"X has rows of {min(lengths)} to {max(lengths)} numbers, so it is no table of "
                "counts. If they are token numbers, pass bag_of_words=BagOfWords()"
            )


def checked_counts(features: Features) -> Any:
    """Return a table as a canonical CSR matrix of float64, which shares nothing with it."""
    from scipy.sparse import csr_array, vstack

    counts = features.sparse
    if counts is None:
        counts = vstack(features.map_blocks(lambda _, block: csr_array(block)), format="csr")
    counts = tidy_sparse(counts)
    data = counts.data
    for unfit, cause in (
        (data < 0, "Negative values in data"),
        ((data != np.floor(data)) | (data > _MOST_COUNT), "Counts must be whole numbers"),
    ):
        for entry in np.flatnonzero(unfit)[:1]:
            row, column = counts.indptr.searchsorted(entry, "right") - 1, counts.indices[entry]
            name = repr(features.names[column]) if features.names else column
            raise InputError(
                f"{cause}: X has {data[entry]:g} at row {row}, column {name}. "
                "A topic model takes how often each word occurs, not weights such as TF-IDF"
            )
    return counts
