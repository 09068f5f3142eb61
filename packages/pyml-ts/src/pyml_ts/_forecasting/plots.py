"""Pictures of forecasts and of decompositions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_array import InputError
from pyml_array.checks import match_columns
from pyml_array.parameters import whole
from pyml_ts._forecasting.base import Forecaster
from pyml_ts._forecasting.state_space import StateSpaceModel
from pyml_ts._series import Floats, Form, as_panel
from pyml_ts._series.drawing import duration_unit, label_dates, places, wide_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_forecast(
    model: Forecaster,
    y: Any,
    steps: int,
    *,
    level: float = 0.95,
    series: Any = None,
    X: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw `y`, and a fitted model's next `steps` values with their band. It needs `plot`.

    Args:
        y: What the model was fitted to. It may go on, to show what happened. With dates or
            stamps, it may also start later.
        series: Which of many to draw, by name or number.
        X: The regressors for the steps ahead.
    """
    if not hasattr(model, "forecast_interval"):
        raise InputError(f"model must be a forecaster with intervals, got a {type(model).__name__}")
    band = model.forecast_interval(steps, level, **({} if X is None else {"X": X}))
    if not isinstance(form := getattr(model, "form_", None), Form):
        raise InputError(f"model must be one of pyml's forecasters, got a {type(model).__name__}")
    panel = as_panel(y, gaps=True, listed=True)
    column = _column(form, series)
    mean, lower, upper = (_values(each, column) for each in band[:3])
    past = form if form.timeline is None or panel.form.timeline is None else panel.form
    if form.timeline and past.timeline and form.timeline.kind != past.timeline.kind:
        raise InputError("y has another kind of times than the series that the model was fitted to")
    if past is form and panel.form.length < form.length:
        raise InputError(
            f"y has {panel.form.length:,} of the {form.length:,} steps that the model was fitted "
            "to, and no times in common with it to place them by. Pass the whole series"
        )
    observed = panel.table[:, _same_column(form, column, panel.form, series)]
    future = places(form, form.length, steps)
    ax = wide_axes(ax)
    times, dots = places(past, 0, len(observed)), _lone_dots(observed)
    ax.plot(times, observed, c="0.25", lw=1, label="observed", **dots)
    ax.plot(future, mean, c="C0", marker="o" * (steps == 1), label="forecast")
    shade: Any = {"color": "C0", "alpha": 0.25, "label": f"{100 * level:.4g}% interval"}
    if steps == 1:
        ax.vlines(future, lower, upper, lw=5, **shade)
    else:
        ax.fill_between(future, lower, upper, lw=0, **shade)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderaxespad=0)
    _label(ax, form, column)
    return ax


def plot_decomposition(
    model: StateSpaceModel, *, series: Any = None, ax: "Sequence[Axes] | None" = None
) -> Any:
    """Draw each entry of a fitted model's `decompose()` on axes of its own. It needs `plot`."""
    import matplotlib.pyplot as plt

    if not isinstance(model, StateSpaceModel):
        raise InputError(
            f"model must be a TrendModel or SeasonalModel, got a {type(model).__name__}"
        )
    parts, form = model.decompose(), model.form_
    column, times, count = _column(form, series), places(form, 0, form.length), len(parts)
    if ax is None:
        ax = plt.subplots(count, sharex=True, figsize=(8, 1.7 * count), layout="constrained")[1]
    axes = np.ravel(np.asarray(ax, object))
    if len(axes) != count:
        raise InputError(f"ax must hold {count} axes, for {', '.join(parts)}; got {len(axes)}")
    for own, (name, part) in zip(axes, parts.items(), strict=True):
        values = _values(part, column)
        style = {"marker": ".", "ls": "", "ms": 3} if name == "residual" else _lone_dots(values)
        own.plot(times, values, lw=1, **style)
        own.set_ylabel(name)
    axes[-1].axhline(0, color="0.2", linewidth=0.8)
    _label(axes[0], form, column)
    if unit := axes[0].get_xlabel():
        axes[0].set_xlabel("")
        axes[-1].set_xlabel(unit)
    return axes


def _column(form: Form, series: Any) -> int:
    if series is None:
        if form.count > 1:
            raise InputError(f"there are {form.count:,} series: say which to draw, with series=")
        return 0
    if form.names is not None and (series in form.names or isinstance(series, str)):
        return match_columns([series], form.names)[0]
    return whole(series, "series", 0, form.count - 1)


def _same_column(fitted: Form, column: int, given: Form, series: Any) -> int:
    """Return the place in `given` of a fitted series: by name, if both have names."""
    if given.single:
        return 0
    if fitted.names is not None and given.names is not None and not fitted.single:
        return match_columns([fitted.names[column]], given.names)[0]
    if fitted.count > 1 and given.count != fitted.count:
        raise InputError(f"y has {given.count:,} series, but the model has {fitted.count:,}")
    if given.count == fitted.count:
        return column
    return _column(given, series if fitted.names is None else fitted.names[column])


def _lone_dots(values: Floats) -> dict[str, Any]:
    """Return the style that marks values with a gap on both sides, which no line reaches."""
    missing = np.pad(np.isnan(values), 1, constant_values=True)
    is_lone = missing[:-2] & ~missing[1:-1] & missing[2:]
    return {"marker": ".", "ms": 4, "markevery": is_lone.tolist()} if is_lone.any() else {}


def _values(result: Any, column: int) -> Floats:
    return np.asarray(result).reshape(len(result), -1)[:, column]


def _label(ax: "Axes", form: Form, column: int) -> None:
    if form.names is not None and form.names[column] is not None:
        ax.set_title(str(form.names[column]), loc="left", parse_math=False)
    if form.timeline is not None and form.timeline.kind == "duration":
        ax.set_xlabel(duration_unit(form.timeline.step))
    if form.timeline is not None and form.timeline.kind in ("date", "period"):
        label_dates(ax, getattr(form.timeline.first, "tz", None))
