"""Reservoir models other than the classifier, and reading their files.

The regressor's rows serve `ReservoirComputer`, which adds only a readout for each task. The
transformer's serve `Reservoir.report`. `MultiScaleReservoir` is most of the regressor's time.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bench.calls import at_two_sizes
from bench.harness import Comparison

_STEPS, _AHEAD = 40, 24
_FOLDER = tempfile.TemporaryDirectory()


def waves(count: int) -> tuple[Any, ...]:
    rng = np.random.default_rng(0)
    periods = rng.uniform(6, 20, 2 * count)
    times = np.arange(_STEPS) + rng.uniform(0, 20, (2 * count, 1))
    X = np.sin(2 * np.pi * times / periods[:, np.newaxis]) + rng.normal(0, 0.3, times.shape)
    return X[:count, :, np.newaxis], periods[:count], X[count:, :, np.newaxis], periods[count:]


def regressed(X: Any, y: Any, later: Any, _: Any) -> Any:
    from pyml_reservoir import ReservoirRegressor

    return ReservoirRegressor(random_state=0).fit(X, y).predict(later)


def summed_up(X: Any) -> Any:
    from reservoirpy.nodes import Reservoir

    # Its default has no bias, without which a wave and its negative would cancel.
    bias = np.random.default_rng(0).uniform(-1, 1, 200)
    states = np.asarray(Reservoir(200, lr=0.3, sr=0.9, bias=bias, seed=0).run(X))
    return np.hstack([states[:, -1], states.mean(axis=1)])


def regressed_by_reservoirpy(X: Any, y: Any, later: Any, _: Any) -> Any:
    from sklearn.linear_model import RidgeCV

    states = summed_up(np.concatenate([X, later]))
    return RidgeCV(np.logspace(-5, 3, 9)).fit(states[: len(X)], y).predict(states[len(X) :])


def transformed(X: Any, *_: Any) -> Any:
    from pyml_reservoir import Reservoir

    return Reservoir(200, retainment=0.7, spectral_radius=0.9, random_state=0).fit_transform(X)


def series(length: int) -> tuple[Any, ...]:
    t = np.arange(length + _AHEAD)
    y = np.sin(t / 3) * np.sin(t / 13) + np.random.default_rng(0).normal(0, 0.1, len(t))
    return y[:length], y[length:]


def forecast(y: Any, _: Any) -> Any:
    from pyml_reservoir import ReservoirForecaster

    return ReservoirForecaster(random_state=0).fit(y).forecast(_AHEAD)


def forecast_by_reservoirpy(y: Any, _: Any) -> Any:
    from reservoirpy.nodes import Reservoir, Ridge

    model, column = Reservoir(300, lr=0.3, sr=0.9, seed=0) >> Ridge(1e-2), y[:, np.newaxis]
    model.fit(column[:-1], column[1:], warmup=100)
    future = [column[-1]]
    for _ in range(_AHEAD):
        future.append(model(future[-1]))
    return np.ravel(future[1:])


def band(y: Any, _: Any) -> Any:
    from pyml_reservoir import ReservoirForecaster

    return ReservoirForecaster(random_state=0).fit(y).forecast_interval(_AHEAD)


def sample_file(count: int) -> tuple[Any, ...]:
    path, rng = Path(_FOLDER.name) / f"{count}.csv", np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(count, 200)), rng.integers(3, size=count)])
    np.savetxt(path, rows, "%.6g", ",")
    return (path,)


def loaded(path: Path) -> Any:
    from pyml_easy import load_samples

    return load_samples(path).X


def loaded_by_pandas(path: Path) -> Any:
    import pandas as pd

    return pd.read_csv(path, header=None).to_numpy()[:, :-1]


def _rmse(predicted: Any, *data: Any) -> float:
    return float(np.sqrt(np.mean((predicted - data[-1]) ** 2)))


def _coverage(band: Any, _: Any, truth: Any) -> float:
    return float(np.mean((band.lower <= truth) & (truth <= band.upper)))


def comparisons() -> Iterator[Comparison]:
    yield from at_two_sizes(
        "ReservoirRegressor, {:,} sequences",
        100,
        waves,
        {"pyml": regressed, "reservoirpy": regressed_by_reservoirpy},
        ("RMSE", _rmse),
        power=3,  # the readout's decomposition, until there are more rows than predictors
    )
    yield from at_two_sizes(
        "Reservoir.fit_transform, {:,} sequences",
        200,
        waves,
        {"pyml": transformed, "reservoirpy": lambda X, *_: summed_up(X)},
        ("rows", lambda table, *_: len(table)),
    )
    yield from at_two_sizes(
        "ReservoirForecaster.forecast, {:,} values",
        1500,
        series,
        {"pyml": forecast, "reservoirpy": forecast_by_reservoirpy},
        ("RMSE", _rmse),
    )
    yield from at_two_sizes(
        "ReservoirForecaster.forecast_interval, {:,} values",
        1500,
        series,
        {"pyml": band},
        ("coverage", _coverage),
    )
    yield from at_two_sizes(
        "load_samples, {:,} rows of 200",
        500,
        sample_file,
        {"pyml": loaded, "pandas": loaded_by_pandas},
        ("mean size", lambda X, _: float(np.abs(X).mean())),
    )
