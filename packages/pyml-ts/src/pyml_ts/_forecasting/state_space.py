"""Trend and seasonal models, fitted by maximum likelihood with the Kalman filter."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from pyml_array import InputError, register
from pyml_array.checks import saved_array
from pyml_array.memory import require_memory
from pyml_array.parameters import real, whole
from pyml_ts._forecasting.base import Forecast, Forecaster, period_of, require_values
from pyml_ts._forecasting.batches import Flag, Standardized, in_batches, standardized, threads_on
from pyml_ts._forecasting.kalman import LEVEL, NOISE, PARTS, Filter
from pyml_ts._forecasting.likelihood import Results, fit_filters
from pyml_ts._forecasting.margins import margins
from pyml_ts._forecasting.parts import future_weights, season_coefficients, trend_coefficients
from pyml_ts._forecasting.regressors import future_regressors, past_regressors
from pyml_ts._series import Floats, Panel

_HIGHEST_ORDER = 4
_MOST_STATES = 2000


class _Structure(NamedTuple):
    """`variances` is in the filter's order, with NaN for those to estimate."""

    trend_order: int
    periods: list[int]
    seasonal_order: int
    variances: list[float]


class StateSpaceModel(Forecaster):
    """A series as the sum of a trend, seasons, regressors' effects and noise.

    Attributes:
        noise_variance_: With `trend_variance_` and `level_variance_`, the variances in use.
        log_likelihood_: That of all values, given a state that starts with the series' own mean
            and variance.
        aic_: It counts the state's entries, the estimated variances and the regressors.
        profile_aic_: The AIC if the variances are taken as ratios, with the likeliest scale.
        coef_: The regressors' coefficients, with `coef_covariance_`.
        state_: The last values of each part, oldest first and less `mean_`, with
            `state_covariance_`.
        interval_variances_: The variances behind intervals and covariances: the noise's, the
            level's, the trend's and each season's. Those that are estimates have a margin added.
    """

    _takes_gaps = True
    periods_: list[int]
    orders_: list[int]

    def fit(self, y: Any, X: Any = None) -> Self:
        """Learn from `y`, which may have gaps. All its series share the regressors `X`."""
        return self._fitted_to(y, X)

    def forecast(self, steps: int, X: Any = None) -> Any:
        """Return the next `steps` values. `X` holds the regressors for those steps."""
        return self._future(self._predict(self._checked_steps(steps), X)[0])

    def forecast_interval(self, steps: int, level: float = 0.95, X: Any = None) -> Forecast:
        """Return the forecast with a band that holds each future value with chance `level`."""
        return self._interval(*self._predict(self._checked_steps(steps), X), level)

    @property
    def trend_(self) -> Any:
        """The smoothed trend, in the form of `y`."""
        return self._past(self._history()[:, 2])

    @property
    def residuals_(self) -> Any:
        """What the smoothed parts and the regressors leave of `y`."""
        history = self._history()
        return self._past(history[:, 0] - history[:, 1:].sum(axis=1))

    @property
    def fitted_(self) -> Any:
        """The prediction of each value from those before it."""
        self._require_fitted()
        return self._past(self._kept("one_step_")[:, 0])

    @property
    def fitted_std_error_(self) -> Any:
        """The standard error of `fitted_`."""
        self._require_fitted()
        return self._past(self._kept("one_step_")[:, 1])

    def decompose(self) -> dict[str, Any]:
        """Return "observed", and by name the smoothed parts that add up to it."""
        history = self._history()
        parts = {"observed": history[:, 0], "trend": history[:, 2]}
        for number, period in enumerate(self.periods_):
            name = "seasonal" if len(self.periods_) == 1 else f"seasonal {period}"
            parts[name] = history[:, 3 + number]
        if self._kept("coef_").size:
            parts["regression"] = history[:, 1]
        return {name: self._past(part) for name, part in parts.items()} | {
            "residual": self.residuals_
        }

    def _structure(self, panel: Panel) -> _Structure:
        raise NotImplementedError

    def _history(self) -> Floats:
        """For each series: its values, the regressors' effect, the trend and the seasons."""
        self._require_fitted()
        return self._kept("history_")

    def _coefficients(self) -> list[Floats]:
        trend_order, seasonal_order = self.orders_
        states = trend_order + seasonal_order * sum(self.periods_)
        if states > _MOST_STATES:
            raise InputError(
                f"the model would have about {states:,} states, above the limit of "
                f"{_MOST_STATES:,}. Use HoltWinters for so long a period, or resample the series"
            )
        return [
            trend_coefficients(trend_order),
            *season_coefficients(self.periods_, seasonal_order),
        ]

    def _learn(self, panel: Panel, X: Any = None) -> None:
        trend_order, self.periods_, seasonal_order, variances = self._structure(panel)
        self.orders_ = [trend_order, seasonal_order]
        if longest := max(self.periods_, default=0):
            require_values(panel, 2 * longest, f"a season of {longest} steps, to be seen twice,")
        coefficients = self._coefficients()
        sizes = [len(each) for each in coefficients]
        regressors, names = past_regressors(X, panel)
        (count, length), states, extra = panel.values.shape, sum(sizes), len(regressors.values)
        given = np.array(variances)
        free = int(np.isnan(given).sum())
        require_values(panel, states + extra + 1 + bool(free), "this model")
        working = Filter.bytes_for(sizes, length) + 8 * length * (2 * extra + len(sizes) + 2)
        kept = 8 * (3 * states**2 + length * (4 * len(sizes) + 12))
        require_memory(
            threads_on(count) * working + count * kept,
            "the Kalman filter",
            "Use shorter or fewer series",
        )

        values, mean, scale, is_constant = standardized(panel)
        wanted = given / scale[:, np.newaxis] ** 2
        wanted[is_constant] = np.nan_to_num(wanted[is_constant])
        run = partial(_filtered, panel, values, regressors.values, coefficients)
        results = cautious = run(wanted)
        if free:
            lags = [
                np.ones(1),
                np.array([1.0, -1.0]),
                *(np.append(1, -each[::-1]) for each in coefficients),
            ]
            known = (~np.isnan(values)).sum(axis=1) - extra
            cautious = run(
                results.variances + margins(results.variances, np.isnan(given), lags, known)
            )
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        self.regressor_means_ = regressors.mean
        # A constant series that is allowed no noise has none, whatever the filter needed.
        scale[is_constant & ~(given > 0).any()] = 0
        self._keep_variances(results.variances, given, scale)
        self._keep_criteria(panel, results.sums, scale, states + extra, free)
        self._keep_estimates(panel, results, mean, scale, regressors)
        self._keep_uncertainty(cautious, scale, regressors)

    def _keep_variances(self, found: Floats, given: Floats, scale: Floats) -> None:

        variances = np.where(np.isnan(given), found * scale[:, np.newaxis] ** 2, given)
        self._keep(
            noise_variance_=variances[:, NOISE],
            level_variance_=variances[:, LEVEL],
            trend_variance_=variances[:, PARTS],
            seasonal_variance_=variances[:, PARTS + 1 :],
        )

    def _keep_criteria(
        self, panel: Panel, sums: Floats, scale: Floats, entries: int, free: int
    ) -> None:
        known = (~np.isnan(panel.values)).sum(axis=1)
        with np.errstate(divide="ignore"):
            constant = sums[:, 1] + known * np.log(2 * np.pi * scale**2)
            profiled = constant + known * (np.log(sums[:, 0] / known) + 1)
        deviance = constant + sums[:, 0]
        ratios = 2 + len(self.periods_) + self._kept("level_variance_").astype(bool)
        self._keep(
            log_likelihood_=-deviance / 2,
            aic_=deviance + 2 * (entries + free),
            profile_aic_=profiled + 2 * (entries + ratios),
        )

    def _keep_estimates(
        self, panel: Panel, results: Results, mean: Floats, scale: Floats, regressors: Standardized
    ) -> None:
        """Undo the scaling of the series and of the regressors."""
        mean, scale = mean[:, np.newaxis], scale[:, np.newaxis]
        units, deep = scale / regressors.scale, scale[:, np.newaxis]
        coef = results.coefficients * units
        effect = results.coefficients @ regressors.values * scale
        usual_effect = coef @ regressors.mean[:, np.newaxis]
        parts = results.parts * deep
        parts[:, 0] += mean - usual_effect
        predicted = results.one_step[:, 0] * scale + mean + effect
        known = np.stack([panel.values, effect + usual_effect], axis=1)
        self._keep(
            mean_=mean[:, 0],
            coef_=coef,
            state_=results.states[:, -1] * scale,
            history_=np.concatenate([known, parts], axis=1),
            one_step_=np.stack([predicted, np.sqrt(results.one_step[:, 1]) * scale], axis=1),
        )

    def _keep_uncertainty(self, results: Results, scale: Floats, regressors: Standardized) -> None:
        scale, units = scale[:, np.newaxis, np.newaxis], regressors.scale[:, np.newaxis]
        roots = np.linalg.inv(np.triu(results.triangle[:, :-1, :-1])) * scale / units
        self._keep(
            interval_variances_=results.variances * scale[:, 0] ** 2,
            state_covariance_=results.covariance * scale**2,
            coef_covariance_=roots @ roots.mT,
            regressor_states_=results.states[:, :-1] * units,
        )

    def _predict(self, steps: int, X: Any = None) -> tuple[Floats, Floats]:
        coef, state = self._kept("coef_"), self._kept("state_")
        names = getattr(self, "feature_names_in_", None)
        future = (
            future_regressors(X, self.form_, steps, coef.shape[1], names) - self.regressor_means_
        )
        size = 8 * steps * (state.shape[1] + coef.shape[1]) * (2 + 2 * len(state))
        require_memory(size, f"a forecast of {steps:,} steps", "Ask for fewer")
        each = [future_weights(coefficients, steps) for coefficients in self._coefficients()]
        weights = np.hstack(each)[1:]
        mean = state @ weights.T + coef @ future.T + self._kept("mean_")[:, np.newaxis]

        growth = [
            np.ones(steps),
            np.arange(1, steps + 1),
            *(np.cumsum(w[:-1, -1] ** 2) for w in each),
        ]
        variance = self._kept("interval_variances_") @ np.array(growth)
        variance += _quadratic(weights, self._kept("state_covariance_"))
        # An error in the coefficients counts only as far as the state has not made up for it.
        novel = future - weights @ self._kept("regressor_states_").mT
        variance += _quadratic(novel, self._kept("coef_covariance_"))
        return mean, np.sqrt(np.maximum(variance, 0))

    def _check_learnt(self) -> None:
        super()._check_learnt()
        for order in self.orders_:
            whole(order, "orders_", 1, _HIGHEST_ORDER)
        seasons = len([whole(period, "periods_", 2) for period in self.periods_])
        states, extra = sum(map(len, self._coefficients())), len(self.regressor_means_)
        shapes: dict[str, tuple[int, ...]] = {
            "state_": (states,),
            "state_covariance_": (states, states),
        }
        shapes |= {"mean_": (), "interval_variances_": (PARTS + 1 + seasons,), "coef_": (extra,)}
        shapes |= {"coef_covariance_": (extra, extra), "regressor_states_": (extra, states)}
        for name, shape in shapes.items():
            if all(shape) or self._kept(name).size:
                self._checked(name, *shape)
        if extra:
            saved_array(self.regressor_means_, "regressor_means_", (extra,))
        self._check_past("history_", 3 + seasons)
        self._check_past("one_step_", 2)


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

    def _structure(self, panel: Panel) -> _Structure:
        order = whole(self.order, "order", 1, _HIGHEST_ORDER)
        return _Structure(order, [], 1, _trend_variances(self, order))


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
        return self._past(self._history()[:, 3:].sum(axis=1))

    @property
    def adjusted_(self) -> Any:
        """`y` without its seasons."""
        history = self._history()
        return self._past(history[:, 0] - history[:, 3:].sum(axis=1))

    def _structure(self, panel: Panel) -> _Structure:
        order = whole(self.trend_order, "trend_order", 0, _HIGHEST_ORDER)
        periods = [period_of(each, panel.form, 2) for each in _listed(self.period, 1)]
        seasonal = _listed(self.seasonal_variance, len(periods))
        if not periods or len(seasonal) != len(periods):
            raise InputError(
                f"there must be a period or more, and a seasonal_variance for each: got "
                f"{len(periods)} and {len(seasonal)}"
            )
        variances = _trend_variances(self, order)
        variances += [_variance(each, "seasonal_variance") for each in seasonal]
        seasonal_order = whole(self.seasonal_order, "seasonal_order", 1, 2)
        return _Structure(max(order, 1), periods, seasonal_order, variances)


