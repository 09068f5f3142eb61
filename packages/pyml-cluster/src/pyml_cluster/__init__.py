"""Clustering, decomposition and nearest neighbours."""

from pyml_cluster._distances.metrics import register_distance
from pyml_cluster._neighbors.base import NearestNeighbors
from pyml_cluster._neighbors.estimators import KNeighborsClassifier, KNeighborsRegressor

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "NearestNeighbors",
    "register_distance",
]
