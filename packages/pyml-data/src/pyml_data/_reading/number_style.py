"""Decimal marks, thousands separators and signs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyml_data._reading.cells import Cells, Mask, emptied, matching
from pyml_data._reading.options import Format
from pyml_data._reading.plain_numbers import cast_or_none
from pyml_data._reading.spelling import EITHER_STYLE, UNSIGNED, signed

OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class StyleHints:
    """What settles a column such as '1,234': the user, its neighbours, the file's separator."""

    chosen: str | None = None
    neighbours: str | None = None
    separator: str = ""


@dataclass(frozen=True)
class Spelled:
    """Cells without a unit, and which of them are numbers under each decimal mark."""

    cells: Cells
    stored: Mask
    written: Cells
    fits: dict[str, Mask]

    @classmethod
    def of(cls, cells: Cells, stored: Mask) -> Self:
        written = emptied(cells, stored)
        fits = {mark: stored | matching(written, signed(UNSIGNED[mark])) for mark in OTHER_MARK}
        return cls(cells, stored, written, fits)

    @property
    def numbers(self) -> Mask:
        return self.fits["."] | self.fits[","]

    def commonest_mark(self) -> str:
        return max(self.fits, key=lambda mark: self.fits[mark].sum())

    def ambiguous(self) -> Mask:
        """Mark the cells that have two values, unless other cells show the style."""
        if (self.fits["."] != self.fits[","]).any():
            return np.zeros_like(self.stored)
        return matching(self.written, signed(EITHER_STYLE))

    def style(self, decimal: str) -> Format:
        """Return the marks that these cells use, by role."""
        roles = {"decimal": decimal, "thousands": OTHER_MARK[decimal]}
        return {
            role: mark
            for role, mark in roles.items()
            if pc.any(pc.match_substring(self.written, mark)).as_py()
        }

    def values(self, decimal: str) -> Any:
        """Return int64 if every cell is a whole number that fits, and otherwise float64."""
        digits = pc.ascii_trim(self.written, "()+- ")
        for mark in (" ", "'", OTHER_MARK[decimal]):
            digits = pc.replace_substring(digits, mark, "")
        digits = pc.replace_substring(digits, decimal, ".")
        negative = matching(self.written, "^[-(]|-$")
        if negative.any():
            digits = pc.binary_join_element_wise(pa.array(np.where(negative, "-", "")), digits, "")
        plain = pc.coalesce(digits, self.cells)
        whole = None if matching(plain, "[.eE]").any() else cast_or_none(plain, pa.int64())
        return plain.cast(pa.float64()) if whole is None else whole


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
