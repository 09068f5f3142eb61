"""A sum of a trend, seasons and regressors' effects, fitted with the Kalman filter."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from pyml_array import InputError
from pyml_array.checks import saved_array
from pyml_array.forecasts import Forecast
from pyml_array.memory import require_memory
from pyml_array.parameters import whole
from pyml_ts._forecasting.base import Forecaster
from pyml_ts._forecasting.batches import Flag, Standardized, in_batches, standardized, threads_on
from pyml_ts._forecasting.kalman import LEVEL, NOISE, PARTS, Filter
from pyml_ts._forecasting.likelihood import Results, fit_filters
from pyml_ts._forecasting.margins import margins
from pyml_ts._forecasting.parts import future_weights, season_coefficients, trend_coefficients
from pyml_ts._forecasting.regressors import future_regressors, past_regressors
from pyml_ts._series import Floats, Panel

HIGHEST_ORDER = 4
_MOST_STATES = 2000


class Structure(NamedTuple):
    """`variances` is in the filter's order, with NaN for those to estimate."""

    trend_order: int
    periods: list[int]
    seasonal_order: int
    variances: list[float]


class StateSpaceModel(Forecaster):
    """A series as the sum of a trend, seasons, regressors' effects and noise.

    Attributes:
        periods_: With `trend_order_` and `seasonal_order_`, the structure in use.
        noise_variance_: With `trend_variance_` and `level_variance_`, the variances in use.
        log_likelihood_: That of all values, given a state that starts with the series' own mean
            and variance.
        aic_: It counts the state's entries, the estimated variances and the regressors.
        profile_aic_: The AIC if the variances are taken as ratios, with the likeliest scale.
        coef_: The regressors' coefficients, with `coef_covariance_`.
        regressor_means_: What is taken off the regressors.
        regressor_states_: The state that filtering each regressor would leave.
        state_: The last values of each part, oldest first and less `mean_`, with
            `state_covariance_`.
        interval_variances_: The variances behind intervals and covariances: the noise's, the
            level's, the trend's and each season's. Those that are estimates have a margin added.
    """

    _takes_gaps = True
    periods_: list[int]
    trend_order_: int
    seasonal_order_: int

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
        return self._past(self._recalled("parts")[:, 2])

    @property
    def residuals_(self) -> Any:
        """What the smoothed parts and the regressors leave of `y`."""
        history = self._recalled("parts")
        return self._past(history[:, 0] - history[:, 1:].sum(axis=1))

    @property
    def fitted_(self) -> Any:
        """The prediction of each value from those before it."""
        return self._past(self._recalled("fitted"))

    @property
    def fitted_std_error_(self) -> Any:
        """The standard error of `fitted_`."""
        return self._past(self._recalled("std_error"))

    def decompose(self) -> dict[str, Any]:
        """Return "observed", and by name the smoothed parts that add up to it."""
        history = self._recalled("parts")
        parts = {"observed": history[:, 0], "trend": history[:, 2]}
        for number, period in enumerate(self.periods_):
            name = "seasonal" if len(self.periods_) == 1 else f"seasonal {period}"
            parts[name] = history[:, 3 + number]
        if self._kept("coef_").size:
            parts["regression"] = history[:, 1]
        return {name: self._past(part) for name, part in parts.items()} | {
            "residual": self.residuals_
        }

    def _structure(self, panel: Panel) -> Structure:
        raise NotImplementedError

    def _coefficients(self) -> list[Floats]:
        trend_order, seasonal_order = self.trend_order_, self.seasonal_order_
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
        self.trend_order_, self.periods_, self.seasonal_order_, variances = self._structure(panel)
        if longest := max(self.periods_, default=0):
            panel.require_values(2 * longest, f"a season of {longest} steps, to be seen twice,")
        coefficients = self._coefficients()
        sizes = [len(each) for each in coefficients]
        regressors, names = past_regressors(X, panel)
        (count, length), states, extra = panel.values.shape, sum(sizes), len(regressors.values)
        given = np.array(variances)
        free = int(np.isnan(given).sum())
        panel.require_values(states + extra + 1 + bool(free), "this model")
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
        self._keep(mean_=mean[:, 0], coef_=coef, state_=results.states[:, -1] * scale)
        self._history = {
            # The series, the regressors' effect, the trend and the seasons.
            "parts": np.concatenate([known, parts], axis=1),
            "fitted": predicted,
            "std_error": np.sqrt(results.one_step[:, 1]) * scale,
        }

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
        whole(self.trend_order_, "trend_order_", 1, HIGHEST_ORDER)
        whole(self.seasonal_order_, "seasonal_order_", 1, 2)
        self.periods_ = [whole(period, "periods_", 2) for period in self.periods_]
        states, extra = sum(map(len, self._coefficients())), len(self.regressor_means_)
        self._checked("mean_")
        self._checked("state_", states)
        self._checked("state_covariance_", states, states)
        self._check_sizes("interval_variances_", PARTS + 1 + len(self.periods_))
        self._checked("coef_", extra)
        self._checked("coef_covariance_", extra, extra)
        self._checked("regressor_states_", extra, states)
        means = np.empty(0)
        if extra:
            means = saved_array(self.regressor_means_, "regressor_means_", (extra,))
        self.regressor_means_ = means.astype(np.float64)
        if np.shape(getattr(self, "feature_names_in_", means)) != (extra,):
            raise InputError(f"feature_names_in_ must hold {extra} names")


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


def _quadratic(rows: Floats, matrices: Floats) -> Floats:
    return np.asarray((rows @ matrices * rows).sum(axis=-1))
