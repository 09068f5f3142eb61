"""Giving series times, such as (cycle, position) stamps, and working with those times."""

from collections.abc import Sequence
from typing import Any

from pyml_array import InputError
from pyml_array.checks import as_array, match_columns
from pyml_array.parameters import whole
from pyml_ts._series.panel import as_panel

Stamp = int | tuple[int, int]
_MOST_POSITIONS = 10**8


def time_series(
    data: Any,
    frequency: int = 1,
    start: Stamp = 1,
    end: Stamp | None = None,
    *,
    columns: Sequence[str | int] | None = None,
    exclude: Sequence[str | int] = (),
    label: str | int | None = None,
) -> Any:
    """Return a pandas copy of `data`, whose rows are stamped (cycle, position), both from 1.

    Args:
        frequency: The number of rows in a cycle. Seasonal models take it as their period.
        start: The first row's stamp. A lone number is the start of that cycle.
        end: The last stamp to keep. A lone number is the end of that cycle.
        columns: The columns to keep, by name or number.
        exclude: The columns to leave out.
        label: A column that describes each row. It becomes a third level of the index.

    >>> time_series([5, 6, 7], frequency=4, start=(1960, 3)).index.tolist()
    [(1960, 3), (1960, 4), (1961, 1)]
    """
    import pandas as pd

    from pyml_ts._series.timeline import stamps

    frequency = whole(frequency, "frequency", 1, _MOST_POSITIONS)
    first = _counted(start, "start", frequency, 1)
    if hasattr(data, "get_columns"):
        data = pd.DataFrame(data.to_dict(as_series=False))
    elif not isinstance(data, pd.Series | pd.DataFrame):
        array = as_array(data, "data")
        if array.ndim not in (1, 2):
            raise InputError(f"data must have shape (time,) or (time, series), got {array.shape}")
        data = pd.Series(array) if array.ndim == 1 else pd.DataFrame(array)
    if end is not None:
        count = _counted(end, "end", frequency, frequency) - first + 1
        if count < 1:
            raise InputError(f"end {end} is before start {start}")
        data = data.iloc[:count]
    stamped = data.set_axis(stamps(first, len(data), frequency)).copy()
    if stamped.ndim == 1:
        if columns is not None or exclude or label is not None:
            raise InputError("columns, exclude and label need a table, but data is one series")
        return stamped
    names = list(stamped.columns)
    labels = _named([] if label is None else [label], names)
    dropped = labels + _named(exclude, names)
    kept = [each for each in _named(columns, names) if each not in dropped]
    return (stamped.set_index(labels, append=True) if labels else stamped)[kept]


def time_range(y: Any, start: Any = None, end: Any = None) -> Any:
    """Return the rows from `start` to `end`, both included: dates, stamps or an array's positions.

    >>> time_range(time_series(range(8), frequency=4), (1, 4), (2, 1)).tolist()
    [3, 4]
    """
    rows: Any
    if not hasattr(y, "loc") and not hasattr(y, "get_columns"):
        first = None if start is None else whole(start, "start", 0)
        rows = as_array(y, "y")[first : None if end is None else whole(end, "end", 0) + 1]
    else:
        from pyml_ts._series.frames import as_pandas

        frame = as_pandas(y, "y")
        try:
            rows = frame.loc[start:end]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{start!r} to {end!r} is no range of y's times: {error}") from None
    if not len(rows):
        raise InputError(f"y has no rows from {start!r} to {end!r}")
    return rows.copy()


def evenly_spaced(y: Any) -> Any:
    """Return a copy of `y` as models see it: in order, with a row of NaN for each missing time.

    Raises `InputError` if its times are irregular or repeat.
    """
    panel = as_panel(y, gaps=True)
    return panel.labelled(panel.table.copy())


def calendar_periods(y: Any) -> tuple[int, ...]:
    """Return the periods that the dates or stamps of `y` suggest, such as (24, 168) for hours."""
    timeline = as_panel(y, gaps=True).form.timeline
    return () if timeline is None else timeline.periods


def _counted(stamp: Any, name: str, frequency: int, usual_position: int) -> int:
    is_pair = isinstance(stamp, tuple | list) and len(stamp) == 2
    cycle, position = stamp if is_pair else (stamp, usual_position)
    cycles = whole(cycle, f"the cycle of {name}", 1, 2**32) - 1
    return cycles * frequency + whole(position, f"the position of {name}", 1, frequency) - 1


def _named(wanted: Sequence[str | int] | None, names: list[Any]) -> list[Any]:
    if wanted is None:
        return names
    return [
        names[match_columns([each], names)[0]]
        if isinstance(each, str) or each in names
        else names[whole(each, "a column's number", 0, len(names) - 1)]
        for each in ([wanted] if isinstance(wanted, str) else wanted)
    ]
