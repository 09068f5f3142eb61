"""Files with a sample in each row: where the targets stand, and how the rest holds a sequence."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.checks import folded, match_columns
from pyml_array.errors import counted, quoted
from pyml_array.parameters import choice, whole
from pyml_array.schema import Record, require

if TYPE_CHECKING:
    import pandas as pd

    from pyml_data import RaggedTable

FileName = str | os.PathLike[str]
_ENDS = ("first", "last")
_ENOUGH_TO_COMPARE = 4


@register("easy.Layout")
@dataclass(frozen=True)
class Layout(Record):
    """How a file's rows are built.

    Attributes:
        target: "first", "last", or the names of the target columns.
        outputs: How many cells of a row are targets.
        ragged: Whether rows differ in length. None allows it, unless only one row does.
        columns: The names of the sequence's columns in the training file, if it had a header.
        left_out: Its other columns, which another file may have too.
    """

    target: str | tuple[str, ...] = "last"
    outputs: int = 1
    variables: int = 1
    schema: str = "grouped"
    ragged: bool | None = None
    columns: tuple[str, ...] | None = None
    left_out: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        from pyml_reservoir.flat import SCHEMAS

        whole(self.outputs, "outputs", 0, 2**20)
        whole(self.variables, "variables", 1)
        choice(self.schema, "schema", SCHEMAS)
        choice(self.ragged, "ragged", (None, True, False))
        is_named = isinstance(self.target, tuple) and len(self.target) >= self.outputs
        require(is_named or self.target in _ENDS, "the file's layout")


def targets_of(target: str | Sequence[str], outputs: int | None) -> dict[str, Any]:
    """Return the fields `target` and `outputs` of a `Layout`, from the user's words."""
    names = tuple(map(str, target if isinstance(target, list | tuple) else [target]))
    if len(names) == 1 and names[0] in _ENDS:
        return {"target": names[0], "outputs": 1 if outputs is None else outputs}
    if outputs not in (None, len(names)) or not names:
        raise InputError(f"outputs is {outputs}, but target names {counted(len(names), 'column')}")
    return {"target": names, "outputs": len(names)}


@dataclass(frozen=True, eq=False)
class SampleFile:
    """A file's sequences, each (time, variables), with its targets and its other columns."""

    sequences: list[NDArray[np.float64]]
    targets: "pd.DataFrame"
    others: "pd.DataFrame"
    places: list[str]
    layout: Layout
    notes: list[str]
    doubts: list[str]


@contextmanager
def naming(path: FileName) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def split_rows(
    table: "RaggedTable", layout: Layout, apart: Sequence[str] = (), text: Sequence[str] = ()
) -> SampleFile:
    """Take each row apart. The columns named in `apart` are not of the sequence."""
    from pyml_reservoir.flat import unflattened

    names, doubts = table.names or [], []
    if twice := [name for name, count in Counter(map(folded, names)).items() if name and count > 1]:
        raise InputError(f"the header has {quoted(twice)} more than once")
    targets = _target_positions(table, layout)
    present = set(map(folded, names))
    again = [name for name in layout.left_out if folded(name) in present]
    others = _named_positions(table, [*apart, *again])
    taken = {position % len(names) for position in [*targets.values(), *others.values()] if names}
    rest = [name for position, name in enumerate(names) if position not in taken]
    if layout.columns is not None and names:
        for row in np.flatnonzero(table.lengths != len(names))[:1]:
            fields = counted(int(table.lengths[row]), "field")
            raise InputError(f"{table.places[row]} has {fields}, and the header {len(names):,}")
        rows = table.sequences(only=match_columns(layout.columns, names))
    else:
        if strays := _strays(rest):
            doubts.append(f"Left out {quoted(strays)}: the sequence's columns are numbered.")
            others = _named_positions(table, [*others, *strays])
        rows = table.sequences(without=[*targets.values(), *others.values()])
        layout = replace(layout, left_out=tuple(others))
        columns = tuple(name for name in rest if name not in strays)
        if names and not layout.ragged and {len(row) for row in rows} == {len(columns)}:
            layout = replace(layout, target=tuple(targets), columns=columns)
    _check_lengths(rows, table.places, layout.ragged)
    sequences = [
        unflattened(row, layout.variables, layout.schema, f"the sequence on {place}")
        for row, place in zip(rows, table.places, strict=True)
    ]
    answers = table.columns(targets)
    for row, column in np.argwhere(answers.isna().to_numpy())[:1]:
        raise InputError(f"the row on {table.places[row]} lacks its {answers.columns[column]!r}")
    extras = table.columns(others, _named_positions(table, text))
    return SampleFile(
        sequences,
        answers,
        extras,
        table.places,
        layout,
        [note.text for note in table.notes if not note.doubtful],
        [note.text for note in table.notes if note.doubtful] + doubts,
    )


def _target_positions(table: "RaggedTable", layout: Layout) -> dict[str, int]:
    count = layout.outputs
    if isinstance(layout.target, tuple):
        return _named_positions(table, layout.target[:count])
    if table.lengths.min() <= count:
        raise InputError(
            f"the row on {table.places[table.lengths.argmin()]} is too short for a sequence and "
            f"{counted(count, 'target')}"
        )
    positions = range(count) if layout.target == "first" else range(-count, 0)
    if table.names and len(table.names) > count:
        return {table.names[position]: position for position in positions}
    return {"target" + f"{at + 1}" * (count > 1): position for at, position in enumerate(positions)}


def _named_positions(table: "RaggedTable", wanted: Sequence[str]) -> dict[str, int]:
    """Columns that end the header are found at the end of each row, however long it is."""
    if not wanted:
        return {}
    if table.names is None:
        raise InputError(
            f"there is no header, and so no column {wanted[0]!r}. Give the target as first or last"
        )
    names = table.names
    found = {names[at]: at for name in wanted for at in match_columns([name], names)}
    return {name: at - len(names) * (2 * at >= len(names)) for name, at in found.items()}


def _strays(names: list[str]) -> list[str]:
    """Return names such as `id` among `t1`, `t2` and so on."""
    plain = [name for name in names if not re.search(r"\d", name)]
    return plain if 2 * len(plain) < len(names) else []


def _check_lengths(rows: list[NDArray[np.float64]], places: list[str], ragged: bool | None) -> None:
    lengths = np.array([len(row) for row in rows])
    usual = int(np.bincount(lengths).argmax())
    odd = np.flatnonzero(lengths != usual)
    is_lone = ragged is None and len(odd) == 1 and len(rows) > _ENOUGH_TO_COMPARE
    if len(odd) and (is_lone or ragged is False):
        raise InputError(
            f"the sequence on {places[odd[0]]} has {counted(int(lengths[odd[0]]), 'value')}, where "
            f"others have {usual:,}. If the file is cut off, copy it again. If lengths may differ, "
            "train with --ragged (ragged=True in Python)"
        )
