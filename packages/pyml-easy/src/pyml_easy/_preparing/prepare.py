"""From a frame and the user's wishes to examples, saying what was decided on the way."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import match_columns
from pyml_array.errors import counted, quoted
from pyml_array.schema import Column, Kind, column_names, read_columns
from pyml_easy._examples.examples import Examples
from pyml_easy._examples.tasks import Task, choose_task
from pyml_easy._preparing.clocks import as_clock, found_clock, with_dates_read
from pyml_easy._preparing.free_text import has_words, is_free_text
from pyml_easy._preparing.origin import gap_marks, saved_formats
from pyml_easy._preparing.roles import is_key, mostly_distinct, useless_columns
from pyml_easy._preparing.spelt_dates import Format, spelt_dates
from pyml_easy._preparing.ties import (
    best_grouping,
    duplicate_groups,
    joined_groups,
    with_copied_texts,
)

Say = Callable[[str], None]
Names = str | Sequence[str]


class EstimatorError(InputError):
    """The user's own estimator does not suit the table. The command names the file it came from."""


@dataclass(frozen=True)
class Wishes:
    """What the user said about the columns; `build` describes each field.

    Attributes:
        estimator: The class of the user's own model, if that is what sets the task.
    """

    target: str
    task: str | None
    drop: Names
    categorical: Names
    use: Names
    time: str | bool
    group: str | None
    text: Names = ()
    estimator: str | None = None


class Prepared(NamedTuple):
    """`manner` says how the examples will be split, and `formats` how their columns were spelt."""

    examples: Examples
    task: type[Task]
    manner: str
    formats: dict[str, Format]


def listed(names: Names | None) -> list[str]:
    """Return one name, several or none as a list."""
    each = names if np.iterable(names) and not isinstance(names, str) else [names]
    return [str(name) for name in each if name is not None]


def prepare(frame: object, wishes: Wishes, say: Say) -> Prepared:
    names = column_names(frame)

    def resolved(wanted: Names | None) -> list[str]:
        return [names[match_columns([text], names)[0]] for text in listed(wanted)]

    [target_name] = resolved(str(wishes.target))
    drop, categorical, use = map(resolved, (wishes.drop, wishes.categorical, wishes.use))
    group, text = resolved(wishes.group), resolved(wishes.text)
    time = [] if isinstance(wishes.time, bool) else resolved(wishes.time)
    if target_name in drop + group + time:
        raise InputError(f"the target {target_name!r} can't also be dropped, the group or the time")
    if clashes := [name for name in text if name in (target_name, *categorical, *group, *time)]:
        raise InputError(
            f"{quoted(clashes)} can't be free text and also the target, a category, the group or "
            "the time"
        )

    # Dropping a date or a patient's id from the inputs does not make a shuffled split honest.
    kinds: dict[str, Kind | None] = {
        name: None for name in names if name not in drop or name in time or _readable(frame, name)
    }
    kinds |= dict.fromkeys(categorical + group + text, "category")
    columns = {column.name: column for column in read_columns(frame, kinds)}
    target = columns.pop(target_name)
    if target_name not in use and (marks := [m for m in gap_marks(frame) if m in target.labels]):
        say(
            f"In the target, {quoted(marks)} is no class but a gap, as elsewhere (--use overrides)."
        )
        target = without_labels(target, marks)
    labelled = rows_with_target(target, say)
    target = target.take(labelled)
    formats = saved_formats(frame, kinds)
    columns |= {name: with_dates_read(c) for name, c in columns.items() if not kinds[name]}
    unjudged = [c for name, c in columns.items() if not kinds[name] and name not in formats]
    for dated, spelling in spelt_dates(unjudged, set(drop) - set(time), say):
        columns[dated.name], formats[dated.name] = dated, spelling
    # Errors count all rows, so clocks are read from whole columns.
    whole, columns = columns, {name: column.take(labelled) for name, column in columns.items()}
    check_varies(target, "row")
    try:
        why = f"as the {wishes.estimator} is for that" if wishes.estimator else "as asked"
        task, decision = choose_task(target, wishes.task, why)
        target = target.as_kind(task.kind)
    except InputError as error:
        if wishes.estimator is None:
            raise
        raise EstimatorError(f"the {wishes.estimator} is for {wishes.task}, but {error}") from None
    say(decision)

    wanted = {*use, *categorical, *time, *text}
    clock = as_clock(whole[time[0]]).take(labelled) if time else None
    grouping = columns[group[0]] if group else None
    if wishes.time is True and grouping is None:
        clock = found_clock(list(whole.values()), say, labelled, drop, categorical)
    if clock is None and grouping is None:
        grouping = best_grouping([c for name, c in columns.items() if name not in wanted])
    elif grouping is None and (
        key := best_grouping([c for n, c in columns.items() if n not in wanted])
    ):
        say(
            f"The test goes by time, so it measures mostly on values of {key.name!r} that training "
            "has seen. For new ones, use --group."
        )
    if grouping is not None and grouping.name not in drop:
        way_back = "" if group else " (--use overrides)"
        say(f"Left out {grouping.name!r}: it names the groups{way_back}.")
    candidates = [c for name, c in columns.items() if name not in drop and c is not grouping]
    texts = {*text, *(c.name for c in candidates if c.name not in categorical and is_free_text(c))}
    inputs = _choose_inputs(candidates, wanted, texts, say)
    kept = tuple(column.name for column in inputs if column.name in texts)
    examples, manner = tie(inputs, target, clock, grouping, kept)
    guessed = tuple(name for name in kept if name not in wanted)
    examples = replace(examples, guessed_texts=guessed, places=labelled)
    return Prepared(examples, task, manner, formats)


