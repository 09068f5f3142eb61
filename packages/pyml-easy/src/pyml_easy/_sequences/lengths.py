"""Rows whose length shows that they are damaged, or are no samples at all."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.errors import counted

if TYPE_CHECKING:
    from pyml_data import RaggedTable

ENOUGH_TO_COMPARE = 4
_FEW_ODD_ROWS = 0.2
_MOST_NOTES, _MOST_FIELDS_IN_A_NOTE = 40, 8
_RUN_OF_SAMPLES, _FEWEST_FIELDS_IN_A_RUN = 9, 5
_RAGGED = "--ragged (ragged=True in Python)"


def check_start(table: "RaggedTable", ragged: bool | None) -> None:
    """Refuse first lines that look like notes in numbers, such as a count and a sampling rate."""
    lengths = table.lengths
    if table.names is not None and len(table.names) >= np.median(lengths):
        return  # a header that spans the rows shows where they start
    for count in range(min(_MOST_NOTES, len(lengths) - 2), 0, -1):
        if _are_notes(lengths[:count], lengths[count:], ragged):
            above = int(re.findall(r"\d+", table.places[count])[-1]) - 1
            raise InputError(
                f"the rows above {table.places[count]} may be notes and not samples: "
                f"{table.places[0]} has {counted(int(lengths[0]), 'field')}, and those from there "
                f"on have {lengths[count:].min():,} or more. To leave them out, pass --skip-rows "
                f"{above} (skip_rows={above} in Python). To keep them, pass --skip-rows 0 and "
                f"train with {_RAGGED}"
            )


def _are_notes(first: NDArray[np.int64], rest: NDArray[np.int64], ragged: bool | None) -> bool:
    longest, shortest = first.max(), rest.min()
    is_brief, is_far = longest <= _MOST_FIELDS_IN_A_NOTE, 2 * longest <= shortest
    # A file that is sorted by class may well start with a class of short sequences.
    is_run = len(first) >= _RUN_OF_SAMPLES and first.min() >= _FEWEST_FIELDS_IN_A_RUN
    if longest >= shortest or is_run:
        return False
    if shortest == rest.max() and not ragged:
        return bool(len(first) < len(rest) or (is_brief and is_far))
    if not is_brief or len(rest) < ENOUGH_TO_COMPARE:
        return False
    is_sorted = (np.diff(rest) >= 0).all()
    return bool(is_far or (3 * longest <= np.median(rest) and not is_sorted))


def check_ends(table: "RaggedTable", outputs: int) -> None:
    """Refuse a few odd rows, in which counting from the end would find the wrong target."""
    lengths = table.lengths
    usual, odd, are_few = _odd_rows(lengths)
    is_padded = np.ptp(table.widths) == 0 and 0 < np.ptp(lengths) <= outputs
    if is_padded and len(lengths) > ENOUGH_TO_COMPARE:
        raise InputError(
            f"the row on {table.places[lengths.argmin()]} lacks its target: it ends in an empty "
            "field that others fill. Fill it in or remove the row. If that is padding, train with "
            + _RAGGED
        )
    if are_few:
        fields = counted(int(lengths[odd[0]]), "field")
        raise InputError(
            f"the row on {table.places[odd[0]]} has {fields}, where most have {usual:,}, so its "
            "target is in doubt. If the file is cut off, copy it again. If lengths may differ, "
            f"train with {_RAGGED}"
        )


def check_lengths(rows: list[NDArray[np.float64]], places: list[str], ragged: bool | None) -> None:
    """Refuse a few odd sequences or, if `ragged` is False, any."""
    lengths = np.array([len(row) for row in rows])
    usual, odd, are_few = _odd_rows(lengths)
    if len(odd) and (are_few if ragged is None else not ragged):
        raise InputError(
            f"the sequence on {places[odd[0]]} has {counted(int(lengths[odd[0]]), 'value')}, where "
            f"others have {usual:,}. If the file is cut off, copy it again. If lengths may differ, "
            f"train with {_RAGGED}"
        )


def _odd_rows(lengths: NDArray[np.int64]) -> tuple[int, NDArray[Any], bool]:
    """Return the usual length, the rows of any other, and whether those are just a few."""
    usual = int(np.bincount(lengths).argmax())
    odd = np.flatnonzero(lengths != usual)
    return usual, odd, 0 < len(odd) <= _FEW_ODD_ROWS * len(lengths)
