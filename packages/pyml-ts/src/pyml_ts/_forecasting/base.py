"""What all forecasters share: input, many series, labelled results and intervals."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import Estimator, InputError, NotFittedError
from pyml_array.checks import saved_array
from pyml_array.forecasts import Forecast, normal_interval
from pyml_array.memory import require_memory
from pyml_array.parameters import whole
from pyml_ts._series import Floats, Form, Panel, as_panel


class Forecaster(Estimator):
    """A model of a series' future. Given many series, it fits each apart, in parallel.

    `y` is a series, a table with one in each column, or a dict or list of them. Series may start
    at different times. pandas objects give pandas results, whose dates go on from those of `y`.
    With many series, each fitted attribute gains a first axis with an entry for each.

    A model file holds what forecasts need, and not the series. So `fitted_`, and the others that
    have a value for each of its rows, are lost in saving. `pickle` keeps them.
    """

    form_: Form
    _sign_of_fitting = "form_"
    # What no model file holds: the labels of y's rows, and tables of shape (series, ..., time).
    _index: Any = None
    _history: dict[str, Floats] | None = None

    def fit(self, y: Any) -> Self:
        """Learn from `y`, oldest first."""
        return self._fitted_to(y)

    def forecast(self, steps: int) -> Any:
        """Return the next `steps` values: shape (steps,), or (steps, series)."""
        return self._future(self._means(self._checked_steps(steps)))

    def forecast_interval(self, steps: int, level: float = 0.95) -> Forecast:
        """Return the forecast with a band that holds each future value with chance `level`."""
        return self._interval(*self._predict(self._checked_steps(steps)), level)

    def _learn(self, panel: Panel) -> None:
        """Fit every series, and `_keep` the results. Each begins at its `panel.starts`."""
        raise NotImplementedError

    def _means(self, steps: int) -> Floats:
        """Return the forecasts alone."""
        return self._predict(steps)[0]

    def _predict(self, steps: int) -> tuple[Floats, Floats]:
        """Return the forecasts and their standard errors, each of shape (series, steps)."""
        raise NotImplementedError

    def _fitted_to(self, y: Any, *more: Any) -> Self:
        panel = as_panel(y, gaps=True, listed=True)
        if not self._takes_gaps:
            panel.require_no_gaps(late_starts=True)
        panel.require_values(1, type(self).__name__)
        with self._all_or_nothing():
            self._forget()
            self.form_, self._index = panel.form, panel.index
            self._learn(panel, *more)
        return self

    def _keep(self, **learnt: Any) -> None:
        """Set attributes from arrays with an entry per series. A lone series loses that axis."""
        if self.form_.single:
            learnt = {name: v.item() if v.ndim == 1 else v[0] for name, v in learnt.items()}
        vars(self).update(learnt)

    def _kept(self, name: str) -> NDArray[Any]:
        """Return what `_keep` was given."""
        values = np.asarray(getattr(self, name))
        return values[np.newaxis] if self.form_.single else values

    def _recalled(self, name: str) -> Floats:
        """Return a table of `_history`."""
        self._require_fitted()
        if self._history is None:
            raise NotFittedError(
                f"This {type(self).__name__} was loaded from a model file, which does not hold the "
                "series or its fitted values. Fit it again, or keep it with pickle"
            )
        return self._history[name]

    def _checked(self, name: str, *shape: int | None, kind: type = float) -> NDArray[Any]:
        """Make a loaded attribute finite numbers of a `kind`, with `shape` for each series."""
        values, expected = self._kept(name), (self.form_.count, *shape)
        if values.size or values.shape != expected:
            values = saved_array(values, name, expected)
        with np.errstate(invalid="ignore"):
            typed: NDArray[Any] = values.astype(kind)
        if (typed != values).any():
            raise InputError(f"{name} must hold values of the type {kind.__name__}")
        self._keep(**{name: typed})
        return typed

    def _check_sizes(self, name: str, *shape: int | None, kind: type = float) -> None:
        """Like `_checked`, for what can't be negative."""
        if self._checked(name, *shape, kind=kind).min(initial=0) < 0:
            raise InputError(f"{name} must not be negative")

    def _check_learnt(self) -> None:
        if not isinstance(self.form_, Form):
            raise InputError("form_ does not describe a series")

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
        form, parts = self.form_, normal_interval(mean, error, level)
        index = None if form.names is None else form.times(form.length, mean.shape[1])
        return Forecast(*(form.labelled(each.T.copy(), form.length, index) for each in parts))
