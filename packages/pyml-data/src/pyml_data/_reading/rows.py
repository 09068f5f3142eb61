"""Rows that hold no data: blank ones, repeats of the header, and notes under the table."""

import re

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import counted
from pyml_data._reading.cells import Grid, among, as_mask, is_text, opening, trimmed
from pyml_data._reading.header import HEAD_ROWS, Row
from pyml_data._reading.notes import Note, shown_row
from pyml_data._reading.options import Options
from pyml_data._reading.spelling import MISSING_MARKS, PLAIN_CELL, looks_like_value, tidied

_ENOUGH_TO_COMPARE = 3
_WORDS_IN_A_LABEL = 3
_FOOTNOTE = re.compile(
    r"# |```|©|\*+ ?\w+ |\(?\d+ (rows?|records?)\b"
    r"|(sources?|notes?|quelle|exported|generated|created|printed|updated)\b.*[:\d]",
    re.IGNORECASE,
)


def is_footnote(row: Row, first_column: list[str]) -> bool:
    """Tell whether a row at the end is a remark. `first_column` holds cells from above it."""
    if _FOOTNOTE.match(row[0]):
        return not any(map(_FOOTNOTE.match, first_column))
    if any(row[1:]) or len(first_column) < _ENOUGH_TO_COMPARE or looks_like_value(row[0]):
        return False
    words = len(row[0].split())
    if all(map(looks_like_value, first_column)):
        return words > 1
    longest = max(len(cell.split()) for cell in first_column)
    return longest <= _WORDS_IN_A_LABEL and words > longest + 2


def without_filler(grid: Grid, options: Options, notes: list[Note], is_last: bool = True) -> Grid:
    """Drop the rows that aren't data, and say so. Unless it `is_last`, more rows will follow."""
    if grid.parsed.marks:
        if not _may_have_filler(grid):
            return grid
        grid = grid.as_written()
    grid = _without_blanks(grid, _blank_rows(grid, options, is_last), notes)
    if not is_last:
        return grid
    grid = _without_footnotes(grid, notes)
    # Rows that only set the footnotes apart are the last ones now.
    return _without_blanks(grid, _blank_rows(grid, options), []) if options.every_row else grid


def _may_have_filler(grid: Grid) -> bool:
    """Rule it out, as a rule, without the text of the parsed columns."""
    allowed = [[*MISSING_MARKS, name] for name in grid.header]
    return _ends_in_one_cell(grid) or len(_rows_among(grid, allowed)) > 0


def _ends_in_one_cell(grid: Grid) -> bool:
    values = (cells[-1].as_py() for cells in grid.columns[1:])
    return not any(value is not None and tidied(str(value)) for value in values)


def _blank_rows(grid: Grid, options: Options, is_last: bool = True) -> NDArray[np.intp]:
    is_wide = len(grid.columns) > 1
    # In a single column, a missing mark holds a place in a series or is a label.
    marks = MISSING_MARKS if is_wide and not options.every_row else {""}
    rows = _rows_among(grid, [[*marks, name] if is_wide else [*marks] for name in grid.header])
    if options.every_row and len(rows):
        # Empty rows at the end hold no place for a later one.
        at_end = is_last & (rows == np.arange(len(grid) - len(rows), len(grid)))
        rows = rows[at_end | ~np.isin(rows, _rows_among(grid, [[""]] * len(grid.columns)))]
    return rows


def _rows_among(grid: Grid, allowed: list[list[str]]) -> NDArray[np.intp]:
    """Find the rows in which each cell is empty, or one of those `allowed` in its column."""
    rows = None
    # A column of numbers rules rows out at less cost.
    for position in dict.fromkeys([*grid.parsed.marks, *range(len(grid.columns))]):
        values, column = allowed[position], grid.columns[position]
        cells = column if rows is None else column.take(rows)
        if is_text(cells):
            blank = among(cells := trimmed(cells), values)
        else:  # parsed, and so perhaps spelled otherwise than the value that it equals
            numbers = [float(value) for value in values if PLAIN_CELL.fullmatch(value)]
            blank = np.isin(cells, numbers) if numbers else np.zeros(len(cells), bool)
        found = np.flatnonzero(blank | as_mask(cells.is_null()) if cells.null_count else blank)
        rows = found if rows is None else rows[found]
        if not len(rows):
            break
    assert rows is not None
    return rows


def _without_blanks(grid: Grid, rows: NDArray[np.intp], notes: list[Note]) -> Grid:
    if len(rows):
        notes.append(
            Note(
                f"Dropped {counted(len(rows), 'row')} with nothing but empty cells, missing marks "
                "or the column names."
            )
        )
    return grid.without_rows(rows)


def _without_footnotes(grid: Grid, notes: list[Note]) -> Grid:
    if len(grid.columns) == 1 or not len(grid) or not _ends_in_one_cell(grid):
        return grid
    end = len(grid)
    while end > max(1, len(grid) - HEAD_ROWS) and not any(grid.row(end - 1)[1:]):
        end -= 1
    above = opening(grid.columns[0], min(end, HEAD_ROWS))
    remarks = (row for row in range(end, len(grid)) if is_footnote(grid.row(row), above))
    start = next(remarks, None)
    if start is None:
        return grid
    rows = [start, *remarks]
    text = (
        f"Skipped {counted(len(rows), 'line')} below the table, starting with "
        f"{shown_row(grid.row(start))} on {grid.place(start)}."
    )
    notes.append(Note(text, doubtful=True))
    return grid.without_rows(rows)
