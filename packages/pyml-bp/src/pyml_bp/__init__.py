"""Neural networks trained by backpropagation, and Boltzmann machines."""

from pyml_bp import lumps
from pyml_bp._graph.network import Network
from pyml_bp._mlp.estimators import MLPClassifier, MLPRegressor
from pyml_bp.boltzmann import chunks
from pyml_bp.boltzmann._dbm import DBM
from pyml_bp.boltzmann._dbn import DBN
from pyml_bp.boltzmann._machine import BoltzmannMachine
from pyml_bp.boltzmann._methods import CD, PCD, Sparsity
from pyml_bp.boltzmann._rbm import RBM
from pyml_bp.boltzmann._wiring import Cloud

__all__ = [
    "CD",
    "DBM",
    "DBN",
    "PCD",
    "RBM",
    "BoltzmannMachine",
    "Cloud",
    "MLPClassifier",
    "MLPRegressor",
    "Network",
    "Sparsity",
    "chunks",
    "lumps",
]
