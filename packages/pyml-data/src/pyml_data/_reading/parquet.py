"""A Parquet file, whose columns keep the types that it stores."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from pyml_array import InputError
from pyml_data._reading.cells import Grid, is_stored_date, is_stored_number
from pyml_data._reading.source import check_size
from pyml_data._reading.spelling import tidied


def read_parquet(raw: bytes) -> Grid:
    with _explained():
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(raw))
        _check_size(file.metadata)
        return _grid(file.read(), 0)


def parquet_blocks(source: io.BufferedIOBase, cells: int) -> Iterator[tuple[Grid, bool]]:
    """Yield grids of about so many cells, each with whether it is the last."""
    with _explained():
        file, start = pyarrow.parquet.ParquetFile(source, pre_buffer=False), 0
        for batch in file.iter_batches(max(1, cells // max(1, file.metadata.num_columns))):
            end = start + len(batch)
            yield _grid(pa.Table.from_batches([batch]), start), end == file.metadata.num_rows
            start = end


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The Parquet file is cut off or damaged ({error}).") from None


def _grid(table: Any, start: int) -> Grid:
    if not table.num_columns:
        raise InputError("There are no rows: the file is empty.")
    # pandas stores an index without a name under this one.
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    columns = [_simplified(column) for column in table.columns]
    return Grid([tidied(name) for name in names], columns, lambda row: f"row {start + row + 1}")


def _check_size(metadata: Any) -> None:
    # Repeated values pack to almost nothing, so the number of cells counts as well.
    groups = (metadata.row_group(index) for index in range(metadata.num_row_groups))
    check_size(
        max(
            8 * metadata.num_rows * metadata.num_columns,
            sum(group.total_byte_size for group in groups),
        )
    )


def _simplified(column: Any) -> Any:
    """Leave numbers and dates as they are, and turn into text whatever else can be."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type) and column.type.scale:
        return column.cast(pa.string()).cast(pa.float64())  # The direct cast rounds twice.
    if is_stored_number(column) or is_stored_date(column):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowException:
        return column  # An error only if the column is asked for.
