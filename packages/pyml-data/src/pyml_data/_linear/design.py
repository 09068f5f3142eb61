"""The training rows of a linear model, dense or sparse, and the sums that solvers need."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.features import Features
from pyml_array.memory import read_only, require_memory
from pyml_array.threads import parallel_for, without_blas_threads
from pyml_data._linear import dense_kernels, sparse_kernels

Floats = NDArray[np.float64]
EPSILON = float(np.finfo(np.float64).eps)
_SAMPLE_ROWS, _WIDE_SAMPLE_ROWS = 64, 16
_MOST_PARTS = 64
# In the time that a pass takes for one cell:
_WORTH_A_PART, _MOST_AT_ONCE = 400_000, 100_000_000
_PRODUCTS_PER_CELL = 16
_BLOCK_CELLS = 2**16


class Design:
    """Rows with positive weights. All sums are of X less `shift`, which is near its median.

    Of a sparse matrix only the mostly filled columns are shifted: the mean of any other is not far
    above its deviation, and so costs no digits.

    Attributes:
        weights: Empty if each row weighs 1.
        given: X as it came, an array or a CSR matrix.
        cells: How many values are stored.
        is_centred: Whether the model has an intercept. If not, nothing is shifted.
    """

    def __init__(
        self,
        features: Features,
        weights: Floats | None,
        is_centred: bool,
        shift: Floats | None = None,
    ) -> None:
        self._features, self.is_centred = features, is_centred
        self.rows, self.columns = features.shape
        self.weights = (
            np.empty(0) if weights is None else np.require(weights, requirements=["C", "W"])
        )
        self.total_weight = float(self.rows if weights is None else weights.sum())
        self.is_sparse = features.sparse is not None
        self._kernels: Any = sparse_kernels if self.is_sparse else dense_kernels
        if self.is_sparse:
            self.given = features.sparse
            self.X, self.shift = self._shifted_sparse(features.sparse, shift)
            indices = (each.view(f"u{each.itemsize}") for each in (self.X.indptr, self.X.indices))
            self._source: tuple[Any, ...] = (tuple(map(read_only, (*indices, self.X.data))),)
        else:
            self.X = self.given = features.as_matrix()
            self.shift = self.rough_centre(self.X) if shift is None else shift
            is_transposed = not self.X.flags.c_contiguous  # as the arrays of frames are
            cells = read_only(self.X.T if is_transposed else self.X)
            self._source = (cells, is_transposed), self.shift
        self.cells: int = self.X.size

    def part(
        self, rows: Any = slice(None), columns: Any = slice(None), keeps_shift: bool = False
    ) -> "Design":
        """Return some rows or columns, given by their numbers."""
        weights = self.weights[rows] if len(self.weights) else None
        shift = self.shift[columns] if keeps_shift else None
        table = self.given if isinstance(rows, slice) else self.given[rows]
        return Design(Features(table[:, columns]), weights, self.is_centred, shift)

    def rough_centre(self, table: NDArray[Any]) -> Floats:
        """Return the median of a sample of a table's rows, or 0 if nothing is centred."""
        return _median(table[self._sample]) if self.is_centred else np.zeros(table.shape[1])

    def column_moments(self, products: Floats | None = None) -> tuple[Floats, Floats]:
        """Return what each column's mean exceeds `shift` by, and its summed squares about that.

        Having the `products` spares a pass.
        """
        if products is None:
            add = self._kernels.add_column_sums
            sums, squares = self._summed(add, (self.weights,), (2, self.columns), self.cells)
        else:
            sums, squares = products[-2, : self.columns], products.diagonal()[: self.columns]
        if not np.isfinite(squares).all():
            self._refuse(int(np.isfinite(squares).argmin()))
        offset = sums / self.total_weight * self.is_centred
        return offset, np.maximum(squares - offset * sums, 0)

    def products(self, weights: Floats, Y: Floats, y_shift: Floats) -> Floats:
        """Return [X 1]' W [X 1 Y], above a row that holds the sums of Y's squares."""
        shape = self.columns + 2, self.columns + 1 + Y.shape[1]
        job = f"the products of {self.columns:,} columns with each other"
        require_memory(48 * math.prod(shape), job, "Use fewer columns, or Ridge on sparse input.")
        arguments = read_only(Y), y_shift, weights
        work = self.product_work + self.cells * Y.shape[1] / _PRODUCTS_PER_CELL
        sums = self._summed(self._kernels.add_products, arguments, shape, work)
        dense_kernels.mirror(sums)
        return sums

    def gram(self, weights: Floats) -> Floats:
        """Return the `products` without targets."""
        return self.products(weights, np.empty((self.rows, 0)), np.empty(0))

    @cached_property
    def product_work(self) -> float:
        """What `products` takes, in the time that a pass takes for one cell."""
        if self.is_sparse:
            return float(np.square(np.diff(self.X.indptr), dtype=np.float64).sum() / 2 + self.cells)
        return self.cells * (1 + self.columns / 2 / _PRODUCTS_PER_CELL)

    def gradient_work(self, outputs: int) -> float:
        """What `gradient` takes, likewise."""
        return self.cells * (1 + outputs / 4) + 6 * self.rows * outputs

    def gradient(
        self, coef: Floats, labels: NDArray[np.intp], chances: Floats
    ) -> tuple[float, Floats]:
        """Return the summed logistic loss and its gradient. The last row of `coef` is the bias."""
        arguments = coef, read_only(labels), self.weights, chances
        shape, work = (len(coef) + 1, coef.shape[1]), self.gradient_work(coef.shape[1])
        sums = self._summed(self._kernels.add_gradient, arguments, shape, work)
        return float(sums[-1, 0]), sums[:-1]

    def normal_product(self, vector: Floats, offset: float) -> Floats:
        """Return X' W (X·vector - offset), for a sparse matrix."""
        add, arguments = sparse_kernels.add_normal_product, (vector, offset, self.weights)
        return self._summed(add, arguments, vector.shape, 2 * self.cells)

    def shifted(self, rows: slice) -> Any:
        """Return some rows less `shift`, dense or sparse."""
        return self.X[rows] if self.is_sparse else self.X[rows] - self.shift

    def sum_blocks(
        self, work: Callable[[slice], Any], shape: tuple[int, ...], width: int
    ) -> Floats:
        """Add up what `work` returns for blocks of rows, of which it makes tables this wide."""
        step = max(256, _BLOCK_CELLS // width)

        def add(*arguments: Any) -> None:
            start, stop, out = arguments[-3:]
            for top in range(start, stop, step):
                out += work(slice(top, min(top + step, stop)))

        effort = (self.cells + self.rows * width) * (1 + width / _PRODUCTS_PER_CELL) / 4
        with without_blas_threads():
            return self._summed(add, (), shape, effort)

    def _refuse(self, column: int) -> NoReturn:
        self._features.require_finite()
        names = self._features.names
        raise InputError(
            f"column {names[column] if names else column!r} of X is too large to be squared"
        )

    @cached_property
    def _sample(self) -> Any:
        is_wide = not self.is_sparse and self.columns > self.rows  # sorting would outweigh a pass
        count = _WIDE_SAMPLE_ROWS if is_wide else _SAMPLE_ROWS
        if not len(self.weights):
            return slice(None, None, max(1, self.rows // count))
        ends = np.cumsum(self.weights)
        return np.searchsorted(ends, (np.arange(count) + 0.5) / count * ends[-1])

    def _shifted_sparse(self, X: Any, shift: Floats | None) -> tuple[Any, Floats]:
        from scipy.sparse import csr_array

        job = f"a model of {self.columns:,} columns"
        require_memory(80 * self.columns, job, "Drop the columns that are empty.")
        X = X.astype(np.float64, copy=False)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        if shift is None:
            shift = np.zeros(self.columns)
            if self.is_centred:
                sample = X[self._sample]
                counts = np.bincount(sample.indices, minlength=self.columns)
                if len(filled := np.flatnonzero(counts > 0.8 * sample.shape[0])):
                    shift[filled] = _median(sample[:, filled].toarray())
        if shift.any():
            X = X - csr_array(np.ones((self.rows, 1))) @ csr_array(shift[np.newaxis])
            X.sort_indices()
        return X, shift

    def _parts(self, shape: tuple[int, ...], work: float) -> int:
        """Parts follow from the sizes alone, so that the number of threads changes no result."""
        affordable = max(2, self.cells // (16 * math.prod(shape)))
        parts = int(min(work // _WORTH_A_PART, affordable, _MOST_PARTS, self.rows))
        return 1 << max(0, parts.bit_length() - 1)

    def _summed(
        self,
        add: Callable[..., None],
        arguments: tuple[Any, ...],
        shape: tuple[int, ...],
        work: float,
    ) -> Floats:
        parts = self._parts(shape, work)
        sums = np.zeros((parts, *shape))
        if parts == 1:
            add(*self._source, *arguments, 0, self.rows, sums[0])
            return np.asarray(sums[0])
        pieces = parts * math.ceil(work / parts / _MOST_AT_ONCE)
        for first in range(0, pieces, parts):  # between rounds, Ctrl-C gets its turn

            def run(part: int, first: int = first) -> None:
                start, stop = (self.rows * (first + part + end) // pieces for end in (0, 1))
                add(*self._source, *arguments, start, stop, sums[part])

            parallel_for(parts, run)
        with np.errstate(all="ignore"):
            return np.asarray(sums.sum(axis=0))


def _median(sample: NDArray[Any]) -> Floats:
    """A mean would follow one far row, and cost all the others their digits."""
    return np.array(np.sort(sample, axis=0)[len(sample) // 2], np.float64)
