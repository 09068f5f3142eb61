"""`load_samples`."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import match_columns
from pyml_array.errors import counted
from pyml_array.features import Features
from pyml_array.parameters import choice, flag, real, whole
from pyml_data import TableWarning, read_table
from pyml_easy._sequences.layout import (
    FileName,
    Layout,
    check_default_target,
    naming,
    read_rows,
    split_rows,
    targets_of,
)

if TYPE_CHECKING:
    import pandas as pd

Names = str | Sequence[str]


@dataclass(frozen=True, eq=False)
class Samples:
    """What `load_samples` returns. It unpacks as `X, y`.

    Attributes:
        X: Sequences as an array (samples, time, variables), or a list if their lengths differ.
            Time points as (samples, variables).
        y: A target for each sample, or a row of them.
        next_input: Of time points or windows, the last one, whose target lies in the future. It
            is shaped as an `X` of one sample.
    """

    X: Any
    y: Any
    next_input: NDArray[np.float64] | None = None

    def __iter__(self) -> Iterator[Any]:
        return iter((self.X, self.y))

    def split(self, test_share: float) -> tuple["Samples", "Samples"]:
        """Return the first samples for training and the last for testing, with no shuffling."""
        count = len(self.X)
        cut = count - round(count * real(test_share, "test_share", 0, 1, "()"))
        if not 0 < cut < count:
            raise InputError(f"a share of {test_share} of {count:,} samples leaves one side empty")
        early, late = (None, None) if self.y is None else (self.y[:cut], self.y[cut:])
        return Samples(self.X[:cut], early), Samples(self.X[cut:], late, self.next_input)


def load_samples(
    path: FileName,
    target: Names | None = None,
    *,
    outputs: int | None = None,
    classes: int | Sequence[Any] | None = None,
    first_class: int | None = None,
    variables: int = 1,
    schema: str = "grouped",
    ragged: bool | None = None,
    drop: Names = (),
    time_points: bool = False,
    window: int | None = None,
    inputs: Names | None = None,
    **options: Any,
) -> Samples:
    """Read a file with a sequence and its targets in each row, or with a row for each time point.

    Args:
        target: "last" (the default), "first", or names from the header. For time points, the
            columns to predict, by default the inputs.
        outputs: How many cells at that end of a row are targets. With 0, `y` is None.
        classes: The classes' names in order, or their number. The targets are then class numbers
            or one-hot columns, and `y` holds names, or else positions from 0.
        first_class: Whether class numbers count from 0 or 1. Needed only if the file can't tell.
        variables: How many variables a row's sequence has.
        schema: Their order: "grouped" by time point, or "var_sequence" for one after the other.
        ragged: Whether rows differ in length. By default they may, unless only a few do.
        drop: Columns of the header to leave out.
        time_points: Pair each row's `inputs` with the next row's targets. Dates set the order.
        window: Like `time_points`, but each sample is so many rows in a run.
        inputs: The columns that time points consist of. By default all numbers.
        options: How the file is saved: `sep`, `encoding`, `decimal`, `header` and so on, as for
            `read_table`.
    """
    if flag(time_points, "time_points") or window is not None:
        if (variables, schema) != (1, "grouped") or any(
            each is not None for each in (outputs, classes, first_class, ragged)
        ):
            raise InputError("time points take no outputs, classes, variables, schema or ragged")
        frame = read_table(path, **options)
        doubts: list[str] = []
        with naming(path):
            samples = _of_time_points(frame, inputs, target, _listed(drop), window, doubts)
        for doubt in doubts:
            warnings.warn(f"{path}: {doubt}", TableWarning, stacklevel=2)
        return samples
    if first_class is not None and classes is None:
        raise InputError("first_class needs classes")
    if inputs is not None:
        raise InputError("inputs needs time_points or window. To leave columns out, use drop")
    ends = targets_of("last" if target is None else target, outputs)
    layout = Layout(**ends, variables=variables, schema=schema, ragged=ragged)
    table = read_rows(path, layout, **options)
    with naming(path):
        file = split_rows(table, layout, _listed(drop))
        if target is None:
            check_default_target(file, _listed(drop))
        if classes is None:
            y = _plain(file.targets) if layout.outputs else None
        else:
            y = _classes(file.targets, file.places, classes, first_class)
    for doubt in file.doubts:
        warnings.warn(f"{path}: {doubt}", TableWarning, stacklevel=2)
    is_even = len(set(map(len, file.sequences))) == 1 and not ragged
    return Samples(np.array(file.sequences) if is_even else file.sequences, y)


def is_one_hot(table: NDArray[Any]) -> NDArray[np.bool_]:
    """Return whether each row is 0 but for one 1."""
    return np.asarray(((table == 1).sum(axis=1) == 1) & ((table == 0) | (table == 1)).all(axis=1))


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _plain(targets: "pd.DataFrame") -> NDArray[Any]:
    table = targets.to_numpy(copy=True)
    return table[:, 0] if table.shape[1] == 1 else table


def _classes(targets: "pd.DataFrame", places: list[str], classes: Any, first: Any) -> Any:
    is_listed = np.iterable(classes) and not isinstance(classes, str)
    names = np.array(list(classes)) if is_listed else np.arange(whole(classes, "classes", 2, 2**20))
    table, count = targets.to_numpy(), len(names)
    if table.shape[1] not in (1, count):
        raise InputError(f"{count} classes need 1 output or {count}, not {table.shape[1]}")
    if table.shape[1] > 1:
        for row in np.flatnonzero(~is_one_hot(table))[:1]:
            raise InputError(f"the targets on {places[row]} are not 0 but for one 1")
        return names[table.argmax(axis=1)]
    numbers = table[:, 0]
    if choice(first, "first_class", (None, 0, 1)) is None:
        first = 0 if (numbers == 0).any() else 1
        if first and np.isin(numbers, np.arange(1, count)).all():
            raise InputError(
                f"no class number is 0 or {count}, so they may count from 0 or 1. Pass first_class"
            )
    known = np.arange(count) + first
    for row in np.flatnonzero(~np.isin(numbers, known))[:1]:
        raise InputError(
            f"the class on {places[row]} is {numbers[row]}, and not a number from {first} to "
            f"{known[-1]}"
        )
    return names[np.searchsorted(known, numbers)]


def _of_time_points(
    frame: "pd.DataFrame",
    inputs: Names | None,
    target: Names | None,
    drop: list[str],
    window: Any,
    doubts: list[str],
) -> Samples:
    from pyml_easy._sequences.order import holes, row_times

    def named(names: Names) -> list[str]:
        return [frame.columns[at] for at in match_columns(_listed(names), list(frame.columns))]

    left_out = named(drop)
    asked = [name for names in (inputs, target) if names is not None for name in named(names)]
    times, spent = row_times(frame.drop(columns=[n for n in asked if frame[n].dtype.kind != "M"]))
    order = np.arange(len(frame)) if times is None else np.argsort(times.to_numpy(), kind="stable")
    numbers = [n for n in frame.columns if frame[n].dtype.kind in "iuf" and n not in spent]
    given = [name for name in numbers if name not in left_out] if inputs is None else named(inputs)
    if not given:
        raise InputError("there is no column of numbers to take as inputs")
    X, y = (
        Features(frame[names], "the table").dense(np.float64)[order]
        for names in (given, given if target is None else named(target))
    )
    width = 1 if window is None else whole(window, "window", 1)
    if len(X) <= width:
        raise InputError(f"it has {counted(len(X), 'row')}, and a sample takes {width + 1:,}")
    if window is not None:
        X = sliding_window_view(X, width, axis=0).swapaxes(1, 2)
    kept: Any = slice(None)
    if times is not None and (is_hole := holes(times.iloc[order])).any():
        is_whole = ~sliding_window_view(is_hole, width).any(axis=1)
        after = f"{times.name!r} has a hole after {times.iloc[order[is_hole.argmax()]]}"
        if is_whole.mean() < 0.5:  # such as nights and weekends, which any window must span
            doubts.append(f"{after}. Most samples span such a hole.")
        else:
            kept = is_whole
            doubts.append(
                f"{after}. Left out {counted(int(np.sum(~kept)), 'sample')} across holes."
            )
    return Samples(X[:-1][kept], (y[width:, 0] if y.shape[1] == 1 else y[width:])[kept], X[-1:])
