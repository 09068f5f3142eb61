"""The one way in for series, and the way back out to the form that they came in."""

import math
import sys
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.checks import as_array, as_floats
from pyml_array.errors import counted
from pyml_array.memory import read_only, require_memory
from pyml_array.parameters import flag, whole

if TYPE_CHECKING:
    from pyml_ts._series.timeline import Timeline

Floats = NDArray[np.float64]


@register("ts.Form")
@dataclass(frozen=True)
class Form:
    """All about some series but their values: enough to label what follows them.

    Attributes:
        single: Whether one series was given by itself, and not as a column.
        names: The name of each series; None for arrays, whose results are arrays too.
        timeline: None if the rows have no times, and are counted from 0.
    """

    count: int
    length: int
    single: bool
    names: list[Any] | None = None
    timeline: "Timeline | None" = None

    def labelled(self, rows: NDArray[Any], start: int, index: Any = None) -> Any:
        """Give `rows`, shape (time, series), this form, with times from number `start` on."""
        if self.names is None:
            return rows[:, 0] if self.single else rows
        import pandas as pd

        index = self.times(start, len(rows)) if index is None else index
        copy = not rows.flags.owndata  # a view may be of the caller's own values
        if self.single:
            return pd.Series(rows[:, 0], index, name=self.names[0], copy=copy)
        return pd.DataFrame(rows, index, pd.Index(self.names), copy=copy)

    def times(self, start: int, count: int) -> Any:
        """Return a pandas index of `count` times from number `start` on."""
        import pandas as pd

        if self.timeline is None:
            return pd.RangeIndex(start, start + count)
        return self.timeline.times(start, count)

    def period(self, given: object, shortest: int = 1) -> int:
        """Check a `given` period. If it is None, return the usual one for these times."""
        if given is None:
            if self.timeline is None or not self.timeline.periods:
                raise InputError(
                    "period is not given, and y has no dates or stamps that imply one. Give the "
                    "number of steps in a season, such as period=12"
                )
            given = self.timeline.periods[0]
        return whole(given, "period", shortest, 2**31)

    def require_times(self, other: "Panel", start: int) -> None:
        """Raise if both have times, and `other`'s are not these from `start` on."""
        ours, theirs = self.timeline, other.form.timeline
        if not ours or not theirs:
            return
        numbered = [each for each in (ours, theirs) if each.kind in ("number", "fraction")]
        if not numbered or sum(each.name is not None for each in numbered) == 2:
            wanted, given = (
                form.times(at, other.form.length) for form, at in ((self, start), (other.form, 0))
            )
            if getattr(wanted, "tz", None) and getattr(given, "tz", None):
                given = given.tz_convert(wanted.tz)
            is_rounded = "fraction" in (ours.kind, theirs.kind)
            if not (
                wanted.equals(given) or (is_rounded and max(abs(wanted - given)) < ours.step / 4)
            ):
                raise InputError(
                    f"{other.name} must run from {wanted[0]} to {wanted[-1]}, but runs from "
                    f"{given[0]} to {given[-1]}"
                )

    def to_saved(self) -> dict[str, Any]:
        plain = (str, int, float, tuple, np.number, type(None))
        names = self.names and [n if isinstance(n, plain) else str(n) for n in self.names]
        return vars(self) | {"names": names, "timeline": self.timeline and self.timeline.to_saved()}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        if saved["timeline"] is not None:
            from pyml_ts._series.timeline import Timeline

            saved = saved | {"timeline": Timeline.from_saved(saved["timeline"])}
        form = cls(**saved)
        whole(form.length, "length", 1)
        whole(form.count, "count", 1, 1 if flag(form.single, "single") else 2**40)
        names = form.names
        if names is not None and not (isinstance(names, list) and len(names) == form.count):
            raise InputError(f"it must name {form.count} series")
        if not all(isinstance(name, Hashable) for name in names or ()):
            raise InputError("the series' names must be labels")
        return form


