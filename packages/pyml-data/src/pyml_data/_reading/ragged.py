"""A file whose rows are sequences of numbers, which need not have one length."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.errors import counted
from pyml_data._reading.cells import Cells, Column, Grid, Mask, matching
from pyml_data._reading.columns import Request, type_column
from pyml_data._reading.delimited import uneven_rows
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
from pyml_data._reading.uneven import Indices, UnevenRows, collected, picked

_SURELY_A_NUMBER = r"^-?[0-9]{1,30}(?:[.,][0-9]{1,30})?(?:[eE][+-]?[0-9]{1,3})?$"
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
    _starts: Indices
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
        chosen: Indices | Mask
        if only is None:
            chosen, sizes = self._all_but(without)
        else:
            chosen, sizes = self._located(only).ravel(), np.full(len(self.lengths), len(only))
        starts = np.cumsum(sizes) - sizes
        typed = self._typed("the sequence", chosen, {"type": "number"})
        self.notes.extend(typed.notes)
        values = np.require(typed.values.cast(pa.float64(), safe=False), requirements="W")
        bounds, gaps = np.append(starts, len(values)), np.flatnonzero(np.isnan(values))
        counts = np.diff(bounds - np.searchsorted(gaps, bounds))
        if not counts.all():
            raise InputError(f"The row on {self.places[counts.argmin()]} has no sequence.")
        stops = starts + counts
        if len(inside := gaps[gaps < stops[np.searchsorted(starts, gaps, side="right") - 1]]):
            raise InputError(
                f"A value is missing inside the sequence on {self._place(chosen, inside[0])}. Fill "
                "it in, or remove the row."
            )
        return [values[a:b] for a, b in zip(starts.tolist(), stops.tolist(), strict=True)]

    def _located(self, positions: Sequence[int]) -> Indices:
        wanted, lengths = np.array(positions, np.int64), self.lengths[:, np.newaxis]
        within = np.where(wanted < 0, wanted + lengths, wanted)
        if len(short := np.flatnonzero(((within < 0) | (within >= lengths)).any(axis=1))):
            fields = counted(int(self.lengths[short[0]]), "field")
            raise InputError(f"The row on {self.places[short[0]]} has only {fields}.")
        return np.asarray(self._starts[:, np.newaxis] + within)

    def _all_but(self, positions: Sequence[int]) -> tuple[Mask, Indices]:
        """Mark the rows' other cells, and count them in each row."""
        edges = np.column_stack([self._starts, self._starts + self.lengths]).ravel()
        runs = np.diff(edges, prepend=0, append=len(self._cells))
        chosen = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
        left_out = np.sort(self._located(positions))
        chosen[left_out] = False
        return chosen, self.lengths - np.count_nonzero(np.diff(left_out, prepend=-1), axis=1)

    def _typed(self, name: str, chosen: Indices | Mask, saved: Format | None) -> Typed:
        column = Column(name, picked(self._cells, chosen), partial(self._place, chosen))
        hints = StyleHints(chosen=self._options.decimal, separator=self._separator)
        options = self._options
        return type_column(column, Request(saved, [*options.missing], options.date_format, hints))

    def _place(self, chosen: Indices | Mask, at: int) -> str:
        cell = np.arange(len(self._cells))[chosen][at]
        row = int(np.searchsorted(self._starts, cell, side="right")) - 1
        return f"{self.places[row]}, field {cell - self._starts[row] + 1}"


def ragged_table(raw: bytes, options: Options, header: bool | None) -> RaggedTable:
    notes: list[Note] = []
    if is_parquet(raw) or raw.startswith(WORKBOOKS):
        grid = read_grid(raw, replace(options, header=False), notes)
        separator, rows = "", collected(_stored_rows(grid, is_parquet(raw)), "")
    else:
        separator, rows = uneven_rows(as_utf8(raw, options.encoding, notes), options, notes)
    names, top = _below_header(rows, header, notes)
    kept = _data_rows(rows, top, names, notes)
    if not len(kept):
        raise InputError("There are no rows of numbers.")
    has_index = names is not None and names[0] in ("", "Unnamed: 0") and len(names) > 1
    if names and not has_index:
        has_index = _has_row_names(names, rows, kept, notes)
        names = [""] * has_index + names
    if has_index:
        notes.append(Note("Left out column 1, which has no name."))
    widths, named = rows.widths[kept], len(names or ())
    return RaggedTable(
        names and names[has_index:],
        np.maximum(rows.reaches[kept], named * (widths >= named)) - has_index,
        widths - has_index,
        [rows.places[at] for at in kept.tolist()],
        notes,
        rows.cells,
        rows.starts[kept] + has_index,
        options,
        separator,
    )


def _stored_rows(grid: Grid, has_names: bool) -> Iterator[tuple[str, Row]]:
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


