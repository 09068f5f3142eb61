"""From a file to a data frame with its report."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pyml_array import InputError
from pyml_array.errors import quoted
from pyml_data._reading.cells import Cells, Grid
from pyml_data._reading.delimited import read_delimited
from pyml_data._reading.libsvm import is_libsvm, libsvm_grid
from pyml_data._reading.notes import Note, condensed, option
from pyml_data._reading.options import Options
from pyml_data._reading.plain_numbers import is_damaged_as_float
from pyml_data._reading.report import TableReport, attach_report
from pyml_data._reading.rows import without_filler
from pyml_data._reading.sexp import is_sexp, sexp_grid
from pyml_data._reading.source import as_utf8, read_bytes
from pyml_data._reading.table import type_table
from pyml_data._reading.typed import Typed

WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how xlsx and xls files begin
_MOST_COUNTS = 12


def read_frame(path: Path, options: Options) -> tuple[pd.DataFrame, list[Note]]:
    notes: list[Note] = []
    columns, rows = type_table(read_grid(read_bytes(path), options, notes), options, notes)
    report, notes = reported(columns, rows, options, notes)
    return as_frame({name: column.values for name, column in columns.items()}, report), notes


def as_frame(columns: dict[str, Cells], report: TableReport, start: int = 0) -> pd.DataFrame:
    """The frame takes over the columns' memory, which nothing else may use from then on."""
    index = pd.RangeIndex(start, start + report.rows)
    arrays = {name: _as_pandas(values) for name, values in columns.items()}
    frame = pd.DataFrame(arrays, index=index, copy=False)
    attach_report(frame, report)
    return frame


def reported(
    columns: dict[str, Typed], rows: int, options: Options, notes: list[Note]
) -> tuple[TableReport, list[Note]]:
    """Return the report, and `notes` with those on the columns."""
    notes += [note for column in columns.values() for note in column.notes]
    notes += _missing_notes(columns, rows)
    formats = {name: column.format for name, column in columns.items()}
    if options.date_format and all(format["type"] != "date" for format in formats.values()):
        text = (
            f"No column holds dates as {options.date_format!r}, given in {option('date_format')}."
        )
        notes.append(Note(text, doubtful=True))
    notes = condensed(notes)
    marks = sorted({mark for column in columns.values() for mark in column.marks_found})
    return TableReport(rows, [note.text for note in notes], formats, marks), notes


def read_grid(raw: bytes, options: Options, notes: list[Note]) -> Grid:
    # By content, since a pipe has no name and an export often has the wrong one.
    if is_parquet(raw):
        from pyml_data._reading.parquet import read_parquet

        return read_parquet(raw)
    if raw.startswith(WORKBOOKS[0]):
        from pyml_data._reading.workbook import read_workbook

        return without_filler(read_workbook(raw, options, notes), options, notes)
    if raw.startswith(WORKBOOKS[1]):
        raise InputError(
            "This is an old .xls workbook, or one with a password. Save it as .xlsx without a "
            "password, or as CSV."
        )
    return text_grid(as_utf8(raw, options.encoding, notes), options, notes)


def is_parquet(start: bytes) -> bool:
    return start.startswith(b"PAR1") and b"\x00" in start[:1024]


def is_delimited(start: bytes, options: Options) -> bool:
    return options.sep is not None or not (is_sexp(start) or is_libsvm(start))


def text_grid(content: bytes, options: Options, notes: list[Note]) -> Grid:
    if is_delimited(content, options):
        return without_filler(read_delimited(content, options, notes), options, notes)
    return (sexp_grid if is_sexp(content) else libsvm_grid)(content, options, notes)


def _missing_notes(columns: dict[str, Typed], rows: int) -> list[Note]:
    counts = {name: column.values.null_count for name, column in columns.items()}
    notes = []
    if some := [f"{count:,} in {name!r}" for name, count in counts.items() if 0 < count < rows]:
        rest = len(some) - _MOST_COUNTS
        more = f", and others in {rest:,} more columns" if rest > 0 else ""
        notes.append(Note(f"Missing cells: {', '.join(some[:_MOST_COUNTS])}{more}."))
    if empty := [name for name, count in counts.items() if count == rows]:
        notes.append(Note(f"Every cell is empty or missing in {quoted(empty)}."))
    return notes


def _as_pandas(values: Any) -> Any:
    if pa.types.is_string(values.type):
        return values.to_pandas().array
    if pa.types.is_integer(values.type) and values.null_count:
        if is_damaged_as_float(values):
            return values.to_pandas(types_mapper={values.type: pd.Int64Dtype()}.get).array
        values = values.cast(pa.float64(), safe=False)
    array = values.to_numpy(zero_copy_only=False)
    if not array.flags.writeable and getattr(values, "num_chunks", 0) == 1:
        # Arrow lends its memory read-only, but nothing else holds this buffer: spare the copy.
        (chunk,) = values.chunks
        array = np.frombuffer(chunk.buffers()[1], array.dtype, len(array), 8 * chunk.offset)
    return np.require(array, requirements="W")
