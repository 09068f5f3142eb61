"""Holt-Winters as a candidate where the back-test's fits see less than two seasons."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass
class NewSeason:
    """Until Holt-Winters can be fitted, the last season plus the mean growth stands in for it."""

    period: int

    def fit(self, values: NDArray[np.float64]) -> Self:
        from pyml_ts import HoltWinters, SeasonalNaive

        self._model: Any
        self._slope, self._length = 0.0, len(values)
        if np.count_nonzero(~np.isnan(values)) >= max(2 * self.period, self.period + 3):
            self._model = HoltWinters(self.period).fit(values)
            return self
        changes = values[self.period :] - values[: -self.period]
        if not np.isnan(changes).all():
            self._slope = float(np.nanmean(changes)) / self.period
        self._model = SeasonalNaive(self.period).fit(values - self._slope * np.arange(len(values)))
        return self

    def forecast_interval(self, steps: int, level: float) -> NDArray[np.float64]:
        band = np.array(self._model.forecast_interval(steps, level)[:3])
        return np.asarray(band + self._slope * (self._length + np.arange(steps)))
