"""The models that `pyml forecast` tries. Another joins by adding a function to `CANDIDATES`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_easy._forecasting.new_season import NewSeason
from pyml_easy._forecasting.reservoir import FEWEST_VALUES, ReservoirCandidate

BASELINE = "seasonal naive"
_MOST_FILTER_WORK = 2e7  # values times states squared; about half a second for a fit


@dataclass(frozen=True)
class Task:
    """Evenly spaced values with NaN for gaps, and the seasons to try, the likeliest first.

    Attributes:
        periods: Those that each fit of the back-test sees twice.
        repeated: Those that each fit sees at least once.
        new: Those that the whole series shows, though the first fits don't see them twice.
    """

    values: NDArray[np.float64]
    periods: list[int]
    repeated: list[int]
    new: list[int]

    def named(self, name: str, period: int) -> str:
        return f"{name} ({period})" if len(self.periods + self.new) > 1 else name


def _naive(task: Task) -> dict[str, Any]:
    from pyml_ts import SeasonalNaive

    models = {BASELINE: SeasonalNaive(task.repeated[0])} if task.repeated else {}
    return models | {"naive": SeasonalNaive(1)}


def _smoothing(task: Task) -> dict[str, Any]:
    from pyml_ts import HoltWinters

    models: dict[str, Any]
    models = {"single smoothing": HoltWinters(1, trend=False), "double smoothing": HoltWinters(1)}
    for period in task.periods:
        for form in ("additive", "multiplicative")[: 1 + int(np.nanmin(task.values) > 0)]:
            name = task.named(f"{form} Holt-Winters", period)
            models |= {f"{name}, no trend": HoltWinters(period, form, trend=False)}
            models |= {name: HoltWinters(period, form)}
    for period in task.new:
        models |= {task.named("additive Holt-Winters", period): NewSeason(period)}
    return models


def _state_space(task: Task) -> dict[str, Any]:
    from pyml_ts import SeasonalModel

    periods: list[int] = []
    for period in sorted(task.periods):
        if len(task.values) * (sum(periods) + period) ** 2 <= _MOST_FILTER_WORK:
            periods.append(period)
    name = (
        f"state space ({', '.join(map(str, periods))})" if len(task.periods) > 1 else "state space"
    )
    return {name: SeasonalModel(periods)} if periods else {}


def _autoregression(task: Task) -> dict[str, Any]:
    from pyml_ts import AutoRegression

    usual = round(10 * np.log10(len(task.values)))
    reach = max(
        [period + 2 for period in task.periods if 8 * period <= len(task.values)], default=0
    )
    return {"autoregression": AutoRegression(max_order=min(reach, 400) if reach > usual else None)}


def _reservoir(task: Task) -> dict[str, Any]:
    is_long = len(task.values) >= FEWEST_VALUES
    return {"reservoir": ReservoirCandidate(task.periods)} if is_long else {}


# Each returns unfitted models by name. A model has `fit(values)` and `forecast(steps)`; without
# `forecast_interval`, its band comes from its errors in the back-test. One that raises InputError
# is passed over. Of equally good ones the first wins, so the simplest come first.
CANDIDATES: list[Callable[[Task], dict[str, Any]]] = [
    _naive,
    _smoothing,
    _state_space,
    _autoregression,
    _reservoir,
]
