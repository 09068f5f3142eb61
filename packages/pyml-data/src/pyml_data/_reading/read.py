"""The readers, which import the libraries behind them only when they are called."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyml_array import InputError
from pyml_array.parameters import flag, whole
from pyml_data._reading.notes import Note
from pyml_data._reading.options import Options
from pyml_data._reading.report import TableWarning

if TYPE_CHECKING:
    import pandas as pd

    from pyml_data._reading.ragged import RaggedTable

FileName = str | os.PathLike[str]


def read_table(
    path: FileName,
    *,
    sep: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    header: bool = True,
    skip_rows: int | None = None,
    sheet: str | int | None = None,
    missing: Iterable[str] = (),
    text: Iterable[str] = (),
    formats: Mapping[str, Mapping[str, Any]] | None = None,
    columns: Iterable[str] | None = None,
    every_row: bool = False,
) -> "pd.DataFrame":
    """Read a CSV, TSV, xlsx, Parquet, s-expression or LIBSVM file into numbers, text and dates.

    Whatever isn't given is found from the file, and `table_report` says what was found. Names of
    columns and sheets match without case or surrounding space.

    Args:
        path: A file or a pipe. Its content decides how it is read, not its name.
        sep: The character between fields. `" "` stands for any run of spaces.
        encoding: A codec's name. Unicode, cp1252 and cp932 need none.
        decimal: The decimal mark, `"."` or `","`.
        date_format: A `strptime` format, such as `"%d/%m/%Y"`. A time may follow the date.
        header: Whether the first row holds names. If not, they are `column1`, `column2`, ...
        skip_rows: How many lines stand above the table. The next one is taken as its first.
        sheet: A sheet's name, or its position counted from 1.
        missing: More cell values that mean missing, in any column.
        text: Columns to keep as text.
        formats: The `formats` of an earlier report, to read this file as that one was read.
        columns: The only columns to read. Names that the file lacks are passed over.
        every_row: Keep the rows in step with the file's: an empty one among them holds its place,
            and the last is not taken for a total unless it says so.

    Raises:
        InputError: The file can't be read without a blind guess. The message names the place,
            the value and the fix.

    Warns:
        TableWarning: A choice was made that could be a misread.
    """
    file = _as_path(path)
    options = Options.of(
        sep=sep,
        encoding=encoding,
        decimal=decimal,
        date_format=date_format,
        header=header,
        skip_rows=skip_rows,
        sheet=sheet,
        missing=missing,
        text=text,
        formats=formats,
        columns=columns,
        every_row=every_row,
    )

    from pyml_data._reading.frame import read_frame

    with _naming(path):
        frame, notes = read_frame(file, options)
    _warn(path, notes)
    return frame


def read_chunks(path: FileName, rows: int = 100_000, **options: Any) -> Iterator["pd.DataFrame"]:
    """Read a table of any size as frames of `rows` rows; the last may have fewer.

    `options` are `read_table`'s. Columns, types and formats are found from the first 8 MiB, and
    hold for the whole file. The frames' indexes count on from one to the next.
    """
    file, rows, checked = _as_path(path), whole(rows, "rows", 1), Options.of(**options)

    from pyml_data._reading.chunks import Block, rechunked, typed_blocks

    def blocks() -> Iterator[Block]:
        warned: set[Note] = set()
        with _naming(path):
            for block, notes in typed_blocks(file, checked):
                _warn(path, [note for note in notes if note not in warned])
                warned.update(note for note in notes if note.doubtful)
                yield block

    return rechunked(blocks(), rows)


def read_ragged(path: FileName, *, header: bool | None = None, **options: Any) -> "RaggedTable":
    """Read a file with a sequence of numbers in each row, where rows may differ in length.

    The result's `sequences` and `columns` give the numbers and the cells beside them, and its
    `notes` say what was skipped. `options` are those of `read_table` that say how a file is saved.

    Args:
        header: Whether the first row holds names. By default it does if it is not numbers.
    """
    file = _as_path(path)
    checked = Options.of(header=True if header is None else header, **options)

    from pyml_data._reading.ragged import ragged_table
    from pyml_data._reading.source import read_bytes

    with _naming(path):
        return ragged_table(read_bytes(file), checked, header)


def read_libsvm(
    path: FileName,
    n_features: int | None = None,
    *,
    zero_based: bool | None = None,
    query_id: bool = False,
    multilabel: bool = False,
) -> tuple[Any, ...]:
    """Read LIBSVM's or SVMlight's lines of `label index:value ...` as a CSR array X and a vector y.

    Args:
        path: A file or a pipe, which may be gzip.
        n_features: The number of columns; by default up to the highest index. For a test file,
            pass the training file's.
        zero_based: Whether the first column has index 0. By default only if that index occurs.
        query_id: Also return each row's `qid`.
        multilabel: Labels are lists such as `1,3`, and y is a list of tuples.
    """
    from pyml_data._reading.libsvm import Layout, parse
    from pyml_data._reading.source import as_utf8, read_bytes

    file, layout = _as_path(path), Layout(n_features, zero_based, query_id, multilabel)
    with _naming(path):
        rows = parse(as_utf8(read_bytes(file), None, []), multilabel)
        arrays = layout.arrays(rows)
    _warn(path, layout.doubts(rows))
    return arrays


def read_libsvm_chunks(
    path: FileName, n_features: int, rows: int = 100_000, *, zero_based: bool = False
) -> Iterator[tuple[Any, ...]]:
    """Read a LIBSVM file of any size as pairs of X and y, each of `rows` rows but the last."""
    from pyml_data._reading.chunks import libsvm_chunks
    from pyml_data._reading.libsvm import Layout

    file, rows = _as_path(path), whole(rows, "rows", 1)
    layout = Layout(whole(n_features, "n_features", 1), flag(zero_based, "zero_based"))

    def pairs() -> Iterator[tuple[Any, ...]]:
        with _naming(path):
            yield from libsvm_chunks(file, layout, rows)

    return pairs()


def _as_path(path: FileName) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be the name of a file, not a {type(path).__name__}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def _naming(path: FileName) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _warn(path: FileName, notes: list[Note]) -> None:
    for note in notes:
        if note.doubtful:
            warnings.warn(f"{path}: {note.text}", TableWarning, stacklevel=3)
