"""Evenly spaced times: read from a pandas index, continued into the future, and saved."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.errors import counted
from pyml_array.parameters import choice, real, whole
from pyml_ts import times as spelling
from pyml_ts._series.opening_hours import OpeningHours
from pyml_ts._series.spacing import (
    common_gap,
    dates_from,
    is_fixed,
    natural_periods,
    step_between,
    with_step,
)
from pyml_ts._series.zones import saved_zone

STAMP_LEVELS = ["cycle", "position"]
_KINDS = ("date", "period", "duration", "number", "fraction", "stamp")
_MOMENTS = ("date", "datetime", "datetime64", "period", "timedelta64")
_MOST_STEPS_PER_ROW = 3  # on a finer grid than this, the times are irregular rather than missing
_OF_A_YEAR = 1 / 2, 1 / 4, 1 / 12, 1 / 52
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

    def times(self, start: int, count: int) -> Any:
        """Return `count` times, from number `start` on."""
        first, step, stop = self.first, self.step, start + count
        if self.kind == "stamp":
            return stamps(first + start, count, step)
        if self.kind == "number":
            return pd.RangeIndex(first + start * step, first + stop * step, step, name=self.name)
        if self.kind == "fraction":
            digits = 9 - int(np.floor(np.log10(step)))
            return pd.Index((first + step * np.arange(start, stop)).round(digits), name=self.name)
        try:
            if self.kind == "period":
                return pd.period_range(first + start, periods=count, name=self.name)
            if self.kind == "duration":
                return pd.timedelta_range(
                    first + start * step, periods=count, freq=step, name=self.name
                )
            return with_step(dates_from(first, step, start, count), step).rename(self.name)
        except (OverflowError, ValueError, NotImplementedError) as error:
            raise InputError(f"can't make {stop:,} dates from {first} on: {error}") from None

    @property
    def periods(self) -> tuple[int, ...]:
        """The lengths of the cycles that the times suggest, the most usual first."""
        if self.kind == "stamp":
            return (self.step,)
        if self.kind == "fraction":
            is_yearly = spelling.are_years(np.array(self.first)) and self.step in _OF_A_YEAR
            return (round(1 / self.step),) if is_yearly else ()
        return () if self.kind == "number" else natural_periods(self.step)

    def to_saved(self) -> dict[str, Any]:
        first, step = self.first, self.step
        if self.kind == "date":
            moment = first.tz_convert("UTC") if first.tz else first
            first = [moment.isoformat(), first.tz and saved_zone(first.tz), first.unit]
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
                "holds only named frequencies. Use pickle, or fit on an array"
            )
        return saved

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        kind, first, step = choice(saved["kind"], "kind", _KINDS), saved["first"], saved["step"]
        if kind == "date":
            text, zone, unit = first
            first = pd.Timestamp(text).as_unit(unit)
            try:
                first = first if zone is None else first.tz_convert(zone)
            except KeyError:
                raise InputError(
                    f"this machine does not know the time zone {zone!r}. Install or update tzdata"
                ) from None
            step = _loaded_step(step)
        elif kind == "period":
            first = pd.Period(ordinal=first, freq=step)
            step = first.freq
        elif kind == "duration":
            first, step = pd.Timedelta(first), pd.Timedelta(step)
        elif kind == "fraction":
            first, step = (
                real(first, "first", -1e300, 1e300, "[]"),
                real(step, "step", 0, 1e300, "(]"),
            )
        else:
            first, step = whole(first, "first", -(2**63), 2**63), whole(step, "step", 1)
        if not pd.api.types.is_hashable(saved["name"]):
            raise InputError("the times' name must be a label")
        timeline = cls(kind, first, step, saved["name"])
        if kind in ("date", "duration") and timeline.times(0, 2).nunique() < 2:
            raise InputError("the times must move on")
        return timeline


def stamps(first: int, count: int, frequency: int) -> pd.MultiIndex:
    """Return (cycle, position) pairs. The second level lists all positions, used or not."""
    cycles, positions = np.divmod(np.arange(count) + first % frequency, frequency)
    lowest = first // frequency + 1
    levels: Any = [range(lowest, lowest + count // frequency + 2), range(1, frequency + 1)]
    codes: Any = [cycles, positions]
    return pd.MultiIndex(levels, codes, names=STAMP_LEVELS)


def as_times(index: Any) -> Any:
    """Return an index as times, or None if it only labels the rows.

    Raises `InputError` for labels that are plainly times, but can't be read.
    """
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return index
    if isinstance(index, pd.MultiIndex):
        return index if index.names[:2] == STAMP_LEVELS else _from_levels(index)
    if isinstance(index, pd.CategoricalIndex):
        return as_times(pd.Index(index.tolist(), name=index.name))
    if index.dtype == object:
        index = index.infer_objects()
    if index.dtype.kind in "iuf":
        return _from_numbers(index)
    known = index.dropna()
    if known.inferred_type in ("date", "datetime", "datetime64"):
        return pd.DatetimeIndex(pd.to_datetime(index, utc=_has_zone(known[0])))
    if known.inferred_type != "string" or known.empty:
        return index if index.dtype.kind == "m" or isinstance(index, pd.PeriodIndex) else None
    times = spelling.from_text(known)
    if times is None and known.str.fullmatch(r"\d{4,14}").all():
        times = _from_numbers(known.astype(np.int64))
    if times is None and spelling.look_like_times(known):
        raise InputError(
            f"the index holds times such as {known[0]!r}, which can't be read, or not in just "
            f"one way. Convert them with pandas.to_datetime(..., format=...). {_AS_THEY_ARE}"
        )
    if times is not None and len(known) < len(index):
        raise InputError(f"the index has no time in row {np.argmax(index.isna())}")
    return times


def _from_numbers(index: Any) -> Any:
    # Without a name, numbers out of order are what sorting a frame leaves behind.
    if index.name is None and not (index.is_monotonic_increasing and index.is_unique):
        return None
    if index.empty or index.hasnans or isinstance(index, pd.RangeIndex):
        return index
    if index.dtype.kind == "f" and (index % 1 == 0).all():
        index = index.astype(np.int64)
    if index.name is None:
        return index
    dates = spelling.from_digits(index) if len(index) > 1 else None
    return index if dates is None else dates


def _from_levels(index: pd.MultiIndex) -> Any:
    """Read pairs such as (year, month), or the one level that has dates."""
    levels = [index.get_level_values(k) for k in range(index.nlevels)]
    dated = [level for level in levels if level.dropna().inferred_type in _MOMENTS]
    if (times := _level_of_times(index, dated)) is not None:
        return times
    names = [spelling.part_named(name) for name in index.names]
    if "year" not in names:
        if levels[0].dtype.kind not in "iuf" or not spelling.are_years(levels[0]):
            return _level_of_times(index, [each for each in levels if each.dtype.kind not in "iuf"])
        # This is what grouping by a date's year and month leaves.
        is_pair = len(levels) == 2 and levels[1].dtype.kind in "iuf"
        count = levels[1].max() if is_pair else 0
        names = ["year", {4: "quarter", 12: "month", 52: "week", 53: "week"}.get(count)]
    parts = {name: pd.Series(level) for name, level in zip(names, levels, strict=False) if name}
    if (times := spelling.from_parts(parts)) is None:
        raise InputError(
            f"the index holds times such as {index[0]}, which can't be read. Name its levels "
            f"'year' and 'month', 'quarter' or 'week'. {_AS_THEY_ARE}"
        )
    return pd.Index(times).rename(None)


def _level_of_times(index: pd.MultiIndex, levels: list[Any]) -> Any:
    """Read the first of some `levels` of `index` that holds dates, periods or durations."""
    for times in map(as_times, levels):
        if times is not None and times.inferred_type in _MOMENTS:
            if times.has_duplicates and index.is_unique:
                raise InputError(
                    f"the index has several rows for {spelled(times[times.duplicated()][0])}. Give "
                    "each series a column of its own (unstack), or each row a time of its own"
                )
            return times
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
    if places[-1] >= _MOST_STEPS_PER_ROW * len(places) or (places[1:] <= places[:-1]).any():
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
    if isinstance(step, OpeningHours):
        return {"slots": list(step.slots), "weekmask": step.weekmask}
    if type(step) is pd.offsets.CustomBusinessDay:
        return {"n": step.n, "weekmask": step.weekmask, "holidays": list(map(str, step.holidays))}
    return {"n": step.n, **step.kwds} if type(step) is pd.DateOffset else step.freqstr


def _loaded_step(saved: Any) -> Any:
    if isinstance(saved, str):
        return pd.tseries.frequencies.to_offset(saved)
    if "slots" in saved:
        return OpeningHours(tuple(saved["slots"]), saved["weekmask"])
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
    declared: Any = getattr(times, "freq", None)
    if len(times) < 2 and declared is None:
        raise InputError(f"{name} has a single row, so the step between its times is unknown")
    if times.dtype.kind == "f":
        return _on_fractions(times, name)
    if isinstance(times, pd.TimedeltaIndex):
        gap = common_gap(times) if len(times) > 1 else pd.Timedelta(declared)
        return Timeline("duration", times[0], gap, times.name), _gaps_from_first(times, gap)
    first, step = times[0], step_between(times)
    timeline = Timeline("date", first, step, times.name)
    if declared is not None:
        return timeline, np.arange(len(times))
    if is_fixed(step, first.tz):
        return timeline, _gaps_from_first(times, first + step - first)
    for count in (len(times), len(times) * 9 // 8 + 1, len(times) * _MOST_STEPS_PER_ROW):
        try:
            grid = dates_from(first, step, 0, count)
        except (OverflowError, ValueError):
            raise _irregular(times, name) from None
        if grid[-1] >= times[-1]:
            break
    wanted, ticks = times.asi8, grid.as_unit(times.unit).asi8
    places = np.minimum(np.searchsorted(ticks, wanted), len(ticks) - 1)
    if (ticks[places] != wanted).any():
        raise _irregular(times, name)
    return timeline, places


def _gaps_from_first(times: Any, gap: pd.Timedelta) -> NDArray[np.intp]:
    ticks = times.asi8.view(np.uint64)  # centuries of nanoseconds need the last bit
    places = ticks - ticks[0]
    places //= int(gap.to_timedelta64() // np.timedelta64(1, times.unit))
    return np.asarray(places.view(np.int64), np.intp)


def _on_fractions(times: Any, name: str) -> tuple[Timeline, NDArray[np.intp]]:
    numbers = times.to_numpy(np.float64)
    if (places := spelling.even_steps(numbers)) is None:
        raise _irregular(times, name)
    first, step = float(numbers[0]), float((numbers[-1] - numbers[0]) / places[-1])
    if step < 1 and abs(1 / round(1 / step) - step) * places[-1] < 0.1 * step:
        step = 1 / round(1 / step)  # undo the rounding of times such as 2019.083
    return Timeline("fraction", first, step, times.name), places


def _irregular(times: Any, name: str) -> InputError:
    if isinstance(times, pd.MultiIndex | pd.PeriodIndex):
        return InputError(f"most times between the first and last of {name} are missing")
    gaps = times[1:] - times[:-1]
    usual = gaps.value_counts().index[0]
    sizes = np.asarray(gaps / usual)
    if isinstance(times, pd.DatetimeIndex) and usual.days >= 28:
        months = usual.days / 30.44
        if abs(months - round(months)) < 0.09:
            days = np.where(times.is_month_end, 31, times.day)
            sizes = np.diff(times.year * 12 + times.month + days / 31) / round(months)
            usual = counted(round(months), "month")
    is_odd = np.abs(sizes - np.maximum(np.rint(sizes), 1)) > 1e-9
    row = int(np.argmax(is_odd if is_odd.any() and sizes.max() < len(sizes) else sizes))
    return InputError(
        f"the times of {name} are irregular: {spelled(times[row])} is followed by "
        f"{spelled(times[row + 1])}, but the usual step is {spelled(usual)}. Resample it to a "
        f"fixed frequency first. {_AS_THEY_ARE}"
    )
