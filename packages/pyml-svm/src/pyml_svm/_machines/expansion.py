"""Prediction: a machine's sums for new rows, a block at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import is_sparse
from pyml_array.features import Features, tidy_sparse
from pyml_array.slices import in_slices
from pyml_svm._gram.points import Floats, Mixture
from pyml_svm._gram.space import Space

_BLOCK_CELLS = 2**19
_DENSE_UNIT, _SPARSE_UNIT = 64, 1024  # rows; a sparse block also pays for each column


@dataclass(frozen=True)
class Expansion:
    """`add(rows, sums)` takes sparse rows if `sparse` is True, dense ones if False, else either."""

    add: Callable[[Any, Floats], None]
    intercepts: Floats
    cycles: float
    sparse: bool | None = False

    @classmethod
    def linear(cls, coefficients: Any, intercepts: Floats) -> Self:
        def add(rows: Any, sums: Floats) -> None:
            if is_dense and isinstance(rows, np.ndarray):
                sums += np.einsum("mk,nk", coefficients, rows)
            else:
                product = rows @ columns()
                sums += (product.toarray() if is_sparse(product) else product).T

        is_dense = not is_sparse(coefficients)
        if not is_dense and 4 * coefficients.nnz > math.prod(coefficients.shape):
            coefficients, is_dense = coefficients.toarray(), True
        columns = cache(
            partial(np.ascontiguousarray, coefficients.T) if is_dense else coefficients.T.tocsr
        )
        return cls(add, intercepts, len(intercepts) * min(coefficients.shape[1], 100), None)

    @classmethod
    def precomputed(cls, support: NDArray[Any], mixture: Mixture, intercepts: Floats) -> Self:
        def add(rows: Any, sums: Floats) -> None:
            starts = 0, *mixture.ends[:-1]
            for start, end, targets in zip(starts, mixture.ends, mixture.targets, strict=True):
                values = rows.take(support[start:end], 1)
                sums[targets] += np.einsum("mk,nk", mixture.weights[:, start:end], values)

        return cls(add, intercepts, mixture.weights.size)

    @classmethod
    def over(
        cls, space: Space, vectors: Any, dtype: str, mixture: Mixture, intercepts: Floats
    ) -> Self:
        def add(rows: Any, sums: Floats) -> None:
            space.points(rows, dtype).add_sums(support, rounded, sums)

        support = space.points(vectors, dtype)
        rounded = mixture._replace(weights=np.ascontiguousarray(mixture.weights, dtype))
        cycles = len(support) * (support.cost + len(mixture.weights) / 32)
        return cls(add, intercepts, cycles, not space.is_dense)

    def apply(self, features: Features, then: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        """Return `then(sums)` for blocks of rows, joined. `sums` has a column for each row."""
        count, columns = features.shape
        stays_sparse = features.sparse is not None and self.sparse is not False
        step = max(1, _BLOCK_CELLS // max(len(self.intercepts), 64 if stays_sparse else columns))
        results: dict[int, NDArray[Any]] = {}

        def run(start: int, stop: int) -> None:
            for front in range(start, stop, step):
                end = min(stop, front + step)
                rows = features.sparse[front:end] if stays_sparse else features.block(front, end)
                sums = np.zeros((len(self.intercepts), end - front))
                with np.errstate(over="ignore", invalid="ignore"):
                    self.add(tidy_sparse(rows) if self.sparse else rows, sums)
                if not np.isfinite(sums).all():
                    row = front + np.argwhere(~np.isfinite(sums))[0, 1]
                    raise InputError(f"row {row} of X is so large that the kernel overflows")
                sums += self.intercepts[:, np.newaxis]
                results[front] = then(sums)

        in_slices(count, self.cycles, run, _SPARSE_UNIT if stays_sparse else _DENSE_UNIT)
        return np.concatenate([results[front] for front in sorted(results)])
