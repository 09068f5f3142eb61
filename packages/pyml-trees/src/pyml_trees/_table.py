"""The input of a tree model, as one checked matrix."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import is_sparse
from pyml_array.features import Features


@dataclass(frozen=True, eq=False)
class Table:
    """Numbers, with NaN for gaps.

    Attributes:
        matrix: A C-ordered array of floats, or a CSR matrix.
        is_category: Which columns hold codes, which count from 0 for the commonest label.
    """

    matrix: Any
    is_category: NDArray[np.bool_]

    @classmethod
    def of_numbers(cls, features: Features) -> Self:
        rows, columns = features.shape
        matrix = features.block(0, rows) if features.sparse is None else features.sparse
        return cls(matrix, np.zeros(columns, bool))

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape  # type: ignore[no-any-return]

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.matrix)

    @property
    def has_categories(self) -> bool:
        return bool(self.is_category.any())

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, matrix=self.matrix[rows])
