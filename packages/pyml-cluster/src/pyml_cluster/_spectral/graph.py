"""A graph's similarities, normalised so that their eigenvalues lie from -1 to 1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.slices import in_slices
from pyml_cluster._algebra.products import Floats, stored_arrays

_ROWS_AT_ONCE = 256


class Graph:
    """Holds D^-½ W D^-½, for similarities W with row sums D.

    Attributes:
        matrix: That matrix, dense or CSR as W is.
        roots: The roots of the degrees, in some unit.
        parts: Each node's connected component.
    """

    def __init__(self, similarities: Any, has_loops: bool) -> None:
        self.size: int = similarities.shape[0]
        self.is_dense = isinstance(similarities, np.ndarray)
        if self.is_dense:
            self._take_dense(similarities, has_loops)
        else:
            self._take_sparse(similarities, has_loops)

    def _take_dense(self, similarities: Floats, has_loops: bool) -> None:
        matrix, degrees = np.empty(similarities.shape), np.empty(self.size)
        unit = np.float64(similarities.max() or 1)

        def copy(start: int, stop: int) -> None:
            rows = np.divide(similarities[start:stop], unit, out=matrix[start:stop])
            if not has_loops:
                np.fill_diagonal(rows[:, start:], 0)
            degrees[start:stop] = rows.sum(axis=1)

        def scale(start: int, stop: int) -> None:
            matrix[start:stop] *= factors
            matrix[start:stop] *= factors[start:stop, np.newaxis]

        in_slices(self.size, 8 * self.size, copy)
        factors = self._learn_degrees(degrees)
        in_slices(self.size, 8 * self.size, scale)
        self.matrix: Any = matrix
        self.parts: NDArray[Any] = _dense_parts(matrix)

    def _take_sparse(self, similarities: Any, has_loops: bool) -> None:
        from scipy.sparse.csgraph import connected_components

        matrix = self.matrix = similarities / (similarities.max() or 1)
        rows = np.repeat(np.arange(self.size), np.diff(matrix.indptr))
        if not has_loops:
            matrix.data[rows == matrix.indices] = 0
        factors = self._learn_degrees(np.bincount(rows, matrix.data, self.size))
        matrix.data *= factors[rows]
        matrix.data *= factors[matrix.indices]
        matrix.eliminate_zeros()
        matrix.indptr, matrix.indices, _ = stored_arrays(matrix)
        # In a symmetric graph the strong components are the same, and need no transpose.
        self.parts = connected_components(matrix, connection="strong")[1]

    def _learn_degrees(self, degrees: Any) -> Floats:
        self.roots: Floats = np.sqrt(degrees)
        return 1 / np.where(degrees > 0, self.roots, np.inf)


def _dense_parts(matrix: Floats) -> NDArray[np.intp]:
    parts, found, left = np.full(len(matrix), -1), 0, len(matrix)
    for seed in range(len(matrix)):
        if parts[seed] >= 0:
            continue
        parts[seed], waiting, left = found, [seed], left - 1
        while waiting and left:
            rows, waiting = waiting[:_ROWS_AT_ONCE], waiting[_ROWS_AT_ONCE:]
            reached = np.flatnonzero(matrix[rows].any(axis=0) & (parts < 0))
            parts[reached], left = found, left - len(reached)
            waiting += reached.tolist()
        found += 1
    return parts
