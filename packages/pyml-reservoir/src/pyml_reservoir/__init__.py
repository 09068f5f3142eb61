"""Echo state networks and reservoir computers."""

from pyml_reservoir._classic import Reservoir
from pyml_reservoir._computer import ReservoirComputer
from pyml_reservoir._forecaster import ReservoirForecaster
from pyml_reservoir._health import ReservoirHealth
from pyml_reservoir._multiscale import MultiScaleReservoir
from pyml_reservoir._supervised import ReservoirClassifier, ReservoirRegressor
from pyml_reservoir._tasks import ReservoirTask

__all__ = [
    "MultiScaleReservoir",
    "Reservoir",
    "ReservoirClassifier",
    "ReservoirComputer",
    "ReservoirForecaster",
    "ReservoirHealth",
    "ReservoirRegressor",
    "ReservoirTask",
]
