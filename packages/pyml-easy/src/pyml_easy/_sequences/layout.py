"""Files with a sample in each row: where the targets stand, and how the rest holds a sequence."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.checks import folded, match_columns
from pyml_array.errors import counted, quoted
from pyml_array.parameters import choice, whole
from pyml_array.schema import Record, require
from pyml_data import read_ragged
from pyml_data.pipes import rereading
from pyml_easy._preparing.roles import name_words
from pyml_easy._sequences.lengths import ENOUGH_TO_COMPARE, check_ends, check_lengths, check_start

if TYPE_CHECKING:
    import pandas as pd

    from pyml_data import RaggedTable

FileName = str | os.PathLike[str]
_ENDS = ("first", "last")
_MOST_COUNTERS = 3
_ROW_WORDS = frozenset({"id", "idx", "index", "row", "unnamed"})


@register("easy.Layout")
@dataclass(frozen=True)
class Layout(Record):
    """How a file's rows are built.

    Attributes:
        target: "first", "last", or the names of the target columns.
        outputs: How many cells of a row are targets.
        ragged: Whether rows differ in length. None allows it, unless only a few do.
        columns: The names of the sequence's columns in the training file, if it had a header.
        left_out: Its other columns, which another file may have too.
        end: Where named targets stood, if first or last, for files that have no header.
        counters: How many columns before the sequence numbered the rows.
    """

    target: str | tuple[str, ...] = "last"
    outputs: int = 1
    variables: int = 1
    schema: str = "grouped"
    ragged: bool | None = None
    columns: tuple[str, ...] | None = None
    left_out: tuple[str, ...] = ()
    end: str | None = None
    counters: int = 0

    def __post_init__(self) -> None:
        from pyml_reservoir.flat import SCHEMAS

        whole(self.outputs, "outputs", 0, 2**20)
        whole(self.variables, "variables", 1)
        choice(self.schema, "schema", SCHEMAS)
        choice(self.ragged, "ragged", (None, True, False))
        choice(self.end, "end", (None, *_ENDS))
        whole(self.counters, "counters", 0, _MOST_COUNTERS)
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


def read_rows(path: FileName, layout: Layout, **options: Any) -> "RaggedTable":
    """Read a file, which must start with its header or its samples."""
    table = _with_wanted_header(path, layout, **options)
    if options.get("skip_rows") is None:
        with naming(path):
            check_start(table, layout.ragged)
    return table


@rereading()
def _with_wanted_header(path: FileName, layout: Layout, **options: Any) -> "RaggedTable":
    """A first row of numbers is the header if it has the names that are wanted."""
    wanted = layout.columns or (layout.target if isinstance(layout.target, tuple) else None)
    if wanted and options.get("header") is None:
        with suppress(InputError):
            table = read_ragged(path, **options | {"header": True})
            ((name, at), *_) = _named_positions(table, wanted).items()
            if not table.columns({name: at}, [name])[name].eq(name).any():  # or it is a label
                return table
    return read_ragged(path, **options)


def split_rows(
    table: "RaggedTable",
    layout: Layout,
    apart: Sequence[str] = (),
    text: Sequence[str] = (),
    needs_targets: bool = True,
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
        if layout.ragged is not True and min(targets.values(), default=0) < 0:
            check_ends(table, layout.outputs)
        if strays := _strays(rest):
            doubts.append(f"Left out {quoted(strays)}: the sequence's columns are numbered.")
            others = _named_positions(table, [*others, *strays])
        rows = table.sequences(without=[*targets.values(), *others.values()])
        columns = tuple(name for name in rest if name not in strays)
        if counters := _counters(rows, 0 if again else layout.counters):
            which = quoted(columns[:counters]) or f"{counted(counters, 'leading column')}"
            doubts.append(f"Left out {which}, as row numbers.")
            rows = [row[counters:] for row in rows]
            others, columns = (
                _named_positions(table, [*others, *columns[:counters]]),
                columns[counters:],
            )
        layout = replace(layout, left_out=tuple(others), counters=counters)
        if len(names) > len(targets) > 0:
            # With no header, other columns would pass for steps of a sequence of any length.
            is_plain = len(others) == counters or (
                not layout.ragged and len({*map(len, rows)}) == 1
            )
            end = _end_of(names, [*targets]) if is_plain else None
            layout = replace(layout, target=tuple(targets), end=end)
        if names and not layout.ragged and {len(row) for row in rows} == {len(columns)}:
            layout = replace(layout, columns=columns)
    check_lengths(rows, table.places, layout.ragged)
    sequences = [
        unflattened(row, layout.variables, layout.schema, f"the sequence on {place}")
        for row, place in zip(rows, table.places, strict=True)
    ]
    answers = table.columns(targets if needs_targets else {})
    for row, column in np.argwhere(answers.isna().to_numpy())[:1]:
        raise InputError(f"the row on {table.places[row]} lacks its {answers.columns[column]!r}")
    for name in answers:
        if (spelt := answers[name].astype(str).str.casefold()).isin(["true", "false"]).all():
            answers[name] = (spelt == "true").astype(int if len(targets) > 1 else bool)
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


def check_default_target(file: SampleFile, dropped: Sequence[str]) -> None:
    """Refuse a last column that is named like the sequence's, if another may be the target."""
    steps = {_stem(name) for name in file.layout.columns or ()}
    rivals = [
        name
        for name in file.others.columns
        if folded(name) not in map(folded, dropped) and _ROW_WORDS.isdisjoint(name_words(name))
    ]
    if rivals and any(_stem(name) in steps for name in file.targets.columns):
        raise InputError(
            f"the last column, {file.targets.columns[-1]!r}, is named like the sequence's. Pass "
            f"target={rivals[0]!r}, or target='last' if it is the target"
        )


