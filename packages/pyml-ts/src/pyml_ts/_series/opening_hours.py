"""Steps of less than a day that pass over nights, breaks or weekends."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pyml_array import InputError

_DAY = 86_400 * 10**9
_FEWEST_DAYS = 5
_LEAST_FILL = 0.8  # below this, the times that never occur may just be missing


@dataclass(frozen=True)
class OpeningHours:
    """The times of day that occur, in nanoseconds, and the weekdays, as in "1111100"."""

    slots: tuple[int, ...]
    weekmask: str

    def __post_init__(self) -> None:
        edges = np.array([-1, *self.slots, _DAY], np.int64)
        if not self.slots or (np.diff(edges) <= 0).any():
            raise InputError("opening hours must be rising times of day")
        np.busdaycalendar(self.weekmask)

    @classmethod
    def of(cls, clock: pd.DatetimeIndex, gap: pd.Timedelta) -> Self | None:
        """Return the pattern of rising local times, if much of each day or week has none."""
        span = (clock[-1] - clock[0]) // gap + 1
        if len(clock) > 0.9 * span or gap.value >= _DAY or not clock.is_unique:
            return None
        days, times = np.divmod(clock.as_unit("ns").to_numpy().view(np.int64), _DAY)
        days, slots = np.unique(days), np.unique(times)
        if len(days) < _FEWEST_DAYS or len(clock) < _LEAST_FILL * (len(days) - 1) * len(slots):
            return None
        is_open = np.bincount((days + 3) % 7, minlength=7) > 0
        closes_daily = len(slots) * gap.value <= _DAY * 7 // 8
        if days[-1] - days[0] < 14:
            is_open = np.arange(7) < (5 if closes_daily and not is_open[5:].any() else 7)
        if not closes_daily and (is_open.all() or len(slots) * gap.value != _DAY):
            return None
        return cls(tuple(slots.tolist()), "".join(is_open.astype(int).astype(str)))

    @property
    def periods(self) -> tuple[int, ...]:
        daily = len(self.slots)
        return tuple(dict.fromkeys((daily, daily * self.weekmask.count("1"))))

    def after(self, first: pd.Timestamp, counts: Any) -> Any:
        """Return the local times that come `counts` steps after `first`."""
        day, slots = first.normalize(), np.array(self.slots)
        days, places = np.divmod(counts + np.searchsorted(slots, (first - day).value), len(slots))
        dates = np.busday_offset(np.datetime64(day, "D"), days, "forward", self.weekmask)
        return dates.astype(f"M8[{first.unit}]") + slots[places].astype("m8[ns]").astype(
            f"m8[{first.unit}]"
        )
