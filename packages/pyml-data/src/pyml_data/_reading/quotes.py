"""Quoted cells that run over several lines, and rows that a stray quote has swallowed."""

import re
from dataclasses import replace

import pyarrow.compute as pc

from pyml_data._reading.cells import Grid, first, literal, matching, may_hold
from pyml_data._reading.notes import Note, shown
from pyml_data._reading.source import count_lines

_MOST_FIELDS = 100  # that a pattern counts


def with_line_breaks_checked(grid: Grid, body: memoryview, line: int, notes: list[Note]) -> Grid:
    """Spell the line breaks inside cells alike, and point out cells that hold rows.

    `body` is the text of the grid, which starts on `line`.
    """
    columns, sep = list(grid.columns), literal(grid.separator)
    field = f"[^\\n{sep}]*"
    whole_row = f"\\n{field}(?:{sep}{field}){{{min(len(columns) - 1, _MOST_FIELDS)}}}"
    found, may_hold_rows = [], False
    for position, cells in enumerate(columns):
        if may_hold(cells, "\r"):
            cells = columns[position] = pc.replace_substring_regex(cells, "\r\n?", "\n")
        if len(columns) > 1 and may_hold(cells, "\n"):
            may_hold_rows = may_hold_rows or bool(
                matching(cells, f"(?s){sep}.*\\n|\\n.*{sep}").any()
            )
            swallowed = matching(cells, f"^{field}(?:{whole_row}.*)+$" if position else whole_row)
            if swallowed.any():
                row = first(swallowed)
                found.append(_swallowed(grid.place(row), cells[row].as_py()))
    notes += found or (misquoted(body, line, grid.separator) if may_hold_rows else [])
    return replace(grid, columns=columns)


def misquoted(body: memoryview, line: int, sep: str) -> list[Note]:
    """Point out the first cell of several lines that goes on after its closing quote.

    That happens when a cell has lost its own, and is closed by the quote that opens a later one.
    """
    text, ends = str(body, "utf-8"), re.escape(sep) + r"\r\n"
    closed = rf'"(?:[^"]++|"")*+"(?= *+(?:[{ends}]|\Z))'
    field = rf' *+(?:{closed}|"(?:[^"\r\n]++|"")*+"|(?!"))[^{ends}]*+'
    sound = re.match(rf"(?:{field}(?:[{ends}]|\Z))*+", text)
    if sound is None or (end := sound.end()) == len(text):
        return []
    place = f"line {line + count_lines(text[:end].encode())}"
    return [_swallowed(place, text[end : end + 100].lstrip(' "'))]


def _swallowed(place: str, cell: str) -> Note:
    text = (
        f"The quoted cell on {place} runs over lines that look like rows: {shown(cell)}. If they "
        "are rows, remove the stray quotes, or add the one that is missing."
    )
    return Note(text, doubtful=True)
