"""Checked input, in the form that runners read."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.scaling import Scaling

unscaled = lru_cache(maxsize=16)(Scaling.identity)


@dataclass(slots=True)
class Feed:
    """The rows for one input. They are scaled as each batch is gathered.

    Attributes:
        values: float32 or float64: contiguous rows, or the stored values of a CSR matrix.
        structure: For CSR, the column of each value (int32) and the start of each row (int64).
        addresses: Those of the values, the scaling's shift and factor, and the structure.
    """

    values: NDArray[Any]
    rows: int
    scaling: Scaling
    structure: tuple[NDArray[np.int32], NDArray[np.int64]] | None = None
    addresses: tuple[int, ...] = field(init=False)

    def __post_init__(self) -> None:
        arrays = self.values, self.scaling.mean, self.scaling.factor, *(self.structure or ())
        self.addresses = (*[each.ctypes.data for each in arrays], 0, 0)[:5]

    def table(self) -> Any:
        """Return the rows as an array or a sparse matrix, unscaled."""
        if self.structure is None:
            return self.values
        from scipy.sparse import csr_array

        return csr_array((self.values, *self.structure), (self.rows, len(self.scaling.mean)))


def stays_sparse(features: Features, scaling: Scaling | None) -> bool:
    """Return whether these rows reach the network as a sparse matrix."""
    return features.sparse is not None and not (scaling and scaling.centred)


def whole_feed(features: Features, scaling: Scaling | None, dtype: np.dtype) -> Feed:
    """Return all rows as a feed: the caller's own memory if possible, else one copy."""
    rows, columns = features.shape
    if stays_sparse(features, scaling):
        return _sparse_feed(features.sparse, 0, rows, scaling, dtype)
    if (values := features.in_place()) is not None:
        return Feed(values, rows, scaling or unscaled(columns))
    job = f"a dense copy of {features.name}"
    require_memory(rows * columns * dtype.itemsize, job, "Pass it in parts to partial_fit.")
    return Feed((scaling or unscaled(columns)).apply(features, dtype), rows, unscaled(columns))


def block_feed(
    features: Features, scaling: Scaling | None, dtype: np.dtype, start: int, stop: int
) -> Feed:
    """Return some rows as a feed."""
    if stays_sparse(features, scaling):
        return _sparse_feed(features.sparse, start, stop, scaling, dtype)
    return Feed(features.block(start, stop), stop - start, scaling or unscaled(features.shape[1]))


def _sparse_feed(csr: Any, start: int, stop: int, scaling: Scaling | None, dtype: np.dtype) -> Feed:
    indptr = csr.indptr[start : stop + 1].astype(np.int64)
    stored = slice(indptr[0], indptr[-1])
    own_type = csr.dtype if csr.dtype in (np.float32, np.float64) else dtype
    values = np.require(csr.data[stored], own_type, ["C", "A"])
    structure = np.require(csr.indices[stored], np.int32, ["C", "A"]), indptr - indptr[0]
    return Feed(values, stop - start, scaling or unscaled(csr.shape[1]), structure)