def rows_with_target(target: Column, say: Say) -> NDArray[np.intp]:
    """Return the rows that have a target, and name the others."""
    absent = np.flatnonzero(~target.present)
    if len(absent) == len(target.values):
        raise InputError(f"no row has a value in the target column {target.name!r}")
    if len(absent):
        shown = ", ".join(str(row + 1) for row in absent[:8]) + (", ..." if len(absent) > 8 else "")
        say(
            f"Left out {counted(len(absent), 'row')} without a value for {target.name!r} "
            f"(counting from 1, below the header): {shown}."
        )
    return np.flatnonzero(target.present)


def without_labels(column: Column, labels: Collection[str]) -> Column:
    """Turn these labels into gaps."""
    cells = ["" if label in labels else label for label in column.labels]
    return Column.of_categories(column.name, column.values, cells) if cells else column


def check_varies(target: Column, rows: str) -> None:
    """Refuse a target with one value."""
    if not np.ptp(target.values):
        raise InputError(
            f"the target {target.name!r} is the same in every {rows}, so there is nothing to learn"
        )


def _readable(frame: object, name: str) -> bool:
    try:
        read_columns(frame, {name: None})
    except InputError:
        return False
    return True


def _choose_inputs(
    candidates: list[Column], wanted: set[str], texts: set[str], say: Say
) -> list[Column]:
    useless = useless_columns(candidates, wanted | texts)
    for name, reason in useless.items():
        way_back = " (--use overrides)" if reason == "an identifier" else ""
        if way_back and any(column.name == name and has_words(column) for column in candidates):
            way_back = " (--use makes it a category, and --text a bag of words)"
        say(f"Left out {name!r}: it is {reason}{way_back}.")
    inputs = [
        column.as_kind("category") if is_key(column) and not mostly_distinct(column) else column
        for column in candidates
        if column.name not in useless
    ]
    if not inputs:
        causes = "".join(f"; {name!r} is {reason}" for name, reason in useless.items())
        raise InputError(f"no column is left to learn from{causes}")
    for kind, plural in (("number", "Numbers"), ("category", "Categories"), ("date", "Dates")):
        if names := [
            column.name for column in inputs if column.kind == kind and column.name not in texts
        ]:
            say(f"{plural} to learn from: {quoted(names, limit=20)}.")
    if names := [column.name for column in inputs if column.name in texts]:
        shown = quoted(names, limit=20)
        say(f"Free text to learn from, as bags of words: {shown} (--categorical overrides).")
    return sorted(inputs, key=lambda column: column.name in texts)


def tie(
    inputs: list[Column],
    target: Column,
    clock: Column | None,
    group: Column | None,
    texts: tuple[str, ...] = (),
) -> tuple[Examples, str]:
    """Return the examples with what a split must respect, and that in words."""
    if clock is None:
        times, groups = None, duplicate_groups(inputs, target)
        manner = "at random" if target.kind == "number" else "at random from each class"
        duplicates = groups
        for column in (column for column in inputs if column.name in texts):
            groups = with_copied_texts(column, groups)
        if groups is not None:
            tied = "duplicate rows" if groups is duplicates else "copies of a row or of a long text"
            manner += f", keeping {tied} together"
    else:
        # Rows from different times are no duplicates, and those from one time stay together.
        times, groups = np.nan_to_num(clock.values, nan=-np.inf), None
        manner = f"the latest by {clock.name!r} (--time and --no-time override)"
        if undated := int(np.sum(~clock.present)):
            manner += f", with {counted(undated, 'undated row')} on neither side"
    if group is not None:
        groups = joined_groups(group, groups)
        manner += f", keeping each {group.name!r} whole"
    return Examples(inputs, target, groups, times, texts), manner
