"""A least-squares problem, centred and weighted, and its reduction to a small one.

The Gram matrix takes one pass but squares the condition number. So it is trusted only where that
leaves ten digits. Otherwise it serves to make the columns nearly orthogonal, and a second pass over
those is as accurate as a QR decomposition.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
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
        offset: What each column's mean exceeds the design's `shift` by.
        squares: The summed squares of each kept column.
        gram: X'X, and `cross` X'Y. They are empty unless it `has_gram`.
    """

    def __init__(self, design: Design, Y: Floats, has_gram: bool) -> None:
        self.design, self._Y, self.has_gram = design, Y, has_gram
        self._y_shift, p = design.rough_centre(Y), design.columns
        self.gram = self.cross = self._sums = np.empty((0, 0))
        with np.errstate(all="ignore"):
            if has_gram:
                sums = design.products(design.weights, Y, self._y_shift)
                offsets = sums[p] * (design.is_centred / design.total_weight)
                centred = sums[:p] - sums[:p, p : p + 1] * offsets
                self.offset, squares = design.column_moments(sums)
                self._sums, self._y_offset = sums[:p, p : p + 1], offsets[p + 1 :]
                self.gram, self.cross = centred[:, :p], centred[:, p + 1 :]
                self.y_squares = sums[p + 1, p + 1 :] - sums[p, p + 1 :] * self._y_offset
            else:
                self.offset, squares = design.column_moments()
                weights = design.weights if len(design.weights) else None
                self._y_offset = np.average(Y - self._y_shift, 0, weights) * design.is_centred
                self.y_squares = np.square(self.targets()).sum(axis=0)
        if not np.isfinite(self.y_squares).all():
            raise InputError("y is too large to be squared")
        self.x_mean, self.y_mean = design.shift + self.offset, self._y_shift + self._y_offset
        self.kept = np.flatnonzero(squares > design.total_weight * (8 * EPSILON * self.x_mean) ** 2)
        self.squares = squares[self.kept]
        if has_gram and len(self.kept) < p:
            self.gram, self.cross = self.gram[np.ix_(self.kept, self.kept)], self.cross[self.kept]

    def part(self, rows: NDArray[np.intp], has_gram: bool) -> "Problem":
        """Return the problem of these rows alone."""
        return Problem(self.design.part(rows), self._Y[rows], has_gram)

    def about_means_of(self, other: "Problem", rows: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """Return all columns of these rows, and their targets, as new rows of another problem."""
        given, roots = self.design.given[rows], self.roots(rows)
        X = (given.toarray() if self.design.is_sparse else given) - other.x_mean
        return roots * X, roots * (self._Y[rows] - other.y_mean)

    def against_ones(self) -> "Problem":
        """Return the problem whose target is 1 in each row."""
        return Problem(self.design, np.ones((self.design.rows, 1)), self.has_gram)

    def column_sums(self) -> Floats:
        """Return the kept columns' weighted sums as a column. Without an intercept only."""
        if self.has_gram:
            return self._sums[self.kept]
        return self.transposed_times(np.ones((self.design.rows, 1)) * self.roots())

    def squares_about_mean(self) -> Floats:
        """Return what `y_squares` would be with an intercept."""
        weights = self.design.weights if len(self.design.weights) else None
        moved = self._Y - self._Y[0]
        return np.asarray(np.square((moved - np.average(moved, 0, weights)) * self.roots()).sum(0))

    def widened(self, rows: Floats, filling: float = 0.0) -> Floats:
        """Turn an array with a row for each kept column into one with a row for each column."""
        if len(rows) == self.design.columns:
            return rows
        whole = np.full((self.design.columns, *rows.shape[1:]), filling)
        whole[self.kept] = rows
        return whole

    def roots(self, rows: Any = slice(None)) -> Any:
        """Return the roots of these rows' weights as a column, or just 1."""
        weights = self.design.weights
        return np.sqrt(weights[rows, np.newaxis]) if len(weights) else 1.0

    def targets(self, rows: Any = slice(None)) -> Floats:
        return np.asarray((self._Y[rows] - self._y_shift - self._y_offset) * self.roots(rows))

    def times(self, factor: Floats, rows: slice = slice(None)) -> Floats:
        """Return these rows times `factor`, which has a row for each kept column."""
        factor = self.widened(factor)
        product: Floats = self.design.shifted(rows) @ factor
        product -= self.offset @ factor
        if len(self.design.weights):
            product *= self.roots(rows)
        return product

    def transposed_times(self, factor: Floats) -> Floats:
        """Return X' times `factor`, which has a row for each row."""
        if not self.design.is_sparse:
            return self._whole_table.T @ factor
        factor = factor * self.roots()
        product = self.design.X.T @ factor
        return np.asarray(product - np.outer(self.offset, factor.sum(axis=0)))[self.kept]

    def normal_product(self, vector: Floats) -> Floats:
        """Return X'X times a vector, for a sparse matrix."""
        vector = self.widened(vector)
        product = self.design.normal_product(vector, float(self.offset @ vector))
        return product if len(product) == len(self.kept) else product[self.kept]

    def table(self, chosen: Any = slice(None)) -> Floats:
        """Return X itself as a dense table, or the `chosen` of the kept columns."""
        design, columns = self.design, self.kept[chosen]
        require_memory(32 * design.rows * len(columns), "a centred copy of X", "Use fewer columns.")
        if design.is_sparse:
            table: Floats = design.X[:, columns].toarray()
        else:
            table = design.shifted(slice(None))
            table = table if len(columns) == design.columns else table[:, columns]
        table -= self.offset[columns]
        if len(design.weights):
            table *= self.roots()
        return table

    @cached_property
    def _whole_table(self) -> Floats:
        return self.table()

    def row_products(self, chosen: Any = slice(None)) -> Floats:
        """Return XX', for the `chosen` of the kept columns."""
        job = f"the products of {self.design.rows:,} rows with each other"
        require_memory(40 * self.design.rows**2, job, "Use fewer rows, or pass cv=5.")
        if not self.design.is_sparse:
            table = self._whole_table[:, chosen]
            return table @ table.T
        X, offset = self.design.X[:, self.kept[chosen]], self.offset[self.kept[chosen]]
        along = X @ offset - offset @ offset / 2
        products = (X @ X.T).toarray() - along - along[:, np.newaxis]
        return np.asarray(products * self.roots() * np.transpose(self.roots()))

    def penalise(self, products: NDArray[Any], alpha: float) -> None:
        """Add the penalty to the Gram matrix, or to the `row_products`.

        Centring has emptied one direction of those, which would spoil their condition. The targets
        have no part in it, so it is filled too.
        """
        if self.design.is_centred and not self.has_gram:
            roots = np.ones((len(products), 1)) * self.roots()
            axis = roots * np.sqrt(products.diagonal().mean() / self.design.total_weight)
            products += axis.astype(products.dtype) * axis.T.astype(products.dtype)
        products.flat[:: len(products) + 1] += alpha

    def residual_squares(self, coef: Floats) -> Floats:
        def of_block(rows: slice) -> Any:
            return np.square(self.times(coef, rows) - self.targets(rows)).sum(axis=0)

        stored = self.design.cells // self.design.rows
        return self.design.sum_blocks(of_block, coef.shape[1:], stored + coef.shape[1])

    def reduced(self) -> Reduced:
        if not self.has_gram:
            return Reduced(self._whole_table, self.targets())
        if not (p := len(self.kept)):
            return Reduced(self.gram, self.cross)
        vectors, lengths, scale = spectrum(self.gram)
        straightener = vectors / lengths / scale[:, np.newaxis]

        def of_block(rows: slice) -> Any:
            block = self.times(straightener, rows)
            return np.hstack([block.T @ block, block.T @ self.targets(rows)])

        sums = self.design.sum_blocks(of_block, (p, p + self._Y.shape[1]), p)
        values, turn = np.linalg.eigh(sums[:, :p])
        is_real = values > 4 * EPSILON * values[-1]
        sizes, turn = np.sqrt(values[is_real, np.newaxis]), turn.T[is_real]
        return Reduced(sizes * (turn @ (vectors * lengths).T) * scale, turn @ sums[:, p:] / sizes)


def spectrum(gram: Floats, floor: float = EPSILON) -> tuple[Floats, Floats, Floats]:
    """Return the eigenvectors and the roots of the eigenvalues once it is scaled, and the scale."""
    scale = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    values, vectors = np.linalg.eigh(gram / scale / scale[:, np.newaxis])
    return vectors, np.sqrt(np.maximum(values, floor * max(1, values[-1]))), scale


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
    norm = float(linalg.norm(scaled, 1, check_finite=False))
    factor, failed = lapack.dpotrf(scaled.T, overwrite_a=True)
    if failed or not lapack.dpocon(factor, norm)[0] >= least:
        return None
    return Cholesky(factor, scale[:, np.newaxis])
