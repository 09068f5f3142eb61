"""Reading a stream's rows, and placing later ones on the timeline of the first."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.checks import match_columns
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
    require_moderate(panel.table, "X", 0)
    return panel


def require_moderate(rows: Floats, name: str, first_row: int) -> None:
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


def continued(past: Form, panel: Panel) -> tuple[Panel, Form]:
    """Return `panel` with a row of NaN for each time that it skips, and the stream's next form."""
    timeline = past.timeline
    if timeline is None or timeline.kind == "number" or not _has_times(panel.index):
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


def _has_times(index: Any) -> bool:
    from pyml_ts._series.timeline import as_times

    return index is not None and index.dtype.kind not in "iuf" and as_times(index) is not None
