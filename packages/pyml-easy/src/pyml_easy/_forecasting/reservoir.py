"""The reservoir as a candidate of `pyml forecast`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError

FEWEST_VALUES = 100  # with fewer, it would win a back-test mostly by luck
_MOST_GAPS = 0.2
_LAGS = range(25, 401)


@dataclass
class ReservoirCandidate:
    """Bridges gaps with straight lines, and lets the readout look a whole season back."""

    periods: list[int]

    def fit(self, values: NDArray[np.float64]) -> Self:
        from pyml_reservoir import ReservoirForecaster

        known = np.flatnonzero(~np.isnan(values))
        if len(known) < (1 - _MOST_GAPS) * len(values):
            raise InputError("it has too many gaps for a reservoir")
        # No line spans a gap at the end, so that is forecast too.
        self._behind = len(values) - 1 - int(known[-1])
        filled = np.interp(np.arange(known[0], known[-1] + 1), known, values[known])
        seasons = [p + 1 for p in self.periods if p + 1 in _LAGS and 4 * p <= len(filled)]
        self._model = ReservoirForecaster(lags=max(seasons, default=None), random_state=0)
        self._model.fit(filled)
        return self

    def forecast(self, steps: int) -> NDArray[Any]:
        return np.asarray(self._model.forecast(self._behind + steps)[self._behind :])
