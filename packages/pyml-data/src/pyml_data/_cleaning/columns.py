"""The columns of a frame, matrix or vector, and the same kind of thing with new ones."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, match_columns
from pyml_array.errors import InputTypeError
from pyml_array.features import require_table_shape

_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


class Column:
    """One column. Its `kind` is "number", "category" or "date"."""

    def __init__(self, name: str | int | None, series: "pd.Series[Any]") -> None:
        self.name, self._given = name, series
        self.missing: NDArray[np.bool_] = np.asarray(pd.isna(series.array))
        content = pd.api.types.infer_dtype(series)
        if series.dtype.kind in "Mm" or content.startswith(("date", "time", "period")):
            self.kind = "date"
        else:
            self.kind = "number" if content in _NUMBER_KINDS else "category"
        if content == "complex":
            raise self.error("holds complex numbers")
        if content.startswith("mixed"):
            for row, cell in enumerate(series):
                if not pd.api.types.is_hashable(cell):
                    raise InputTypeError(
                        f"each cell of the argument must be a string or a number, but row {row} of "
                        f"column {name!r} is a {type(cell).__name__}"
                    )

    @cached_property
    def series(self) -> "pd.Series[Any]":
        """The values, dense and with numbers stored as such."""
        series = self._given
        if isinstance(series.dtype, pd.SparseDtype):
            fits = series.dtype.kind not in "biu" or not self.missing.any()
            series = series.astype(series.dtype.subtype if fits else object)
        return pd.to_numeric(series) if self.kind == "number" and series.dtype == object else series

    def error(self, problem: str) -> InputError:
        return InputError(
            f"{'the data' if self.name is None else f'column {self.name!r}'} {problem}"
        )

    def numbers(self, purpose: str) -> NDArray[np.float64]:
        """Return the values, with NaN for a gap. Don't write to them."""
        if self.kind != "number" and not self.missing.all():
            example = self.series[~self.missing].iloc[0]
            raise self.error(f"holds values such as {str(example)!r}, but {purpose} needs numbers")
        return self._floats

    @cached_property
    def _floats(self) -> NDArray[np.float64]:
        if self.series.dtype == np.float64:
            return np.ascontiguousarray(self.series.to_numpy())
        values = np.full(len(self.missing), np.nan)
        values[~self.missing] = self.series[~self.missing].to_numpy(np.float64)
        return values

    def replaced(self, rows: NDArray[np.bool_], values: Any) -> "pd.Series[Any]":
        """Return a copy with new values in these rows, in a wider type only if they need one."""
        if self.series.dtype == np.float64 and np.asarray(values).dtype.kind == "f":
            floats = self._floats.copy()
            floats[np.flatnonzero(rows)] = values  # a mask is slower
            return pd.Series(floats, self.series.index, copy=False)
        series, new = self.series, pd.Series(values if np.ndim(values) else [values])
        if isinstance(series.dtype, pd.CategoricalDtype):
            series = series.cat.add_categories(
                sorted(set(new.dropna()) - set(series.cat.categories))
            )
        dtypes: list[Any] = [series.dtype, *["float64"] * (self.kind == "number"), object]
        for dtype in dtypes:
            try:
                changed = series.astype(dtype).copy()
                fitting = new.astype(dtype)
            except (TypeError, ValueError, OverflowError):
                continue
            is_rounded = changed.dtype.kind == new.dtype.kind == "f"
            if is_rounded or ((fitting == new).fillna(False) | (fitting.isna() & new.isna())).all():
                break
        changed.iloc[np.flatnonzero(rows)] = fitting.array if np.ndim(values) else fitting.iloc[0]
        return changed


class Table:
    """A pandas or polars frame or series, an array or a list, taken apart into columns."""

    def __init__(self, data: Any, name: str) -> None:
        self._data = data
        self._is_pandas = isinstance(data, pd.DataFrame | pd.Series)
        self._is_polars = hasattr(data, "to_pandas") and hasattr(data, "to_arrow")
        if self._is_pandas or self._is_polars:
            source = _from_polars(data) if self._is_polars else data
        else:
            source = as_array(data, name)
            if source.dtype.kind == "U" and isinstance(data, list | tuple):
                source = np.array(data, dtype=object)  # NumPy has turned any NaN into text
        self.shape: tuple[int, ...] = source.shape
        self.is_vector = len(self.shape) == 1
        require_table_shape((*self.shape, 1) if self.is_vector else self.shape, name)
        self._frame = pd.DataFrame(source, copy=False)
        self._series = [series for _, series in self._frame.items()]
        self.names = list(map(str, source.columns)) if hasattr(source, "columns") else None
        labels: Sequence[Any] = self.names or ([None] if self.is_vector else range(self.shape[1]))
        self.columns = list(map(Column, labels, self._series))

    def per_column(self, setting: Any, name: str) -> dict[int, Any]:
        """Return the entries of a dict by the position of the column that each names."""
        if not isinstance(setting, Mapping):
            return {}
        if self.names is not None:
            return dict(
                zip(match_columns(list(setting), self.names), setting.values(), strict=True)
            )
        for key in setting:
            if not (isinstance(key, Integral) and 0 <= int(key) < len(self.columns)):
                raise InputError(
                    f"{name} names the column {key!r}, but the data has no names, only positions "
                    f"from 0 to {len(self.columns) - 1}"
                )
        return dict(setting)

    def with_columns(self, new: Mapping[int, Any]) -> Any:
        """Return a copy of the data in which the columns at these positions are replaced.

        A new column is a mask, or a series with the old one's index.
        """
        if self._is_polars:
            return self._polars_with(new)
        arrays = {j: new[j] if j in new else old.copy() for j, old in enumerate(self._series)}
        frame = pd.DataFrame(arrays, self._frame.index, copy=False)
        frame.columns = self._frame.columns.copy()
        if not self._is_pandas:
            frame = frame.infer_objects()
            return np.array(frame.iloc[:, 0] if self.is_vector else frame, order="C")
        frame.attrs = deepcopy(self._data.attrs)
        return frame.iloc[:, 0].rename(self._data.name) if self.is_vector else frame

    def _polars_with(self, new: Mapping[int, Any]) -> Any:
        olds = [self._data] if self.is_vector else self._data.get_columns()
        columns = [
            _as_polars(new[position], old) if position in new else old.clone()
            for position, old in enumerate(olds)
        ]
        return columns[0] if self.is_vector else type(self._data)(columns)


def _from_polars(data: Any) -> Any:
    """Whole numbers with gaps must not pass through floats."""
    frame = data if hasattr(data, "columns") else data.to_frame()
    converted = frame.to_pandas()
    for position, column in enumerate(frame.get_columns()):
        if column.dtype.is_integer() and column.null_count():
            values = column.fill_null(0).to_numpy(writable=True)
            gaps = column.is_null().to_numpy(writable=True)
            converted.isetitem(position, pd.arrays.IntegerArray(values, gaps))
    return converted if frame is data else converted.iloc[:, 0]


def _as_polars(new: Any, old: Any) -> Any:
    series = type(old)(old.name, new)
    is_enum = type(old.dtype).__name__ == "Enum" and isinstance(new.dtype, pd.CategoricalDtype)
    fits = is_enum and set(new.cat.categories) <= set(old.dtype.categories)
    return series.cast(old.dtype) if fits else series
