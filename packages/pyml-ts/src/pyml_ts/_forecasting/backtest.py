"""Back-tests from rolling origins."""

import inspect
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.memory import require_memory
from pyml_array.parameters import real, whole
from pyml_array.progress import progress
from pyml_ts._forecasting.base import Forecaster
from pyml_ts._series import Floats, Panel, as_panel

_USUAL_ORIGINS = 20


@dataclass(frozen=True, eq=False)
class Backtest:
    """Forecasts from several origins beside what happened.

    The four arrays have shape (origins, steps), or (origins, steps, series). The measures have a
    value for each step ahead, and leave out missing values.

    Attributes:
        origins: How many rows each fit saw, which is the position of its first forecast.
    """

    origins: NDArray[np.int64]
    actual: Floats
    forecast: Floats
    lower: Floats
    upper: Floats

    @property
    def mae(self) -> Floats:
        """The mean absolute error."""
        return self._averaged(np.abs(self.actual - self.forecast))

    @property
    def rmse(self) -> Floats:
        """The root of the mean squared error."""
        return np.sqrt(self._averaged((self.actual - self.forecast) ** 2))

    @property
    def coverage(self) -> Floats:
        """The share of actual values inside their interval; NaN for a model without intervals."""
        slack = 1e-12 * np.abs(self.actual)  # an exact forecast has an interval of no width
        inside = (self.lower - slack <= self.actual) & (self.actual <= self.upper + slack)
        return self._averaged(np.where(np.isnan(self.lower), np.nan, inside))

    def table(self) -> Any:
        """Return a pandas frame of the measures by step ahead, averaged over the series."""
        import pandas as pd

        measures = {"mae": self.mae, "rmse": self.rmse, "coverage": self.coverage}
        means = {
            name: pd.DataFrame(each).mean(axis=1).to_numpy() for name, each in measures.items()
        }
        return pd.DataFrame(means, pd.RangeIndex(1, self.actual.shape[1] + 1, name="step"))

    def _averaged(self, values: Floats) -> Floats:
        known = ~np.isnan(self.actual)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.where(known, values, 0).sum(axis=0) / known.sum(axis=0))


def backtest(
    model: Any,
    y: Any,
    steps: int = 1,
    *,
    origins: int | None = None,
    stride: int = 1,
    level: float = 0.95,
    X: Any = None,
) -> Backtest:
    """Fit copies of `model` to ever longer beginnings of `y`, and forecast `steps` from each.

    Args:
        model: Anything with `fit(y)`, and `forecast_interval(steps, level)` or `forecast(steps)`.
        origins: How many fits. The last leaves just `steps` rows. By default up to 20, of which
            the first still sees half of the shortest series, and enough to fit the model.
        stride: The number of rows from one origin to the next.
        X: Regressors, with a row for each of `y`.
    """
    _check_model(model, X is not None)
    panel = as_panel(y, gaps=True, listed=True)
    steps, level = whole(steps, "steps", 1), real(level, "level", 0, 1, "()")
    cuts = _origins(panel, steps, origins, whole(stride, "stride", 1))
    shape = (len(cuts), steps, panel.form.count)
    require_memory(32 * len(cuts) * steps * shape[2], "the back-test", "Use fewer origins")
    regressors = None if X is None else panel.beside(X, "X").table
    actual, forecast, lower, upper = results = np.full((4, *shape), np.nan)
    first = 0
    with progress(len(cuts), "Back-test", "fit") as advance:
        for row, cut in enumerate(cuts.tolist()):
            past, future = {}, {}
            if regressors is not None:
                past, future = {"X": regressors[:cut]}, {"X": regressors[cut : cut + steps]}
            try:
                copy = _fitted(model, panel.head(cut), past)
            except InputError as error:
                if origins is None and row == first < len(cuts) - 1:
                    first += 1
                    advance(1)
                    continue
                advice = ". Fewer origins= would start later" * (row == 0 < len(cuts) - 1)
                raise InputError(f"in the fit to the first {cut:,} rows, {error}{advice}") from None
            if hasattr(copy, "forecast_interval"):
                band = copy.forecast_interval(steps, level, **future)[:3]
                forecast[row], lower[row], upper[row] = np.reshape(band, (3, steps, -1))
            else:
                forecast[row] = np.reshape(copy.forecast(steps, **future), (steps, -1))
            actual[row] = panel.table[cut : cut + steps]
            advance(1)
    results = results[:, first:]
    return Backtest(cuts[first:], *(results[..., 0] if panel.form.single else results))


def _check_model(model: Any, has_regressors: bool) -> None:
    if isinstance(model, type):
        raise InputError(f"model is the class {model.__name__}. Pass {model.__name__}() instead")
    name = type(model).__name__
    forecasts = hasattr(model, "forecast") or hasattr(model, "forecast_interval")
    if not (forecasts and hasattr(model, "fit")):
        raise InputError(f"model must have the methods fit and forecast, got a {name}")
    if has_regressors:
        try:
            inspect.signature(model.fit).bind_partial(X=None)
        except TypeError:
            raise InputError(
                f"X is given, but {name} takes no regressors. TrendModel and SeasonalModel do"
            ) from None


def _origins(panel: Panel, steps: int, origins: object, stride: int) -> NDArray[np.int64]:
    begin, length = int(panel.starts.max()), panel.form.length
    last = length - steps
    if origins is None:
        count = min(max((last - (begin + length + 1) // 2) // stride + 1, 1), _USUAL_ORIGINS)
    else:
        count = whole(origins, "origins", 1)
    if last - (count - 1) * stride <= begin:
        raise InputError(
            f"y has {length - begin:,} rows, which leaves none to learn from with steps={steps}, "
            f"origins={count} and stride={stride}"
        )
    return last - stride * np.arange(count, dtype=np.int64)[::-1]


def _fitted(model: Any, past: Panel, regressors: dict[str, Floats]) -> Any:
    copy = deepcopy(model)
    y = past if isinstance(model, Forecaster) else past.labelled(past.table.copy())
    copy.fit(y, **regressors)
    return copy
