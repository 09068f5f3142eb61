"""What all forecasters share: input, many series, labelled results and intervals."""

from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import Estimator, InputError, NotFittedError
from pyml_array.checks import saved_array
from pyml_array.errors import also_sklearn, counted
from pyml_array.memory import require_memory
from pyml_array.parameters import real, whole
from pyml_ts._series import Floats, Form, Panel, as_panel


class Forecast(NamedTuple):
    """A forecast, the ends of its prediction interval, and its standard error."""

    mean: Any
    lower: Any
    upper: Any
    std_error: Any


class Forecaster(Estimator):
    """A model of a series' future. Given many series, it fits each apart, in parallel.

    `y` is a series, a table with one in each column, or a dict or list of them. Series may start
    at different times. pandas objects give pandas results, whose dates go on from those of `y`.
    With many series, each fitted attribute gains a first axis with an entry for each.
    """

    form_: Form
    _index: Any = None  # the labels of y's rows; a model file keeps only evenly spaced times

    def fit(self, y: Any) -> Self:
        """Learn from `y`, oldest first."""
        return self._fitted_to(y)

    def forecast(self, steps: int) -> Any:
        """Return the next `steps` values: shape (steps,), or (steps, series)."""
        return self._future(self._predict(self._checked_steps(steps))[0])

    def forecast_interval(self, steps: int, level: float = 0.95) -> Forecast:
        """Return the forecast with a band that holds each future value with chance `level`."""
        return self._interval(*self._predict(self._checked_steps(steps)), level)

    def _learn(self, panel: Panel) -> None:
        """Fit every series, and `_keep` the results. Each begins at its `panel.starts`."""
        raise NotImplementedError

    def _predict(self, steps: int) -> tuple[Floats, Floats]:
        """Return the forecasts and their standard errors, each of shape (series, steps)."""
        raise NotImplementedError

    def _fitted_to(self, y: Any, *more: Any) -> Self:
        panel = as_panel(y, gaps=True, listed=True)
        if not self._takes_gaps:
            panel.require_no_gaps(late_starts=True)
        require_values(panel, 1, type(self).__name__)
        with self._all_or_nothing():
            self._forget()
            self.form_, self._index = panel.form, panel.index
            self._learn(panel, *more)
        return self

    def _keep(self, **learnt: NDArray[Any]) -> None:
        """Set attributes from arrays with an entry per series. A lone series loses that axis."""
        for name, values in learnt.items():
            first = values[0].item() if values.ndim == 1 else values[0]
            setattr(self, name, first if self.form_.single else values)

    def _kept(self, name: str) -> NDArray[Any]:
        """Return what `_keep` was given."""
        values = np.asarray(getattr(self, name))
        return values[np.newaxis] if self.form_.single else values

    def _checked(self, name: str, *shape: int | None) -> Floats:
        """Return `_kept(name)` as finite floats, if each series' entry has `shape`."""
        return saved_array(self._kept(name), name, (self.form_.count, *shape)).astype(np.float64)

    def _check_past(self, name: str, *shape: int) -> None:
        """Raise unless each series' entry has `shape`, and then a value or gap for each time."""
        values, expected = self._kept(name), (self.form_.count, *shape, self.form_.length)
        if values.shape != expected or values.dtype.kind != "f":
            raise InputError(f"{name} must hold floats of shape {expected}, got {values.shape}")

    def _check_learnt(self) -> None:
        if not isinstance(self.form_, Form):
            raise InputError("form_ does not describe a series")

    def _require_fitted(self) -> None:
        if not hasattr(self, "form_"):
            raise also_sklearn(NotFittedError)(
                f"This {type(self).__name__} is not fitted yet: call fit first"
            )

    def _checked_steps(self, steps: object) -> int:
        self._require_fitted()
        count = whole(steps, "steps", 1)
        size = 8 * 24 * count * self.form_.count
        require_memory(size, f"a forecast of {count:,} steps", "Ask for fewer")
        return count

    def _past(self, values: Floats) -> Any:
        return self.form_.labelled(values.T.copy(), 0, self._index)

    def _future(self, values: Floats) -> Any:
        return self.form_.labelled(np.ascontiguousarray(values.T), self.form_.length)

    def _interval(self, mean: Floats, error: Floats, level: float) -> Forecast:
        reach = -NormalDist().inv_cdf((1 - real(level, "level", 0, 1, "()")) / 2) * error
        form, parts = self.form_, (mean, mean - reach, mean + reach, error)
        index = None if form.names is None else form.times(form.length, mean.shape[1])
        return Forecast(*(form.labelled(each.T.copy(), form.length, index) for each in parts))


def require_values(panel: Panel, fewest: int, purpose: str) -> None:
    """Raise unless each series has `fewest` values that are not missing."""
    counts = len(panel.table) - np.isnan(panel.table).sum(axis=0)
    if counts.min() < fewest:
        series = int(np.argmax(counts < fewest))
        raise InputError(
            f"{panel.subject(series)} is too short: it has {counted(int(counts[series]), 'value')}"
            f", and {purpose} needs at least {fewest:,}"
        )


def period_of(period: object, form: Form, shortest: int = 1) -> int:
    """Return `period`, or if it is None the usual one for the series' times."""
    if period is None:
        if form.timeline is None or not form.timeline.periods:
            raise InputError(
                "period is not given, and y has no dates or stamps that imply one. Give the "
                "number of steps in a season, such as period=12"
            )
        period = form.timeline.periods[0]
    return whole(period, "period", shortest, 2**31)
