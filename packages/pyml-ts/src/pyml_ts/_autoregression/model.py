"""The autoregressive forecaster."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.memory import require_memory
from pyml_array.parameters import flag, whole
from pyml_ts._autoregression.recursion import extended, latest_values
from pyml_ts._forecasting.base import Forecaster, require_values
from pyml_ts._series import Floats, Panel
from pyml_ts._statistics.correlation import usual_lags
from pyml_ts._statistics.partial import MOST_LAGS, Partials, coefficients, method_for, partials

_VALUES_PER_LAG = 4  # with fewer, the AIC takes ever higher orders for ever better ones


@register("ts.AutoRegression")
class AutoRegression(Forecaster):
    """Forecast each value as a weighted sum of those before it.

    Args:
        order: How many past values count; by default the number with the lowest AIC.
        method: "burg", which allows for missing values, or "yule-walker".
        max_order: The highest order tried: by default 10 log10(n), or n / 4 if that is less.
        demean: Model the series less its mean. Otherwise forecasts return to 0.

    Attributes:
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

    def _learn(self, panel: Panel) -> None:
        method = method_for(panel, self.method)
        lags = self._most_lags(panel)
        size = 8 * panel.form.count * 8 * lags
        require_memory(size, "the autoregressions", "Lower the order, or fit fewer series")
        found = partials(panel.values, lags, method, flag(self.demean, "demean"))
        variances, criteria = _by_order(found)
        orders, each = self._orders(panel, found, criteria), np.arange(panel.form.count)
        with np.errstate(over="ignore"):
            variance = variances[each, orders] * found.scale * found.scale
        for series in np.flatnonzero(~np.isfinite(variance))[:1]:
            raise InputError(f"{panel.subject(series)} is too large to square. Rescale it")
        if method == "yule-walker":
            variance *= found.count / (found.count - orders - 1)
        coef = coefficients(found.correlations, orders)
        is_used = np.arange(coef.shape[1]) < orders[:, np.newaxis]
        latest, errors = latest_values(panel.values, found.mean, coef, orders)
        self._keep(
            coef_=coef,
            order_=orders,
            mean_=found.mean,
            sigma2_=variance,
            aic_=criteria[each, orders],
            parcor_=np.where(is_used, found.correlations[:, : coef.shape[1]], 0),
            latest_=latest,
            latest_errors_=errors,
        )

    def _most_lags(self, panel: Panel) -> int:
        if self.order is not None:
            order = whole(self.order, "order", 0, MOST_LAGS)
            require_values(panel, order + 2, f"an autoregression of order {order}")
            return order
        require_values(panel, 2, "an autoregression")
        if self.max_order is None:
            return usual_lags(panel.form.length)
        return min(whole(self.max_order, "max_order", 0, MOST_LAGS), panel.form.length - 2)

    def _orders(self, panel: Panel, found: Partials, criteria: Floats) -> NDArray[np.int64]:
        if self.order is not None:
            for series in np.flatnonzero(np.isnan(criteria[:, -1]))[:1]:
                raise InputError(
                    f"{panel.subject(series)} has too many gaps for order {self.order}: too few "
                    f"runs of {self.order + 1} values are complete. Lower it, or fill the gaps"
                )
            return np.full(len(criteria), self.order, np.int64)
        limits = found.count - 2
        if self.max_order is None:
            limits = np.minimum(np.rint(10 * np.log10(found.count)), found.count // _VALUES_PER_LAG)
        is_out = np.isnan(criteria) | (np.arange(criteria.shape[1]) > limits[:, np.newaxis])
        return np.asarray(np.where(is_out, np.inf, criteria).argmin(axis=1), np.int64)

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
        if self._checked("sigma2_").min() < 0:
            raise InputError("sigma2_ must not be negative")
        order = whole(self._kept("coef_").shape[1], "the order", 0, MOST_LAGS)
        for name in ("coef_", "latest_", "latest_errors_"):
            array = self._kept(name)
            shape = (array.shape[1], order) if name == "latest_errors_" else (order,)
            if array.size or array.shape != (self.form_.count, *shape) or shape[0] > order:
                self._checked(name, *shape)


def _by_order(found: Partials) -> tuple[Floats, Floats]:
    """Return the error variance, in units of the scale, and the AIC of each order from 0."""
    count, lags = found.correlations.shape
    shares, gains = np.ones((count, lags + 1)), np.zeros((count, lags + 1))
    shares[:, 1:] = (1 - found.correlations) * (1 + found.correlations)
    with np.errstate(divide="ignore"):  # an exact fit has an AIC of minus infinity
        spread = np.log(math.tau * found.variance) + 2 * np.log(found.scale)
        gains[:, 0], gains[:, 1:] = (
            found.count * (spread + 1),
            found.evidence * np.log(shares[:, 1:]),
        )
    return found.variance[:, np.newaxis] * shares.cumprod(axis=1), (gains + 2).cumsum(axis=1)
