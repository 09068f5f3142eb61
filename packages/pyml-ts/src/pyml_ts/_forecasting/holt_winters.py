"""Exponential smoothing: single, double, and with an additive or multiplicative season."""

from typing import Any

import numpy as np

from pyml_array import InputError, register
from pyml_array.memory import require_memory
from pyml_array.parameters import choice, flag, real
from pyml_ts._forecasting import smoothing
from pyml_ts._forecasting.base import Forecaster
from pyml_ts._forecasting.batches import Flag, in_batches, standardized, threads_on
from pyml_ts._forecasting.margins import margins
from pyml_ts._forecasting.smoothing import LEVEL, SEASON, SLOPE, Smoother, fit_smoothers
from pyml_ts._series import Floats, Panel

_MEASURES = {
    "mse": smoothing.SQUARED,
    "mape": smoothing.SYMMETRIC,
    "rae": smoothing.ABSOLUTE,
    "re": smoothing.RELATIVE,
    "rr": smoothing.SQUARED_RELATIVE,
}
_SECONDS_PER_VALUE = 3e-6


@register("ts.HoltWinters")
class HoltWinters(Forecaster):
    """Holt-Winters smoothing. Weights that are not given are optimised. Gaps are allowed.

    Args:
        period: The steps in a season; 1 for none. None follows from the dates or stamps.
        seasonal: "additive", "multiplicative", or None for no season.
        alpha: The weight of the newest value in the level, from 0 to 1.
        beta: The same for the slope.
        gamma: The same for the season, which is updated against the new level, as in R.
        trend: Whether there is a slope.
        measure: The one-step error to minimise: "mse", "mape" (symmetric), "rae" (relative to
            the mean's), "re" (mean relative) or "rr" (mean squared relative).
        start: "estimated" optimises the first level, slope and season too. "classical" takes them
            from the first two cycles. "auto" is classical only if all weights are given.

    Attributes:
        alpha_: With `beta_` and `gamma_`, the weights in use; 0 for a part that is absent.
        error_: The value of `measure`.
        level_: With `slope_` and `season_` (next step first), the state after the last value.
        multiplicative_: Whether `season_` holds factors.
        season_unseen_: For each entry of `season_`, whether all its values were missing.
        steps_behind_: The steps since the last value, plus a share of the gaps shortly before it.
        std_: The standard error of the next value; a share of the forecast if `std_is_relative_`.
        interval_gains_: How far intervals take an error to move the level, the slope and the
            season. They exceed what the weights imply by a margin for those that are estimates.
        slope_std_: The standard error of an estimated slope, as a share of `std_`.

    >>> HoltWinters(4).fit([4, 0, 6, 9] * 4).forecast(4).round(6) + 0
    array([4., 0., 6., 9.])
    """

    _takes_gaps = True

    def __init__(
        self,
        period: int | None = None,
        seasonal: str | None = "additive",
        alpha: float | None = None,
        beta: float | None = None,
        gamma: float | None = None,
        *,
        trend: bool = True,
        measure: str = "mse",
        start: str = "auto",
    ) -> None:
        self.period = period
        self.seasonal = seasonal
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.trend = trend
        self.measure = measure
        self.start = start

    @property
    def fitted_(self) -> Any:
        """The prediction of each value from those before it, in the form of `y`."""
        return self._past(self._recalled("fitted"))

    def _learn(self, panel: Panel) -> None:
        seasonal = choice(self.seasonal, "seasonal", ("additive", "multiplicative", None))
        period = panel.form.period(self.period) if seasonal else 1
        has_slope, multiplies = (
            flag(self.trend, "trend"),
            seasonal == "multiplicative" and period > 1,
        )
        measure = choice(self.measure, "measure", _MEASURES)
        given = np.array(
            [
                self._weight("alpha", True),
                self._weight("beta", has_slope),
                self._weight("gamma", period > 1),
            ]
        )
        start = choice(self.start, "start", ("auto", "estimated", "classical"))
        estimates = start == "estimated" or (start == "auto" and bool(np.isnan(given).any()))
        unknowns = int(np.isnan(given).sum()) + estimates * (period + has_slope)
        if period > 1:
            panel.require_values(2 * period, f"a season of {period} steps, to be seen twice,")
        panel.require_values(period + has_slope + 1 + bool(unknowns), "this model")
        _check_signs(panel, multiplies, measure)

        count, length = panel.values.shape
        size = 8 * length * (6 * count + 4 * threads_on(count))
        require_memory(size, "Holt-Winters", "Fit fewer series at a time")
        values, centre, scale, _ = standardized(panel)
        if multiplies:
            scale, centre = centre, np.zeros(count)
            values = panel.values / scale[:, np.newaxis]
        points, ends = np.empty((2, count, SEASON + period))
        fitted, losses, offsets = np.full((count, length), np.nan), np.empty(count), centre / scale

        def fit(first: int, stop: int, give_up: Flag) -> None:
            settings = period, has_slope, multiplies, estimates, _MEASURES[measure], given
            scratch = np.empty(SEASON + period), np.empty(period), *np.empty((3, length))
            arrays: Any = values, panel.starts, offsets, points, ends, fitted, losses
            smoother = Smoother._make((*settings, *scratch, give_up))
            fit_smoothers(smoother, *(array[first:stop] for array in arrays))

        in_batches(count, _SECONDS_PER_VALUE * (length + 8 * period), fit)
        for series in np.flatnonzero(~np.isfinite(losses + ends.sum(axis=1)))[:1]:
            fault = "diverges, or its level falls to 0," if multiplies else "diverges"
            raise InputError(
                f"smoothing {panel.subject(series)} {fault} with these weights. Give smaller "
                "ones, or leave them to be optimised"
            )
        std, is_relative = _error_size(values, fitted, unknowns, multiplies)
        used = (~np.isnan(values - fitted)).sum(axis=1)
        gains, slope_std = _cautious_gains(points, np.isnan(given), period, used)
        self.multiplicative_ = multiplies
        self._keep(
            alpha_=points[:, 0],
            beta_=points[:, 1],
            gamma_=points[:, 2],
            error_=_in_units(
                measure, losses / used, np.where(np.isnan(fitted), np.nan, values), scale
            ),
            level_=ends[:, LEVEL] * scale + centre,
            slope_=ends[:, SLOPE] * scale,
            season_=ends[:, SEASON:] * (1 if multiplies else scale[:, np.newaxis]),
            season_unseen_=_unseen_phases(values, period),
            steps_behind_=_steps_behind(values, panel.starts, gains[:, 0]),
            std_=np.where(is_relative, std, std * scale),
            std_is_relative_=is_relative,
            interval_gains_=gains,
            slope_std_=slope_std * (estimates and has_slope),
        )
        self._history = {"fitted": fitted * scale[:, np.newaxis] + centre[:, np.newaxis]}

    def _weight(self, name: str, is_used: bool) -> float:
        weight = getattr(self, name)
        if weight is None:
            return np.nan if is_used else 0.0
        if real(weight, name, 0, 1, "[]") and not is_used:
            part = "trend" if name == "beta" else "season"
            raise InputError(f"{name} is {weight}, but the model has no {part} for it to weigh")
        return float(weight)

    def _course(self, ahead: Any) -> tuple[Floats, Floats]:
        """Return the trend and the season's term at so many steps ahead."""
        level, slope, season = map(self._kept, ("level_", "slope_", "season_"))
        return level[:, None] + slope[:, None] * ahead, season[:, (ahead - 1) % season.shape[1]]

    def _means(self, steps: int) -> Floats:
        base, terms = self._course(np.arange(1, steps + 1))
        return base * terms if self.multiplicative_ else base + terms

    def _predict(self, steps: int) -> tuple[Floats, Floats]:
        names = "std_", "std_is_relative_", "slope_std_"
        std, is_relative, slope_std = (self._kept(each)[:, None] for each in names)
        a, b, c = self._kept("interval_gains_").T[..., np.newaxis]
        # The steps without a value lie ahead of the state too, so their errors add up as well.
        season, behind = self._kept("season_"), self._kept("steps_behind_")[:, np.newaxis]
        lead = int(behind.max())
        self._checked_steps(lead + steps)
        ahead = np.arange(1 - lead, steps + 1)
        period = season.shape[1]
        base, terms = self._course(ahead)
        factors = np.maximum(np.abs(terms), 1e-50) if self.multiplicative_ else np.ones_like(terms)
        # An error k steps back has moved the forecast by a + k b, and by c more if it fell on the
        # same phase. With a multiplicative season that holds to first order.
        shocks = np.where(is_relative, base, 1 / factors) ** 2
        usual_shock = shocks[:, lead : lead + period].mean(axis=1, keepdims=True)
        shocks[ahead <= -behind] = 0
        plain, linear, square = _earlier_sums(shocks, 1)
        same, same_linear, _ = _earlier_sums(shocks, period)
        variance = shocks + a * a * plain + 2 * a * b * linear + b * b * square
        variance += c * ((c + 2 * a) * same + 2 * b * period * same_linear)
        variance += usual_shock * (slope_std * (ahead + behind)) ** 2
        # A phase that never had a value could be like any of the others.
        guess = season.std(axis=1, keepdims=True) * (np.abs(base) if self.multiplicative_ else 1)
        guess = guess * self._kept("season_unseen_")[:, (ahead - 1) % period]
        return self._means(steps), np.hypot(std * factors * np.sqrt(variance), guess)[:, lead:]

    def _check_learnt(self) -> None:
        super()._check_learnt()
        flag(self.multiplicative_, "multiplicative_")
        for name in "level_", "slope_":
            self._checked(name)
        for name in "alpha_", "beta_", "gamma_", "error_", "std_", "slope_std_":
            self._check_sizes(name)
        self._checked("std_is_relative_", kind=bool)
        self._checked("season_unseen_", self._checked("season_", None).shape[1], kind=bool)
        self._check_sizes("interval_gains_", 3)
        self._check_sizes("steps_behind_", kind=int)


