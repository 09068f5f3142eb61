"""Evenly spaced times: read from a pandas index, continued into the future, and saved."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.parameters import choice, whole
from pyml_ts._series.spacing import common_gap, natural_periods, step_between

STAMP_LEVELS = ["cycle", "position"]
_KINDS = ("date", "period", "duration", "number", "stamp")
_MOST_STEPS_PER_ROW = 3  # on a finer grid than this, the times are irregular rather than missing
_AS_THEY_ARE = "If the rows do follow each other evenly, pass them without the index (.to_numpy())"


@dataclass(frozen=True)
class Timeline:
    """The times `first`, `first + step` and so on.

    Stamps are counted from 0, and their `step` is the number of positions in a cycle.
    """

    kind: str
    first: Any
    step: Any
    name: Any = None

    def times(self, start: int, count: int) -> pd.Index:
        """Return `count` times, from number `start` on."""
        first, step, stop = self.first, self.step, start + count
        if self.kind == "stamp":
            return stamps(first + start, count, step)
        if self.kind == "number":
            return pd.RangeIndex(first + start * step, first + stop * step, step, name=self.name)
        try:
            if self.kind == "period":
                return pd.period_range(first + start, periods=count, name=self.name)
            if self.kind == "duration":
                return pd.timedelta_range(
                    first + start * step, periods=count, freq=step, name=self.name
                )
            if type(step) is pd.DateOffset:  # added one by one, a 30th would stay a 28th
                return pd.DatetimeIndex(
                    [first + step * k for k in range(start, stop)], name=self.name
                )
            return pd.date_range(first, periods=stop, freq=step, name=self.name)[start:]
        except (OverflowError, ValueError, NotImplementedError) as error:
            raise InputError(f"can't make {stop:,} dates from {first} on: {error}") from None

    @property
    def periods(self) -> tuple[int, ...]:
        """The lengths of the cycles that the times suggest, the most usual first."""
        if self.kind == "stamp":
            return (self.step,)
        return () if self.kind == "number" else natural_periods(self.step)

    def to_saved(self) -> dict[str, Any]:
        first, step = self.first, self.step
        if self.kind == "date":
            first = [first.isoformat(), first.tz and str(first.tz), first.unit]
            step = _saved_step(step)
        elif self.kind == "period":
            first, step = first.ordinal, first.freqstr
        elif self.kind == "duration":
            first, step = first.isoformat(), step.isoformat()
        saved = {"kind": self.kind, "first": first, "step": step, "name": self.name}
        try:
            is_kept = self.from_saved(saved) == self
        except (ValueError, KeyError):
            is_kept = False
        if not is_kept:
            raise InputError(
                f"can't save dates from {self.first!r} in steps of {self.step!r}: a model file "
                "holds only named time zones and frequencies. Use pickle, or fit on an array"
            )
        return saved

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        kind, first, step = choice(saved["kind"], "kind", _KINDS), saved["first"], saved["step"]
        if kind == "date":
            text, zone, unit = first
            first = pd.Timestamp(text).as_unit(unit)
            first = first.tz_convert(zone) if zone else first
            step = _loaded_step(step)
        elif kind == "period":
            first = pd.Period(ordinal=first, freq=step)
            step = first.freq
        elif kind == "duration":
            first, step = pd.Timedelta(first), pd.Timedelta(step)
        else:
            first, step = whole(first, "first", -(2**63), 2**63), whole(step, "step", 1)
        return cls(kind, first, step, saved["name"])


def stamps(first: int, count: int, frequency: int) -> pd.MultiIndex:
    """Return (cycle, position) pairs. The second level lists all positions, used or not."""
    cycles, positions = np.divmod(np.arange(count) + first % frequency, frequency)
    lowest = first // frequency + 1
    levels: Any = [range(lowest, lowest + count // frequency + 2), range(1, frequency + 1)]
    codes: Any = [cycles, positions]
    return pd.MultiIndex(levels, codes, names=STAMP_LEVELS)


def as_times(index: Any) -> Any:
    """Return an index as times, or None if it only labels the rows."""
    if isinstance(index, pd.MultiIndex):
        return index if index.names[:2] == STAMP_LEVELS else None
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return index
    if index.dtype.kind == "f" and len(index) and (index % 1 == 0).all():
        index = index.astype(np.int64)
    if index.dtype.kind in "iu":
        # Without a name, numbers out of order are what sorting a frame leaves behind.
        is_rising = index.is_monotonic_increasing and index.is_unique
        return index if index.name is not None or is_rising else None
    if index.inferred_type in ("date", "datetime"):
        return pd.DatetimeIndex(pd.to_datetime(index, utc=_has_zone(index[0])))
    if index.inferred_type == "string" and index.str.match(r"\d{4}-\d\d(-|$)").all():
        has_zone = index.str.contains(r":\d\d(?:Z|[+-]\d\d:?\d\d)$").all()
        dates = pd.to_datetime(index, format="ISO8601", errors="coerce", utc=bool(has_zone))
        return None if dates.hasnans else pd.DatetimeIndex(dates)
    return None


def place_rows(times: Any, name: str) -> tuple[Timeline, NDArray[np.intp]]:
    """Return the timeline that sorted `times` lie on, and the number of each along it."""
    keys = times.droplevel(list(range(2, times.nlevels))) if times.nlevels > 2 else times
    if keys.has_duplicates:
        raise InputError(
            f"{name} has several rows for {spelled(keys[keys.duplicated()][0])}. Give each series "
            "a column of its own (pivot), or combine the rows (resample)"
        )
    timeline, places = _on_grid(keys, name)
    if places[-1] >= _MOST_STEPS_PER_ROW * len(places) or (np.diff(places) <= 0).any():
        raise _irregular(keys, name)
    if timeline.kind == "number" and times.name is None and places[-1] >= len(places):
        row = int(np.argmax(np.diff(places) > 1))
        raise InputError(
            f"the index of {name} skips from {times[row]} to {times[row + 1]}. If it counts time, "
            f"name it (.rename_axis('time')), and the gaps are missing values. {_AS_THEY_ARE}"
        )
    return timeline, places


def spelled(time: Any) -> str:
    """Write a time for a message."""
    if isinstance(time, tuple):
        return f"({', '.join(map(str, time[:2]))})"
    return str(time).removesuffix(" 00:00:00") if isinstance(time, pd.Timestamp) else str(time)


def _saved_step(step: Any) -> Any:
    if type(step) is pd.offsets.CustomBusinessDay:
        return {"n": step.n, "weekmask": step.weekmask, "holidays": list(map(str, step.holidays))}
    return {"n": step.n, **step.kwds} if type(step) is pd.DateOffset else step.freqstr


def _loaded_step(saved: Any) -> Any:
    if isinstance(saved, str):
        return pd.tseries.frequencies.to_offset(saved)
    return (pd.offsets.CustomBusinessDay if "weekmask" in saved else pd.DateOffset)(**saved)


def _has_zone(moment: Any) -> bool:
    return getattr(moment, "tzinfo", None) is not None


def _on_grid(times: Any, name: str) -> tuple[Timeline, NDArray[np.intp]]:
    if isinstance(times, pd.MultiIndex):
        frequency = int(times.levels[1].max())
        cycles, positions = (times.get_level_values(k).to_numpy(np.int64) - 1 for k in (0, 1))
        counts = cycles * frequency + positions
        return Timeline("stamp", int(counts[0]), frequency), counts - counts[0]
    if isinstance(times, pd.PeriodIndex):
        counts = np.asarray(times.astype(np.int64))
        places, rest = np.divmod(counts - counts[0], times[0].freq.n)
        if rest.any():
            raise _irregular(times, name)
        return Timeline("period", times[0], times.freq, times.name), places
    if times.dtype.kind in "iu":
        counts = times.to_numpy(np.int64)
        step = int(np.gcd.reduce(np.diff(counts))) or 1
        return Timeline("number", int(counts[0]), step, times.name), (counts - counts[0]) // step
    declared = times.freq
    if len(times) < 2 and declared is None:
        raise InputError(f"{name} has a single row, so the step between its times is unknown")
    if isinstance(times, pd.TimedeltaIndex):
        gap = common_gap(times) if len(times) > 1 else pd.Timedelta(declared)
        return Timeline("duration", times[0], gap, times.name), np.asarray(
            (times - times[0]) // gap
        )
    timeline = Timeline("date", times[0], step_between(times), times.name)
    if declared is not None:
        return timeline, np.arange(len(times))
    for count in (len(times), len(times) * 9 // 8 + 1, len(times) * _MOST_STEPS_PER_ROW):
        grid = timeline.times(0, count)
        if grid[-1] >= times[-1]:
            break
    places = grid.get_indexer(times)
    if places.min() < 0:
        raise _irregular(times, name)
    return timeline, places


def _irregular(times: Any, name: str) -> InputError:
    if isinstance(times, pd.MultiIndex | pd.PeriodIndex):
        return InputError(f"most times between the first and last of {name} are missing")
    gaps = times[1:] - times[:-1]
    usual = gaps.value_counts().index[0]
    row = int(np.argmax(gaps != usual))
    return InputError(
        f"the times of {name} are irregular: {spelled(times[row])} is followed by "
        f"{spelled(times[row + 1])}, but the usual step is {spelled(usual)}. Resample it to a "
        f"fixed frequency first. {_AS_THEY_ARE}"
    )
