"""CSV and its relatives, split into cells."""

import codecs
import csv
import io
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from pyml_array import InputError
from pyml_array.errors import counted
from pyml_array.threads import thread_count
from pyml_data._reading.cells import Cells, Grid, as_columns, matching, may_hold
from pyml_data._reading.header import HEAD_ROWS, Head, Row, find_layout
from pyml_data._reading.notes import Note, option, shown, shown_row
from pyml_data._reading.options import Options
from pyml_data._reading.quotes import misquoted, with_line_breaks_checked
from pyml_data._reading.rows import is_footnote
from pyml_data._reading.separator import (
    ONE_COLUMN,
    check_one_column,
    find_separator,
    separator_of_numbers,
)
from pyml_data._reading.source import count_lines
from pyml_data._reading.spelling import tidied
from pyml_data._reading.uneven import UnevenRows, collected, split_unquoted

_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_INNER_BLANK_LINE = re.compile(rb"\n\r?\n[^\r\n]")
_MARKUP = re.compile(rb'\s*(\[\s*)?\{\s*"|\s*<(\?xml|!doctype|html|table)', re.IGNORECASE)
_BLOCK_BYTES = 4 << 20
_FOOTER_BYTES = 1 << 14
_BATCH_CELLS = 1 << 19
WORTH_A_KERNEL, _WORTH_NUMBA = 1 << 18, 8 << 20  # bytes


@dataclass(frozen=True)
class _Text:
    """UTF-8 text, from the line after the first `skipped`. It may be one block of a file."""

    content: bytes
    skipped: int
    sep: str = ","
    blanks_are_rows: bool = False
    lines_before: int = 0
    is_last: bool = True

    def all_lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self.content), encoding="utf-8", newline="")

    def lines(self) -> Iterator[str]:
        return islice(self.all_lines(), self.skipped, None)

    def offset(self) -> int:
        return sum(len(line.encode()) for line in islice(self.all_lines(), self.skipped))

    def rest(self) -> tuple[memoryview, int]:
        """Return the lines that are not skipped, and the number of the first."""
        return memoryview(self.content)[self.offset() :], self.lines_before + self.skipped + 1

    def records(self) -> Iterator[tuple[int, Row]]:
        """Yield each row with the line on which it starts. An empty line is an empty row."""
        ended = False

        def lines() -> Iterator[str]:
            nonlocal ended
            yield from (line.strip() + "\n" for line in self.lines()) if spaced else self.lines()
            ended = True

        spaced = self.sep == " "
        reader = csv.reader(lines(), delimiter=self.sep, skipinitialspace=True)
        line = self.lines_before + self.skipped + 1
        for row in reader:
            if ended:  # The reader looks past the last line only for a closing quote.
                raise InputError(
                    f"The row on line {line} opens a quote that is never closed. Close or remove "
                    "it; if the file is cut off, copy it again."
                )
            yield line, row or [""] * self.blanks_are_rows
            line = self.lines_before + self.skipped + reader.line_num + 1


@dataclass(frozen=True)
class Dialect:
    """What the top of a file says about its rows. Only `named` fields of `header` may be filled."""

    sep: str
    header: Row
    named: int
    blanks_are_rows: bool


def read_delimited(content: bytes, options: Options, notes: list[Note]) -> Grid:
    dialect, skipped = find_dialect(content, options, notes)
    return split_rows(content, dialect, notes, skipped=skipped)


def find_dialect(content: bytes, options: Options, notes: list[Note]) -> tuple[Dialect, int]:
    """Return how the rows are written, and the number of lines above the first."""
    _get_ready(content, options)
    text = _with_separator(_Text(content, options.skip_rows or 0), options.sep, notes)
    records = list(islice(text.records(), HEAD_ROWS + 1))
    head = Head([row for _, row in records[:HEAD_ROWS]], lambda index: f"line {records[index][0]}")
    layout = find_layout(head, options, notes)
    if text.sep == ONE_COLUMN:
        check_one_column(head, layout)
    if layout.start == len(records):
        raise InputError("There are no rows below the header.")
    header = _fitted(layout.header, [row for _, row in records[layout.start :] if any(row)])
    # A single column's empty cell is a blank line, but csv.writer on Windows puts one after each.
    holds_places = options.every_row and len(header) == 1 and b"\r\r\n" not in content
    return Dialect(text.sep, header, len(layout.header), holds_places), records[layout.start][0] - 1


