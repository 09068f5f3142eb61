"""Small runs that reach every kernel, for `pyml warm`."""

from typing import Any

import numpy as np

from pyml_reservoir import (
    MultiScaleReservoir,
    Reservoir,
    ReservoirClassifier,
    ReservoirForecaster,
    ReservoirRegressor,
)
from pyml_reservoir._wiring import Floats


def _forms(values: Floats) -> list[Any]:
    forms = [values.astype(kind) for kind in (np.float64, np.float32) * 2]
    for fixed in forms[2:]:
        fixed.flags.writeable = False
    return forms


def _default_reservoir() -> None:
    for X in _forms(np.random.default_rng(0).normal(size=(40, 12, 2))):
        y = np.arange(len(X)) % 2
        ReservoirClassifier(8, random_state=0).fit(X, y).predict(X)
        ReservoirRegressor(32, random_state=0).fit(X, y).predict(X)


def _other_reservoirs() -> None:
    for X in _forms(np.random.default_rng(0).normal(size=(4, 12, 2))):
        MultiScaleReservoir(8, dtype="float64", random_state=0).fit(X)
        Reservoir(8, random_state=0).fit(X).report(X)


def _time_points() -> None:
    for y in _forms(np.random.default_rng(0).normal(size=(40, 2))):
        Reservoir(8, feeding="time_point", random_state=0).fit(y).report(y)
        model = ReservoirForecaster(8, random_state=0).fit(y)
        model.forecast(2)
        model.predict(y)


JOBS = (_default_reservoir, _other_reservoirs, _time_points)
