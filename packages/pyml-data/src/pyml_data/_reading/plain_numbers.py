"""Numbers as programs write them, which Arrow converts in one step."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pyml_array.threads import parallel_for, threads_for
from pyml_data._reading.cells import Cells, matching, opening
from pyml_data._reading.spelling import EITHER_STYLE, PLAIN_CELL

EXACT_IN_FLOAT = 2**53
_CELLS_WORTH_A_THREAD = 100_000

_EITHER_STYLE = re.compile(f"-?{EITHER_STYLE}")
_SURELY_A_POINT = r"\.(?:[0-9]{0,2}|[0-9]{4,}|.*[eE].*)$|^-?(?:0|[0-9]{4,})?\."


def plain_numbers(cells: Cells) -> Any | None:
    """Return the numbers, or None if anything about the cells calls for a closer look."""
    # A cast that fails is slow, so the first cells decide whether to try.
    start = opening(cells)
    if not start or not all(map(PLAIN_CELL.fullmatch, start)):
        return None
    pointed = [cell for cell in start if "." in cell]
    if not pointed and (whole := cast_or_none(cells, pa.int64())) is not None:
        return None if _has_leading_zero(cells, whole) or is_damaged_as_float(whole) else whole
    values = cast_or_none(cells, pa.float64())
    if values is None or not pc.all(pc.is_finite(values)).as_py():
        return None
    if all(map(_EITHER_STYLE.fullmatch, pointed)) and not matching(cells, _SURELY_A_POINT).any():
        return None
    return values


def is_damaged_as_float(whole: Any) -> bool:
    """Tell whether gaps force these integers into floats, which can't hold them all."""
    if not whole.null_count or whole.null_count == len(whole):
        return False
    return max(map(abs, pc.min_max(whole).as_py().values())) > EXACT_IN_FLOAT  # type: ignore[no-any-return]


def cast_or_none(cells: Cells, kind: Any) -> Any | None:
    chunks = cells.chunks

    def cast(at: int) -> None:
        chunks[at] = chunks[at].cast(kind)

    try:
        parallel_for(len(chunks), cast, threads_for(len(cells), _CELLS_WORTH_A_THREAD))
    except pa.ArrowInvalid:
        return None
    return pa.chunked_array(chunks, kind)


def _has_leading_zero(cells: Cells, whole: Any) -> bool:
    # This also catches '0x1F', which Arrow reads as hexadecimal.
    return bool(pc.any(pc.and_(pc.starts_with(cells, "0"), whole.cast(pa.bool_()))).as_py())
