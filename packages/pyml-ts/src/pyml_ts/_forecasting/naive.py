"""The forecast that any model should beat."""

import numpy as np

from pyml_array import InputError, register
from pyml_ts._forecasting.base import Forecaster, period_of, require_values
from pyml_ts._series import Floats, Panel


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
        period = period_of(self.period, panel.form)
        require_values(panel, period + 1, f"a naive forecast with period {period}")
        padding = (0, 0), (-panel.form.length % period, 0)
        seasons = np.pad(panel.values, padding, constant_values=np.nan)
        seasons = seasons.reshape(panel.form.count, -1, period)
        numbers = np.arange(seasons.shape[1])[:, np.newaxis]
        latest = np.maximum.accumulate(np.where(np.isnan(seasons), 0, numbers), axis=1)
        filled = np.take_along_axis(seasons, latest, axis=1)
        for series in np.flatnonzero(np.isnan(filled[:, -1]).any(axis=1))[:1]:
            raise InputError(f"{panel.subject(series)} is missing at the same step of every season")
        changes = (seasons[:, 1:] - filled[:, :-1]) / np.sqrt(numbers[1:] - latest[:, :-1])
        size = np.nanmax(np.abs(changes), axis=(1, 2), keepdims=True)
        squares = (changes / np.where(size > 0, size, 1)) ** 2
        std = size.ravel() * np.sqrt(np.nanmean(squares, axis=(1, 2)))
        self._keep(season_=filled[:, -1].copy(), ages_=len(numbers) - latest[:, -1], std_=std)

    def _predict(self, steps: int) -> tuple[Floats, Floats]:
        season = self._kept("season_")
        later, position = np.divmod(np.arange(steps), season.shape[1])
        ages = self._kept("ages_")[:, position] + later
        return season[:, position], self._kept("std_")[:, np.newaxis] * np.sqrt(ages)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self._checked("ages_", self._checked("season_", None).shape[1])
        self._checked("std_")
