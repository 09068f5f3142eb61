"""Taking rows from any kind of data, and giving them back as the same kind."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_weights, is_sparse, match_columns
from pyml_array.threads import parallel_for, threads_for

Indices = NDArray[np.int64]
# A value for each row, a function of the row, or the name of a column.
PerRow = Any
_WORTH_A_THREAD = 2**20  # bytes to copy


class Dataset:
    """A list, array, frame or sparse matrix, or a tuple or dict of those with equally many rows."""

    def __init__(self, data: Any, name: str = "data") -> None:
        self.data = data.tocsr() if is_sparse(data) else data
        self.parts: list[Dataset] = []
        if isinstance(data, Mapping) or (isinstance(data, tuple) and _holds_tables(data)):
            tables = data.values() if isinstance(data, Mapping) else data
            self.parts = [Dataset(table, f"each part of {name}") for table in tables]
            sizes = [part.size for part in self.parts]
            if len(set(sizes)) != 1:
                raise InputError(f"the parts of {name} must have equally many rows, got {sizes}")
            self.size: int = sizes[0]
        elif _is_table(data):
            self.size = data.shape[0]
        elif isinstance(data, Sequence) and not isinstance(data, str | bytes):
            self.size = len(data)
        else:
            hint = ". Make a list of it first" if isinstance(data, Iterator) else ""
            raise InputError(f"{name} must be a list, array or data frame, got {data!r:.60}{hint}")

    def take(self, rows: Indices) -> Any:
        """Return a copy of these rows, which must all exist."""
        if self.parts:
            return self._joined([part.take(rows) for part in self.parts])
        if hasattr(self.data, "iloc"):
            return self.data.take(rows)
        if type(self.data) is np.ndarray and self.data.flags.c_contiguous:
            return _gathered(self.data, rows)
        if _is_table(self.data):
            return self.data[rows]
        taken = [self.data[row] for row in rows.tolist()]
        return tuple(taken) if isinstance(self.data, tuple) else taken

    def row(self, index: int) -> Any:
        """Return one row. That of a frame is a dict."""
        if self.parts:
            return self._joined([part.row(index) for part in self.parts])
        if hasattr(self.data, "columns"):
            return next(_named_rows(self.take(np.array([index]))))
        return getattr(self.data, "iloc", self.data)[index]

    def __iter__(self) -> Iterator[Any]:
        if self.parts:
            return map(self._joined, zip(*self.parts, strict=True))
        return _named_rows(self.data) if hasattr(self.data, "columns") else iter(self.data)

    def values(self, source: PerRow, name: str) -> Any:
        """Return what `source` gives for each row."""
        if callable(source):
            return [source(row) for row in self]
        if isinstance(source, str):
            columns = list(self.data if self.parts else getattr(self.data, "columns", ()))
            if not columns or isinstance(self.data, tuple):
                raise InputError(f"{name} names the column {source!r}, but the data has no names")
            return self.data[columns[match_columns([source], columns)[0]]]
        if (size := Dataset(source, name).size) != self.size:
            raise InputError(f"{name} has {size:,} values, but the data has {self.size:,} rows")
        return source

    def weights(self, weight: PerRow) -> NDArray[np.float64]:
        """Return each row's weight, which is 1 if none is given."""
        if weight is None or not self.size:
            return np.ones(self.size)
        return np.asarray(as_weights(self.values(weight, "weight"), self.size, "weight"))

    def strata(self, key: PerRow) -> list[Indices]:
        """Return the rows of each key, in the order of first sight. None stands for the row."""
        codes = first_seen_codes(self.data if key is None else self.values(key, "key"), "key")
        return grouped(codes) if self.size else []

    def _joined(self, parts: Sequence[Any]) -> Any:
        is_named = isinstance(self.data, Mapping)
        return dict(zip(self.data, parts, strict=True)) if is_named else tuple(parts)


def grouped(codes: Indices, count: int = 0) -> list[Indices]:
    """Return the positions of each code from 0 on, for at least `count` codes."""
    sizes = np.bincount(codes, minlength=count)
    return np.split(stable_order(codes, len(sizes)), np.cumsum(sizes)[:-1])


def stable_order(codes: Indices, count: int) -> Indices:
    """Return the order that sorts codes below `count`. NumPy sorts narrow types by radix."""
    return np.argsort(codes.astype(np.min_scalar_type(count), copy=False), kind="stable")


def first_seen_codes(values: Any, name: str) -> Indices:
    """Number the distinct values in the order of first sight. All missing values are one."""
    import pandas as pd

    if not _is_table(values):
        values = np.fromiter(values, dtype=object)
    elif values.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} must give one value for each row, such as a column's name")
    try:
        cells = values if isinstance(values, pd.Series) else np.asarray(values).reshape(-1)
        return pd.factorize(cells, use_na_sentinel=False)[0]
    except TypeError as error:
        raise InputError(f"{name} must give values that can be hashed: {error}") from None


def require_function(function: Callable[..., Any], name: str) -> None:
    if not callable(function):
        raise InputError(f"{name} must be a function, got {function!r:.60}")


def _gathered(table: NDArray[Any], rows: Indices) -> NDArray[Any]:
    """Scattered rows and fresh pages make a core wait for memory, so several share the work."""
    if (parts := threads_for(len(rows) * table.strides[0], _WORTH_A_THREAD)) == 1:
        return table.take(rows, 0)  # several times faster than indexing
    taken = np.empty((len(rows), *table.shape[1:]), table.dtype)

    def gather(part: int) -> None:
        own = slice(len(rows) * part // parts, len(rows) * (part + 1) // parts)
        table.take(rows[own], 0, taken[own], "clip")  # the default mode would copy twice

    parallel_for(parts, gather)
    return taken


def _holds_tables(data: tuple[Any, ...]) -> bool:
    are_lists = all(isinstance(part, list | range) for part in data)
    return any(map(_is_table, data)) or (are_lists and len(data) > 0)


def _is_table(data: Any) -> bool:
    return bool(getattr(data, "shape", ()))


def _named_rows(frame: Any) -> Iterator[dict[Any, Any]]:
    import narwhals

    yield from narwhals.from_native(frame, eager_only=True).iter_rows(named=True)
