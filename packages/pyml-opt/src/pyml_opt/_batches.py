"""The data of a function that is minimised: arrays with a row per instance."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, is_sparse
from pyml_array.cuda.arrays import on_gpu, to_host
from pyml_array.cuda.device import Gpu


@dataclass(frozen=True)
class Batch:
    """Tables by position or by name. With none, the function counts as having one row."""

    tables: dict[Any, Any]
    rows: int

    @classmethod
    def of(cls, data: Any) -> Self:
        """Take a table, a tuple or dict of tables, or None."""
        if data is None:
            return cls({}, 1)
        if not isinstance(data, Mapping):
            data = dict(enumerate(data if isinstance(data, tuple) else [data]))
        tables = {key: _table(values) for key, values in data.items()}
        counts = {table.shape[0] for table in tables.values()}
        if len(counts) != 1 or 0 in counts:
            shapes = ", ".join(str(table.shape) for table in tables.values())
            raise InputError(f"the data must have rows, equally many in each array: got {shapes}")
        return cls(tables, counts.pop())

    @property
    def cost_shapes(self) -> tuple[tuple[int, ...], ...]:
        return (self.rows,), (self.rows, 1)

    def taken(self, rows: NDArray[np.int64]) -> "Batch":
        """Return these rows. All rows are always taken in their own order."""
        if len(rows) == self.rows:
            return self
        return Batch({key: table[rows] for key, table in self.tables.items()}, len(rows))

    def on(self, gpu: Gpu | None) -> "Batch":
        """Return it with its arrays of numbers on the GPU, or with all on the host."""

        def placed(table: Any) -> Any:
            is_movable = isinstance(table, np.ndarray) and table.dtype.kind in "biuf"
            return to_host(table) if gpu is None else gpu.array(table) if is_movable else table

        return Batch({key: placed(table) for key, table in self.tables.items()}, self.rows)

    def passed_to(self, function: Callable[..., Any], x: Any) -> Any:
        if 0 in self.tables:
            return function(x, *self.tables.values())
        return function(x, **self.tables)


def _table(values: Any) -> Any:
    if on_gpu(values) and values.ndim:
        return values
    if is_sparse(values):
        return values.tocsr()
    if (
        isinstance(values, list)
        and len({np.shape(row) for row in values if hasattr(row, "shape")}) > 1
    ):
        raise InputError("a list is one table. Pass several as a tuple: (X, y), or tuple(batch)")
    array = as_array(values, "the data")
    if not array.ndim or (
        array.dtype == object and array.size and isinstance(array.flat[0], Mapping)
    ):
        raise InputError(
            f"the data must be arrays with a row per instance, got a {type(values).__name__}. "
            "Pass batches as an iterator: iter(batches)"
        )
    return array
