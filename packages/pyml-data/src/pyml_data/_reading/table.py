"""From a grid of cells to typed columns."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyml_array import InputError
from pyml_array.checks import folded
from pyml_array.errors import suggestion
from pyml_array.threads import parallel_for
from pyml_data._reading.cells import Cells, Grid, is_text, opening, trimmed
from pyml_data._reading.columns import Request, type_column
from pyml_data._reading.names import distinct_names, matched
from pyml_data._reading.notes import Note, option, shown_row
from pyml_data._reading.number_style import StyleHints, implied_decimal
from pyml_data._reading.numbers import narrowly_settled
from pyml_data._reading.options import Format, Options
from pyml_data._reading.plain_numbers import cast_or_none
from pyml_data._reading.totals import count_sums, without_total_label
from pyml_data._reading.typed import Typed

_ROWS_WORTH_THREADS = 10_000


def type_table(
    grid: Grid,
    options: Options,
    notes: list[Note],
    earlier_sums: Mapping[str, float] | None = None,
    is_last: bool = True,
) -> tuple[dict[str, Typed], int]:
    """Return the wanted columns by name, and the number of rows. `grid` may be part of a file."""
    if not len(grid):
        raise InputError("There are no rows below the header.")
    names = distinct_names(grid.header, notes)
    saved = _saved_formats(names, options)
    positions = _wanted(grid, names, saved, options, notes)

    def typed(grid: Grid) -> dict[str, Typed]:
        return _type_columns(grid, positions, saved, options)

    if not is_last:
        return typed(grid), len(grid)
    unlabelled = without_total_label(grid)
    is_labelled = unlabelled is not None
    columns = typed(grid if unlabelled is None else unlabelled)
    sums = count_sums(columns, earlier_sums or {}, is_labelled=is_labelled)
    if not (sums or is_labelled):
        return columns, len(grid)
    grid, last = grid.as_written(), len(grid) - 1
    row = f"The last row ({grid.place(last)}: {shown_row(grid.row(last))})"
    if sums and (is_labelled or (sums > 1 and not options.every_row)):
        notes.append(Note(f"{row} equals the column sums, and was left out.", doubtful=True))
        return typed(grid.without_rows([last])), last
    text = f"{row} may be a total or an average, but was read as data. If it is one, remove it."
    notes.append(Note(text, doubtful=True))
    return typed(grid) if is_labelled else columns, len(grid)


def _saved_formats(names: list[str], options: Options) -> dict[str, Format]:
    saved = {name: options.formats[key] for name, key in matched(options.formats, names).items()}
    known = set(map(folded, names if options.text else ()))
    for name in options.text:
        if folded(name) not in known:
            raise InputError(
                f"There is no column {name!r}, named in {option('text')}. {suggestion(name, names)}"
            )
    for name in matched(options.text, names):
        if saved.get(name, {}).get("type") != "text":
            saved[name] = {"type": "text"}
    return saved


def _wanted(
    grid: Grid, names: list[str], saved: dict[str, Format], options: Options, notes: list[Note]
) -> dict[str, int]:
    """Return the position of each column to read."""
    positions = {name: position for position, name in enumerate(names)}
    if options.columns is not None:
        chosen = matched(options.columns, names)
        return {name: position for name, position in positions.items() if name in chosen}
    for position, (name, written) in enumerate(zip(names, grid.header, strict=True)):
        if name in saved or written not in ("", "Unnamed: 0"):
            continue
        cells = grid.columns[position]
        if is_empty(cells):
            del positions[name]
        elif options.header and len(positions) > 1 and _is_row_numbers(grid, position):
            del positions[name]
            notes.append(
                Note(f"Left out column {position + 1}: it has no name, and numbers the rows.")
            )
        elif options.header and not written:
            notes.append(
                Note(
                    f"Column {position + 1} has no name, so it is called {name!r}.",
                    topic="unnamed",
                    column=name,
                )
            )
    return positions


def is_empty(cells: Cells) -> bool:
    if not is_text(cells) or any(cell.strip() for cell in opening(cells)):
        return bool(cells.null_count == len(cells))
    return not pc.max(pc.binary_length(trimmed(cells))).as_py()


def _is_row_numbers(grid: Grid, position: int) -> bool:
    """Tell whether cells count the rows from 0 or 1, in any order, as pandas and R write them."""
    is_whole = pa.types.is_integer(grid.columns[position].type)
    cells = (grid if is_whole else grid.as_written([position])).columns[position]
    numbers = cast_or_none(cells, pa.int64())
    if numbers is None or numbers.null_count:
        return False
    ordered = np.sort(np.asarray(numbers))
    return bool(ordered[0] in (0, 1) and (np.diff(ordered) == 1).all())


def _type_columns(
    grid: Grid, positions: dict[str, int], saved: dict[str, Format], options: Options
) -> dict[str, Typed]:
    hints = StyleHints(chosen=options.decimal, separator=grid.separator)

    names = list(positions)
    columns: dict[str, Typed] = {}

    def request(name: str) -> Request:
        marks = list(dict.fromkeys([*saved.get(name, {}).get("missing", ()), *options.missing]))
        return Request(saved.get(name), marks, options.date_format, hints)

    def read(name: str) -> None:
        columns[name] = type_column(grid.column(positions[name], name), request(name))

    parsed = [name for name in names if positions[name] in grid.parsed.marks]
    grid = grid.as_written(positions[name] for name in parsed if not request(name).takes_parsed())
    if 2 * len(parsed) < len(grid.parsed.marks):
        grid = grid.with_copies(positions[name] for name in parsed)
    # Arrow works outside the GIL, but a parsed column leaves it nothing to do.
    is_long = len(grid) >= _ROWS_WORTH_THREADS
    shared = [name for name in names if is_long and positions[name] not in grid.parsed.marks]
    if shared:
        parallel_for(len(shared), lambda index: read(shared[index]))
    for name in names:
        if name not in columns:
            read(name)
    date_formats = {column.format.get("format") for column in columns.values()}
    for name in names:
        for rival in columns[name].rivals.keys() & date_formats:
            raise columns[name].rivals[rival]

    sure = {implied_decimal(c.format) for c in columns.values() if not c.style_is_guess} - {None}
    if options.decimal is None and "," in sure and ("." in sure or grid.separator == ","):
        found = [name for name in names if name not in saved and not columns[name].style_is_guess]
        marked = [name for name in found if "decimal" in columns[name].format]
        grid = grid.as_written(positions[name] for name in marked)
        for name in marked:
            column = grid.column(positions[name], name)
            columns[name].notes += narrowly_settled(column, columns[name].format["decimal"])
    if len(sure) == 1:
        hints = replace(hints, neighbours=sure.pop())
        for name in names:
            if columns[name].style_is_guess:
                read(name)
    return {name: columns[name] for name in names}
