"""A column once it is typed, and what happens when only most of its cells fit a type."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from pyml_array import InputError
from pyml_data._reading.cells import Column
from pyml_data._reading.notes import Note, option, shown
from pyml_data._reading.options import Format

_NEVER_TEXT_FROM = 0.8
_DOUBTFUL_TEXT_FROM = 0.5
_NEAR_THE_TOP = 5


@dataclass
class Typed:
    """Values in an Arrow array, with null for missing, and how to read them again.

    Attributes:
        rivals: Date formats that fit too, with the error to raise if another column has one.
    """

    values: Any
    format: Format
    notes: list[Note] = field(default_factory=list)
    style_is_guess: bool = False
    marks_found: Collection[str] = ()
    rivals: dict[str, InputError] = field(default_factory=dict)


@dataclass
class KeepText:
    """The verdict that a column is not of the type that was tried."""

    notes: list[Note] = field(default_factory=list)


def remark(column: Column, topic: str, text: str, *, doubtful: bool = False) -> Note:
    return Note(f"Column {column.name!r} {text}", doubtful, topic, column.name)


def misfit(column: Column, row: int, problem: str, *, declared: bool) -> InputError:
    """Return the error for a cell that doesn't fit its column, with the ways out."""
    fix = f"Correct it, or pass it to {option('missing')} if it stands for a missing value."
    if not declared:
        fix += f" If the column is text, name it in {option('text')}."
        if row < _NEAR_THE_TOP:
            fix += f" If the table starts further down, pass {option('skip_rows')}."
    return column.error(row, f"{problem}. {fix}")


def refuse_or_keep_text(
    column: Column, kind: str, row: int, problem: str, share: float
) -> KeepText:
    """Judge a column in which `row` doesn't fit, and `share` of the cells are of this `kind`."""
    if share >= _NEVER_TEXT_FROM:
        raise misfit(column, row, problem, declared=False)
    if share < _DOUBTFUL_TEXT_FROM:
        return KeepText()
    text = (
        f"was read as text: {share:.0%} of its cells are {kind}s, but others are like "
        f"{shown(column.cells[row].as_py())}. If those stand for missing values, pass them to "
        f"{option('missing')}."
    )
    return KeepText([remark(column, "partly " + kind, text, doubtful=True)])