@dataclass(frozen=True, eq=False)
class Panel:
    """Checked series that share their times.

    Attributes:
        table: float64 of shape (time, series), in any layout. It may be the caller's memory.
        name: The argument's name, for messages.
        index: The pandas index of the rows, or None for an array.
        was_sorted: Whether the rows came out of order.
    """

    table: Floats
    form: Form
    name: str = "y"
    index: Any = None
    was_sorted: bool = False

    @cached_property
    def has_gaps(self) -> bool:
        return math.isnan(self.table.min())

    @cached_property
    def values(self) -> Floats:
        """Shape (series, time), C-ordered and read-only."""
        return read_only(self.table.T)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """The row of each series' first value."""
        if not np.isnan(self.table[0]).any():
            return np.zeros(self.form.count, np.int64)
        return np.asarray(np.argmax(~np.isnan(self.table), axis=0), np.int64)

    def labelled(self, rows: NDArray[Any], start: int = 0) -> Any:
        """Give `rows`, shape (time, series), the form of the input, from its row `start` on."""
        index = None if self.index is None else self.index[start : start + len(rows)]
        is_inside = index is not None and len(index) == len(rows)
        return self.form.labelled(rows, start, index if is_inside else None)

    def head(self, length: int) -> "Panel":
        """Return the first `length` rows."""
        index = None if self.index is None else self.index[:length]
        return Panel(self.table[:length], replace(self.form, length=length), self.name, index)

    def beside(self, other: Any, name: str) -> "Panel":
        """Check a table with a row for each of these. Times, if both have them, must agree."""
        table = as_panel(other, name, gaps=True)
        if table.form.length != self.form.length:
            raise InputError(
                f"{name} must have a row for each of the {self.form.length:,} steps of "
                f"{self.name}, but has {table.form.length:,}"
            )
        if self.was_sorted != table.was_sorted and not np.array_equal(self.index, table.index):
            raise InputError(
                f"the rows of {self.name} and {name} can't be paired, since just one of them is "
                "out of order. Give both the same index, or sort them first"
            )
        self.form.require_times(table, 0)
        return table

    def subject(self, series: int) -> str:
        """Name a series for a message, as in "column 'sales' of y"."""
        if self.form.single:
            return self.name
        names = self.form.names
        return f"column {repr(str(names[series])) if names else series} of {self.name}"

    def place(self, row: int) -> str:
        """Name a row for a message, as in "position 3 (2024-04-01)"."""
        if self.index is None:
            return f"position {row}"
        from pyml_ts._series.timeline import spelled

        label = spelled(self.index[row])
        return f"position {row}" + (f" ({label.strip('()')})" if label != str(row) else "")

    def only_series(self) -> Self:
        """Return this panel, unless it holds several series."""
        if self.form.count > 1:
            raise InputError(f"{self.name} must be one series, got shape {self.table.shape}")
        return self

    def require_values(self, fewest: int, purpose: str) -> None:
        """Raise unless each series has `fewest` values that are not missing."""
        if len(self.table) >= fewest and not self.has_gaps:
            return
        counts = len(self.table) - np.isnan(self.table).sum(axis=0)
        for series in np.flatnonzero(counts < fewest)[:1].tolist():
            raise InputError(
                f"{self.subject(series)} is too short: it has "
                f"{counted(int(counts[series]), 'value')}, and {purpose} needs at least {fewest:,}"
            )

    def require_no_gaps(self, late_starts: bool = False) -> None:
        """Raise at the first missing value; with `late_starts`, the first after a value."""
        if not self.has_gaps:
            return
        missing = np.isnan(self.table)
        if late_starts:
            missing &= np.arange(len(missing))[:, np.newaxis] >= self.starts
        if missing.any():
            row, series = map(int, np.argwhere(missing)[0])
            raise InputError(
                f"{self.subject(series)} has a missing value (NaN, or a date with no row) at "
                f"{self.place(row)}. Fill the gaps first, as with pyml.impute"
            )


def as_panel(
    y: Any, name: str = "y", *, gaps: bool = False, regular: bool = True, listed: bool = False
) -> Panel:
    """Check a series, a table with one in each column, or a dict of them.

    Rows with times are put in order.

    Args:
        gaps: Allow NaN.
        regular: Times must be evenly spaced, and a missing one becomes a row of NaN. Otherwise
            the rows are taken as they are, and there is no timeline.
        listed: A list of arrays holds a series in each, and not a row.
    """
    if isinstance(y, Panel):
        panel = y
    elif isinstance(y, Mapping) or (listed and _holds_series(y)):
        panel = _of_several(y, name, regular)
    elif is_labelled(y):
        panel = _of_frame(y, name, regular)
    else:
        array = as_array(y, name)
        table = _checked(array, name)
        panel = Panel(table, Form(table.shape[1], len(table), array.ndim == 1), name)
    if not gaps:
        panel.require_no_gaps()
    return panel


