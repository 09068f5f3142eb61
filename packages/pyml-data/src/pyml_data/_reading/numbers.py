"""Numbers as people write them: one style and one unit in a column."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyml_array.errors import quoted
from pyml_data._reading.cells import (
    Column,
    Mask,
    as_mask,
    filled,
    first,
    literal,
    matching,
    with_ascii_forms,
)
from pyml_data._reading.notes import Note, option, shown
from pyml_data._reading.number_style import OTHER_MARK, Spelled, StyleHints, mark_for_ambiguous
from pyml_data._reading.options import Format
from pyml_data._reading.plain_numbers import EXACT_IN_FLOAT, is_damaged_as_float
from pyml_data._reading.spelling import CALCULATION_ERROR, EITHER_STYLE
from pyml_data._reading.typed import KeepText, Typed, misfit, refuse_or_keep_text, remark
from pyml_data._reading.units import may_omit_unit, units_in, without_unit

_CODE = r"^(?:0[0-9]+|\+[0-9]{8,})$"
_BYTE = "(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])"
_IP_ADDRESS = rf"^{_BYTE}(?:\.{_BYTE}){{3}}$"
_MOST_MIXED_UNITS = 3
_NOT_FINITE = "is not a finite number"


def read_numbers(column: Column, saved: Format | None, hints: StyleHints) -> Typed | KeepText:
    """Read cells that are trimmed and hold no missing marks."""
    cells = with_ascii_forms(column.cells)
    present = filled(cells)
    stored = present & (False if column.stored_numbers is None else column.stored_numbers)
    spelled = Spelled(cells, stored)
    if saved is None and (codes := _as_codes(column, spelled, present)):
        return codes

    unit, cells, had_unit = without_unit(cells, spelled.numbers, saved)
    if unit:
        spelled = Spelled(cells, stored)
    decimal = hints.chosen or spelled.commonest_mark()
    fits = spelled.fits[decimal] & (had_unit | stored | may_omit_unit(unit, saved))
    if (present & ~fits).any():
        return _judge(column, saved, spelled, decimal, unit, fits)

    ambiguous = spelled.ambiguous()
    is_certain = hints.chosen is not None or not ambiguous.any()
    if not is_certain:
        example = cells[first(ambiguous)].as_py()
        decimal, is_certain = mark_for_ambiguous(example, saved or {}, hints)
    values = spelled.values(decimal)
    if saved is None and _loses_digits(spelled, values):
        return KeepText([_too_long(column)])
    if unit == "%":
        values = pc.divide(as_floats(values), pa.array(np.where(had_unit, 100.0, 1.0)))
    check_finite(column, values)

    style = spelled.style(decimal)
    typed = Typed(values, {"type": "number"} | style | ({"unit": unit} if unit else {}))
    if not is_certain:
        typed.style_is_guess = True
        typed.notes.append(_two_styles(column, values, first(ambiguous), decimal, hints))
    if saved is None:
        typed.notes += _spelling_notes(column, spelled, typed)
    return typed


def as_floats(values: Any) -> Any:
    return values.cast(pa.float64(), safe=False)


def check_finite(column: Column, values: Any) -> None:
    if pa.types.is_floating(values.type) and pc.any(infinite := pc.is_inf(values)).as_py():
        raise misfit(column, first(as_mask(infinite)), _NOT_FINITE, declared=True)


def _too_long(column: Column) -> Note:
    text = "was read as text: its whole numbers have too many digits to be kept exactly."
    return remark(column, "too long", text)


def _loses_digits(spelled: Spelled, values: Any) -> bool:
    if pa.types.is_integer(values.type):
        return is_damaged_as_float(values)
    is_large = pc.max(pc.abs(values)).as_py() > EXACT_IN_FLOAT
    return is_large and not spelled.matching("[.,eE]").any()


def _as_codes(column: Column, spelled: Spelled, present: Mask) -> KeepText | None:
    """Keep postcodes, telephone numbers and the like as they are written."""
    codes = spelled.matching(_CODE)
    if codes.any() and not (spelled.numbers & spelled.matching("[.,]|^-")).any():
        text = (
            f"was read as text, to keep codes such as {shown(column.cells[first(codes)].as_py())} "
            "whole. If they are quantities, remove the leading zeros or signs."
        )
        # Codes have one length as a rule; a lone '05' among '120' and '7' is more likely a slip.
        lengths = pc.count_distinct(pc.binary_length(spelled.cells)).as_py()
        return KeepText([remark(column, "codes", text, doubtful=lengths > 1)])
    may_be = (spelled.matching(_IP_ADDRESS) == present).all()
    are_addresses = may_be and (matching(spelled.cells, _IP_ADDRESS) == present).all()
    return KeepText() if are_addresses else None


def _judge(
    column: Column, saved: Format | None, spelled: Spelled, decimal: str, unit: str, fits: Mask
) -> KeepText:
    """Deal with a column in which some cells are no numbers, or numbers of another kind."""
    present = filled(spelled.cells)
    alike = spelled.numbers | spelled.matching(f"^{CALCULATION_ERROR}$")
    row = first(present & ~fits)
    if not spelled.numbers[row]:
        problem = _NOT_FINITE if alike[row] else "is not a number"
        problem += f" in {unit!r}" if unit else ""
    elif spelled.fits[decimal][row]:
        problem = f"lacks the column's unit, {unit!r}"
    else:
        problem = f"is not written with the decimal mark {decimal!r}; see {option('decimal')}"
    if saved is not None:
        raise misfit(column, row, problem, declared=True)
    verdict = refuse_or_keep_text(column, "number", row, problem, alike.sum() / present.sum())
    units, share = units_in(column.cells)
    if 1 < len(units) <= _MOST_MIXED_UNITS and share > 0.5:
        text = f"was read as text, because it mixes the units {quoted(units)}. Convert it to one."
        return KeepText([remark(column, "mixed units", text, doubtful=True)])
    return verdict


def _two_styles(column: Column, values: Any, row: int, decimal: str, hints: StyleHints) -> Note:
    cell = column.cells[row].as_py()
    text = (
        f"fits two number styles. {shown(cell)} was read as {values[row].as_py()}; if that is "
        f"wrong, pass {option('decimal')} with {OTHER_MARK[decimal]!r}."
    )
    is_usual = (
        decimal == "." and "." in cell and (hints.separator == "," or hints.neighbours == ".")
    )
    return remark(column, "two styles", text, doubtful=not is_usual)


def narrowly_settled(column: Column, decimal: str) -> list[Note]:
    """Point out the few cells that make a decimal mark of what looks like a thousands separator."""
    marked = matching(column.cells, literal(decimal))
    deciding = marked & ~matching(column.cells, rf"(?:^|[^0-9.,]){EITHER_STYLE}(?:[^0-9.,]|$)")
    if not 0 < 3 * deciding.sum() <= marked.sum():
        return []
    row = first(deciding)
    text = (
        f"was read with the decimal mark {decimal!r} because of {shown(column.cells[row].as_py())} "
        f"on {column.place(row)}. If it sets off thousands in "
        f"{shown(column.cells[first(marked & ~deciding)].as_py())}, correct that cell."
    )
    return [remark(column, "few cells decide", text, doubtful=True)]


def _spelling_notes(column: Column, spelled: Spelled, typed: Typed) -> list[Note]:
    found = []
    if typed.format.get("decimal") == "," and not typed.style_is_guess:
        found.append(("decimal comma", "has decimal commas", ","))
    if "unit" in typed.format:
        unit = typed.format["unit"]
        found.append(("unit", f"is in the unit {unit!r}", ""))
    if spelled.matching(r"^\(").any():
        found.append(("brackets", "has negative numbers in brackets", r"\("))
    notes = []
    for topic, finding, pattern in found:
        row = first(spelled.written(pattern))
        example = f"{shown(column.cells[row].as_py())} was read as {typed.values[row].as_py()}"
        notes.append(remark(column, topic, f"{finding}: {example}.", doubtful=topic == "unit"))
    return notes
