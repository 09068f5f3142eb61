"""Neural networks trained by backpropagation."""

from pyml_bp import lumps
from pyml_bp._graph.network import Network
from pyml_bp._mlp.estimators import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor", "Network", "lumps"]
