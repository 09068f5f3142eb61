"""A file whose rows are sequences of numbers, which need not have one length."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.errors import counted
from pyml_array.sequences import step_numbers
from pyml_data._reading.cells import Cells, Column, Grid
from pyml_data._reading.columns import Request, type_column
from pyml_data._reading.delimited import uneven_records
from pyml_data._reading.frame import WORKBOOKS, as_frame, is_parquet, read_grid, reported
from pyml_data._reading.header import Row
from pyml_data._reading.notes import NO_HEADER, Note, shown_row
from pyml_data._reading.number_style import StyleHints
from pyml_data._reading.options import Format, Options
from pyml_data._reading.rows import is_footnote
from pyml_data._reading.source import as_utf8
from pyml_data._reading.spelling import looks_like_date, looks_like_value, tidied
from pyml_data._reading.totals import is_total_label
from pyml_data._reading.typed import Typed

Indices = NDArray[np.int64]
_BATCH_CELLS = 1 << 19
_TOO_LONG_FOR_CHANCE = 8


@dataclass(frozen=True, eq=False)
class RaggedTable:
    """The cells of a file, row after row, not yet typed. `read_ragged` returns it.

    A position counts a row's cells from 0 or, if it is negative, back from the row's own end.

    Attributes:
        names: The header, if there is one.
        lengths: How many cells each row has. Empty ones at its end count only under a name.
        widths: The same, with all empty ones.
        places: Where each row stands, such as "line 12".
        notes: What was skipped or guessed so far.
    """

    names: list[str] | None
    lengths: Indices
    widths: Indices
    places: list[str]
    notes: list[Note]
    _cells: Cells
    _options: Options
    _separator: str

    def columns(self, positions: Mapping[str, int], text: Iterable[str] = ()) -> pd.DataFrame:
        """Return the cell at each named position, typed as by `read_table`."""
        formats: dict[str, Format] = {name: {"type": "text"} for name in text}
        typed = {
            name: self._typed(name, self._located([position]).ravel(), formats.get(name))
            for name, position in positions.items()
        }
        report, notes = reported(typed, len(self.lengths), self._options, [])
        self.notes.extend(note for note in notes if note.column)
        return as_frame({name: column.values for name, column in typed.items()}, report)

    def sequences(
        self, *, without: Sequence[int] = (), only: Sequence[int] | None = None
    ) -> list[NDArray[np.float64]]:
        """Return each row's numbers: those `only` at some positions, or all `without` some.

        Missing cells at the end of a sequence are padding. Any other is an error.
        """
        if only is None:
            chosen = np.delete(np.arange(len(self._cells)), self._located(without).ravel())
        else:
            chosen = self._located(only).ravel()
        typed = self._typed("the sequence", chosen, {"type": "number"})
        self.notes.extend(typed.notes)
        values = np.array(typed.values.cast(pa.float64(), safe=False))
        rows = np.searchsorted(np.cumsum(self.lengths), chosen, side="right")
        starts = np.searchsorted(rows, np.arange(len(self.lengths)))
        counts = np.bincount(rows[~np.isnan(values)], minlength=len(starts))
        if not counts.all():
            raise InputError(f"The row on {self.places[counts.argmin()]} has no sequence.")
        used = step_numbers(starts, counts)
        if len(gaps := used[np.isnan(values[used])]):
            raise InputError(
                f"A value is missing inside the sequence on {self._place(chosen[gaps[0]])}. Fill "
                "it in, or remove the row."
            )
        return [values[start : start + count] for start, count in zip(starts, counts, strict=True)]

    def _located(self, positions: Sequence[int]) -> Indices:
        wanted, lengths = np.array(positions, np.int64), self.lengths[:, np.newaxis]
        within = np.where(wanted < 0, wanted + lengths, wanted)
        if len(short := np.flatnonzero(((within < 0) | (within >= lengths)).any(axis=1))):
            fields = counted(int(self.lengths[short[0]]), "field")
            raise InputError(f"The row on {self.places[short[0]]} has only {fields}.")
        return np.asarray(np.cumsum(lengths, axis=0) - lengths + within)

    def _typed(self, name: str, chosen: Indices, saved: Format | None) -> Typed:
        column = Column(name, self._cells.take(chosen), lambda at: self._place(chosen[at]))
        hints = StyleHints(chosen=self._options.decimal, separator=self._separator)
        options = self._options
        return type_column(column, Request(saved, [*options.missing], options.date_format, hints))

    def _place(self, cell: int) -> str:
        ends = np.cumsum(self.lengths)
        row = int(np.searchsorted(ends, cell, side="right"))
        return f"{self.places[row]}, field {cell - ends[row] + self.lengths[row] + 1}"


def ragged_table(raw: bytes, options: Options, header: bool | None) -> RaggedTable:
    notes: list[Note] = []
    separator, records = _records(raw, options, notes)
    names, records = _below_header(records, header, notes)
    rows = _data_rows(records, names, notes)
    has_index = names is not None and names[0] in ("", "Unnamed: 0") and len(names) > 1
    if names and not has_index:
        has_index, rows = _has_row_names(names, rows, notes)
        names = [""] * has_index + names
    if has_index:
        notes.append(Note("Left out column 1, which has no name."))
    lengths, widths, places, chunks = [], [], [], []
    batch: list[str | None] = []
    for place, row in rows:
        end = len(row)
        while end > (len(names) if names and len(row) >= len(names) else 0) and not tidied(
            row[end - 1]
        ):
            end -= 1
        batch += [cell or None for cell in row[has_index:end]]
        lengths.append(end - has_index)
        widths.append(len(row) - has_index)
        places.append(place)
        if len(batch) > _BATCH_CELLS:
            chunks.append(pa.array(batch, pa.string()))
            batch = []
    if not places:
        raise InputError("There are no rows of numbers.")
    cells = pa.chunked_array([*chunks, pa.array(batch, pa.string())])
    names = names and names[has_index:]
    return RaggedTable(
        names,
        np.array(lengths, np.int64),
        np.array(widths, np.int64),
        places,
        notes,
        cells,
        options,
        separator,
    )


Records = Iterator[tuple[str, Row]]


def _records(raw: bytes, options: Options, notes: list[Note]) -> tuple[str, Records]:
    """Return the separator, and each row that is not blank with its place."""
    rows: Any
    if is_parquet(raw) or raw.startswith(WORKBOOKS):
        grid, separator = read_grid(raw, replace(options, header=False), notes), ""
        rows = _stored_rows(grid, is_parquet(raw))
    else:
        separator, lines = uneven_records(as_utf8(raw, options.encoding, notes), options, notes)
        rows = ((f"line {line}", row) for line, row in lines)
    return separator, ((place, row) for place, row in rows if any(map(tidied, row)))


def _stored_rows(grid: Grid, has_names: bool) -> Records:
    """A list in a cell is spread over so many cells, and its name is numbered."""
    names: Row = []
    columns: list[list[Row]] = []
    for name, column in zip(grid.header, grid.columns, strict=True):
        if has_names and not name:  # pandas' index
            continue
        is_list = hasattr(column.type, "value_type") and pa.types.is_nested(column.type)
        try:
            cells = column.cast(pa.large_list(pa.string()) if is_list else pa.string()).to_pylist()
        except pa.ArrowException:
            raise InputError(
                f"Column {name!r} holds {column.type}, and not values or flat lists of them."
            ) from None
        lists = [cell or [] if is_list else [cell] for cell in cells]
        width = max(map(len, lists), default=0)
        names += [f"{name}_{at}" for at in range(width)] if is_list else [name]
        columns.append(
            [[cell or "" for cell in each] + [""] * (width - len(each)) for each in lists]
        )
    yield "the header", names
    for at, parts in enumerate(zip(*columns, strict=True)):
        yield grid.place(at), [*chain.from_iterable(parts)]


def _has_row_names(names: Row, rows: Records, notes: list[Note]) -> tuple[bool, Records]:
    """Tell whether the header lacks a name for the first column, as R writes it."""
    seen = []
    for record in rows:
        seen.append(record)
        if len(record[1]) != len(names) + 1 or not tidied(record[1][-1]):
            return False, chain(seen, rows)
    leads = {tidied(row[0]) for _, row in seen}
    are_names = len(leads) == len(seen) and all(
        lead.isdigit() or not looks_like_value(lead) for lead in leads
    )
    if seen and not are_names:
        notes.append(Note("The header has one name fewer than the rows have fields.", True))
    return are_names, iter(seen)


def _below_header(
    records: Records, header: bool | None, notes: list[Note]
) -> tuple[Row | None, Records]:
    above: list[Row] = []
    first: list[tuple[str, Row]] = []
    for place, row in records:
        if _is_data(row):
            first = [(place, row), *islice(records, 1)]
            break
        if above and _is_names(above[-1]) and row[0].startswith("# ") and not _is_names(row):
            notes.append(Note(f"Skipped the comment on {place}."))
        else:
            above.append([*map(tidied, row)])
    if len(above) > 1 and len(above[-2]) == len(above[-1]) > 2 * len(set(above[-1])):
        notes.append(Note(f"Skipped a row of units: {shown_row(above.pop())}.", doubtful=True))
    is_named = header is not False and bool(above) and _is_names(above[-1])
    if not is_named and first and header is None:
        header = _numbers_columns(*first)
        if not header and _rises(first[0][1]):
            rest = list(records)
            header, records = _is_axis(first[0], first[1:] + rest), iter(rest)
        if header:
            notes.append(Note(f"Took {first[0][0]} as the header: {shown_row(first[0][1])}."))
    if not is_named and first and header:
        above.append([*map(tidied, first.pop(0)[1])])
        is_named = True
    names = above.pop() if is_named else None
    if above:
        text = f"Skipped {counted(len(above), 'line')} above the rows, starting with "
        notes.append(Note(f"{text}{shown_row(above[0])}.", doubtful=True))
    if names and names[0].startswith("# "):  # as numpy.savetxt writes it
        names[0] = names[0][2:]
    while names and not names[-1]:
        names.pop()
    return names, chain(first, records)


def _is_data(row: Row) -> bool:
    """Tell a row of numbers, with perhaps a label or two, from a header, title or comment."""
    cells = list(islice(filter(None, map(tidied, row)), 8))
    is_remark = cells[0].startswith("# ") or (len(cells) < 3 and not looks_like_value(cells[0]))
    return not is_remark and 3 * sum(map(looks_like_value, cells)) > len(cells)


def _is_names(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    return len(cells) > 2 or (len(cells) == 2 and not looks_like_value(cells[1]))


def _numbers_columns(first: tuple[str, Row], *second: tuple[str, Row]) -> bool:
    """Tell whether a row is the names 0, 1, 2 and so on, beside any that are words."""
    numbers = [cell for cell in map(tidied, first[1]) if looks_like_value(cell)]
    start = int(numbers[0] == "1")
    if len(numbers) < 3 or numbers != [str(start + at) for at in range(len(numbers))]:
        return False
    below = [cell for _, row in second for cell in map(tidied, row) if looks_like_value(cell)]
    if not tidied(first[1][0]) or 2 * sum(cell.lstrip("-").isdigit() for cell in below) < len(
        below
    ):
        return True
    if len(numbers) < _TOO_LONG_FOR_CHANCE:
        return False
    raise _names_or_data(*first)


def _steps(row: Row) -> NDArray[np.float64]:
    """Return the differences between a row's plain numbers."""
    numbers = []
    for cell in row:
        with suppress(ValueError):
            numbers.append(float(cell.replace(",", ".")))
    return np.diff([number for number in numbers if math.isfinite(number)])


