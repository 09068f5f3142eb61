"""The unit or currency written beside each number of a column."""

import re
from collections import Counter
from typing import NamedTuple

import pyarrow.compute as pc

from pyml_data._reading.cells import (
    Cells,
    Mask,
    emptied,
    filled,
    literal,
    matching,
    sample,
    trimmed,
)
from pyml_data._reading.options import Format
from pyml_data._reading.spelling import CURRENCY, unit_of


class Stripped(NamedTuple):
    """Cells without their unit, and which of them had it."""

    unit: str
    cells: Cells
    had_unit: Mask


def units_in(cells: Cells) -> tuple[list[str], float]:
    """Return the units in a sample, commonest first, and the share of cells that have one."""
    chosen = sample(cells)
    units = Counter(filter(None, map(unit_of, chosen)))
    return [unit for unit, _ in units.most_common()], units.total() / max(len(chosen), 1)


def without_unit(cells: Cells, bare: Mask, saved: Format | None) -> Stripped:
    """Remove the saved unit, or else the one that most cells carry. `bare` marks plain numbers."""
    present = filled(cells)
    if saved is None:
        candidates = units_in(emptied(cells, bare))[0][:1]
    else:
        candidates = [saved["unit"]] if "unit" in saved else []
    for unit in candidates:
        stripped = _stripped(cells, unit)
        if saved or _is_currency(unit) or stripped.had_unit.sum() * 2 >= present.sum():
            return stripped
    return Stripped("", cells, present)


def may_omit_unit(unit: str, saved: Format | None) -> bool:
    # A bare 12 in a column of percentages could mean 12% or 1200%.
    return _is_currency(unit) or (saved is not None and unit != "%")


def _is_currency(unit: str) -> bool:
    return bool(re.fullmatch(CURRENCY, unit))


def _stripped(cells: Cells, unit: str) -> Stripped:
    # '1 year' stands among '2 years'.
    name = literal(unit.removesuffix("s")) + "s?" if len(unit) > 2 else literal(unit)
    pattern = rf"^([-+(]?){name} *| ?{name}(\)?)$"
    bare = trimmed(pc.replace_substring_regex(cells, pattern, r"\1\2"))
    return Stripped(unit, bare, matching(cells, pattern))
