"""Finding the header among the first rows of a file or sheet."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from pyml_array import InputError
from pyml_array.checks import folded
from pyml_array.errors import counted
from pyml_data._reading.notes import NO_HEADER, Note, option, shown_row
from pyml_data._reading.options import Options
from pyml_data._reading.spelling import (
    COMMON_UNIT,
    MISSING_MARKS,
    looks_like_date,
    looks_like_value,
    tidied,
)

HEAD_ROWS = 100

_ROWS_BELOW = 10
_UNIT = re.compile(rf"{COMMON_UNIT}|[shKVAW]|years?|days?|\[.*\]|\(\D*\)")

Row = list[str]


class Layout(NamedTuple):
    """The names as written, and the index of the first row of data."""

    header: Row
    start: int


class Head:
    """The first rows of a table, below any that the user asked to skip."""

    def __init__(self, rows: list[Row], place: Callable[[int], str]) -> None:
        self._written = rows
        self._tidied: dict[int, Row] = {}
        self.place = place
        self.used = [index for index, row in enumerate(rows) if any(map(tidied, row))]
        if not self.used:
            raise InputError("There are no rows: the file is empty.")
        # Titles may outnumber the rows of a short table, but they come first.
        later = [rows[index] for index in self.used[len(self.used) // 2 :]]
        widths = Counter(len(row) for row in later if len(row) > 1)
        self.width = widths.most_common(1)[0][0] if widths else 1
        self._columns = {
            position
            for position in range(self.width)
            if any(len(row) == self.width and row[position].strip() for row in later)
        }

    def __getitem__(self, index: int) -> Row:
        # On demand, because a wide table has many cells here and few are looked at.
        if index not in self._tidied:
            self._tidied[index] = [tidied(cell) for cell in self._written[index]]
        return self._tidied[index]

    def below(self, index: int) -> list[int]:
        start = bisect_right(self.used, index)
        return self.used[start : start + _ROWS_BELOW]

    def cells_below(self, index: int, position: int) -> list[str]:
        rows = (self._written[other] for other in self.below(index))
        cells = (tidied(row[position]) for row in rows if position < len(row))
        return [cell for cell in cells if cell not in MISSING_MARKS]

    def has_values_below(self, index: int, position: int) -> bool:
        cells = self.cells_below(index, position)
        return sum(map(looks_like_value, cells)) * 2 > len(cells)

    def is_complete(self, index: int) -> bool:
        """Tell whether a row has a cell above every column, but for an index column."""
        row = self[index]
        fits = len(row) >= self.width and not any(row[self.width :])
        return fits and all(row[position] for position in self._columns - {0})

    def is_words(self, index: int) -> bool:
        return not any(
            looks_like_value(cell) or cell in MISSING_MARKS for cell in self[index] if cell
        )

    def names_values(self, index: int) -> bool:
        """Tell whether a row is words above numbers or dates, as only a header is."""
        return self.is_words(index) and any(
            cell and self.has_values_below(index, position)
            for position, cell in enumerate(self[index])
        )

    def is_comment(self, index: int) -> bool:
        lead = self[index][0]
        if lead.startswith("```"):
            return True
        if not lead.startswith("#"):
            return False
        # '#', '# of rooms' and NumPy's '# x' are names if data follows.
        return not self.is_complete(index) or (
            lead.startswith("# ")
            and any(
                self[other][0].startswith("#") or self.is_words(other)
                for other in self.below(index)[:1]
            )
        )

    def is_title(self, index: int) -> bool:
        cells = [cell for cell in self[index] if cell]
        return len(cells) == 1 < len(self._columns) and not self.is_complete(index)


def find_layout(head: Head, options: Options, notes: list[Note]) -> Layout:
    """Find the header and the first row of data, and say what was passed over."""
    named = _row_with_expected_names(head, options) if options.header else None
    if options.skip_rows is not None:
        top = head.used[0]
    elif named is not None:
        top = named
    else:
        top = _top_of_table(head, options.header)
    if skipped := [index for index in head.used if index < top]:
        notes.append(
            Note(
                f"Skipped {counted(len(skipped), 'line')} above the table, starting with "
                f"{shown_row(head[skipped[0]])}. To choose yourself, pass {option('skip_rows')}.",
                doubtful=top != named and not all(map(head.is_comment, skipped)),
            )
        )
    if not options.header:
        return Layout([""] * len(head[top]), top)
    if top != named and options.skip_rows is None:
        _check_names(head, top, notes)
    for index in head.below(top)[:1]:
        if _is_units(head, index):
            text = f"Skipped {head.place(index)}, which gives units: {shown_row(head[index])}."
            notes.append(Note(text, doubtful=True))
            return Layout(head[top], index + 1)
    return Layout(head[top], top + 1)


def _row_with_expected_names(head: Head, options: Options) -> int | None:
    expected = options.expected_names
    for index in head.used if expected else ():
        found = len(expected.intersection(map(folded, head[index])))
        if found * 2 > len(expected) and not (head.is_title(index) and head.below(index)[1:]):
            return index
    return None


def _top_of_table(head: Head, has_header: bool) -> int:
    def is_preamble(index: int) -> bool:
        is_set_apart = len(head[index]) == 1 or index + 1 not in head.used
        is_data = not has_header and not (head.is_words(index) and is_set_apart)
        return head.is_comment(index) or (head.is_title(index) and not is_data)

    top = next((index for index in head.used if not is_preamble(index)), head.used[0])
    words_follow = all(map(head.is_words, head.below(top)[:1]))
    if not has_header or (head.is_complete(top) and head.names_values(top) and not words_follow):
        return top
    # Export details or group names may stand above the real names.
    passed_full_row = head.is_complete(top)
    for index in (index for index in head.used if index > top and head.is_complete(index)):
        after_gap = index - 1 not in head.used
        if (after_gap or not passed_full_row) and head.names_values(index):
            return index
        if after_gap and not passed_full_row and len(head[top]) < head.width:
            return index
        passed_full_row = True
    return top


def _is_units(head: Head, index: int) -> bool:
    units = {at: cell for at, cell in enumerate(head[index]) if cell not in MISSING_MARKS}
    return all(map(_UNIT.fullmatch, units.values())) and any(
        head.has_values_below(index, position) for position in units
    )


def _check_names(head: Head, top: int, notes: list[Note]) -> None:
    """Stop at a first row that is data, which would otherwise be lost without a word."""
    row = head[top]
    values = [cell for cell in row if looks_like_value(cell)]
    words = {
        position: cell
        for position, cell in enumerate(row)
        if cell not in MISSING_MARKS and not looks_like_value(cell)
    }
    if not values or any(head.has_values_below(top, position) for position in words):
        return
    found = f"The first row ({head.place(top)}: {shown_row(row)}) looks like data"
    has_corner = not row[0] or (
        bool(words) and not any(cell in head.cells_below(top, at) for at, cell in words.items())
    )
    is_from_pandas = len(row) > 3 and row == [str(position) for position in range(len(row))]
    if is_from_pandas or (has_corner and _is_series(values)):
        text = f"{found}, but was taken as column names. If there are none, pass {NO_HEADER}."
        notes.append(Note(text, doubtful=True))
        return
    raise InputError(
        f"{found}, not column names. If there are no names, pass {NO_HEADER}. If these are the "
        f"names, pass {option('skip_rows')} with the number of lines above them, even 0. If the "
        f"columns are split wrongly, as when '1,5' is one number, pass {option('sep')} with ';' "
        "or the right separator."
    )


def _is_series(values: list[str]) -> bool:
    """Tell whether values are years, dates or a rising scale, which do serve as names."""
    if all(looks_like_date(cell) or re.fullmatch(r"(19|20)\d\d", cell) for cell in values):
        return True
    if not all(re.fullmatch(r"\d+(\.\d+)?", cell) for cell in values):
        return False
    is_rising = all(low < high for low, high in pairwise(map(float, values)))
    return is_rising and (len(values) > 3 or values[0] == "0")