def is_labelled(y: object) -> bool:
    """Whether `y` comes with names or times: a pandas object, a polars frame or a dict."""
    return _is_pandas(y) or hasattr(y, "get_columns") or isinstance(y, Mapping)


def _is_pandas(y: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(y, pandas.Series | pandas.DataFrame)


def _holds_series(y: Any) -> bool:
    if not isinstance(y, list | tuple) or not y or not hasattr(y[0], "__len__"):
        return False
    if isinstance(y[0], list | tuple):
        if any(not hasattr(each, "__len__") or len(each) != len(y[0]) for each in y):
            return True
        if len(y[0]) > 1:
            raise InputError(
                f"y is {len(y):,} lists of {len(y[0]):,}, which may be series or rows. For series, "
                "pass a list of arrays or a dict. For rows, pass numpy.array(y)"
            )
        return False
    return np.ndim(y[0]) == 1


def _checked(array: NDArray[Any], name: str, names: list[str] | None = None) -> Floats:
    if array.ndim not in (1, 2):
        raise InputError(f"{name} must have shape (time,) or (time, series), got {array.shape}")
    if not array.size:
        raise InputError(f"{name} is empty: it has shape {array.shape}")
    floats = as_floats(array, name, columns=names, gaps=True)
    return floats.astype(np.float64, copy=False).reshape(len(array), -1)


def _of_frame(y: Any, name: str, regular: bool) -> Panel:
    from pyml_ts._series.frames import numbers_of, ordered
    from pyml_ts._series.shortcut import complete_timeline, is_dated_numbers
    from pyml_ts._series.timeline import as_times, place_rows

    if is_dated_numbers(y):
        complete = complete_timeline(y.index) if regular else None
        if complete or (not regular and y.index.is_monotonic_increasing and not y.index.hasnans):
            table = _checked(y.values, name)
            return Panel(table, Form(1, len(table), True, [y.name], complete), name, y.index)
    frame, was_sorted = ordered(y, name)
    single = frame.ndim == 1
    names = [y.name] if single else frame.columns.tolist()
    table = _checked(numbers_of(frame, name), name, [str(each) for each in names])
    index, timeline = frame.index, None
    if regular and as_times(index) is not None:
        timeline, places = place_rows(index, name)
        if places[-1] >= len(table):
            present, table = table, np.full((places[-1] + 1, len(names)), np.nan)
            table[places] = present
        if len(table) > len(index):
            index = timeline.times(0, len(table))
    return Panel(
        table, Form(len(names), len(table), single, names, timeline), name, index, was_sorted
    )


def _of_several(y: Any, name: str, regular: bool) -> Panel:
    """Series with times are matched by them. Others are taken to end together."""
    named = dict(y) if isinstance(y, Mapping) else dict(enumerate(y))
    if not named:
        raise InputError(f"{name} is empty")
    if all(_is_pandas(each) and each.ndim == 1 and _has_times(each) for each in named.values()):
        return _of_frame(named, name, regular)
    each = [as_panel(one, f"{name}[{key!r}]", gaps=True) for key, one in named.items()]
    if wide := [one for one in each if not one.form.single]:
        raise InputError(f"{wide[0].name} must be one series, got shape {wide[0].table.shape}")
    length = max(one.form.length for one in each)
    require_memory(8 * length * len(each), f"padding {name}", "Give the long series apart")
    values = np.full((len(each), length), np.nan)
    for row, one in zip(values, each, strict=True):
        row[length - one.form.length :] = one.table[:, 0]
    names = list(named) if isinstance(y, Mapping) else None
    return Panel(values.T, Form(len(each), length, False, names), name)


def _has_times(series: Any) -> bool:
    from pyml_ts._series.timeline import as_times

    times = as_times(series.index)
    return times is not None and (times.dtype.kind not in "iu" or times.name is not None)
