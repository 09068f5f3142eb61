"""Reading a stream's rows, and placing later ones on the timeline of the first."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.checks import as_array, as_floats, folded, match_columns
from pyml_array.errors import counted
from pyml_ts._series.panel import Floats, Form, Panel, as_panel

_LARGEST = 1e150  # its square is still a number
_LONGEST_PAUSE = 2**22  # steps
_AS_THE_NEXT = "To take the rows as the next ones, pass them without the index (.to_numpy())"
_ISO_DATE = re.compile(r"\d{4}-\d\d(-|$)")
_DIGITS = re.compile(r"\d+(\.0)?")
_DAY_IN_DIGITS = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d\d){0,3}")
_WEEK_OR_MONTH_IN_DIGITS = re.compile(r"(19|20)\d\d[0-5]\d")
_DATED = "date", "period"


def next_rows(y: Any, past: Form, columns: Any) -> Floats:
    """Return the values of `y`, which must follow `past` with no gap. Take `columns` by name."""
    if _is_one_row(y, past):
        import pandas as pd

        row, table = timed_row(y, past)
        y = pd.DataFrame([dict(row)]) if table is None else table
    y = with_time_index(y, past, "y")
    panel = read_rows(y, columns, False, "y")
    if not is_timed(past) and panel.form.length > 1:  # only its own times can show a gap
        panel = read_rows(y, columns, True, "y")
    panel.require_no_gaps()
    placed = continued(past, panel)[0]
    if placed.has_gaps:
        from pyml_ts._series.timeline import spelled

        skipped = placed.index[np.argmax(np.isnan(placed.table[:, 0]))]
        raise InputError(
            f"y must go on from where the series stands, but has no row for {spelled(skipped)}. "
            f"Fill the gaps first. {_AS_THE_NEXT}"
        )
    return panel.table


def _is_one_row(y: Any, form: Form) -> bool:
    """Whether a dict or a pandas series runs over the columns of one row, and not over time."""
    if isinstance(y, Mapping):
        return bool(y) and all(isinstance(v, str) or not hasattr(v, "__len__") for v in y.values())
    names = {*(form.names or ()), form.timeline and form.timeline.name}
    is_series = hasattr(y, "iloc") and y.ndim == 1
    return is_series and y.index.inferred_type == "string" and not names.isdisjoint(y.index)


def read_rows(X: Any, columns: Any, regular: bool, name: str = "X") -> Panel:
    """Check a series or table. With `columns`, take those by name, if `X` has names."""
    if columns is not None and isinstance(X, Mapping):
        keys = list(X)
        X = {keys[place]: X[keys[place]] for place in match_columns(list(columns), keys)}
    elif columns is not None and hasattr(X, "columns"):
        from pyml_ts._series.frames import as_pandas

        X = as_pandas(X, name)
        X = X.iloc[:, match_columns(list(columns), list(X.columns))]
    panel = as_panel(X, name, gaps=True, regular=regular)
    _require_moderate(panel.table, name, 0)
    return panel


def _require_moderate(rows: Floats, name: str, first_row: int) -> None:
    """Raise unless the values can be squared. One that can't would spoil a detector for good."""
    few = (
        rows[0].tolist()
        if len(rows) == 1
        else [np.fmax.reduce(rows, None), np.fmin.reduce(rows, None)]
    )
    if any(abs(value) > _LARGEST for value in few):
        row, column = np.argwhere(np.abs(rows) > _LARGEST)[0]
        raise InputError(
            f"{name} is {rows[row, column]:g} at row {first_row + row}, column {column}, but "
            f"values must lie within ±{_LARGEST:g}. Pass NaN for a missing value"
        )


def is_timed(form: Form) -> bool:
    """Whether rows have times, and not just the numbers that pandas gives any frame's."""
    return bool(form.timeline and (form.timeline.kind != "number" or form.timeline.name))


