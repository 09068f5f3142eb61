"""The one way in for a table of numbers: an array, a list, a data frame or a sparse matrix."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_array, as_floats, is_sparse, match_columns, unusable
from pyml_array.cuda.arrays import on_gpu
from pyml_array.cuda.device import require_gpu
from pyml_array.errors import InputError
from pyml_array.memory import require_memory
from pyml_array.threads import parallel_for

_Result = TypeVar("_Result")
_BLOCK_CELLS = 2**17  # a block stays in the cache between its conversion and its use
_MOST_PLAIN_CELLS = 2**21


class Features:
    """Rows of numbers, converted and checked one block at a time so that no copy is needed.

    Attributes:
        shape: Rows and columns, both at least 1.
        names: The column names of a data frame, else None.
        sparse: The checked CSR matrix, if the input was sparse.
        is_on_gpu: Whether the input is an array on a GPU.
    """

    def __init__(
        self, values: Any, name: str = "X", columns: Sequence[str] | None = None, gaps: bool = False
    ) -> None:
        """Of a data frame, take `columns` by name, if they are given. `gaps` allows NaN."""
        self.name, self._gaps = name, gaps
        self.names: list[str] | None = None
        self.sparse: Any = None
        self._checked = False
        self.is_on_gpu = on_gpu(values)
        if self.is_on_gpu:
            self._source = require_gpu().array(values)
            require_gpu().wait()  # other threads will read it, outside the caller's stream
        elif not isinstance(values, np.ndarray) and hasattr(values, "columns"):
            self._source = self._frame(values, columns)
        else:
            self._source = values if is_sparse(values) else as_array(values, name)
        self.shape: tuple[int, int] = self._source.shape
        require_table_shape(self.shape, name)
        if is_sparse(values):
            self.sparse = self._source = _checked_csr(values, name, gaps)

    @property
    def block_rows(self) -> int:
        """How many rows make a block that is cheap to hold."""
        # Where nothing is converted, fewer blocks spare many threads their turns at the GIL.
        cells = min(math.prod(self.shape) // 16, _MOST_PLAIN_CELLS) if self._is_plain() else 0
        return max(1, max(cells, _BLOCK_CELLS) // self.shape[1])

    def block(self, start: int, stop: int) -> NDArray[np.floating[Any]]:
        """Return some rows as finite, C-ordered float32 or float64. Don't write to them."""
        rows = self._source if stop - start >= self.shape[0] else self._source[start:stop]
        if self.sparse is not None:
            rows = rows.toarray()
        elif self.is_on_gpu:
            rows = as_array(rows, self.name)
        elif self.names is not None:
            rows = as_array(rows.to_numpy(), self.name)
        return as_floats(rows, self.name, start, self.names, self._gaps)

    def map_blocks(self, work: Callable[[int, NDArray[Any]], _Result]) -> list[_Result]:
        """Return `work(first_row, block)` for each block in order, computed on several threads."""
        starts = range(0, self.shape[0], self.block_rows)
        results: list[Any] = [None] * len(starts)

        def run(index: int) -> None:
            start = starts[index]
            results[index] = work(start, self.block(start, start + starts.step))

        parallel_for(len(starts), run)
        self._checked = True
        return results

    def in_place(self) -> NDArray[np.floating[Any]] | None:
        """Return the caller's own array, checked, if kernels can read it as it is."""
        source = self._source
        if not self._is_plain():
            return None
        if not self._checked and not (self.is_on_gpu and _has_finite_norm(source)):
            self.require_finite()
        return source  # type: ignore[no-any-return]

    def dense(self, dtype: Any = None, copy: bool = False) -> NDArray[Any]:
        """Return all rows, checked and C-ordered. Unless a `copy`, it may be the caller's array.

        Without a `dtype`, it is float32 if that holds the input's type exactly, or else float64.
        """
        rows, columns = self.shape
        is_one_block = rows <= self.block_rows
        first = None if copy or self.is_on_gpu else self.in_place()
        if first is None:
            first = self.block(0, rows if is_one_block and not copy else 1)
        dtype = np.dtype(dtype or first.dtype)
        if len(first) == rows and first.dtype == dtype and not copy:
            return first
        job = f"{self.name} as {rows:,} dense rows of {columns:,} numbers"
        way_out = "Use fewer rows, or reduce the columns first."
        require_memory(rows * columns * dtype.itemsize, job, way_out)
        table = np.empty(self.shape, dtype)
        self.map_blocks(lambda start, block: np.copyto(table[start : start + len(block)], block))
        return table

    def whole(self) -> Any:
        """Return `dense()` or, for sparse input, `tidy_sparse` of it."""
        return self.dense() if self.sparse is None else tidy_sparse(self.sparse)

    def as_matrix(self) -> NDArray[np.floating[Any]]:
        """Return dense rows as one array in C or Fortran order, the caller's own if it can be.

        It may be unchecked: if a result is not finite, `require_finite` names the cause.
        """
        table = self._source if self.names is None else self._source.to_numpy()
        is_dense = type(table) is np.ndarray and table.flags.forc and table.flags.aligned
        if is_dense and table.dtype in (np.float32, np.float64):
            return table  # type: ignore[no-any-return]
        if self.names is None and math.prod(self.shape) > _BLOCK_CELLS:
            return self.dense()
        require_memory(8 * math.prod(self.shape), f"converting {self.name}", "Use fewer rows.")
        return as_floats(as_array(table, self.name), self.name, 0, self.names)

    def require_finite(self) -> None:
        """Raise `InputError` with the place of the first value that is not finite, if any."""
        if self.sparse is None:
            self.map_blocks(lambda start, block: None)

    def _is_plain(self) -> bool:
        source = self._source
        is_in_order = self.is_on_gpu or (
            isinstance(source, np.ndarray) and source.flags.c_contiguous and source.flags.aligned
        )
        return is_in_order and source.dtype in (np.float32, np.float64)

    def _frame(self, values: Any, columns: Sequence[str] | None) -> Any:
        import narwhals

        try:
            frame = narwhals.from_native(values, eager_only=True)
        except (TypeError, narwhals.exceptions.DuplicateError) as error:
            raise InputError(f"{self.name} can't be used as a data frame: {error}") from None
        self.names = [str(column) for column in frame.columns]
        if columns is not None and self.names != list(columns):
            frame = frame[:, match_columns(columns, self.names)]
            self.names = list(columns)
        # polars would hand over a date among numbers as its ticks, whatever their unit.
        for column, dtype in () if frame.implementation.is_pandas_like() else frame.schema.items():
            if dtype.is_temporal():
                raise InputError(f"{self.name} must hold numbers: column {column!r} is {dtype}")
        return frame


