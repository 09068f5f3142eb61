"""The names and times of a series that came in a data frame, carried over to its forecasts."""

import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pyml_array import InputError, register
from pyml_array.parameters import choice, whole
from pyml_array.schema import Record
from pyml_reservoir._wiring import Floats

_AS_THEY_ARE = "To take each row as one step, pass the values alone (.to_numpy())"


def in_order(y: Any) -> Any:
    """Return a pandas or polars table as pandas, indexed and sorted by any times. Else None."""
    pd: Any = sys.modules.get("pandas")
    if hasattr(y, "get_columns"):
        y, pd = y.to_pandas(), sys.modules["pandas"]
    if pd is None or not isinstance(y, pd.Series | pd.DataFrame):
        return None
    if y.ndim == 2 and y.shape[1] > 1 and y.index.dtype.kind in "iu":
        dated = [name for name, cells in y.items() if _are_dates(pd.Index(cells))]
        y = y.set_index(dated[0]) if len(dated) == 1 else y
    if y.index.nlevels > 1:
        levels = map(y.index.get_level_values, range(y.index.nlevels))
        y = y.set_axis(next(filter(_are_dates, levels), y.index))
    index = y.index
    if index.inferred_type in ("string", "date", "datetime"):
        try:
            y = y.set_axis(pd.to_datetime(index, format="ISO8601"))
        except ValueError:
            if index.astype(str).str.contains(r"\d\d").all():  # they may run newest first
                raise InputError(
                    f"the index of y seems to hold times, such as {index[0]!r}, which can't be "
                    f"read. Convert them with pandas.to_datetime. {_AS_THEY_ARE}"
                ) from None
    is_measured = index.dtype.kind in ("m" if index.name is None else "miuf")
    return y.sort_index(kind="stable") if is_measured or _are_dates(y.index) else y


def _are_dates(index: Any) -> bool:
    return index.inferred_type in ("datetime64", "period", "date", "datetime")


@register("reservoir.Labels")
@dataclass(frozen=True)
class Labels(Record):
    """The series' names, and the time of its last row.

    Attributes:
        kind: "date", "period" or "number".
        last: A date in ISO form, a period's ordinal, or a number.
        step: A pandas frequency, or a number.
        zone: The name of a date's time zone.
    """

    names: tuple[Any, ...]
    time_name: Any
    kind: str
    last: Any
    step: Any
    zone: str | None = None

    def __post_init__(self) -> None:
        if choice(self.kind, "kind", ("date", "period", "number")) == "number":
            whole(self.last, "last", -(2**63), 2**63)
            whole(self.step, "step", 1)

    @classmethod
    def of(cls, y: Any) -> Self:
        """`y` comes from `in_order`. Rows without times are counted from 0."""
        index = y.index
        names = tuple(map(_plain, [y.name] if y.ndim == 1 else y.columns))
        if index.inferred_type == "datetime64":
            steps = [index.freqstr, type(index)(index.array.copy(), freq="infer").freqstr]
            zones = [str(index.tz), None] if index.tz else [None]
            options = [("date", index[0].isoformat(), s, zone) for s in steps for zone in zones]
        elif index.inferred_type == "period":
            options = [("period", index[0].ordinal, index.freqstr, None)]
        elif index.dtype.kind in "iu" and (index.name is not None or _is_even(index)):
            options = [("number", int(index[0]), int(index[1] - index[0]), None)]
        else:
            return cls(names, None, "number", len(index) - 1, 1)
        for option in options:  # not every frequency and zone can be had back from its name
            with suppress(ValueError, KeyError, TypeError):
                labels = cls(names, _plain(index.name), *option)
                if option[2] and (labels.times(0, len(index)) == index).all():
                    return labels.moved_on(len(index) - 1)
        if (
            index.inferred_type == "datetime64"
            and (np.diff(index.year * 12 + index.month) == 1).all()
        ):
            raise InputError(
                "y has a row for each month, on days that no pandas frequency names. Label them by "
                "their months with .to_period('M')"
            )
        raise InputError(
            "the times of y are not evenly spaced: some are missing, repeated or irregular. "
            f"Resample it and fill the gaps first. {_AS_THEY_ARE}"
        )

    def times(self, ahead: int, count: int) -> Any:
        """Return a pandas index of `count` times, from `ahead` steps after the last row on."""
        import pandas as pd

        last, step, name = self.last, self.step, self.time_name
        if self.kind == "number":
            return pd.RangeIndex(
                last + ahead * step, last + (ahead + count) * step, step, name=name
            )
        try:
            if self.kind == "period":
                first = pd.Period(ordinal=last, freq=step) + ahead
                return pd.period_range(first, periods=count, name=name)
            date = pd.Timestamp(last).tz_convert(self.zone) if self.zone else pd.Timestamp(last)
            return pd.date_range(date, periods=ahead + count, freq=step, name=name)[ahead:]
        except (OverflowError, ValueError, KeyError) as error:
            raise InputError(f"can't make {count:,} dates from {last} on: {error}") from None

    def moved_on(self, steps: int) -> Self:
        time = self.times(steps, 1)[0]
        if self.kind == "number":
            return replace(self, last=int(time))
        return replace(self, last=time.isoformat() if self.kind == "date" else time.ordinal)

    def require_next(self, y: Any) -> None:
        """Raise if `y` has times of this kind, and they are not those that come next."""
        given = y.index
        is_counted = self.time_name is not None and given.name == self.time_name
        if is_counted if self.kind == "number" else _are_dates(given):
            wanted = self.times(1, len(given))
            for row in np.flatnonzero(wanted != given)[:1]:
                raise InputError(
                    f"y must go on from where the series stands, so row {row} must be at "
                    f"{wanted[row]}, not {given[row]}. {_AS_THEY_ARE}"
                )

    def labelled(self, values: Floats, ahead: int) -> Any:
        import pandas as pd

        index = self.times(ahead, len(values))
        if values.ndim == 1:
            return pd.Series(values, index, name=self.names[0])
        return pd.DataFrame(values, index, list(self.names))


def _plain(name: Any) -> Any:
    return name if name is None or type(name) in (str, int) else str(name)


def _is_even(index: Any) -> bool:
    return bool(index[1] > index[0] and np.ptp(np.diff(index)) == 0)
