"""A workbook's sheet, as cells of text."""

import io
import re
import zipfile
import zlib
from functools import partial
from typing import Any

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from pyml_array import InputError
from pyml_array.checks import folded
from pyml_array.errors import quoted, suggestion
from pyml_data._reading.cells import Grid, as_columns
from pyml_data._reading.header import HEAD_ROWS, Head, find_layout
from pyml_data._reading.names import matched
from pyml_data._reading.notes import Note, option
from pyml_data._reading.options import Options
from pyml_data._reading.source import check_expansion

MAX_SHEET_CELLS = 100_000_000

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)')


def read_workbook(raw: bytes, options: Options, notes: list[Note]) -> Grid:
    try:
        _check_archive(raw)
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheet = _chosen_sheet(book, options, notes)
        values = _values(sheet)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"This is not an xlsx workbook that can be read ({error}). If it is cut off, copy it "
            "again; if it is a zip archive, unpack it; otherwise save it as xlsx or CSV."
        ) from None
    top = sheet.start[0] if sheet.start else 0
    skipped = max(top, options.skip_rows or 0)
    values = values[skipped - top :]
    rows = [[_as_text(value) for value in row] for row in values]
    head = Head(rows[:HEAD_ROWS], lambda index: f"row {skipped + index + 1}")
    header, start = find_layout(head, options, notes)
    stored = [[type(value) in (int, float) for value in row] for row in values[start:]]
    return Grid(
        header,
        as_columns([rows[start:]], len(header)),
        lambda row: head.place(start + row),
        np.array(stored, dtype=bool).reshape(-1, len(header)),
    )


def _check_archive(raw: bytes) -> None:
    """Refuse what calamine can't hold: it allocates the rectangle around a sheet's cells."""
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        check_expansion(len(raw), sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                _check_extent(_FILLED_CELL.findall(archive.read(member)))


def _check_extent(cells: list[tuple[bytes, bytes]]) -> None:
    if not cells:
        return
    letters = max({column for column, _ in cells}, key=lambda column: (len(column), column))
    height = max(int(row[:18]) for _, row in cells)
    width = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1][:9]))
    if width * height > MAX_SHEET_CELLS:
        raise InputError(
            f"A sheet reaches column {letters.decode():.9} and row {height:,}, past the limit of "
            f"{MAX_SHEET_CELLS:,} cells. Delete the stray cells far from the table."
        )


def _chosen_sheet(book: CalamineWorkbook, options: Options, notes: list[Note]) -> CalamineSheet:
    load = partial(book.get_sheet_by_name, load_merged_cells=True)
    listed = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if options.sheet is not None:
        return load(_sheet_name(str(options.sheet), [sheet.name for sheet in listed]))
    visible = [sheet for sheet in listed if sheet.visible == SheetVisibleEnum.Visible]
    sheets = [load(sheet.name) for sheet in visible or listed]
    if not (sheets := [sheet for sheet in sheets if sheet.height]):
        raise InputError("There are no rows: the workbook is empty.")
    largest = max(sheet.height * sheet.width for sheet in sheets)
    expected = options.expected_names

    def promise(sheet: CalamineSheet) -> tuple[int, bool, bool]:
        rows = sheet.to_python(nrows=10) if expected else []
        names = {folded(_as_text(value)) for row in rows for value in row}
        is_large = sheet.height * sheet.width * 3 >= largest
        return len(expected & names), is_large, min(sheet.height, sheet.width) > 1

    chosen = max(sheets, key=promise)  # Of equals, the first.
    if others := [sheet.name for sheet in listed if sheet.name != chosen.name]:
        text = (
            f"Read the sheet {chosen.name!r}. The workbook also has {quoted(others)}; "
            f"to read another, pass {option('sheet')}."
        )
        notes.append(Note(text, doubtful=len(sheets) > 1))
    return chosen


def _sheet_name(wanted: str, names: list[str]) -> str:
    by_position = {str(position): name for position, name in enumerate(names, start=1)}
    name = next(iter(matched([wanted], names)), by_position.get(wanted))
    if name is None:
        raise InputError(f"There is no sheet {wanted!r}. {suggestion(wanted, names)}")
    return name


def _values(sheet: CalamineSheet) -> list[list[Any]]:
    """Return the rows. A cell merged downwards belongs to each row that it covers."""
    if sheet.start is None:
        return []
    rows: list[list[Any]] = sheet.to_python()
    top, left = sheet.start
    for (first_row, column), (last_row, _) in sheet.merged_cell_ranges or ():
        covered = rows[first_row - top : last_row - top + 1] if first_row >= top else []
        for row in covered[1:] if 0 <= column - left < sheet.width else ():
            row[column - left] = covered[0][column - left]
    return rows


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53:
        return str(int(value))
    return str(value)
