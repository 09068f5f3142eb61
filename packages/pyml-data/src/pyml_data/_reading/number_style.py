"""Decimal marks, thousands separators and signs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyml_data._reading.cells import Cells, Mask, distinct, emptied, matching, replaced
from pyml_data._reading.options import Format
from pyml_data._reading.plain_numbers import cast_or_none
from pyml_data._reading.spelling import EITHER_STYLE, UNSIGNED, signed

OTHER_MARK = {".": ",", ",": "."}
_TO_ONES = bytes.maketrans(b"23456789", b"11111111")


@dataclass(frozen=True)
class StyleHints:
    """What settles a column such as '1,234': the user, its neighbours, the file's separator."""

    chosen: str | None = None
    neighbours: str | None = None
    separator: str = ""


class Spelled:
    """Cells without a unit, and which of them are numbers under each decimal mark."""

    def __init__(self, cells: Cells, stored: Mask) -> None:
        self.cells, self.stored = cells, stored
        self._shapes, self._shape_of_row = distinct(pa.chunked_array(map(_shapes, cells.chunks)))
        self.fits = {mark: stored | self.written(signed(UNSIGNED[mark])) for mark in OTHER_MARK}

    def matching(self, pattern: str) -> Mask:
        """Mark the cells that match when each digit above 0 is taken for a 1."""
        return np.append(matching(self._shapes, pattern), False)[self._shape_of_row]

    def written(self, pattern: str) -> Mask:
        """The same, but for cells that are stored as numbers."""
        return self.matching(pattern) & ~self.stored

    @property
    def numbers(self) -> Mask:
        return self.fits["."] | self.fits[","]

    def commonest_mark(self) -> str:
        return max(self.fits, key=lambda mark: self.fits[mark].sum())

    def ambiguous(self) -> Mask:
        """Mark the cells that have two values, unless other cells show the style."""
        if (self.fits["."] != self.fits[","]).any():
            return np.zeros_like(self.stored)
        return self.written(signed(EITHER_STYLE))

    def style(self, decimal: str) -> Format:
        """Return the marks that these cells use, by role."""
        roles = {"decimal": decimal, "thousands": OTHER_MARK[decimal]}
        return {role: mark for role, mark in roles.items() if self.written(f"[{mark}]").any()}

    def values(self, decimal: str) -> Any:
        """Return int64 if every cell is a whole number that fits, and otherwise float64."""
        digits = emptied(self.cells, self.stored)
        if self.written("^[+(]|-$").any():
            signs = pc.if_else(self.written("^[-(]|-$"), "-", "")
            digits = pc.binary_join_element_wise(signs, pc.ascii_trim(digits, "()+- "), "")
        for mark in (" ", "'", OTHER_MARK[decimal]):
            digits = replaced(digits, mark, "")
        plain = pc.coalesce(replaced(digits, ",", "."), self.cells)
        has_fraction = self.written(f"[{decimal}eE]") | (self.stored & self.matching("[.eE]"))
        whole = None if has_fraction.any() else cast_or_none(plain, pa.int64())
        return plain.cast(pa.float64()) if whole is None else whole


def _shapes(chunk: Any) -> Any:
    """Write 1 for each digit above 0. That leaves few distinct cells to try a pattern on."""
    *layout, text = chunk.buffers()
    shapes = pa.py_buffer(bytes(text or b"").translate(_TO_ONES))
    return pa.Array.from_buffers(chunk.type, len(chunk), [*layout, shapes], offset=chunk.offset)


def mark_for_ambiguous(cell: str, saved: Format, hints: StyleHints) -> tuple[str, bool]:
    """Return the decimal mark for a column of cells like this one, and whether it is certain."""
    mark = "." if "." in cell else ","
    if saved.get("decimal") == mark:
        return mark, True
    if saved.get("thousands") == mark:
        return OTHER_MARK[mark], True
    usual = mark if hints.separator == ";" else "."
    return implied_decimal(saved) or hints.neighbours or usual, False


def implied_decimal(format: Format) -> str | None:
    return format.get("decimal") or OTHER_MARK.get(format.get("thousands", ""))
