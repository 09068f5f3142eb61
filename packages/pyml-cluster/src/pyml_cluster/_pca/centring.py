"""A table whose columns are centred and scaled only in effect, so that it needs no copy."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.scaling import Scaling
from pyml_array.threads import interruptible
from pyml_cluster._algebra.products import Floats, centred_product, product
from pyml_cluster._algebra.scatter import gram, scatter
from pyml_cluster._inputs import unchecked_rows

_WORTH_FLOAT32 = 2**21  # cells
_SAFE_IN_FLOAT32 = 1e-20, 1e30  # sums of squares
_FAR = 100  # deviations from zero, beyond which a mean must be subtracted before multiplying
_LARGEST_SQUARES = 1e300
_ROUNDINGS = 2  # epsilons by which a computed column may be off


class Centred:
    """Stands for `(table - mean) / scale`.

    Attributes:
        squares: Each column's sum of squares about its mean, before scaling.
        is_rough: Whether `gram` has only the precision of float32.
    """

    mean: Floats
    squares: Floats
    is_rough = False
    _given_type: Any

    def __init__(self, features: Features) -> None:
        self.features, self.shape = features, features.shape
        self.scale = np.ones(self.shape[1])

    @property
    def total(self) -> float:
        """The sum of all squares, after scaling."""
        return float(np.sum(self.squares / self.scale**2))

    @cached_property
    def rounding(self) -> Floats:
        """The sum of squares that the input's own rounding may give each column, after scaling."""
        error = _ROUNDINGS * float(np.finfo(self._given_type).eps)
        sizes = np.hypot(np.sqrt(self.squares), np.sqrt(self.shape[0]) * self.mean)
        return np.square(np.where(self.squares > 0, error * sizes / self.scale, 0))

    def rounding_along(self, axes: Floats) -> Floats:
        """Return the same for each column of `axes`."""
        return np.einsum("i,ij,ij->j", self.rounding, axes, axes)  # type: ignore[no-any-return]

    def measure_exactly(self) -> None:
        """Make `gram` as precise as float64, if it `is_rough`."""
        raise NotImplementedError

    def columns(self, chosen: NDArray[np.intp]) -> Floats:
        """Return some columns as a dense matrix."""
        raise NotImplementedError

    def standardize(self, divisor: int) -> None:
        """Give each column a variance of 1."""
        spread = np.sqrt(self.squares / self.shape[0])
        varies = Scaling(self.shape[0], self.mean, spread).varies
        if not varies.all():
            raise InputError(
                f"column {self._column(np.argmin(varies))} of X is constant, so it has no "
                "correlations. Drop it, or set standardize=False"
            )
        self.scale = np.sqrt(self.squares / divisor)

    def times(self, block: Floats) -> Floats:
        """Return the product with a narrow matrix."""
        raise NotImplementedError

    def transposed_times(self, block: Floats) -> Floats:
        """Return the product of the transpose with a narrow matrix."""
        raise NotImplementedError

    def gram(self) -> Floats:
        """Return the products of all pairs of columns, or of rows if those are fewer."""
        raise NotImplementedError

    def _check_squares(self) -> None:
        if not np.all(fine := self.squares < _LARGEST_SQUARES):
            raise InputError(
                f"column {self._column(np.argmin(fine))} of X is too large to be squared"
            )

    def _column(self, index: Any) -> str:
        return repr(self.features.names[index]) if self.features.names else str(index)


