"""Reading a file block by block, and handing it out in chunks of equally many rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pyml_array import InputError
from pyml_data._reading import blocks
from pyml_data._reading.cells import Cells, Grid, is_text
from pyml_data._reading.delimited import find_dialect, split_rows
from pyml_data._reading.frame import (
    WORKBOOKS,
    as_frame,
    is_delimited,
    is_parquet,
    read_grid,
    reported,
    text_grid,
)
from pyml_data._reading.later_blocks import LossWatch
from pyml_data._reading.libsvm import Layout, parse
from pyml_data._reading.notes import Note, option
from pyml_data._reading.numbers import as_floats
from pyml_data._reading.options import Options
from pyml_data._reading.report import TableReport
from pyml_data._reading.rows import without_filler
from pyml_data._reading.source import MAX_BYTES, check_size, opened
from pyml_data._reading.table import type_table
from pyml_data._reading.totals import column_sums


class Block(NamedTuple):
    """Typed rows, with the report of the file's first block."""

    columns: dict[str, Cells]
    report: TableReport
    rows: int


def typed_blocks(path: Path, options: Options) -> Iterator[tuple[Block, list[Note]]]:
    """Yield each block, typed as the first was."""
    notes: list[Note] = []
    sums: Counter[str] = Counter()
    current, first_report, watch = options, None, LossWatch()
    for grid, is_last in _grids(path, options, notes):
        if not len(grid):
            continue
        try:
            columns, rows = type_table(grid, current, notes, sums, is_last)
            watch.check(grid, columns, options)
        except InputError as error:
            if first_report is None:
                raise
            raise InputError(
                f"{error} Each column's type was found from the top of the file; to read one as "
                f"text, name it in {option('text')}."
            ) from None
        report, told = reported(columns, rows, options, notes)
        notes.clear()
        sums.update({} if is_last else column_sums(columns))
        first_report = first_report or report
        current = replace(options, formats=first_report.formats, columns=list(columns))
        values = {name: column.values for name, column in columns.items()}
        yield Block(values, first_report, rows), told
    if first_report is None:
        raise InputError("There are no rows below the header.")


def rechunked(typed: Iterator[Block], rows: int) -> Iterator[pd.DataFrame]:
    """Yield frames of so many rows, which share no memory that can be written."""
    held: list[tuple[Block, int, int]] = []  # with the first row to take, and how many
    start = size = 0

    def chunk() -> pd.DataFrame:
        first = held[0][0]
        columns = {
            name: _joined([block.columns[name].slice(top, count) for block, top, count in held])
            for name in first.columns
        }
        return as_frame(columns, replace(first.report, rows=size), start)

    for block in typed:
        top = 0
        while count := min(block.rows - top, rows - size):
            held.append((block, top, count))
            top, size = top + count, size + count
            if size == rows:
                yield chunk()
                held, start, size = [], start + size, 0
    if held:
        yield chunk()


def _joined(parts: list[Cells]) -> Cells:
    if len({part.type for part in parts}) > 1:
        parts = [as_floats(part) for part in parts]
    arrays = [array for part in parts for array in getattr(part, "chunks", [part])]
    # Text is never written to, so it can stay where it is.
    return pa.chunked_array(arrays if is_text(parts[0]) else [pa.concat_arrays(arrays)])


def libsvm_chunks(path: Path, layout: Layout, rows: int) -> Iterator[tuple[Any, ...]]:
    from scipy.sparse import vstack

    held: list[tuple[Any, ...]] = []
    with opened(path) as file:
        text = blocks.TextBlocks(file, file.read(blocks.BLOCK_BYTES), None, [])
        for block, lines_before, is_last in text.blocks():
            parsed = parse(block, lines_before=lines_before)
            if len(parsed.lines) or (is_last and not held):
                held.append(layout.arrays(parsed))
            size = sum(len(y) for _, y in held)
            if size >= rows or is_last:
                matrices, labels = zip(*held, strict=True)
                X, y = vstack(matrices, format="csr"), np.concatenate(labels)
                whole = size if is_last else size - size % rows
                for top in range(0, whole, rows):
                    yield X[top : top + rows], y[top : top + rows]
                held = [(X[whole:], y[whole:])]


def _grids(path: Path, options: Options, notes: list[Note]) -> Iterator[tuple[Grid, bool]]:
    """Yield each block's cells, and whether it is the last. Some formats are one block."""
    with opened(path) as file:
        start = file.read(blocks.BLOCK_BYTES)
        if is_parquet(start) and path.is_file():
            from pyml_data._reading.parquet import parquet_blocks

            yield from parquet_blocks(file, blocks.BLOCK_BYTES // 8)
        elif is_parquet(start) or start.startswith(WORKBOOKS):
            check_size(len(raw := start + file.read(MAX_BYTES)))
            yield read_grid(raw, options, notes), True
        else:
            text = blocks.TextBlocks(file, start, options.encoding, notes)
            yield from _text_grids(text, options, notes)


def _text_grids(
    text: blocks.TextBlocks, options: Options, notes: list[Note]
) -> Iterator[tuple[Grid, bool]]:
    if not is_delimited(top := text.top(), options):
        yield text_grid(text.rest(), options, notes), True
        return
    dialect, above = find_dialect(top, options, notes)
    del top  # two blocks of memory
    for block, before, is_last in text.blocks(dialect.sep, above):
        skipped = max(0, above - before)
        grid = split_rows(
            block, dialect, notes, skipped=skipped, lines_before=before, is_last=is_last
        )
        yield without_filler(grid, options, notes, is_last), is_last