def _check_signs(panel: Panel, multiplies: bool, measure: str) -> None:
    if multiplies:
        unfit = panel.values <= 0
        reason = "a multiplicative season needs values above 0. Use seasonal='additive'"
    elif measure in ("re", "rr"):
        unfit = panel.values == 0
        reason = f"measure={measure!r} divides by each value. Use 'mse' or 'rae'"
    else:
        return
    for series, row in np.argwhere(unfit)[:1].tolist():
        value = panel.values[series, row]
        raise InputError(
            f"{panel.subject(series)} is {f'{value:g}' if value else 'zero'} at "
            f"{panel.place(row)}, but {reason}"
        )


def _unseen_phases(values: Floats, period: int) -> Any:
    missing, odd = np.isnan(values), values.shape[1] % period
    unseen: Any = missing[:, odd:].reshape(len(values), -1, period).all(axis=1)
    unseen[:, period - odd :] &= missing[:, :odd]
    return unseen


def _steps_behind(values: Floats, starts: Any, gains: Floats) -> Any:
    """Count the missing steps, each less for what the values after it have made up for."""
    missing = np.isnan(values)
    if not missing.any():
        return np.zeros(len(values), np.int64)
    later = np.cumsum(~missing[:, ::-1], axis=1)[:, ::-1]
    kept = (1 - np.clip(gains, 0.1, 1))[:, np.newaxis] ** (2 * later)
    missing &= np.arange(values.shape[1]) >= starts[:, np.newaxis]
    return np.rint(kept.sum(axis=1, where=missing)).astype(np.int64)