def _is_dated(row: Row) -> bool:
    cells = [*map(tidied, row[:8])]
    return 2 * sum(map(looks_like_date, cells)) > len(cells)


def _rises(row: Row) -> bool:
    """Tell whether a row is dates, or numbers that only rise or only fall."""
    steps = _steps(row)
    return _is_dated(row) or (len(steps) > 2 and bool((steps > 0).all() or (steps < 0).all()))


def _is_axis(first: tuple[str, Row], below: list[tuple[str, Row]]) -> bool:
    """Tell whether a rising row names the columns by their dates, times or wavelengths."""

    def is_even(row: Row) -> bool:
        return (
            _rises(row) and not _is_dated(row) and np.ptp(_steps(row)) <= abs(_steps(row)[0]) / 20
        )

    row, probed = first[1], [row for _, row in below[:_TOO_LONG_FOR_CHANCE]]
    if not probed or _is_dated(row):
        return bool(probed) and not _is_dated(probed[0])
    words = {cell for cell in map(tidied, row) if cell and not looks_like_value(cell)}
    words -= {word for word in words if word.casefold() in ("nan", "na", "?")}
    if words and any(not words.isdisjoint(map(tidied, other)) for _, other in below):
        return False
    is_alone = not any(map(_rises, probed))
    is_ruler = is_even(row) and not any(map(is_even, probed))
    is_long = len(_steps(row)) >= _TOO_LONG_FOR_CHANCE
    if words and is_ruler and (is_long or len(probed) == _TOO_LONG_FOR_CHANCE):
        return True
    if is_long and (is_ruler or (words and is_alone)):
        raise _names_or_data(*first)
    return False