class Tall(Centred):
    """A dense table with no more columns than rows. One pass gives all that PCA needs."""

    def __init__(self, features: Features) -> None:
        super().__init__(features)
        table = unchecked_rows(features)
        self._given_type = table.dtype
        if table.dtype == np.float32 and table.size >= _WORTH_FLOAT32:
            self._measure(table)
            low, high = _SAFE_IN_FLOAT32
            tiny = np.flatnonzero(self.squares <= low)
            if np.all(self.squares < high) and not np.ptp(table[:, tiny], axis=0).any():
                self.is_rough = True
                return
        self._measure(table.astype(np.float64, copy=False))
        if not np.isfinite(self.squares).all():
            features.require_finite()
        self._check_squares()

    def measure_exactly(self) -> None:
        require_memory(8 * self._table.size, "A float64 copy of X", "Use fewer rows.")
        self._measure(self._table.astype(np.float64))
        self.is_rough = False

    def _measure(self, table: NDArray[Any]) -> None:
        self._table = table
        self.mean, self._scatter = scatter(table)
        self.squares = np.maximum(self._scatter.diagonal(), 0)

    def times(self, block: Floats) -> Floats:
        return centred_product(self._table, self.mean, block / self.scale[:, np.newaxis])

    def gram(self) -> Floats:
        if np.all(self.scale == 1):
            return self._scatter
        return self._scatter / np.outer(self.scale, self.scale)


class Shifted(Centred):
    """Any table, dense or sparse. The mean's share is taken out of each product afterwards."""

    _table: Any

    def __init__(self, features: Features) -> None:
        super().__init__(features)
        if features.sparse is None:
            self._take_dense()
        else:
            self._take_sparse()
        self._check_squares()

    def _take_dense(self) -> None:
        scaling = Scaling.of(self.features)
        self.mean, self.squares = scaling.mean, scaling.spread**2 * self.shape[0]
        self._table, self._rest = self.features.dense(), self.mean
        self._given_type = self._table.dtype
        if self._table.dtype != np.float64 or np.any(abs(self.mean) > _FAR * scaling.spread):
            require_memory(8 * self._table.size, "A centred copy of X", "Use fewer rows.")
            self._table = self._table - self.mean
            self._rest = self._table.mean(axis=0)

    def _take_sparse(self) -> None:
        table = self._table = self.features.whole()
        self._given_type = np.float32 if self.features.sparse.dtype == np.float32 else np.float64
        rows, columns = self.shape
        stored = np.bincount(table.indices, minlength=columns)
        with np.errstate(over="ignore", invalid="ignore"):
            self.mean = np.bincount(table.indices, table.data, columns) / rows
            moved = table.data - self.mean[table.indices]
            self.squares = (
                np.bincount(table.indices, moved**2, columns) + (rows - stored) * self.mean**2
            )
        # Only a column with no zeros can lie far from zero, and centring it stores nothing more.
        np.copyto(table.data, moved, where=(stored == rows)[table.indices])
        self._rest = np.bincount(table.indices, table.data, columns) / rows

    @cached_property
    def _transposed(self) -> Any:
        return self._table.T if self.features.sparse is None else self._table.T.tocsr()

    def columns(self, chosen: NDArray[np.intp]) -> Floats:
        rows = self._transposed[chosen]
        rows = rows if self.features.sparse is None else rows.toarray()
        return (rows.T - self._rest[chosen]) / self.scale[chosen]  # type: ignore[no-any-return]

    def times(self, block: Floats) -> Floats:
        block = block / self.scale[:, np.newaxis]
        return product(self._table, block) - np.einsum("i,ij->j", self._rest, block)  # type: ignore[no-any-return]

    def transposed_times(self, block: Floats) -> Floats:
        result = product(self._transposed, block)
        result -= np.outer(self._rest, block.sum(axis=0))
        result /= self.scale[:, np.newaxis]
        return result

    def gram(self) -> Floats:
        rows, columns = self.shape
        table = self._table if np.all(self.scale == 1) else self._table * (1 / self.scale)
        table = table if rows >= columns else table.T
        products: Floats = (
            gram(table)
            if self.features.sparse is None
            else interruptible(lambda: table.T @ table).toarray()
        )
        if rows >= columns:
            products -= rows * np.outer(self._rest / self.scale, self._rest / self.scale)
        else:
            products -= products.mean(axis=0)
            products -= products.mean(axis=1, keepdims=True)
        return products
