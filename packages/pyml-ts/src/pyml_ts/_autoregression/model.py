"""The autoregressive forecaster."""

from typing import Any

import numpy as np

from pyml_array import InputError, register
from pyml_array.memory import require_memory
from pyml_array.parameters import flag, whole
from pyml_ts._autoregression.recursion import estimate_latest, extended
from pyml_ts._autoregression.selection import GIVEN, UP_TO_LAST, UP_TO_USUAL, Selection, selected
from pyml_ts._forecasting.base import Forecaster
from pyml_ts._series import Floats, Panel
from pyml_ts._statistics.correlation import usual_lags
from pyml_ts._statistics.partial import MOST_LAGS, method_for, partials


@register("ts.AutoRegression")
class AutoRegression(Forecaster):
    """Forecast each value as a weighted sum of those before it.

    Args:
        order: How many past values count; by default the number with the lowest AIC.
        method: "burg", which allows for missing values, or "yule-walker".
        max_order: The highest order tried: by default 10 log10(n), or n / 4 if that is less.
            It is never above n / 2.
        demean: Model the series less its mean. Otherwise forecasts return to 0.

    Attributes:
        order_: The order in use, with its `aic_`.
        mean_: The series' mean, or 0 without `demean`.
        coef_: The weights, from lag 1. Those of many series are padded with zeros.
        sigma2_: The variance of the one-step errors.
        parcor_: The partial autocorrelations up to the order.
        latest_: The last values less `mean_`, newest first. Missing ones are estimated.
        latest_errors_: Independent errors of those estimates, in units of the one-step error.

    >>> model = AutoRegression().fit(np.sin(np.arange(500) / 3))
    >>> bool(abs(model.forecast(1)[0] - np.sin(500 / 3)) < 1e-3)
    True
    """

    coef_: Floats
    parcor_: Floats
    order_: Any
    mean_: Any
    sigma2_: Any
    aic_: Any

    _takes_gaps = True

    def __init__(
        self,
        order: int | None = None,
        method: str = "burg",
        *,
        max_order: int | None = None,
        demean: bool = True,
    ) -> None:
        self.order, self.method, self.max_order, self.demean = order, method, max_order, demean

    @property
    def fitted_(self) -> Any:
        """The prediction of each value from those before it; NaN where one of those is missing."""
        series, predictions = self._recalled("observed"), []
        for own, mean in enumerate(self._kept("mean_")):
            coef = np.trim_zeros(self._kept("coef_")[own], "b")
            past = np.append(np.full(len(coef), np.nan), series[own, :-1] - mean)
            sums = np.convolve(past, coef, "valid") if len(coef) else np.zeros(series.shape[1])
            predictions.append(mean + sums)
        return self._past(np.array(predictions))

    def _learn(self, panel: Panel) -> None:
        method, (lags, rule) = method_for(panel, self.method), self._lags_and_rule(panel)
        size = 64 * panel.form.count * lags
        require_memory(size, "the autoregressions", "Lower the order, or fit fewer series")
        found = partials(panel.values, lags, method, flag(self.demean, "demean"))
        if min(found.counts.tolist()) < (fewest := 2 + lags * (rule == GIVEN)):
            panel.require_values(fewest, f"an autoregression of order {fewest - 2}")
        chosen, is_finite = selected(panel.values, found, rule)
        orders, variance = chosen.order.astype(np.int64), chosen.variance
        if method == "yule-walker":
            variance = variance * found.counts / (found.counts - 1.0 - chosen.order)
        errors = np.zeros((len(orders), 0, chosen.coef.shape[1]))
        if not is_finite:
            _require_usable(panel, chosen)
            errors = estimate_latest(panel.values, found.mean, chosen.coef, orders, chosen.latest)
        self._keep(
            coef_=chosen.coef,
            order_=orders,
            mean_=found.mean,
            sigma2_=variance,
            aic_=chosen.aic,
            parcor_=chosen.parcor,
            latest_=chosen.latest,
            latest_errors_=errors,
        )
        self._history = {"observed": panel.values.copy()}

    def _lags_and_rule(self, panel: Panel) -> tuple[int, int]:
        if self.order is not None:
            return whole(self.order, "order", 0, MOST_LAGS), GIVEN
        if self.max_order is None:
            return usual_lags(panel.form.length), UP_TO_USUAL
        return min(whole(self.max_order, "max_order", 0, MOST_LAGS), panel.form.length), UP_TO_LAST

    def _predict(self, steps: int) -> tuple[Floats, Floats]:
        coef, errors = self._kept("coef_"), self._kept("latest_errors_")
        mean = self._kept("mean_")[:, np.newaxis] + extended(coef, self._kept("latest_"), steps)
        shock = np.zeros((len(coef), coef.shape[1]))
        shock[:, :1] = 1
        variance = np.ones(mean.shape)
        variance[:, 1:] += np.cumsum(extended(coef, shock, steps - 1) ** 2, axis=1)
        for source in range(errors.shape[1]):
            variance += extended(coef, errors[:, source], steps) ** 2
        return mean, np.sqrt(variance * self._kept("sigma2_")[:, np.newaxis])

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self._checked("mean_")
        self._check_sizes("sigma2_")
        self._check_sizes("order_", kind=int)
        order = whole(int(self._kept("order_").max()), "order_", 0, MOST_LAGS)
        for name in "coef_", "parcor_", "latest_":
            self._checked(name, order)
        sources = whole(self._kept("latest_errors_").shape[1], "latest_errors_'s rows", 0, order)
        self._checked("latest_errors_", sources, order)


def _require_usable(panel: Panel, chosen: Selection) -> None:
    for series in np.flatnonzero(np.isinf(chosen.variance))[:1]:
        raise InputError(f"{panel.subject(series)} is too large to square. Rescale it")
    for series in np.flatnonzero(np.isnan(chosen.variance))[:1]:
        order = int(chosen.order[series])
        raise InputError(
            f"{panel.subject(series)} has too many gaps for order {order}: too few runs of "
            f"{order + 1} values are complete. Lower it, or fill the gaps"
        )