def _in_units(measure: str, mean_loss: Floats, actual: Floats, scale: Floats) -> Floats:
    if measure == "rae":
        spread = np.nanmean(np.abs(actual - np.nanmean(actual, axis=1, keepdims=True)), axis=1)
        return np.asarray(mean_loss / np.where(spread > 0, spread, 1))
    return mean_loss * scale**2 if measure == "mse" else mean_loss


def _error_size(values: Floats, fitted: Floats, unknowns: int, multiplies: bool) -> tuple[Any, Any]:
    """Return the size of future errors, and whether they are likelier to grow with the forecast."""
    errors = values - fitted
    known = ~np.isnan(errors)
    used = known.sum(axis=1)
    squares, is_relative = np.square(errors).sum(axis=1, where=known), np.zeros(len(used), bool)
    if multiplies:
        with np.errstate(all="ignore"):
            shares = np.square(errors / fitted).sum(axis=1, where=known)
            typical = np.exp(np.log(fitted).sum(axis=1, where=known) / used)
            is_relative = shares * typical**2 < squares
        squares = np.where(is_relative, shares, squares)
    # Akaike's final prediction error: fitting hides some error, and estimates add as much again.
    # Three more allow for this being an estimate itself.
    added = (unknowns + 3) / used if unknowns else 0
    return np.sqrt(squares / np.maximum(used - unknowns, 1) * (1 + added)), is_relative


def _cautious_gains(points: Floats, is_free: Any, period: int, used: Any) -> tuple[Floats, Floats]:
    """Return `interval_gains_` and `slope_std_`, from the most similar sum of random walks."""
    alpha, beta, gamma = points[:, :LEVEL].T
    gains = np.column_stack([alpha, alpha * beta, gamma * (1 - alpha)])
    noise = np.maximum(1 - alpha - gains[:, 2], 0.01)
    lags = [[1, -1], [1, -2, 1], [1, *[0] * (period - 1), -1], [1]]
    variances = np.column_stack([gains**2, noise])
    added = margins(variances, [*is_free, False], lags, used)
    gains, length = np.sqrt(gains**2 + added[:, :LEVEL]), used.astype(float)
    forgetting = gains[:, 1] / np.maximum(gains[:, 0], np.sqrt(gains[:, 1]) + 1e-100)
    unseen_drift = added[:, 1] / (3 / length + 2 * forgetting)
    return gains, np.sqrt(gains[:, 0] ** 2 / length + 12 / length**3 + unseen_drift)


def _earlier_sums(values: Floats, stride: int) -> list[Floats]:
    """Return the sums over k ≥ 1 of `values[:, t - k * stride]` times 1, k and k².

    >>> [each[0].tolist() for each in _earlier_sums(np.array([[1.0, 0, 0, 0]]), 1)]
    [[0.0, 1.0, 1.0, 1.0], [0.0, 1.0, 2.0, 3.0], [0.0, 1.0, 4.0, 9.0]]
    """
    count, steps = values.shape
    stride = min(stride, steps)
    delayed = np.pad(values, ((0, 0), (stride, -steps % stride))).reshape(count, -1, stride)
    once = delayed.cumsum(axis=1)
    twice = once.cumsum(axis=1)
    sums = once, twice, 2 * twice.cumsum(axis=1) - twice
    return [each.reshape(count, -1)[:, :steps] for each in sums]