def _has_row_names(names: Row, rows: UnevenRows, kept: Indices, notes: list[Note]) -> bool:
    """Tell whether the header lacks a name for the first column, as R writes it."""
    if ((rows.widths[kept] != len(names) + 1) | (rows.reaches[kept] <= len(names))).any():
        return False
    leads = {tidied(lead or "") for lead in rows.leads.take(kept).to_pylist()}
    are_names = len(leads) == len(kept) and all(
        lead.isdigit() or not looks_like_value(lead) for lead in leads
    )
    if not are_names:
        notes.append(Note("The header has one name fewer than the rows have fields.", True))
    return are_names


def _below_header(
    rows: UnevenRows, header: bool | None, notes: list[Note]
) -> tuple[Row | None, int]:
    """Return the names, and the first row below them."""
    above: list[Row] = []
    top = 0
    for place, row in rows.records():
        if _is_data(row):
            break
        top += 1
        if above and _is_names(above[-1]) and row[0].startswith("# ") and not _is_names(row):
            notes.append(Note(f"Skipped the comment on {place}."))
        else:
            above.append([*map(tidied, row)])
    if len(above) > 1 and len(above[-2]) == len(above[-1]) > 2 * len(set(above[-1])):
        notes.append(Note(f"Skipped a row of units: {shown_row(above.pop())}.", doubtful=True))
    first = list(islice(rows.records(top), 2))
    is_named = header is not False and bool(above) and _is_names(above[-1])
    if not is_named and first and header is None:
        header = _numbers_columns(*first)
        if not header and _rises(first[0][1]):
            header = _is_axis(first[0], rows.records(top + 1))
        if header:
            notes.append(Note(f"Took {first[0][0]} as the header: {shown_row(first[0][1])}."))
    if not is_named and first and header:
        above.append([*map(tidied, first[0][1])])
        is_named, top = True, top + 1
    names = above.pop() if is_named else None
    if above:
        text = f"Skipped {counted(len(above), 'line')} above the rows, starting with "
        notes.append(Note(f"{text}{shown_row(above[0])}.", doubtful=True))
    if names and names[0].startswith("# "):  # as numpy.savetxt writes it
        names[0] = names[0][2:]
    while names and not names[-1]:
        names.pop()
    return names, top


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


def _is_axis(first: tuple[str, Row], below: Iterator[tuple[str, Row]]) -> bool:
    """Tell whether a rising row names the columns by their dates, times or wavelengths."""

    def is_even(row: Row) -> bool:
        return (
            _rises(row) and not _is_dated(row) and np.ptp(_steps(row)) <= abs(_steps(row)[0]) / 20
        )

    row, probed = first[1], [row for _, row in islice(below, _TOO_LONG_FOR_CHANCE)]
    if not probed or _is_dated(row):
        return bool(probed) and not _is_dated(probed[0])
    words = {cell for cell in map(tidied, row) if cell and not looks_like_value(cell)}
    words -= {word for word in words if word.casefold() in ("nan", "na", "?")}
    others = chain(probed, (other for _, other in below))
    if words and any(not words.isdisjoint(map(tidied, other)) for other in others):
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


def _data_rows(rows: UnevenRows, top: int, names: Row | None, notes: list[Note]) -> Indices:
    """Pass over repeats of the header, and over remarks and a total at the end."""
    is_kept, is_sure = np.arange(len(rows)) >= top, matching(rows.leads, _SURELY_A_NUMBER)
    unsure = np.flatnonzero(is_kept & ~is_sure)
    if not len(unsure):
        return np.flatnonzero(is_kept)
    has_number = matching(rows.seconds(), _SURELY_A_NUMBER)
    held: dict[int, str] = {}  # they are data after all if other data follows
    labels: set[str] = set()
    for at, written in zip(unsure.tolist(), rows.leads.take(unsure).to_pylist(), strict=True):
        lead, is_data = tidied(written or ""), True
        if not looks_like_value(lead):
            may_be_filler = lead.startswith("#") or (names is not None and lead == names[0])
            cells = [*map(tidied, rows.row(at))] if may_be_filler or not has_number[at] else []
            is_comment = may_be_filler and cells[0].startswith("# ")
            if cells and names is not None and cells[: len(names)] == names:
                is_kept[at] = is_data = False
            elif is_comment and 2 * sum(map(looks_like_value, cells)) < len(cells):
                notes.append(Note(f"Skipped the comment on {rows.places[at]}."))
                is_kept[at] = is_data = False
            elif lead not in labels:
                has_values = has_number[at] or any(map(looks_like_value, cells))
                if not has_values or is_footnote([lead], []) or is_total_label(lead):
                    held[at], is_data = lead, False
                else:
                    labels.add(lead)
        if held and (is_data or is_sure[at + 1 : at + 2].any()):
            labels.update(held.values())
            held.clear()
    if held:
        text = f"Skipped {counted(len(held), 'line')} below the rows, starting with "
        place, row = next(rows.records(min(held)))
        notes.append(Note(f"{text}{shown_row(row)} on {place}.", doubtful=True))
        is_kept[list(held)] = False
    return np.flatnonzero(is_kept)