def with_time_index(X: Any, form: Form, name: str = "X") -> Any:
    """Return a table whose column or index of the stream's times is an index like the stream's."""
    if not is_timed(form):
        return X
    keys = list(X if isinstance(X, Mapping) else getattr(X, "columns", ()))
    if (place := _named_time(keys, form)) is None:
        is_named = hasattr(X, "iloc") and _named_time([X.index.name], form) is not None
        is_spelt = is_named and _are_digits(X.index, form)
        return X.set_axis(_time_index(X.index, form, name)) if is_spelt else X
    import pandas as pd

    from pyml_ts._series.frames import as_pandas

    key = keys[place]
    if isinstance(X, Mapping):
        X = pd.DataFrame(dict(X))
    elif not isinstance(X, pd.DataFrame):
        X = as_pandas(X, name)
    if key not in X:  # it has become the index already
        return X
    return X.drop(columns=[key]).set_axis(_time_index(X[key], form, name))


def timed_row(x: Any, form: Form) -> tuple[Any, Any]:
    """Take a row apart. Return its values, and a table of it unless it is the stream's next."""
    is_frame, is_series = hasattr(x, "columns"), hasattr(x, "iloc") and x.ndim == 1
    if is_frame and len(x) != 1:
        raise InputError(f"x must be one row, got shape {x.shape}. update_all takes many rows")
    if is_frame or (is_series and len(x) == 1 and _is_stretch(x, form)):
        return None, x
    if not (is_series or isinstance(x, Mapping)) or not is_timed(form):
        return x, None
    keys, values = (x.index.tolist(), x.tolist()) if is_series else (list(x), list(x.values()))
    if (place := _named_time(keys, form)) is None and len(keys) > form.count:
        dated = [
            at
            for at, key in enumerate(keys)
            if _is_date(values[at]) and key not in (form.names or ())
        ]
        place = dated[0] if len(dated) == 1 and _kind(form) in _DATED else None
    if place is not None:
        del keys[place]
        time = values.pop(place)
    elif len(keys) == form.count == 1 and _is_date(keys[0]) and keys[0] not in (form.names or ()):
        time, keys = keys[0], list(form.names or [0])
    elif not (is_series and _could_be_time(time := x.name, form)):
        return x, None
    if _is_next(time, form) and len(row := dict(zip(keys, values, strict=True))) == len(keys):
        return row, None
    import pandas as pd

    return None, pd.DataFrame([values], _time_index([time], form, "x"), keys)


def _kind(form: Form) -> str | None:
    return form.timeline.kind if form.timeline else None


def _named_time(keys: list[Any], form: Form) -> int | None:
    """Return the place of the key that is named like the stream's times, and is not watched."""
    name = form.timeline.name if form.timeline else None
    if name is None or name in (form.names or ()):
        return None
    if name in keys:
        return keys.index(name)
    others = (at for at, key in enumerate(keys) if key not in (form.names or ()))
    return next((at for at in others if folded(str(keys[at])) == folded(str(name))), None)


def _is_stretch(series: Any, form: Form) -> bool:
    """Whether a pandas series runs over time, and not over the columns of one row."""
    if form.timeline is None or series.index[0] in (form.names or ()):
        return False
    return _has_times(series.index, form.timeline.name)


def _is_date(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_ISO_DATE.match(value))
    return hasattr(value, "year") or isinstance(value, np.datetime64)


def _could_be_time(label: Any, form: Form) -> bool:
    """Whether a pandas row's label is a time, and not its number in a frame or some name."""
    if _kind(form) == "number":
        return isinstance(label, int | float | np.number) or _is_date(label)
    if form.timeline and _kind(form) in _DATED and not _is_date(label):
        from pyml_ts._series.spacing import is_weeks_or_months

        if _DAY_IN_DIGITS.fullmatch(str(label)):
            return True
        if _WEEK_OR_MONTH_IN_DIGITS.fullmatch(str(label)):  # shorter steps may have so many rows
            return is_weeks_or_months(form.timeline.step)
    return isinstance(label, tuple if _kind(form) == "stamp" else timedelta) or _is_date(label)


def _is_next(time: Any, form: Form) -> bool:
    """A quick look that spares most rows a frame. If it fails, `continued` decides."""
    line = form.timeline
    with suppress(ValueError, TypeError, OverflowError):
        if line and line.kind == "date" and _is_date(time):
            return bool(type(line.first)(time) == line.first + line.step * form.length)
        if line and line.kind != "stamp":
            return bool(time == line.first + line.step * form.length)
    return False


