"""Times whose clock is set forward and back."""

from datetime import timezone
from typing import Any, TypeVar

import pandas as pd

from pyml_easy._detecting.watching import Say

_Rows = TypeVar("_Rows", pd.Series, pd.DataFrame)
_HOUR = pd.Timedelta(hours=1)
_SHORTEST_DAY = 23 * _HOUR


def by_own_clock(times: pd.Series, offsets: pd.Series, step: Any, say: Say) -> Any:
    """Days and longer steps follow the local clock. Shorter ones do only if they are even by it.

    `times` are in UTC. Without a `step`, it is the shortest between them.
    """
    local = (times + offsets).rename(str(times.name))
    are_days = (times.sort_values().diff().min() if step is None else step) >= _SHORTEST_DAY
    if not are_days and not _are_even(times, _HOUR):
        # A job that is due in the skipped hour runs when that ends.
        jumps = _jumps(times, offsets)
        due = local.mask(jumps > pd.Timedelta(0), local - jumps)
        local = due if _jump_with_the_clock(due, offsets) else local
    if are_days or _jump_with_the_clock(local, offsets):
        unit = "Days" if are_days else "Hours"
        say(f"{unit} are counted by the file's own clock, and not in UTC.")
        return local
    zone = timezone(offsets.iloc[times.argmax()])
    return times.dt.tz_localize("UTC").dt.tz_convert(zone)


def _jump_with_the_clock(local: pd.Series, offsets: pd.Series) -> bool:
    """Whether local times stay even, such as at 6 and 18 o'clock, while the offset changes."""
    return pd.Timedelta(0) < (jump := offsets.max() - offsets.min()) and _are_even(local, jump)


def _are_even(times: pd.Series, longer_than: pd.Timedelta) -> bool:
    steps = times.sort_values().diff().dropna()
    return bool(longer_than < steps.min()) and not (steps % steps.min()).any()


def _jumps(times: pd.Series, offsets: pd.Series) -> pd.Series:
    """Return how far the clock was set forward before each time, oldest first."""
    return offsets[times.dropna().sort_values().index].diff()


def skipped_by_the_clock(times: pd.Series, offsets: pd.Series) -> list[Any]:
    """Return the start and end of each local span that summer time leaves out."""
    jumps = _jumps(times, offsets)
    ends = (times + offsets)[jumps.index]
    is_forward = jumps > pd.Timedelta(0)
    return list(zip((ends - jumps)[is_forward], ends[is_forward], strict=True))


def with_one_night_hour(series: _Rows, say: Say) -> _Rows:
    """Average the hour that a local clock shows twice when summer time ends."""
    times = series.index
    if not isinstance(times, pd.DatetimeIndex) or times.tz is not None or times.is_unique:
        return series
    again = times[times.duplicated()]
    hours = again.floor("h").unique()
    # Europe, North America and Australia set their clocks back early on a Sunday.
    is_night = (hours.dayofweek == 6) & (hours.hour <= 3) & hours.month.isin([3, 4, 9, 10, 11])
    is_hourly = (hours + _HOUR).isin(times) | (hours - _HOUR).isin(times)
    if not (again.is_unique and hours.year.is_unique and (is_night & is_hourly).all()):
        return series
    say(f"The hour from {hours[0]} comes twice, as at the end of summer time. Took its mean.")
    return series.groupby(level=0).mean()


def at_one_time_of_day(times: pd.Index, say: Say) -> pd.Index:
    """Daily readings that were converted to UTC jump by an hour twice a year."""
    if not isinstance(times, pd.DatetimeIndex):
        return times
    shifts = (times - times[-1]).round("D") - (times - times[-1])
    if not shifts.isin([-_HOUR, 0 * _HOUR, _HOUR]).all() or shifts.nunique() != 2:
        return times
    if (times[1:] - times[:-1]).min() < _SHORTEST_DAY:
        return times
    say("The time of day moves by an hour, as with summer time. All rows get the last one's.")
    return times + shifts
