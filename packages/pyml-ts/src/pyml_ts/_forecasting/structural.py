"""The state-space models that users choose from, and their parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyml_array import InputError, register
from pyml_array.parameters import real, whole
from pyml_ts._forecasting.state_space import HIGHEST_ORDER, StateSpaceModel, Structure
from pyml_ts._series import Panel


@register("ts.TrendModel")
class TrendModel(StateSpaceModel):
    """A smooth trend plus noise. Variances that are None are estimated.

    Args:
        order: The differences of the trend that are noise: 1 is locally level, 2 locally linear.
        trend_variance: The variance of those differences.
        noise_variance: The variance of the values about the trend.
        level_variance: The variance of shifts that leave the slope alone. None is estimated
            along with `trend_variance`, and is 0 if that is given.

    >>> TrendModel(2).fit([1, 2, None, 4, 5, 6]).forecast(2).round(6)
    array([7., 8.])
    """

    def __init__(
        self,
        order: int = 1,
        trend_variance: float | None = None,
        noise_variance: float | None = None,
        *,
        level_variance: float | None = 0.0,
    ) -> None:
        self.order = order
        self.trend_variance = trend_variance
        self.noise_variance = noise_variance
        self.level_variance = level_variance

    def _structure(self, panel: Panel) -> Structure:
        order = whole(self.order, "order", 1, HIGHEST_ORDER)
        return Structure(order, [], 1, _trend_variances(self, order))


@register("ts.SeasonalModel")
class SeasonalModel(StateSpaceModel):
    """A trend, one or more seasons, and noise: the standard model of seasonal adjustment.

    Variances that are None are estimated. Those of the trend and the noise are `TrendModel`'s.

    Args:
        period: The steps in a season, or a list such as [24, 168]. None follows from the dates
            or stamps.
        trend_order: As `TrendModel`'s order. 0 leaves just the seasons, about a fixed level.
        seasonal_order: How often a season is summed over its period to leave noise. 2 lets the
            pattern grow steadily.
        seasonal_variance: The variance of that noise, or a list with one for each period.

    Attributes:
        seasonal_variance_: The variance in use for each period.
    """

    def __init__(
        self,
        period: int | Sequence[int] | None = None,
        trend_order: int = 2,
        seasonal_order: int = 1,
        *,
        trend_variance: float | None = None,
        seasonal_variance: float | Sequence[float | None] | None = None,
        noise_variance: float | None = None,
        level_variance: float | None = None,
    ) -> None:
        self.period = period
        self.trend_order = trend_order
        self.seasonal_order = seasonal_order
        self.trend_variance = trend_variance
        self.seasonal_variance = seasonal_variance
        self.noise_variance = noise_variance
        self.level_variance = level_variance

    @property
    def seasonal_(self) -> Any:
        """The sum of the smoothed seasons, in the form of `y`."""
        return self._past(self._recalled("parts")[:, 3:].sum(axis=1))

    @property
    def adjusted_(self) -> Any:
        """`y` without its seasons."""
        history = self._recalled("parts")
        return self._past(history[:, 0] - history[:, 3:].sum(axis=1))

    def _structure(self, panel: Panel) -> Structure:
        order = whole(self.trend_order, "trend_order", 0, HIGHEST_ORDER)
        periods = [panel.form.period(each, 2) for each in _listed(self.period, 1)]
        seasonal = _listed(self.seasonal_variance, len(periods))
        if not periods or len(seasonal) != len(periods):
            raise InputError(
                f"there must be a period or more, and a seasonal_variance for each: got "
                f"{len(periods)} and {len(seasonal)}"
            )
        variances = _trend_variances(self, order)
        variances += [_variance(each, "seasonal_variance") for each in seasonal]
        seasonal_order = whole(self.seasonal_order, "seasonal_order", 1, 2)
        return Structure(max(order, 1), periods, seasonal_order, variances)


def _listed(value: Any, count: int) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) or np.ndim(value) else [value] * count


def _variance(value: object, name: str) -> float:
    return np.nan if value is None else real(value, name, 0)


def _trend_variances(model: TrendModel | SeasonalModel, order: int) -> list[float]:
    noise = _variance(model.noise_variance, "noise_variance")
    level = _variance(model.level_variance, "level_variance")
    trend = _variance(model.trend_variance, "trend_variance")
    if order == 0:
        if trend > 0 or level > 0:
            raise InputError("with trend_order=0 the level is fixed, and can have no variance")
        trend = 0.0
    if np.isnan(level) and (order < 2 or not np.isnan(trend)):
        level = 0.0
    return [noise, level, trend]
