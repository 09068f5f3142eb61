"""A file whose rows are sequences of numbers, which need not have one length."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from pyml_data._reading.cells import Cells, Column
from pyml_data._reading.columns import Request, type_column
from pyml_data._reading.delimited import uneven_records
from pyml_data._reading.frame import WORKBOOKS, as_frame, is_parquet, read_grid
from pyml_data._reading.header import Row
from pyml_data._reading.notes import NO_HEADER, Note, shown_row
from pyml_data._reading.number_style import StyleHints
from pyml_data._reading.options import Format, Options
from pyml_data._reading.rows import is_footnote
from pyml_data._reading.source import as_utf8
from pyml_data._reading.spelling import looks_like_value, tidied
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
        places: Where each row stands, such as "line 12".
        notes: What was skipped or guessed so far.
    """

    names: list[str] | None
    lengths: Indices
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
        frame, notes = as_frame(typed, len(self.lengths), self._options, [])
        self.notes.extend(note for note in notes if note.column)
        return frame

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
    has_index = names is not None and names[0] in ("", "Unnamed: 0") and len(names) > 1
    if has_index:
        notes.append(Note("Left out column 1, which has no name."))
    lengths, places, chunks = [], [], []
    batch: list[str | None] = []
    for place, row in _data_rows(records, names, notes):
        end = len(row)
        while end > (len(names) if names and len(row) >= len(names) else 0) and not tidied(
            row[end - 1]
        ):
            end -= 1
        batch += [cell or None for cell in row[has_index:end]]
        lengths.append(end - has_index)
        places.append(place)
        if len(batch) > _BATCH_CELLS:
            chunks.append(pa.array(batch, pa.string()))
            batch = []
    if not places:
        raise InputError("There are no rows of numbers.")
    cells = pa.chunked_array([*chunks, pa.array(batch, pa.string())])
    names = names and names[has_index:]
    return RaggedTable(names, np.array(lengths, np.int64), places, notes, cells, options, separator)


Records = Iterator[tuple[str, Row]]


def _records(raw: bytes, options: Options, notes: list[Note]) -> tuple[str, Records]:
    """Return the separator, and each row that is not blank with its place."""
    rows: Any
    if is_parquet(raw) or raw.startswith(WORKBOOKS):
        grid, separator = read_grid(raw, replace(options, header=False), notes), ""
        columns = (column.cast(pa.string()).fill_null("").to_pylist() for column in grid.columns)
        rows = ((grid.place(at), list(row)) for at, row in enumerate(zip(*columns, strict=True)))
        rows = chain([("the header", grid.header)], rows)
    else:
        separator, lines = uneven_records(as_utf8(raw, options.encoding, notes), options, notes)
        rows = ((f"line {line}", row) for line, row in lines)
    return separator, ((place, row) for place, row in rows if any(map(tidied, row)))


def _below_header(
    records: Records, header: bool | None, notes: list[Note]
) -> tuple[Row | None, Records]:
    above: list[Row] = []
    first: list[tuple[str, Row]] = []
    for place, row in records:
        if _is_data(row):
            first = [(place, row), *islice(records, 1)]
            break
        above.append([*map(tidied, row)])
    if len(above) > 1 and len(above[-2]) == len(above[-1]) > 2 * len(set(above[-1])):
        notes.append(Note(f"Skipped a row of units: {shown_row(above.pop())}.", doubtful=True))
    is_named = header is not False and bool(above) and _is_names(above[-1])
    if not is_named and first and (header or (header is None and _numbers_columns(*first))):
        above.append([*map(tidied, first.pop(0)[1])])
        is_named = True
    names = above.pop() if is_named else None
    if above:
        text = f"Skipped {counted(len(above), 'line')} above the rows, starting with "
        notes.append(Note(f"{text}{shown_row(above[0])}.", doubtful=True))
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
    raise InputError(
        f"The first row ({first[0]}: {shown_row(first[1])}) may be names or data. For data, pass "
        f"{NO_HEADER}. For names, put a letter before each."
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
