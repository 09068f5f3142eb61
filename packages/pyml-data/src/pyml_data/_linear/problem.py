"""A least-squares problem, centred and weighted, and its reduction to a small one.

The Gram matrix takes one pass but squares the condition number. So it is trusted only where that
leaves ten digits. Otherwise it serves to make the columns nearly orthogonal, and a second pass over
those is as accurate as a QR decomposition.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from pyml_array import InputError
from pyml_array.memory import require_memory
from pyml_data._linear.design import EPSILON, Design, Floats

LEAST_RECIPROCAL_CONDITION = 1e-6


class Reduced(NamedTuple):
    """A table with at most as many rows as columns, and targets, that have the same solutions."""

    root: Floats
    targets: Floats


class Problem:
    """X and Y less their means, with each row multiplied by the root of its weight.

    Columns that are constant but for rounding are left out; `kept` lists the others.

    Attributes:
        squares: The summed squares of each kept column.
        gram: X'X, and `cross` X'Y. They are empty unless it `has_gram`.
    """

    def __init__(self, design: Design, Y: Floats, has_gram: bool) -> None:
        self.design, self._Y, self.has_gram = design, Y, has_gram
        self._y_shift, p = design.rough_mean(Y), design.columns
        self.gram = self.cross = np.empty((0, 0))
        with np.errstate(all="ignore"):
            if has_gram:
                sums = design.products(design.weights, Y, self._y_shift)
                offsets = sums[p] * (design.is_centred / design.total_weight)
                centred = sums[:p] - sums[:p, p : p + 1] * offsets
                self._offset, squares = design.column_moments(sums)
                self._y_offset = offsets[p + 1 :]
                self.gram, self.cross = centred[:, :p], centred[:, p + 1 :]
                self.y_squares = sums[p + 1, p + 1 :] - sums[p, p + 1 :] * self._y_offset
            else:
                self._offset, squares = design.column_moments()
                weights = design.weights if len(design.weights) else None
                self._y_offset = np.average(Y - self._y_shift, 0, weights) * design.is_centred
                self.y_squares = np.square(self.targets()).sum(axis=0)
        if not np.isfinite(self.y_squares).all():
            raise InputError("y is too large to be squared")
        self.x_mean, self.y_mean = design.shift + self._offset, self._y_shift + self._y_offset
        self.kept = np.flatnonzero(squares > design.total_weight * (8 * EPSILON * self.x_mean) ** 2)
        self.squares = squares[self.kept]
        if has_gram and len(self.kept) < p:
            self.gram, self.cross = self.gram[np.ix_(self.kept, self.kept)], self.cross[self.kept]

    def widened(self, rows: Floats, filling: float = 0.0) -> Floats:
        """Turn an array with a row for each kept column into one with a row for each column."""
        if len(rows) == self.design.columns:
            return rows
        whole = np.full((self.design.columns, *rows.shape[1:]), filling)
        whole[self.kept] = rows
        return whole

    def roots(self, rows: slice = slice(None)) -> Any:
        """Return the roots of these rows' weights as a column, or just 1."""
        weights = self.design.weights
        return np.sqrt(weights[rows, np.newaxis]) if len(weights) else 1.0

    def targets(self, rows: slice = slice(None)) -> Floats:
        return np.asarray((self._Y[rows] - self._y_shift - self._y_offset) * self.roots(rows))

    def times(self, factor: Floats, rows: slice = slice(None)) -> Floats:
        """Return these rows times `factor`, which has a row for each kept column."""
        factor = self.widened(factor)
        product: Floats = self.design.shifted(rows) @ factor
        product -= self._offset @ factor
        if len(self.design.weights):
            product *= self.roots(rows)
        return product

    def transposed_times(self, factor: Floats) -> Floats:
        """Return X' times `factor`, which has a row for each row."""
        factor = factor * self.roots()
        product = self.design.shifted(slice(None)).T @ factor
        return np.asarray(product - np.outer(self._offset, factor.sum(axis=0)))[self.kept]

    def normal_product(self, vector: Floats) -> Floats:
        """Return X'X times a vector, for a sparse matrix."""
        vector = self.widened(vector)
        product = self.design.normal_product(vector, float(self._offset @ vector))
        return product if len(product) == len(self.kept) else product[self.kept]

    def table(self) -> Floats:
        """Return a dense X itself."""
        require_memory(32 * self.design.cells, "a centred copy of X", "Use fewer columns.")
        table: Floats = self.design.shifted(slice(None))
        table -= self._offset
        if len(self.design.weights):
            table *= self.roots()
        return table if len(self.kept) == self.design.columns else table[:, self.kept]

    def row_products(self) -> Floats:
        """Return XX'."""
        job = f"the products of {self.design.rows:,} rows with each other"
        require_memory(40 * self.design.rows**2, job, "Use fewer rows, or pass cv=5.")
        if not self.design.is_sparse:
            table = self.table()
            return table @ table.T
        X, offset = self.design.X[:, self.kept], self._offset[self.kept]
        along = X @ offset - offset @ offset / 2
        products = (X @ X.T).toarray() - along - along[:, np.newaxis]
        return np.asarray(products * self.roots() * np.transpose(self.roots()))

    def residual_squares(self, coef: Floats) -> Floats:
        def of_block(rows: slice) -> Any:
            return np.square(self.times(coef, rows) - self.targets(rows)).sum(axis=0)

        stored = self.design.cells // self.design.rows
        return self.design.sum_blocks(of_block, coef.shape[1:], stored + coef.shape[1])

    def reduced(self) -> Reduced:
        if not self.has_gram:
            return Reduced(self.table(), self.targets())
        scale, p = np.sqrt(self.squares), len(self.kept)
        values, vectors = np.linalg.eigh(self.gram / scale / scale[:, np.newaxis])
        lengths = np.sqrt(np.maximum(values, EPSILON * values[-1]))
        straightener = vectors / lengths / scale[:, np.newaxis]

        def of_block(rows: slice) -> Any:
            block = self.times(straightener, rows)
            return np.hstack([block.T @ block, block.T @ self.targets(rows)])

        sums = self.design.sum_blocks(of_block, (p, p + self._Y.shape[1]), p)
        values, turn = np.linalg.eigh(sums[:, :p])
        is_real = values > 4 * EPSILON * values[-1]
        sizes, turn = np.sqrt(values[is_real, np.newaxis]), turn.T[is_real]
        return Reduced(sizes * (turn @ (vectors * lengths).T) * scale, turn @ sums[:, p:] / sizes)


class Cholesky(NamedTuple):
    """The upper triangular factor of a matrix that was divided by `scale` on both sides."""

    factor: Floats
    scale: Floats

    def solve(self, right: Floats) -> Floats:
        return np.asarray(lapack.dpotrs(self.factor, right / self.scale)[0] / self.scale)


def cholesky(matrix: Floats, least: float = LEAST_RECIPROCAL_CONDITION) -> Cholesky | None:
    """Factor a symmetric matrix, unless its reciprocal condition is below `least` once scaled."""
    scale = np.sqrt(matrix.diagonal())
    scaled = matrix / scale
    scaled /= scale[:, np.newaxis]
    norm = np.abs(scaled).sum(axis=0).max()
    factor, failed = lapack.dpotrf(scaled.T, overwrite_a=True)
    if failed or not lapack.dpocon(factor, norm)[0] >= least:
        return None
    return Cholesky(factor, scale[:, np.newaxis])