def _names_or_data(place: str, row: Row) -> InputError:
    return InputError(
        f"The first row ({place}: {shown_row(row)}) may be names or data. For data, pass "
        f"{NO_HEADER}. For names, give the target by its name (or header=True in Python)."
    )


def _data_rows(records: Records, names: Row | None, notes: list[Note]) -> Records:
    """Pass over repeats of the header, and over remarks and a total at the end."""
    held: list[tuple[str, Row]] = []  # they are data after all if other data follows
    labels: set[str] = set()
    for place, row in records:
        lead = tidied(row[0])
        if not looks_like_value(lead):
            cells = [*map(tidied, row)]
            if names is not None and cells[: len(names)] == names:
                continue
            if lead.startswith("# ") and 2 * sum(map(looks_like_value, cells)) < len(cells):
                notes.append(Note(f"Skipped the comment on {place}."))
                continue
            is_remark = not any(map(looks_like_value, cells)) or is_footnote(cells, [])
            if lead not in labels and (is_remark or is_total_label(lead)):
                held.append((place, row))
                continue
            labels.add(lead)
        yield from held
        labels.update(tidied(row[0]) for _, row in held)
        held.clear()
        yield place, row
    if held:
        text = f"Skipped {counted(len(held), 'line')} below the rows, starting with "
        notes.append(Note(f"{text}{shown_row(held[0][1])} on {held[0][0]}.", doubtful=True))
