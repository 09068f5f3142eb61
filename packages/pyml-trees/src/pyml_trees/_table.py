"""The input of a tree model, as one checked matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_array, is_sparse, match_columns
from pyml_array.errors import InputError
from pyml_array.features import Features


@dataclass(frozen=True, eq=False)
class Table:
    """Numbers, with NaN for gaps.

    Attributes:
        matrix: A C-ordered array of floats, or a CSR matrix.
        is_category: Which columns hold codes, which count from 0 for the commonest label.
        most_threads: The user's limit for work on it, if any.
    """

    matrix: Any
    is_category: NDArray[np.bool_]
    most_threads: int | None = None

    @classmethod
    def of_numbers(cls, features: Features, most_threads: int | None) -> Self:
        rows, columns = features.shape
        matrix = features.block(0, rows) if features.sparse is None else features.sparse
        return cls(matrix, np.zeros(columns, bool), most_threads)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape  # type: ignore[no-any-return]

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.matrix)

    @property
    def has_categories(self) -> bool:
        return bool(self.is_category.any())

    def allowed(self, threads: int) -> int:
        """Return how many of `threads` may be used."""
        return min(threads, self.most_threads or threads)

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, matrix=self.matrix[rows])


def named_categories(wish: object, names: Sequence[str]) -> list[int]:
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