def split_rows(
    content: bytes,
    dialect: Dialect,
    notes: list[Note],
    *,
    skipped: int = 0,
    lines_before: int = 0,
    is_last: bool = True,
) -> Grid:
    """Split the rows below the `skipped` lines of a file, or of a block after `lines_before`."""
    header, holds_places = dialect.header, dialect.blanks_are_rows
    body = _Text(content, skipped, dialect.sep, holds_places, lines_before, is_last)

    @cache
    def starting_lines() -> list[int]:
        return [line for line, row in body.records() if row]

    def place(row: int) -> str:
        return f"line {starting_lines()[row]}"

    if len(header) == 1 and not holds_places and _INNER_BLANK_LINE.search(content, body.offset()):
        warning = "Blank lines were dropped. If they stand for missing values, write NA on them."
        notes.append(Note(warning, doubtful=True))
    if _is_worth_scanning(content) and dialect.named >= len(header):
        from pyml_data._reading.scanning.scan import scanned

        if found := scanned(content, body.offset(), body.sep, len(header)):
            return Grid(header, found[0], place, separator=body.sep, parsed=found[1])
    grid = Grid(header, _split(body, len(header), dialect.named), place, separator=body.sep)
    return with_line_breaks_checked(grid, *body.rest(), notes) if b'"' in content else grid


def uneven_rows(content: bytes, options: Options, notes: list[Note]) -> tuple[str, UnevenRows]:
    """Return the separator between numbers, and rows of any length."""
    _get_ready(content, options)
    text = _Text(content, options.skip_rows or 0)
    text = _with_separator(text, options.sep or separator_of_numbers(text.lines()), notes)
    if b'"' in content:
        notes += misquoted(*text.rest(), text.sep)
    elif text.sep.isascii():
        return text.sep, split_unquoted(content, text.offset(), text.skipped + 1, text.sep)
    records = ((f"line {line}", row) for line, row in text.records())
    return text.sep, collected(records, text.sep)


def _get_ready(content: bytes, options: Options) -> None:
    if options.skip_rows is None and _MARKUP.match(content):
        raise InputError("This is JSON, HTML or XML, not a table. Save or download it as CSV.")
    # The limit is global, and long cells are ordinary. Restoring it would race other threads.
    csv.field_size_limit(2**31 - 1)


def _with_separator(text: _Text, sep: str | None, notes: list[Note]) -> _Text:
    if declared := _SEPARATOR_LINE.fullmatch(next(text.lines(), "")):
        notes.append(Note(f"Skipped the line {shown(declared[0].strip())} above the table."))
        return _Text(text.content, text.skipped + 1, sep or declared[1])
    return replace(text, sep=sep or find_separator(text.lines()))


def _fitted(header: Row, rows: list[Row]) -> Row:
    """Allow for a separator that ends only the header, or every row but the header."""
    widths = {len(row) for row in rows}
    if len(widths) != 1:
        return header
    (width,) = widths
    if any(header[width:]) or any(tidied(cell) for row in rows for cell in row[len(header) :]):
        return header
    return (header + [""] * width)[:width]


def _is_worth_scanning(content: bytes) -> bool:
    """Importing numba takes longer than Arrow needs for a smaller file. Both give one result."""
    is_loaded = "numba" in sys.modules
    return len(content) >= (WORTH_A_KERNEL if is_loaded else _WORTH_NUMBA)


