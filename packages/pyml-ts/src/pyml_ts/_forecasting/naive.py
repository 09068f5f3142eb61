"""The forecast that any model should beat."""

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_ts._forecasting.base import Forecaster
from pyml_ts._series import Floats, Panel

_LEAST_NORM = 1e-140  # below this, the squares may have vanished


@register("ts.SeasonalNaive")
class SeasonalNaive(Forecaster):
    """Repeat the last season, or with `period=1` the last value.

    A missing value is taken from the season before. `period=None` follows from the dates.

    Attributes:
        season_: The values that the next `period` steps repeat.
        ages_: How many seasons before its forecast each of those was seen.
        std_: The root mean square of the changes from one season to the next.

    >>> SeasonalNaive(2).fit([1, 5, 2, 6]).forecast(3)
    array([2., 6., 2.])
    """

    _takes_gaps = True

    def __init__(self, period: int | None = None) -> None:
        self.period = period

    def _learn(self, panel: Panel) -> None:
        period = panel.form.period(self.period)
        panel.require_values(period + 1, f"a naive forecast with period {period}")
        values = panel.values
        if panel.has_gaps:
            season, ages, changes = _across_gaps(panel, period)
            counts, changes = (~np.isnan(changes)).sum(axis=1), np.nan_to_num(changes)
        else:
            season, changes = values[:, -period:], values[:, period:] - values[:, :-period]
            ages, counts = np.ones(season.shape, np.int64), changes.shape[1]
        std = _norms(changes) / np.sqrt(counts)
        self._keep(season_=season.copy(), ages_=ages, std_=std)

    def _predict(self, steps: int) -> tuple[Floats, Floats]:
        season = self._kept("season_")
        later, position = np.divmod(np.arange(steps), season.shape[1])
        ages = self._kept("ages_")[:, position] + later
        return season[:, position], self._kept("std_")[:, np.newaxis] * np.sqrt(ages)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self._check_sizes("ages_", self._checked("season_", None).shape[1], kind=int)
        self._check_sizes("std_")


def _norms(rows: Floats) -> Floats:
    norms: Floats = np.sqrt(np.einsum("st,st->s", rows, rows))  # BLAS would wake its threads
    for row, norm in enumerate(norms.tolist()):
        if not _LEAST_NORM < norm < np.inf:
            norms[row] = np.hypot.reduce(rows[row], initial=0)
    return norms


def _across_gaps(panel: Panel, period: int) -> tuple[Floats, NDArray[np.int64], Floats]:
    """Return each phase's last value and its age, and the changes, scaled to one season."""
    padding = (0, 0), (-panel.form.length % period, 0)
    seasons = np.pad(panel.values, padding, constant_values=np.nan)
    seasons = seasons.reshape(panel.form.count, -1, period)
    numbers = np.arange(seasons.shape[1])[:, np.newaxis]
    latest = np.maximum.accumulate(np.where(np.isnan(seasons), 0, numbers), axis=1)
    filled = np.take_along_axis(seasons, latest, axis=1)
    for series in np.flatnonzero(np.isnan(filled[:, -1]).any(axis=1))[:1]:
        raise InputError(f"{panel.subject(series)} is missing at the same step of every season")
    changes = (seasons[:, 1:] - filled[:, :-1]) / np.sqrt(numbers[1:] - latest[:, :-1])
    return filled[:, -1], len(numbers) - latest[:, -1], changes.reshape(len(seasons), -1)
