"""`read_table`, which imports the libraries behind it only when it is called."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyml_array import InputError
from pyml_data._reading.options import Options, checked_formats, listed, separator
from pyml_data._reading.report import TableWarning

if TYPE_CHECKING:
    import pandas as pd


def read_table(
    path: str | os.PathLike[str],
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
    """Read a CSV, TSV, gzip, xlsx or Parquet file into columns of numbers, text and dates.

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
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be the name of a file, not a {type(path).__name__}.")
    options = Options(
        sep=separator(sep),
        encoding=encoding,
        decimal=decimal,
        date_format=date_format,
        header=header,
        skip_rows=skip_rows,
        sheet=sheet,
        missing=listed(missing),
        text=listed(text),
        formats=checked_formats(formats),
        columns=None if columns is None else listed(columns),
        every_row=every_row,
    )

    from pyml_data._reading.frame import read_frame

    try:
        frame, notes = read_frame(Path(os.path.expanduser(path)), options)  # noqa: PTH111
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for note in notes:
        if note.doubtful:
            warnings.warn(f"{path}: {note.text}", TableWarning, stacklevel=2)
    return frame