def _split(body: _Text, width: int, named: int) -> list[Cells]:
    """Leave as little as possible to `csv`. Uneven rows are mostly a footer, or a cut-off end."""
    if (columns := _split_quickly(body, width, named)) is not None:
        return columns
    cut = body.content.rfind(b"\n", body.offset(), max(0, len(body.content) - _FOOTER_BYTES)) + 1
    top = replace(body, content=body.content[:cut])
    if not cut or (columns := _split_quickly(top, width, named)) is None:
        return as_columns(_batches(body, width, named, []), width)
    above = [row[0] for row in islice((row for _, row in top.records() if row), HEAD_ROWS)]
    lines = body.lines_before + count_lines(top.content)
    footer = replace(body, content=body.content[cut:], skipped=0, lines_before=lines)
    parts = zip(columns, as_columns(_batches(footer, width, named, above), width), strict=True)
    return [pa.chunked_array(upper.chunks + lower.chunks, upper.type) for upper, lower in parts]


def _split_quickly(body: _Text, width: int, named: int) -> list[Cells] | None:
    """Split with Arrow, or return None wherever that could differ from `_batches`."""
    if body.sep == " " or not body.sep.isascii():
        return None
    start = body.offset()
    if body.content.startswith(codecs.BOM_UTF8, start):  # which Arrow would drop from the cell
        return None
    has_quotes = body.content.find(b'"', start) >= 0
    names = [str(position) for position in range(width)]
    in_parallel = len(body.content) > _BLOCK_BYTES and thread_count() > 1
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(body.content).slice(start)),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=_BLOCK_BYTES, use_threads=in_parallel
            ),
            pyarrow.csv.ParseOptions(
                delimiter=body.sep,
                newlines_in_values=has_quotes,
                ignore_empty_lines=not body.blanks_are_rows,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns: list[Cells] = table.columns
    if any(cells.null_count < len(cells) for cells in columns[named:]):
        return None
    if has_quotes and table.num_rows:
        # Arrow takes a quote after a space as text, and lets the end of the file close a quote.
        last = (columns[-1][-1].as_py() or "").replace('"', '""')
        if body.content.endswith(f'{body.sep if width > 1 else ""}"{last}'.encode()) or any(
            may_hold(cells, '"') and matching(cells, '^ +"').any() for cells in columns
        ):
            return None
    return columns


def _batches(body: _Text, width: int, named: int, above: list[str]) -> Iterator[list[Row]]:
    """Yield rows of `width` fields, of which only the first `named` may be filled.

    `above` has the first cells of the first rows, if there are rows before `body`.
    """
    records = ((line, row) for line, row in body.records() if row)
    batch: list[Row] = []
    footnote: InputError | None = None
    for line, row in records:
        if len(row) == width and not any(map(tidied, row[named:])):
            if footnote is not None and any(row):
                raise footnote  # Rows follow, so it was none.
            above += row[:1] if len(above) < HEAD_ROWS else []
        else:
            cells = [tidied(cell) for cell in row]
            if any(cells):
                error = _uneven_row(line, cells, named)
                is_whole = body.content.endswith((b"\n", b"\r"))
                if not (body.is_last and is_footnote(cells, above if is_whole else [])):
                    raise footnote or error
                footnote = footnote or error
            row = [body.sep.join(filter(None, cells))] + [""] * (width - 1)
        batch.append(row)
        if len(batch) * width > _BATCH_CELLS:
            yield batch
            batch = []
    yield batch


def _uneven_row(line: int, row: Row, width: int) -> InputError:
    fix = (
        "Put quotes around a cell that holds the separator"
        if len(row) > width
        else "Complete or remove it; if the file is cut off, copy it again"
    )
    return InputError(
        f"The row on line {line} has {counted(len(row), 'field')} and the table has {width}: "
        f"{shown_row(row)}. {fix}. If the table starts elsewhere or is split wrongly, pass "
        f"{option('skip_rows')} or {option('sep')}."
    )
