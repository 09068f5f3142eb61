"""Echo state networks and reservoir computers."""

from pyml_reservoir._classic import Reservoir
from pyml_reservoir._health import ReservoirHealth
from pyml_reservoir._multiscale import MultiScaleReservoir
from pyml_reservoir._supervised import ReservoirClassifier, ReservoirRegressor

__all__ = [
    "MultiScaleReservoir",
    "Reservoir",
    "ReservoirClassifier",
    "ReservoirHealth",
    "ReservoirRegressor",
]