def tidy_sparse(matrix: Any) -> Any:
    """Return a float64 CSR copy, with no entry stored twice and no stored zero."""
    from scipy.sparse import csr_array

    tidy = csr_array(matrix, dtype=np.float64, copy=True)
    tidy.sum_duplicates()
    tidy.eliminate_zeros()
    return tidy


def require_table_shape(shape: tuple[int, ...], name: str) -> None:
    """Raise `InputError` unless there are rows and columns."""
    if len(shape) != 2:
        raise InputError(
            f"{name} must have rows and columns, got shape {shape}. Reshape your data: "
            "reshape(-1, 1) makes one column, and reshape(1, -1) one row"
        )
    if 0 in shape:
        what = "feature(s)" if shape[0] else "sample(s)"
        raise InputError(f"{name} has 0 {what} (shape={shape}) while a minimum of 1 is required.")


def _has_finite_norm(table: Any) -> bool:
    """A quick proof, with no temporary array, that a table on the GPU is finite."""
    flat, size = table.reshape(-1), 2**30  # cuBLAS counts in 32 bits
    parts = (flat[start : start + size] for start in range(0, len(flat), size))
    return all(math.isfinite(require_gpu().squared_norm(part)) for part in parts)


def _checked_csr(matrix: Any, name: str, gaps: bool) -> Any:
    from scipy.sparse import csr_array

    try:
        # A second object on the same arrays, because checking tidies up the one that it checks.
        matrix = type(matrix)(matrix)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
        csr = csr_array(matrix)
        if np.any(csr.indptr[1:] < csr.indptr[:-1]):  # SciPy skips this when nothing is stored
            raise ValueError("indptr must not decrease")
    except ValueError as error:
        raise InputError(f"{name} is not a valid sparse matrix: {error}") from None
    data = as_array(csr.data, name)
    if data.size and not (np.isfinite(data.min()) and np.isfinite(data.max())):
        for entry in np.flatnonzero(unusable(data, gaps))[:1]:
            row = int(np.searchsorted(csr.indptr, entry, side="right")) - 1
            as_floats(csr[row : row + 1].toarray(), name, row, gaps=gaps)
    return csr
