"""What the spacing of a column's dates says about formats that all fit its cells."""

from typing import Any

import numpy as np

from pyml_data._reading.cells import Mask
from pyml_data._reading.date_formats import SHORT_ISO, Reading

_SUMMER_TIME = np.timedelta64(1, "h")
_NEARLY_ALL = 0.95


def plausible(readings: list[Reading], present: Mask, *, declared: bool) -> list[Reading]:
    """Drop a short year in front that merely fits, as it does almost anything, even 31/04/23."""
    others = [reading for reading in readings if not reading.format.startswith("%y")]
    usual = max(others, key=lambda reading: reading.fits.sum(), default=None)
    share = 0 if usual is None else usual.fits.sum() / present.sum()
    return [
        reading
        for reading in readings
        if not reading.format.startswith("%y")
        or (reading.format == SHORT_ISO and (share == 1 or (share < 0.5 and not declared)))
        or (usual is not None and _is_neater(reading, usual))
    ]


def _is_neater(rare: Reading, usual: Reading) -> bool:
    """Whether it steps by months or years, or the usual one scatters its days over many years."""
    if any(monthly := [_steps_by_months(each, _NEARLY_ALL) for each in (rare, usual)]):
        return monthly[0]
    few, many = (len(_distinct(each, "Y")) for each in (rare, usual))
    return many > max(2 * few, 12) or _turns_years(rare)


def _turns_years(reading: Reading) -> bool:
    """Whether several years have one day each, which starts or ends the same month."""
    days = _distinct(reading, "D")
    if len(days) < 2 or np.ptp(days.astype("datetime64[M]").astype(np.int64) % 12):
        return False
    return any((each == each.astype("datetime64[M]")).all() for each in (days, days + 1))


def _distinct(reading: Reading, unit: str) -> Any:
    return np.unique(reading.moments[reading.fits].astype(f"datetime64[{unit}]"))


def _steps_by_months(reading: Reading, even_share: float = 1) -> bool:
    """Whether five or more months have one day each, evenly for over a year, several a year."""
    months = _distinct(reading, "M")
    steps = np.diff(months).astype(np.int64)
    if len(steps) < 4 or steps.sum() < 12 or len(months) < len(_distinct(reading, "D")):
        return False
    return bool(steps.min() < 12 and np.mean(steps == steps.min()) >= even_share)


def are_seasons(reading: Reading) -> bool:
    """Whether months are really spans such as 2010-11 and 2011-12."""
    years, months = divmod(_distinct(reading, "M").astype(np.int64), 12)
    is_spelt_so = reading.format in ("%Y-%m", "%Y/%m") and len(years) > 1
    return is_spelt_so and bool(((years + 1970) % 100 == months).all())


def counts_months(reading: Reading) -> bool:
    """Whether the dates are evenly spaced firsts of months.

    Swapped, they would be the same few days of each January, which stop short of the 13th. That is
    likelier if the time of day varies, or if they are a year apart.
    """
    days = reading.moments[reading.fits].astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    if (days != months).any() or np.ptp(reading.moments[reading.fits] - days) > _SUMMER_TIME:
        return False
    return _steps_by_months(reading)