def _filtered(
    panel: Panel, values: Floats, regressors: Floats, coefficients: list[Floats], variances: Floats
) -> Results:
    """Fit and smooth standardised series, each with its row of `variances`."""
    (count, length), extra, states = values.shape, len(regressors), sum(map(len, coefficients))
    shapes = [(2,), (extra,), (extra + 1, extra + 1), (extra + 1, states), (states, states)]
    shapes += [(len(coefficients), length), (2, length)]
    passes = 50 if np.isnan(variances).any() else 2
    results = Results(variances, *(np.full((count, *shape), np.nan) for shape in shapes))

    def fit(first: int, stop: int, give_up: Flag) -> None:
        rows, own = slice(first, stop), Results._make(each[first:stop] for each in results)
        model = Filter.of(coefficients, length, give_up)
        fit_filters(model, values[rows], panel.starts[rows], regressors, own)

    in_batches(count, passes * length * (2e-7 * (1 + extra) + 4e-10 * states**2), fit)
    for series in np.flatnonzero(~np.isfinite(results.sums.sum(axis=1)))[:1]:
        raise InputError(
            f"the filter loses all precision on {panel.subject(series)}. Use a lower order, or "
            "variances nearer to the size of the series"
        )
    return results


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


def _quadratic(rows: Floats, matrices: Floats) -> Floats:
    return np.asarray((rows @ matrices * rows).sum(axis=-1))