def _stem(name: str) -> str:
    return re.sub(r"\d+", "", name)


def _target_positions(table: "RaggedTable", layout: Layout) -> dict[str, int]:
    count = layout.outputs
    end, named = layout.target, None
    if isinstance(layout.target, tuple):
        named = layout.target[:count]
        if table.names is not None or layout.end is None:
            found = _named_positions(table, named)
            if found and table.names and _end_of(table.names, [*found]) == "last":
                return dict(zip(found, range(-count, 0), strict=True))
            return found
        end = layout.end
    if table.lengths.min() <= count:
        raise InputError(
            f"the row on {table.places[table.lengths.argmin()]} is too short for a sequence and "
            f"{counted(count, 'target')}"
        )
    positions = range(count) if end == "first" else range(-count, 0)
    if named is not None:
        return dict(zip(named, positions, strict=True))
    if table.names and len(table.names) > count:
        return {table.names[position]: position for position in positions}
    return {"target" + f"{at + 1}" * (count > 1): position for at, position in enumerate(positions)}


def _named_positions(table: "RaggedTable", wanted: Sequence[str]) -> dict[str, int]:
    """Columns that end the header are found at the end of each row, however long it is."""
    if not wanted:
        return {}
    if table.names is None:
        raise InputError(
            f"there is no header, and so no column {wanted[0]!r}. In training, give the target as "
            "first or last. For a single series with a row for each time point, use pyml forecast"
        )
    names = table.names
    found = {names[at]: at for name in wanted for at in match_columns([name], names)}
    return {name: at - len(names) * (2 * at >= len(names)) for name, at in found.items()}


def _end_of(names: list[str], targets: list[str]) -> str | None:
    if names[-len(targets) :] == targets:
        return "last"
    return "first" if names[: len(targets)] == targets else None


def _strays(names: list[str]) -> list[str]:
    """Return names such as `id` or `row_1` among `t1`, `t2` and so on, but not `x` before `x.1`."""
    stems = Counter(map(_stem, names))
    present = set(names)
    plain = [
        name
        for name in names
        if stems[stem := _stem(name)] == 1
        and f"{name}.1" not in present
        and (stem == name or not _ROW_WORDS.isdisjoint(name_words(stem)))
    ]
    return plain if 2 * len(plain) < len(names) else []


def _counters(rows: list[NDArray[np.float64]], expected: int) -> int:
    """Return how many leading values number the rows. So many were `expected` from training."""
    width = min(_MOST_COUNTERS + 1, *map(len, rows))
    leads = np.array([row[:width] for row in rows]).T
    is_whole = (leads == leads.round()).all(axis=1)
    for at, column in enumerate(leads):
        steps = np.diff(column)
        counts = len(rows) > ENOUGH_TO_COMPARE and set(steps) in ({1}, {-1})
        if len(rows) > 3 * ENOUGH_TO_COMPARE and not counts:  # some rows filtered out, or shuffled
            is_sorted = (steps > 0).all() or (steps < 0).all()
            counts = is_sorted or (len(set(column)) == len(column) and not is_whole[-1])
        if not (is_whole[at] and (counts or at < expected)):
            return at
    return expected if expected < width else 0  # values that all count are the sequence
