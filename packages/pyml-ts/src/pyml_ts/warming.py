"""Small jobs that reach every kernel, for `pyml warm`."""

import numpy as np

import pyml_ts as ts
from pyml_ts._series import Floats

_PERIOD = 4


def _table() -> Floats:
    season = np.arange(60)[:, np.newaxis] % _PERIOD
    return np.asarray(np.random.default_rng(0).normal(10 + season, size=(60, 2)))


def _statistics() -> None:
    table = _table()
    ts.acf(table[:, 0])
    ts.moving_average(table)
    ts.find_period(table[:, 0])
    for method in "burg", "yule-walker":
        ts.AutoRegression(2, method).fit(table).forecast(2)


def _smoothing() -> None:
    ts.HoltWinters(_PERIOD).fit(_table())


def _state_space() -> None:
    y, X = _table().T
    ts.SeasonalModel(_PERIOD).fit(y).forecast(2)
    ts.TrendModel().fit(y, X)


def _detectors() -> None:
    table = _table()
    for detector in (
        ts.ChangeFinder(),
        ts.PeriodicDetector(_PERIOD),
        ts.DirectionDetector(),
        ts.EECDetector(5),
    ):
        detector.detect(table)


JOBS = _state_space, _smoothing, _detectors, _statistics
