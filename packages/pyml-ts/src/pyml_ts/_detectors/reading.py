"""Reading a stream's rows, and placing later ones on the timeline of the first."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.checks import as_array, as_floats, match_columns
from pyml_array.errors import counted
from pyml_ts._series import Floats, Form, Panel, as_panel

_LARGEST = 1e150  # its square is still a number
_LONGEST_PAUSE = 2**22  # steps


def read_rows(X: Any, columns: Any, regular: bool) -> Panel:
    """Check a series or table. With `columns`, take those by name, if `X` has names."""
    if columns is not None and isinstance(X, Mapping):
        keys = list(X)
        X = {keys[place]: X[keys[place]] for place in match_columns(list(columns), keys)}
    elif columns is not None and hasattr(X, "columns"):
        from pyml_ts._series.frames import as_frame

        X = as_frame(X, "X")
        X = X.iloc[:, match_columns(list(columns), list(X.columns))]
    panel = as_panel(X, "X", gaps=True, regular=regular)
    _require_moderate(panel.table, "X", 0)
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


def as_dated_table(x: Any, form: Form) -> Any:
    """Return a row as a frame if it has a date, which may skip some of the stream's; else None."""
    if form.timeline is None or not hasattr(x, "keys"):
        return None
    import pandas as pd

    time = dict(x).get(form.timeline.name, getattr(x, "name", None))
    if not hasattr(time, "year"):
        return None
    return pd.DataFrame([dict(x)], [time]).drop(columns=[form.timeline.name], errors="ignore")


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
        places = grid.get_indexer(index)
    except TypeError:
        places = np.full(len(index), -1)
    for row in np.flatnonzero(np.diff(places, prepend=-1) <= 0)[:1]:
        raise InputError(
            f"X has a row for {spelled(index[row])}, which is not one of the stream's next times. "
            f"Those begin with {', '.join(map(spelled, past.times(past.length, 2)))}. To take the "
            "rows as the next ones, pass them without the index (.to_numpy())"
        )
    length = int(places[-1]) + 1
    table = np.full((length, panel.form.count), np.nan)
    table[places] = panel.table
    form = replace(past, length=past.length + length)
    if timeline.kind == "date" and type(timeline.step) is not pd.DateOffset:
        # Dates are counted from the first, which would take ever longer.
        form = replace(past, length=1, timeline=replace(timeline, first=grid[length - 1]))
    return Panel(table, replace(panel.form, length=length), "X", grid[:length]), form


def _has_times(index: Any, name: Any) -> bool:
    from pyml_ts._series.timeline import as_times

    if index is None or as_times(index) is None:
        return False
    return index.dtype.kind not in "iuf" or (name is not None and index.name == name)
