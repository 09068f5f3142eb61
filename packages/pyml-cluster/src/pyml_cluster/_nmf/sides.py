"""X as one factor sees it: its rows are W's items, and its columns are H's."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.machine.tiles import TILE_VECTORS
from pyml_array.memory import aligned_zeros, read_only, require_memory, round_up
from pyml_array.threads import parallel_for
from pyml_cluster._algebra.products import SPARSE_COST, padded, sparse_rows, stored_arrays
from pyml_cluster._nmf import kernels
from pyml_cluster._nmf.kernels import Array

_Result = TypeVar("_Result")
Span = tuple[int, int]
_SWEEPING_COST = 16  # multiply-adds for each item and pair of components, besides the data's
_LEAST_WORK, _MOST_WORK = 2**23, 2**30  # multiply-adds in one call of a kernel
_USUAL_PARTS = 16


def _spans(count: int, work: float, unit: int) -> list[Span]:
    """Cut items into even spans that are worth a thread, yet short enough for Ctrl-C.

    Sums are taken span by span. So the cuts follow from the sizes alone, unlike `in_slices`'.
    """
    parts = max(1, min(_USUAL_PARTS, int(work // _LEAST_WORK)), int(work // _MOST_WORK))
    step = round_up(-(-count // (parts + parts % 2 * (parts > 1))), unit)
    return [(start, min(count, start + step)) for start in range(0, count, step)]


class Side:
    """Products with the data, for a span of items at a time.

    Attributes:
        items: How many there are.
        spans: The items in parts for threads, which depend on the sizes alone.
        sweeps: How many sweeps to make for each product. Dear products are worth more of them.
    """

    def __init__(self, items: int, cost: int, count: int, dtype: Any) -> None:
        self.items, self.dtype = items, np.dtype(dtype)
        self.lanes = VECTOR_BYTES // self.dtype.itemsize
        self.panel = self.lanes * TILE_VECTORS
        work = (cost + _SWEEPING_COST * items * count) * max(count, 8) * self.dtype.itemsize / 8
        self.spans = _spans(items, work, self.panel)
        self.sweeps = min(8, 2 + cost // (12 * items * count))

    def factor(self, values: Array) -> Array:
        """Return a copy of `values`, of shape (components, items), that kernels can take."""
        factor = self.zeros(len(values))
        factor[:, : self.items] = values
        return factor

    def zeros(self, count: int) -> Array:
        """Return a factor of zeros. An odd number of vectors in a row spreads it over the cache."""
        return aligned_zeros((count, (-(-self.items // self.lanes) | 1) * self.lanes), self.dtype)

    def each_span(self, work: Callable[[Span], _Result]) -> list[_Result]:
        """Return `work(span)` for each span, computed on all threads."""
        if len(self.spans) == 1:
            return [work(self.spans[0])]
        results: list[Any] = [None] * len(self.spans)
        parallel_for(len(results), lambda i: results.__setitem__(i, work(self.spans[i])))
        return results

    def times(self, other: Array) -> Array:
        """Return the other factor times the data, for all items."""
        out, operand = self.zeros(len(other)), self.operand(other)
        self.each_span(lambda span: self.products(operand, out, span))
        return out

    def operand(self, other: Array) -> Array:
        """Return the other factor as `products` and `ratio_products` take it."""
        return other

    def products(self, operand: Array, out: Array, span: Span) -> None:
        """Set a span of `out` to the other factor times the data."""
        raise NotImplementedError

    def ratio_products(
        self, own: Array, operand: Array, out: Array, span: Span, logs: bool
    ) -> float:
        """Do so for data / model. With `logs`, return the sum of data * log(data / model)."""
        raise NotImplementedError


class DenseSide(Side):
    """A scaled copy of a table, in panels that are read from end to end."""

    def __init__(self, table: Array, scale: float, count: int, dtype: Any) -> None:
        items, depth = table.shape
        super().__init__(items, table.size, count, dtype)
        width = min(self.panel, round_up(items, self.lanes))
        size = round_up(items, width) * depth * self.dtype.itemsize
        require_memory(size, "NMF's copy of X", "Use fewer rows, or a sparse matrix.")
        panels = self._panels = aligned_zeros((-(-items // width), depth, width), dtype)

        def fill(span: Span) -> None:
            if table.flags.c_contiguous:
                kernels.fill_panels(panels, read_only(table), scale, *span)
                return
            for first in range(*span, width):
                part = table[first : first + width].T
                np.multiply(part, np.float64(scale), out=panels[first // width, :, : part.shape[1]])

        self.each_span(fill)

    def products(self, operand: Array, out: Array, span: Span) -> None:
        kernels.dense_products(self._panels, operand, out, *span)

    def ratio_products(
        self, own: Array, operand: Array, out: Array, span: Span, logs: bool
    ) -> float:
        return kernels.dense_ratio_products(self._panels, (own, operand), out, span, logs)


class SparseSide(Side):
    """A scaled CSR matrix, of which only the stored entries are visited."""

    def __init__(self, table: Any, scale: float, count: int, dtype: Any) -> None:
        super().__init__(table.shape[0], SPARSE_COST * table.nnz, count, dtype)
        indptr, indices, data = stored_arrays(table.tocsr())
        self._stored = indptr, indices, (data * scale).astype(dtype, copy=False)
        self._ratios = np.empty(table.nnz, dtype)

    def operand(self, other: Array) -> Array:
        return padded(other.T, self.dtype)

    def products(self, operand: Array, out: Array, span: Span) -> None:
        self._products(self._stored, operand, out, span)

    def ratio_products(
        self, own: Array, operand: Array, out: Array, span: Span, logs: bool
    ) -> float:
        (indptr, indices, data), ratios = self._stored, self._ratios
        rows = self.operand(own[:, slice(*span)])
        kernels.sparse_ratios(self._stored, rows, operand, ratios, span[0])
        self._products((indptr, indices, ratios), operand, out, span)
        if not logs:
            return 0.0
        part = slice(indptr[span[0]], indptr[span[1]])
        return float(
            np.sum(data[part] * np.log(np.maximum(ratios[part], kernels.FLOOR)), dtype=float)
        )

    def _products(self, stored: tuple[Array, ...], operand: Array, out: Array, span: Span) -> None:
        rows = np.empty((span[1] - span[0], operand.shape[1]), self.dtype)
        sparse_rows(stored, operand, rows, span[0])
        out[:, slice(*span)] = rows.T[: len(out)]


def side_of(table: Any, scale: float, count: int, dtype: Any) -> Side:
    """Return the side whose items are the rows of `table`, for `count` components."""
    return (DenseSide if isinstance(table, np.ndarray) else SparseSide)(table, scale, count, dtype)