def _time_index(times: Any, form: Form, name: str) -> Any:
    """Return times as an index like the stream's, or raise if they can't be read."""
    import pandas as pd

    from pyml_ts._series.timeline import STAMP_LEVELS, as_times

    index, line = pd.Index(times), form.timeline
    if index.nlevels > 1:
        index = index.set_names(STAMP_LEVELS, level=[0, 1])
    elif line:
        index = index.rename(line.name)
    read = _spelt_dates(index, line.step) if line and _are_digits(index, form) else as_times(index)
    if read is None or line is None or not _has_times(read, line.name):
        raise InputError(
            f"{name} has a time that can't be read, among {index[:3].tolist()}. The stream's next "
            f"one is {form.times(form.length, 1)[0]}; give dates as such, or as ISO text"
        )
    return read.to_period(line.step) if line.kind == "period" and read.dtype.kind == "M" else read


def _are_digits(index: Any, form: Form) -> bool:
    """Whether a stream of dates is given whole numbers, or text of them."""
    if _kind(form) not in _DATED or not len(index):
        return False
    return not _is_date(index[0]) and bool(_DIGITS.fullmatch(str(index[0])))


def _spelt_dates(index: Any, step: Any) -> Any:
    """Read digits such as 20240131, 202401 or 2024. A few rows don't show which they are."""
    import pandas as pd

    from pyml_ts.times import are_years, from_digits

    numbers = pd.Index(pd.to_numeric(index, errors="coerce"))
    is_year = are_years(numbers)
    return from_digits(
        numbers * 10_000 + 101 if is_year else numbers, type(step) is pd.offsets.Week
    )


def single_row(x: Any, columns: Any, size: int, number: int) -> Floats:
    """Check row `number` of a stream of `size` values. With `columns`, take those by name."""
    if hasattr(x, "keys"):
        keys, values = list(x.keys()), list(x.values()) if isinstance(x, Mapping) else x.tolist()
        x = values if columns is None else [values[at] for at in match_columns(list(columns), keys)]
    array = as_array(x, "x")
    if array.size != size:
        raise InputError(
            f"x must be one row of {counted(size, 'value')}, got shape {array.shape}. "
            "update_all takes many rows"
        )
    row = array.reshape(1, -1)
    if row.dtype == object and (pandas := sys.modules.get("pandas")):
        row = np.where(pandas.isna(row), np.nan, row)
    if row.dtype != np.float64:
        row = as_floats(row, "x", number, gaps=True).astype(np.float64)
    _require_moderate(row, "x", number)
    return row


def continued(past: Form, panel: Panel) -> tuple[Panel, Form]:
    """Return `panel` with a row of NaN for each time that it skips, and the stream's next form."""
    timeline = past.timeline
    if timeline is None or not is_timed(past) or not _has_times(panel.index, timeline.name):
        return panel, replace(past, length=past.length + panel.form.length)
    import pandas as pd

    from pyml_ts._series.timeline import spelled

    count, index = panel.form.length, panel.index
    try:
        while (grid := past.times(past.length, count))[-1] < index[-1] and count < _LONGEST_PAUSE:
            count *= 2
        if timeline.kind == "fraction":  # these were rounded when they were written
            places = grid.get_indexer(index, "nearest", tolerance=timeline.step / 4)
        else:
            places = grid.get_indexer(index)
    except TypeError:
        places = np.full(len(index), -1)
    for row in np.flatnonzero(np.diff(places, prepend=-1) <= 0)[:1]:
        raise InputError(
            f"{panel.name} has a row for {spelled(index[row])}, which is not one of the stream's "
            f"next times. Those begin with {', '.join(map(spelled, past.times(past.length, 2)))}. "
            f"{_AS_THE_NEXT}"
        )
    length = int(places[-1]) + 1
    table = np.full((length, panel.form.count), np.nan)
    table[places] = panel.table
    form = replace(past, length=past.length + length)
    if timeline.kind == "date" and type(timeline.step) is not pd.DateOffset:
        # Dates are counted from the first, which would take ever longer.
        form = replace(past, length=1, timeline=replace(timeline, first=grid[length - 1]))
    return Panel(table, replace(panel.form, length=length), panel.name, grid[:length]), form


def _has_times(index: Any, name: Any) -> bool:
    from pyml_ts._series.timeline import as_times

    if index is None or as_times(index) is None:
        return False
    return index.dtype.kind not in "iuf" or (name is not None and index.name == name)
