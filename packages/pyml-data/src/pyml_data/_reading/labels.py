"""Columns of text."""

import unicodedata

import pyarrow.compute as pc

from pyml_array.errors import quoted
from pyml_data._reading.cells import Cells, Column, among, emptied, is_ascii, rewritten, sample
from pyml_data._reading.notes import Note, option
from pyml_data._reading.options import Format
from pyml_data._reading.spelling import MISSING_MARKS, tidied
from pyml_data._reading.typed import Typed, remark

_BOOLEANS = {"true": "True", "false": "False"}
_MOST_LABELS = 2000
_TOP = 5 * _MOST_LABELS  # rows, which often show that there are more


def read_text(column: Column, saved: Format | None) -> Typed:
    """Read cells that are trimmed. Missing marks stay, because here they can be labels."""
    labels = _labels(column.cells)
    words = {label.lower() for label in labels if label not in MISSING_MARKS}
    if saved.get("boolean") if saved else words and words <= _BOOLEANS.keys():
        cells = emptied(column.cells, among(column.cells, MISSING_MARKS))
        cells = rewritten(cells, lambda label: _BOOLEANS.get(label.lower(), label))
        return Typed(cells, {"type": "text", "boolean": True})

    cells, tidy = column.cells, [*map(tidied, labels)]
    if (tidy != labels) if labels else not is_ascii(cells):
        cells = rewritten(cells, tidied)
    notes = _label_notes(column, list(dict.fromkeys(tidy)), saved)
    return Typed(cells, {"type": "text"}, notes)


def _labels(cells: Cells) -> list[str]:
    """Return the distinct values of a column of categories, and none for free text or names."""
    if len(cells) > _MOST_LABELS:
        chosen = sample(cells)
        if len(set(chosen)) == len(chosen) > _MOST_LABELS**0.5:
            return []
    if len(cells) > 10 * _TOP and pc.count_distinct(cells.slice(0, _TOP)).as_py() > _MOST_LABELS:
        return []
    values = pc.unique(cells).drop_null()
    labels: list[str] = values.to_pylist() if len(values) <= _MOST_LABELS else []
    return labels


def _label_notes(column: Column, labels: list[str], saved: Format | None) -> list[Note]:
    notes = []
    spellings: dict[str, list[str]] = {}
    for label in labels:
        essence = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
        spellings.setdefault(essence, []).append(label)
    if alike := [group for group in spellings.values() if len(group) > 1]:
        text = (
            "has labels that differ only in case, letter width or a final period, and they were "
            f"kept apart: {'; '.join(map(quoted, alike[:3]))}. If they are one, spell them alike."
        )
        notes.append(remark(column, "label case", text, doubtful=True))
    if saved is None and (marks := [label for label in labels if label in MISSING_MARKS]):
        text = (
            f"is text, so {quoted(marks)} was kept as a label. If it stands for a missing value, "
            f"pass it to {option('missing')}."
        )
        notes.append(remark(column, "mark as label", text))
    return notes
