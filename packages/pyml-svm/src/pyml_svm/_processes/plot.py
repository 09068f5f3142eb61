"""A Gaussian process along one column."""

from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.checks import match_columns
from pyml_array.parameters import real, whole
from pyml_svm._gram.points import Floats
from pyml_svm._processes.estimator import GaussianProcessRegressor
from pyml_svm._processes.posterior import drawn

_POINTS, _MARGIN = 400, 0.1


def plot_process(
    model: GaussianProcessRegressor,
    limits: tuple[float, float] | None = None,
    *,
    column: int | str = 0,
    level: float = 0.95,
    samples: int = 0,
    output: int = 0,
    ax: Any = None,
) -> Any:
    """Draw the mean, a band with `level` of the values, and `samples` functions without noise.

    `column` runs between `limits`, and the others stay at their medians. With one column, the
    training rows are drawn too. A model that is not fitted shows its prior. Returns the axes.
    """
    import matplotlib.pyplot as plt
    from scipy.special import ndtri

    if not isinstance(model, GaussianProcessRegressor):
        raise InputError(f"model must be a GaussianProcessRegressor, not a {type(model).__name__}")
    is_fitted = model.__sklearn_is_fitted__()
    seen = model.X_train_ if is_fitted else np.array([[0.0], [5.0]])
    names = list(getattr(model, "feature_names_in_", []))
    if isinstance(column, str):
        (column,) = match_columns([column], names)
    column = whole(column, "column", 0, seen.shape[1] - 1)
    output = whole(output, "output", 0, len(model.y_mean_) - 1 if is_fitted else 0)
    margin = _MARGIN * np.ptp(seen[:, column]) or 1.0
    limits = (
        (seen[:, column].min() - margin, seen[:, column].max() + margin)
        if limits is None
        else limits
    )
    if np.shape(limits) != (2,):
        raise InputError(f"limits must be the lowest and the highest value, got {limits!r}")
    low, high = (real(end, "limits", -np.inf, ends="()") for end in limits)
    grid = np.tile(np.median(seen, axis=0), (_POINTS, 1))
    grid[:, column] = x = np.linspace(low, high, _POINTS)
    mean, deviation = (a.reshape(_POINTS, -1)[:, output] for a in model.predict(grid, True))
    reach = ndtri(0.5 + real(level, "level", 0, 1, "()") / 2) * deviation
    ax = plt.subplots()[1] if ax is None else ax
    ax.fill_between(x, mean - reach, mean + reach, alpha=0.2, label=f"{100 * level:g}% band")
    if whole(samples, "samples", 0, 1000):
        draws = mean[:, np.newaxis] + _smooth_draws(model, grid, output, samples)
        ax.plot(x, draws, color="grey", linewidth=0.6)
    ax.plot(x, mean, label="mean")
    if is_fitted and seen.shape[1] == 1:
        ax.plot(seen, model._observed()[:, output], "k.", markersize=4, label="observed")
    ax.set_xlabel(names[column] if names else f"column {column}", parse_math=False)
    ax.set_xlim(low, high)
    ax.legend()
    return ax


def _smooth_draws(model: GaussianProcessRegressor, grid: Floats, output: int, count: int) -> Floats:
    """Return deviations from the mean, without the noise that would hide their shape."""
    is_fitted = model.__sklearn_is_fitted__()
    kernel = model.kernel_ if is_fitted else model._prior_kernel(grid)
    noise = (kernel(grid) - kernel(grid, grid)) * (model.y_scale_[output] ** 2 if is_fitted else 1)
    covariances = np.atleast_3d(model.predict(grid, return_cov=True)[1])[..., output]
    return drawn(covariances - noise, count, np.random.default_rng(0))
